"""Text as SymPy, through the same grammar as text as a graph. SymPy never sees the text."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import sympy as sp

from chaoskit.checks import quoted
from chaoskit.expr.grammar import read

DIGITS = 40  # of arithmetic between decimals: more than double-double keeps
LARGEST_EXPONENT = 1100  # beyond it, even a power of 2 leaves float64
MOST_TERMS = 5000
MOST_BITS = 5000  # in a ratio; SymPy computes with all of them


def expression(text: str, names: Mapping[str, Any]) -> Any:
    """The SymPy expression or condition in `text`. `names` gives the symbol for each name."""
    built = read(text, names, _SymPy())
    return built.xreplace(
        {x: sp.Float(float(x)) for x in built.atoms(sp.Float) if _decimal(float(x)) == x}
    )


def check_expansion(lagrangian: Any, velocities: Collection[str]) -> None:
    """Refuse a mass such as (a + b + x)**1000, which a derivation would multiply out."""

    def is_moving(part: Any) -> bool:
        return any(symbol.name in velocities for symbol in part.free_symbols)

    def terms(part: Any) -> int:
        sizes = [terms(arg) for arg in part.args]
        count = math.prod(sizes) if part.is_Mul else 1
        if part.is_Add:
            count = max(sizes) if is_moving(part) else sum(sizes)
        elif part.is_Pow and part.exp.is_Rational:
            count = math.comb(sizes[0] + int(abs(part.exp)) - 1, sizes[0] - 1)
        if count > MOST_TERMS:
            raise ValueError(f"the kinetic energy is too long to multiply out: {quoted(part)}")
        return count

    for term in filter(is_moving, sp.Add.make_args(lagrangian)):
        terms(term)


def _decimal(value: float) -> Any:
    return sp.Float(value, DIGITS)


class _SymPy:
    """SymPy works out 9**9**9 digit by digit, so sizes are checked before it starts."""

    constants: Mapping[str, Any] = {"pi": sp.pi, "π": sp.pi, "E": sp.E}

    def number(self, value: float) -> Any:
        if isinstance(value, bool):
            return sp.true if value else sp.false
        return _checked(sp.Integer(value) if isinstance(value, int) else _decimal(value))

    def call(self, name: str, *args: Any) -> Any:
        if name in ("divide", "Mod") and args[1].is_zero:
            raise ValueError("it divides by zero")
        if name == "divide":
            return _checked(args[0] / args[1])
        if name != "Piecewise":
            args = tuple(map(_checked, args))
        if name in ("Pow", "exp"):
            _check_power(*(args if name == "Pow" else (sp.E, *args)))
        try:
            return _checked(getattr(sp, name)(*args))
        except TypeError as error:
            raise ValueError(f"{name} cannot take these arguments: {error}") from None


def _check_power(base: Any, exponent: Any) -> None:
    for term in sp.Add.make_args(exponent):
        # SymPy turns exp(n log(2)) into 2**n, but leaves exp(n x) alone.
        is_worked_out = term.has(sp.log) or (term.is_number and base != sp.E)
        factor = term.as_coeff_Mul()[0]
        if is_worked_out and factor.is_Rational and abs(factor) > LARGEST_EXPONENT:
            raise ValueError(f"an exponent is too large: the limit is {LARGEST_EXPONENT}")


def _checked(value: Any) -> Any:
    if not isinstance(value, sp.Expr):
        return value
    factor = value.as_coeff_Mul()[0]
    if factor.is_Rational and max(abs(factor.p), factor.q).bit_length() > MOST_BITS:
        raise ValueError("a number in it has too many digits")
    if value.is_number:
        number = complex(value)
        if not math.isfinite(number.real):
            raise ValueError("a number in it is undefined, or too large for float64")
        if number.imag:
            raise ValueError(f"{value} is not a real number")
    return value
