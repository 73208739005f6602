"""Formulas typed on a command line or in a file. They are parsed, never run."""

import ast
import math
import operator
import re
import unicodedata
import warnings
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from typing import Any

from chaoskit.checks import quoted, unknown
from chaoskit.expr.double_double import Pair
from chaoskit.expr.graph import PI, Node, apply, as_node, exactly
from chaoskit.expr.operations import LIBRARY
from chaoskit.units import Quantity, everyday, unit_named

CONSTANTS = {"pi": PI, "π": PI}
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
_NUMBER = r"(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_NUMBER_WITH_UNIT = re.compile(rf"(?<![\w.])({_NUMBER})\s*+(deg|°|rad|pi|π)(/s)?(?!\w)(\s*\*\*)?")
_LITERAL = re.compile(rf"(?<![\w.])({_NUMBER})(?:\s*+(deg|°|rad|pi|π)(?:/s)?(?!\w))?")
_NAME = re.compile(r"(?<![\w.])[^\W\d][\w\u0300-\u036f]*")
_PLACEHOLDER = re.compile(r"\b_(\d+)\b")
# A unit follows a number at once, and a formula after a space.
_NUMBER_THEN_UNIT = re.compile(rf"([-+]?{_NUMBER})(?:\s*+(?=/?[^\W\d]|[°%˚])|\s++(?=1/))(.+)")
_ANGULAR_ACCELERATION = re.compile(r"(deg|°|rad)/s(\^|\*\*)\d")  # the power is not the number's
_FORMULA_THEN_UNIT = re.compile(r"(.{0,200}?(?:[\d)π]|pi))\s++((?:[^\W\d]|[°%]|1/).*)")


def _in_radians(match: re.Match[str]) -> str:
    value, unit, power = float(match[1]), match[2], match[4] or ""
    if unit in ("deg", "°", "rad"):
        return f"{value if unit == 'rad' else math.radians(value)!r}{power}"
    return f"{value!r}*{math.pi!r}**" if power else repr(value * math.pi)


def folded(name: str) -> str:
    """A name with one form for letters that have several, such as ϕ and φ. x² is not x2."""
    parts = re.split("([⁰¹²³⁴-⁻]+)", name)
    parts[::2] = [unicodedata.normalize("NFKC", part) for part in parts[::2]]
    return "".join(parts)


def spelt_as(name: str, known: Collection[str]) -> str:
    """The one known name that is `name` in another form of its letters, or else `name`.

    Python itself turns the keyword ℓ into l, and keyboards differ in which µ they type.
    """
    alike = [] if name in known else [other for other in known if folded(other) == folded(name)]
    return alike[0] if len(alike) == 1 else name


def formula(text: str, names: Mapping[str, Node]) -> Node:
    """The graph of arithmetic on numbers, `names` and the common functions.

    `120deg` and `2pi` are numbers, and `^` is a power.
    """
    known = {**CONSTANTS, **names}
    typed: list[str] = []

    def hide(name: re.Match[str]) -> str:
        """Python's parser would rewrite ϕ, and refuse θ₁ and lambda, so it sees no name."""
        typed.append(name[0])
        return f"_{len(typed) - 1}"

    def as_typed(part: ast.expr) -> str:
        return _PLACEHOLDER.sub(lambda hidden: typed[int(hidden[1])], ast.unparse(part))

    def build(part: ast.expr) -> Node:
        match part:
            case ast.Constant(value=int() | float() as value):
                return as_node(value)
            case ast.Name():
                if (name := spelt_as(as_typed(part), known)) not in known:
                    raise ValueError(unknown("name", name, known))
                return known[name]
            case ast.UnaryOp(op=op, operand=operand) if type(op) in OPERATORS:
                return OPERATORS[type(op)](build(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in OPERATORS:
                a, b = build(left), build(right)
                if isinstance(op, ast.Div) and a.op == b.op == "number" and b.value:
                    return exactly(
                        a.pair / b.pair, a.value / b.value
                    )  # rounded once, as Python would
                return OPERATORS[type(op)](a, b)
            case ast.Call(func=ast.Name() as function, args=args, keywords=[]):
                if (name := as_typed(function)) not in ARITY:
                    raise ValueError(unknown("function", name, ARITY))
                if len(args) != ARITY[name]:
                    raise ValueError(f"{name} takes {ARITY[name]} argument(s)")
                if name == "tan":
                    return apply("sin", build(args[0])) / apply("cos", build(args[0]))
                return apply(name, *map(build, args))
        raise ValueError(
            f"{quoted(as_typed(part))} is not allowed; "
            "use numbers, names, + - * / ** and functions such as sin"
        )

    source = _NUMBER_WITH_UNIT.sub(_in_radians, text.replace("−", "-").replace("^", "**"))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the style of text that is refused anyway
            tree = ast.parse(_NAME.sub(hide, source).strip(), mode="eval")
        return build(tree.body)
    except (RecursionError, MemoryError):
        raise ValueError(f"cannot read {quoted(text)}: it is too long or too deep") from None
    except (SyntaxError, OverflowError, IndexError):
        raise ValueError(f"cannot read {quoted(text)} as a number or a formula") from None
    except ValueError as error:
        raise ValueError(f"in {quoted(text)}: {error}") from None


def number(text: str) -> float:
    """The value of text such as `1.5`, `-pi/2` or `120deg`."""
    try:
        return float(text)
    except ValueError:
        return float(formula(text, {}).value)


def quantity(text: str) -> Quantity:
    """The value and the unit of text such as `1.5`, `50cm`, `pi/2 rad/s` or `90deg + 1e-9`."""
    text = text.replace("−", "-").strip()
    parts = _NUMBER_THEN_UNIT.fullmatch(text)
    if parts and (everyday(parts[2]) or _ANGULAR_ACCELERATION.fullmatch(parts[2])):
        return Quantity(float(parts[1]), parts[2])
    try:
        return Quantity(number(text), _angle_unit(text))
    except ValueError:
        parts = _FORMULA_THEN_UNIT.fullmatch(text) or parts
        if not parts or _angle_unit(parts[1]):
            raise
    return Quantity(number(parts[1]), parts[2])


def exact_quantity(text: str) -> tuple[Pair, str]:
    """As `quantity`, in double-double. Each decimal in the text means exactly that number."""
    text, unit = text.replace("−", "-").strip(), quantity(text).unit
    names = {"deg": PI / 180, "rad": as_node(1)}

    def name(literal: re.Match[str]) -> str:
        if not 1e-280 < float(literal[1]) < 1e280:
            return literal[0]
        names[key := f"n{len(names)}"] = exactly(Fraction(literal[1]))
        return f"({key}*{literal[2].replace('°', 'deg')})" if literal[2] else key

    if unit and unit_named(unit).powers == unit_named(_angle_unit(text) or "1").powers != {}:
        bare, unit = text, _angle_unit(text)
    else:
        bare = text.removesuffix(unit)
    return formula(_LITERAL.sub(name, bare), names).pair, unit


def _angle_unit(text: str) -> str:
    """The unit of a formula with an angle in it, other than in a function's argument."""
    calls: list[bool] = []  # for each open bracket
    for token in re.finditer(rf"(?<=\w)\s*\(|[()]|{_NUMBER_WITH_UNIT.pattern}", text):
        if token[0].endswith("("):
            calls.append(text[token.start() - 1 : token.start()].isalnum())
        elif token[0] == ")":
            del calls[-1:]
        elif token[2] in ("deg", "°", "rad") and not any(calls):
            return f"rad{token[3] or ''}"
    return ""
