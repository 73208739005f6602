"""Arithmetic on LLVM vectors, with a sine and cosine that need no library call."""

import math
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)

# π in three parts. The first two have 24 bits, so their multiples are exact up to 1e9 rad even
# where the processor cannot fuse a multiply and an add. Where it can, two parts do.
PI_IN_THREE = (3.141592502593994, 1.5099578831723193e-07, 1.0780605716316238e-14)
PI_IN_TWO = (math.pi, 1.2246467991473532e-16)
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits

# Chebyshev fits in z = r², |r| ≤ π/2: sin r = r + r z SINE(z) and cos r = 1 + z COSINE(z).
SINE = (
    -0.16666666666666666, 0.008333333333333316, -0.00019841269841254974, 2.7557319219163183e-06,
    -2.5052107616990068e-08, 1.60589773120677e-10, -7.643970284142959e-13, 2.7314446091851363e-15,
)  # fmt: skip
COSINE = (
    -0.5, 0.04166666666666634, -0.0013888888888860709, 2.4801587292446122e-05,
    -2.7557317767308945e-07, 2.087663086667205e-09, -1.1464689861744774e-11,
    4.6276756860773096e-14,
)  # fmt: skip


class VectorMaths:
    """Emits the operations of an expression graph, each on `width` doubles at once."""

    def __init__(self, builder: Any, width: int, has_fma: bool) -> None:
        self.builder, self.width = builder, width
        self.type = ir.VectorType(DOUBLE, width)
        self.pi = PI_IN_TWO if has_fma else PI_IN_THREE
        self.reduced: dict[int, tuple[Any, Any, Any]] = {}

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
                return self._sine_or_cosine(op, args[0])
        return self._lane_by_lane(op, args)

    def fma(self, *args: Any) -> Any:
        return self._intrinsic("fmuladd", *args)

    def _declare(self, name: str, kind: Any, arity: int) -> Any:
        signature = ir.FunctionType(kind, [kind] * arity)
        return cgutils.get_or_insert_function(self.builder.module, signature, name)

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

    def _sine_or_cosine(self, op: str, angle: Any) -> Any:
        """With angle = kπ + r, both are ± a polynomial in r. Odd and even to the last bit."""
        b, bits = self.builder, ir.VectorType(INT64, self.width)
        if id(angle) not in self.reduced:
            shifted = self.fma(angle, self.number(1 / math.pi), self.number(ROUNDER))
            k, r = b.fsub(shifted, self.number(ROUNDER)), angle
            for part in self.pi:
                r = self.fma(k, self.number(-part), r)
            sign = b.shl(b.bitcast(shifted, bits), ir.Constant(bits, [63] * self.width))
            self.reduced[id(angle)] = r, b.fmul(r, r), sign
        r, z, sign = self.reduced[id(angle)]
        if op == "sin":
            value = self.fma(b.fmul(r, z), self._polynomial(SINE, z), r)
        else:
            value = self.fma(z, self._polynomial(COSINE, z), self.number(1.0))
        return b.bitcast(b.xor(b.bitcast(value, bits), sign), self.type)

    def _polynomial(self, coefficients: Sequence[float], z: Any) -> Any:
        import os
        terms = [self.number(c) for c in coefficients]
        mode = os.environ.get("POLY", "estrin")
        if mode == "horner":
            acc = terms[-1]
            for c in terms[-2::-1]:
                acc = self.fma(acc, z, c)
            return acc
        if mode == "two":
            z2 = self.builder.fmul(z, z)
            pairs = [self.fma(high, z, low) for low, high in zip(terms[::2], terms[1::2])]
            acc = pairs[-1]
            for c in pairs[-2::-1]:
                acc = self.fma(acc, z2, c)
            return acc
        while len(terms) > 1:
            terms = [self.fma(high, z, low) for low, high in zip(terms[::2], terms[1::2])]
            z = self.builder.fmul(z, z)
        return terms[0]
