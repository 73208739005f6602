"""Arithmetic on LLVM vectors, with a sine and cosine that need no library call."""

import math
from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from chaoskit.engine.numba_internals import declare_function

DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)

# π in three parts. The first two have 24 bits, so their multiples are exact up to 1e9 rad even
# where the processor cannot fuse a multiply and an add. Where it can, two parts do.
PI_IN_THREE = (3.141592502593994, 1.5099578831723193e-07, 1.0780605716316238e-14)
PI_IN_TWO = (math.pi, 1.2246467991473532e-16)
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits

# tan(r/2) = r NUMERATOR(r²) / DENOMINATOR(r²) for |r| ≤ π/2, interpolated at Chebyshev nodes.
# Sine and cosine both follow from it with one division, in two thirds of the multiplications that
# a polynomial for each would take, and are right to 5e-16.
NUMERATOR = (-153464.2986226191, 4921.8998488897205, -26.917659691889483, 0.01795610696987698)
DENOMINATOR = (-306928.5972452382, 35421.182801548755, -447.8622424668956, 1.0)


class VectorMaths:
    """Emits the operations of an expression graph, each on `width` doubles at once."""

    def __init__(self, builder: Any, width: int, has_fma: bool) -> None:
        self.builder, self.width = builder, width
        self.type = ir.VectorType(DOUBLE, width)
        self.pi = PI_IN_TWO if has_fma else PI_IN_THREE

    def number(self, value: float) -> Any:
        return ir.Constant(self.type, [value] * self.width)

    def apply(self, op: str, *args: Any) -> Any:
        b, zero, one = self.builder, self.number(0.0), self.number(1.0)
        match op:
            case "add" | "mul" | "neg":
                return getattr(b, "f" + op)(*args)
            case "inv":
                return b.fdiv(one, *args)
            case "fma":
                return self.fma(*args)
            case "sqrt" | "floor" | "abs":
                return self._intrinsic("fabs" if op == "abs" else op, *args)
            case "less" | "at_most":
                return b.select(b.fcmp_ordered("<" if op == "less" else "<=", *args), one, zero)
            case "where":
                return b.select(b.fcmp_unordered("!=", args[0], zero), args[1], args[2])
            case "sin" | "cos":
                return self._sine_and_cosine(args[0])[op]  # LLVM shares what the two have in common
        return self._lane_by_lane(op, args)

    def fma(self, *args: Any) -> Any:
        return self._intrinsic("fmuladd", *args)

    def _declare(self, name: str, kind: Any, arity: int) -> Any:
        signature = ir.FunctionType(kind, [kind] * arity)
        return declare_function(self.builder.module, signature, name)

    def _intrinsic(self, name: str, *args: Any) -> Any:
        function = self._declare(f"llvm.{name}.v{self.width}f64", self.type, len(args))
        return self.builder.call(function, args)

    def _lane_by_lane(self, name: str, args: Sequence[Any]) -> Any:
        b, result = self.builder, self.number(0.0)
        function = self._declare(name, DOUBLE, len(args))
        for lane in map(INT32, range(self.width)):
            value = b.call(function, [b.extract_element(arg, lane) for arg in args])
            result = b.insert_element(result, value, lane)
        return result

    def _sine_and_cosine(self, angle: Any) -> dict[str, Any]:
        """With angle = kπ + r, they are ± those of r. Odd and even to the last bit."""
        b, bits = self.builder, ir.VectorType(INT64, self.width)
        shifted = self.fma(angle, self.number(1 / math.pi), self.number(ROUNDER))
        k, r = b.fsub(shifted, self.number(ROUNDER)), angle
        for part in self.pi:
            r = self.fma(k, self.number(-part), r)
        sign = b.shl(b.bitcast(shifted, bits), ir.Constant(bits, [63] * self.width))

        z = b.fmul(r, r)
        p, q = b.fmul(r, self._polynomial(NUMERATOR, z)), self._polynomial(DENOMINATOR, z)
        ratio = b.fdiv(b.fadd(p, p), self.fma(q, q, b.fmul(p, p)))
        values = {"sin": b.fmul(ratio, q), "cos": self.fma(b.fneg(ratio), p, self.number(1.0))}
        return {
            op: b.bitcast(b.xor(b.bitcast(v, bits), sign), self.type) for op, v in values.items()
        }

    def _polynomial(self, coefficients: Sequence[float], z: Any) -> Any:
        total = self.number(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = self.fma(total, z, self.number(coefficient))
        return total
