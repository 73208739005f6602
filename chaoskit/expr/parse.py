"""Formulas typed on a command line or in a file. They are parsed, never run."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from chaoskit.checks import unknown
from chaoskit.expr.graph import LIBRARY, Node, apply, as_node

CONSTANTS = {"pi": as_node(math.pi), "π": as_node(math.pi)}
ARITY = dict.fromkeys(["sin", "cos", "tan", "sqrt", "abs", *LIBRARY], 1) | {"atan2": 2, "pow": 2}
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: lambda value: value,
}
_NUMBER_WITH_UNIT = re.compile(
    r"(?<![\w.])((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(deg|°|rad|pi|π)(?:/s)?(?!\w)"
)


def _in_radians(match: re.Match[str]) -> str:
    value, unit = float(match[1]), match[2]
    if unit in ("deg", "°"):
        return repr(math.radians(value))
    return repr(value if unit == "rad" else value * math.pi)


def formula(text: str, names: Mapping[str, Node]) -> Node:
    """The graph of arithmetic on numbers, `names` and the common functions.

    `120deg` and `2pi` are numbers, and `^` is a power.
    """
    known = {**CONSTANTS, **names}

    def build(part: ast.expr) -> Node:
        match part:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                return as_node(value)
            case ast.Name(id=name):
                if name not in known:
                    raise ValueError(f"in {text!r}: {unknown('name', name, known)}")
                return known[name]
            case ast.UnaryOp(op=op, operand=operand) if type(op) in OPERATORS:
                return OPERATORS[type(op)](build(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in OPERATORS:
                a, b = build(left), build(right)
                if isinstance(op, ast.Div) and a.op == b.op == "number" and b.value:
                    return as_node(a.value / b.value)  # rounded once, as Python would
                return OPERATORS[type(op)](a, b)
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]):
                if name not in ARITY:
                    raise ValueError(f"in {text!r}: {unknown('function', name, ARITY)}")
                if len(args) != ARITY[name]:
                    raise ValueError(f"in {text!r}: {name} takes {ARITY[name]} argument(s)")
                if name == "tan":
                    return apply("sin", build(args[0])) / apply("cos", build(args[0]))
                return apply(name, *map(build, args))
        raise ValueError(
            f"in {text!r}: {ast.unparse(part)!r} is not allowed; "
            "use numbers, names, + - * / ** and functions such as sin"
        )

    source = _NUMBER_WITH_UNIT.sub(_in_radians, text.replace("−", "-").replace("^", "**"))
    try:
        return build(ast.parse(source.strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError, OverflowError):
        raise ValueError(f"cannot read {text!r} as a number or a formula") from None


def number(text: str) -> float:
    """The value of text such as `1.5`, `-pi/2` or `120deg`."""
    try:
        return float(text)
    except ValueError:
        return float(formula(text, {}).value)
