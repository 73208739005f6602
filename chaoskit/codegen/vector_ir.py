"""Arithmetic on LLVM vectors, with a sine and cosine that need no library call."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from chaoskit.engine.numba_internals import declare_function
from chaoskit.expr.double_double import split_product_error
from chaoskit.expr.pair_functions import ROUNDER

DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)

# π in three parts. The first two have 24 bits, so their multiples are exact up to 1e9 rad even
# where the processor cannot fuse a multiply and an add. Where it can, two parts do.
PI_IN_THREE = (3.141592502593994, 1.5099578831723193e-07, 1.0780605716316238e-14)
PI_IN_TWO = (math.pi, 1.2246467991473532e-16)

# tan(r/2) = r NUMERATOR(r²) / DENOMINATOR(r²) for |r| ≤ π/2, interpolated at Chebyshev nodes.
# Sine and cosine both follow from it with one division, in two thirds of the multiplications that
# a polynomial for each would take, and are right to 5e-16.
NUMERATOR = (-153464.2986226191, 4921.8998488897205, -26.917659691889483, 0.01795610696987698)
DENOMINATOR = (-306928.5972452382, 35421.182801548755, -447.8622424668956, 1.0)


class VectorMaths:
    """Emits the operations of an expression graph, each on `width` doubles at once."""

    def __init__(self, builder: Any, width: int, has_fma: bool) -> None:
        self.builder, self.width, self.has_fma = builder, width, has_fma
        self.type = ir.VectorType(DOUBLE, width)
        self.pi = PI_IN_TWO if has_fma else PI_IN_THREE

    def number(self, value: float) -> Any:
        return ir.Constant(self.type, [value] * self.width)

    def splat(self, scalar: Any) -> Any:
        blank = ir.Constant(self.type, None)
        first = self.builder.insert_element(blank, scalar, INT32(0))
        lanes = ir.Constant(ir.VectorType(INT32, self.width), None)
        return self.builder.shuffle_vector(first, blank, lanes)

    def value_of(self, part: "Vector | float") -> Any:
        return part.value if isinstance(part, Vector) else self.number(float(part))

    def apply(self, op: str, *args: Any) -> Any:
        b, zero, one = self.builder, self.number(0.0), self.number(1.0)
        match op:
            case "add" | "sub" | "mul" | "div" | "neg":
                return getattr(b, "f" + op)(*args)
            case "inv":
                return b.fdiv(one, *args)
            case "fma":
                return self.fma(*args)
            case "product_error":
                if self.has_fma:  # not `fmuladd`, which is free to round the product
                    return self._intrinsic("fma", args[0], args[1], b.fneg(args[2]))
                return split_product_error(*(Vector(self, arg) for arg in args)).value
            case "power_of_two":  # of a whole number
                bits = ir.VectorType(INT64, self.width)
                biased = b.bitcast(b.fadd(args[0], self.number(ROUNDER + 1023)), bits)
                return b.bitcast(b.shl(biased, ir.Constant(bits, [52] * self.width)), self.type)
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


def _operator(op: str, reflected: bool = False) -> Callable[..., Any]:
    def emit(*args: Any) -> Any:
        if not all(isinstance(arg, Vector | float | int) for arg in args):
            return NotImplemented
        return args[0].emit(op, *(args[::-1] if reflected else args))

    return emit


class Vector:
    """An LLVM value with Python's operators, so that it can be a part of a double-double `Pair`."""

    def __init__(self, maths: VectorMaths, value: Any) -> None:
        self.maths, self.value = maths, value

    def emit(self, op: str, *args: "Vector | float") -> "Vector":
        return Vector(self.maths, self.maths.apply(op, *map(self.maths.value_of, args)))

    __neg__ = _operator("neg")
    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("mul")
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __array_ufunc__ = None  # so that a NumPy number times a vector comes here
