"""Straight-line expressions: the form in which every later layer sees a system.

A `Node` is an operation on other nodes. Nodes with the same structure are equal, so common
subexpressions are shared without a search, and nothing here needs SymPy.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

# Functions of the C library, under their C names.
LIBRARY: dict[str, Callable[..., Any]] = {
    "exp": np.exp,
    "log": np.log,
    "pow": np.power,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "erf": np.vectorize(math.erf, otypes=[float]),
}
OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "mul": np.multiply,
    "neg": np.negative,
    "inv": lambda x: np.divide(1.0, x),
    "sqrt": np.sqrt,
    "abs": np.abs,
    "floor": np.floor,
    "sin": np.sin,
    "cos": np.cos,
    "less": lambda a, b: np.less(a, b) * 1.0,  # a condition is 1.0 or 0.0, and 0.0 for NaN
    "at_most": lambda a, b: np.less_equal(a, b) * 1.0,
    "where": lambda condition, a, b: np.where(condition != 0, a, b),
    **LIBRARY,
}


class Node:
    """A number, a named input, or one of `OPERATIONS` applied to other nodes."""

    __slots__ = ("args", "key", "names", "op", "value")

    def __init__(self, op: str, args: tuple[Node, ...] = (), value: Any = None) -> None:
        self.op, self.args, self.value = op, args, value
        own = [value] if op == "input" else []
        self.names: frozenset[str] = frozenset(own).union(*(arg.names for arg in args))
        structure = f"{op}:{value!r}:".encode() + b"".join(arg.key for arg in args)
        self.key: bytes = hashlib.blake2b(structure, digest_size=16).digest()

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.key == other.key

    def __reduce__(self) -> tuple[Any, ...]:
        return _last_of, (flatten([self])[0],)  # flat, or a deep graph overflows pickle's stack

    def __neg__(self) -> Node:
        return apply("neg", self)

    def __abs__(self) -> Node:
        return apply("abs", self)

    def __add__(self, other: Operand) -> Node:
        return apply("add", self, other)

    def __sub__(self, other: Operand) -> Node:
        return self + -as_node(other)

    def __rsub__(self, other: Operand) -> Node:
        return -self + other

    def __mul__(self, other: Operand) -> Node:
        return apply("mul", self, other)

    def __truediv__(self, other: Operand) -> Node:
        return self * apply("inv", other)

    def __rtruediv__(self, other: Operand) -> Node:
        return apply("inv", self) * other

    __radd__ = __add__
    __rmul__ = __mul__

    def __pow__(self, other: Operand) -> Node:
        exponent = as_node(other)
        power = exponent.value
        if exponent.op != "number" or abs(power) > 64 or 2 * power != round(2 * power):
            return apply("pow", self, exponent)
        if power < 0:
            return 1 / self**-power
        if power % 1:
            return self ** (power - 0.5) * apply("sqrt", self)
        if power == 0:
            return ONE
        root = self ** (power // 2)
        return root * root * (self if power % 2 else ONE)


Operand = Node | float


def as_node(value: Operand) -> Node:
    return value if isinstance(value, Node) else Node("number", value=float(value) + 0.0)


def named(name: str) -> Node:
    return Node("input", value=name)


ZERO, ONE = as_node(0), as_node(1)
TIME = named("@time")  # no symbol of a user's can start with @


def _unsigned(node: Node) -> tuple[Node, bool]:
    if node.op == "neg" or (node.op == "number" and node.value < 0):
        return -node, True
    return node, False


def apply(op: str, *operands: Operand) -> Node:
    """An operation, with numbers folded and signs moved outward so that twins are found."""
    args = tuple(map(as_node, operands))
    if all(arg.op == "number" for arg in args):
        with np.errstate(all="ignore"):
            return as_node(float(OPERATIONS[op](*(arg.value for arg in args))))
    if op == "neg" and args[0].op == "neg":
        return args[0].args[0]
    if op == "where" and (args[0].op == "number" or args[1] == args[2]):
        return args[2] if args[0] == ZERO else args[1]
    if op == "abs":
        return Node(op, (_unsigned(args[0])[0],))
    if op not in ("add", "mul"):
        return Node(op, args)

    (a, a_negative), (b, b_negative) = sorted(map(_unsigned, args), key=lambda pair: pair[0].key)
    if op == "mul":
        if ZERO in args:
            return ZERO
        product = b if a == ONE else a if b == ONE else Node(op, (a, b))
        return -product if a_negative != b_negative else product
    if ZERO in args:
        return args[1] if args[0] == ZERO else args[0]
    if a == b and a_negative != b_negative:
        return ZERO
    added = Node(op, (a, -b if a_negative != b_negative else b))
    return -added if a_negative else added


def where(condition: Node, a: Operand, b: Operand) -> Node:
    return apply("where", condition, a, b)


def less(a: Operand, b: Operand) -> Node:
    return apply("less", a, b)


def minimum(*values: Operand) -> Node:
    return reduce(lambda a, b: where(less(b, a), b, a), map(as_node, values))


def maximum(*values: Operand) -> Node:
    return reduce(lambda a, b: where(less(a, b), b, a), map(as_node, values))


def sign(value: Node) -> Node:
    return less(0, value) - less(value, 0)


def total(terms: Iterable[Node]) -> Node:
    return sum(terms, ZERO)


def dot(a: Iterable[Node], b: Iterable[Node]) -> Node:
    return total(x * y for x, y in zip(a, b, strict=True))


def topological_order(
    outputs: Iterable[Node], operands: Callable[[Node], Sequence[Node]] = lambda node: node.args
) -> list[Node]:
    """Every node that the outputs need, once each, operands first."""
    done: dict[Node, None] = {}
    stack = [(node, False) for node in reversed(list(outputs))]
    while stack:
        node, ready = stack.pop()
        if ready:
            done[node] = None
        elif node not in done:
            stack.append((node, True))
            stack.extend((arg, False) for arg in reversed(operands(node)))
    return list(done)


def substitute(outputs: Sequence[Node], values: Mapping[str, Node]) -> list[Node]:
    """The outputs with some inputs replaced, all at once."""
    new: dict[Node, Node] = {}
    for node in topological_order(outputs):
        if node.names.isdisjoint(values):
            new[node] = node
        elif node.op == "input":
            new[node] = values[node.value]
        else:
            new[node] = apply(node.op, *(new[arg] for arg in node.args))
    return [new[node] for node in outputs]


@lru_cache(maxsize=256)
def _steps(outputs: tuple[Node, ...]) -> tuple[list[Any], list[int]]:
    """For each node its operation, and the values that no later one needs; the outputs' places."""
    listing, place = flatten(outputs)
    results = [place[node] for node in outputs]
    last_use = {arg: index for index, (_, args, _) in enumerate(listing) for arg in args}
    steps = [
        (op, args, value, [a for a in args if last_use[a] == index and a not in results])
        for index, (op, args, value) in enumerate(listing)
    ]
    return steps, results


def evaluate(outputs: Sequence[Node], values: Mapping[str, Any]) -> list[Any]:
    """The outputs' values by NumPy, for inputs that are numbers or arrays which broadcast."""
    steps, results = _steps(tuple(outputs))
    known: list[Any] = []
    with np.errstate(all="ignore"):
        for op, args, value, spent in steps:
            if args:
                known.append(OPERATIONS[op](*[known[arg] for arg in args]))
            else:
                known.append(values[value] if op == "input" else value)
            for arg in spent:
                known[arg] = None
    return [known[index] for index in results]


def flatten(outputs: Sequence[Node]) -> tuple[list[Any], dict[Node, int]]:
    """The graph as a list that JSON can hold, and each node's place in it."""
    place = {node: index for index, node in enumerate(topological_order(outputs))}
    return [[node.op, [place[arg] for arg in node.args], node.value] for node in place], place


def unflatten(listing: list[Any]) -> list[Node]:
    nodes: list[Node] = []
    for op, args, value in listing:
        nodes.append(Node(op, tuple(nodes[index] for index in args), value))
    return nodes


def _last_of(listing: list[Any]) -> Node:
    return unflatten(listing)[-1]
