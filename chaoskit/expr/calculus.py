"""Derivatives and linear solves on expression graphs."""

import math
from collections.abc import Callable, Mapping, Sequence

from chaoskit.expr.graph import (
    ONE,
    ZERO,
    Node,
    apply,
    dot,
    sign,
    topological_order,
    total,
    where,
)

# For each operation, its partial derivatives given its own value f and its operands.
PARTIALS: dict[str, Callable[..., list[Node]]] = {
    "add": lambda f, a, b: [ONE, ONE],
    "mul": lambda f, a, b: [b, a],
    "neg": lambda f, x: [-ONE],
    "inv": lambda f, x: [-f * f],
    # At zero, where these are infinite, the cusp is taken as flat: u² √u must not give 0 × ∞.
    "sqrt": lambda f, x: [where(f, 0.5 / f, 0)],
    "pow": lambda f, a, b: [
        where(abs(a) + apply("at_most", 1, b), b * a ** (b - 1), 0),
        where(f, f * apply("log", a), 0),
    ],
    "abs": lambda f, x: [sign(x)],
    "floor": lambda f, x: [ZERO],
    "less": lambda f, a, b: [ZERO, ZERO],
    "at_most": lambda f, a, b: [ZERO, ZERO],
    "sin": lambda f, x: [apply("cos", x)],
    "cos": lambda f, x: [-apply("sin", x)],
    "exp": lambda f, x: [f],
    "log": lambda f, x: [1 / x],
    "asin": lambda f, x: [(1 - x * x) ** -0.5],
    "acos": lambda f, x: [-((1 - x * x) ** -0.5)],
    "atan": lambda f, x: [1 / (1 + x * x)],
    "atan2": lambda f, y, x: [x / (x * x + y * y), -y / (x * x + y * y)],
    "sinh": lambda f, x: [apply("cosh", x)],
    "cosh": lambda f, x: [apply("sinh", x)],
    "tanh": lambda f, x: [1 - f * f],
    "asinh": lambda f, x: [(x * x + 1) ** -0.5],
    "acosh": lambda f, x: [(x * x - 1) ** -0.5],
    "atanh": lambda f, x: [1 / (1 - x * x)],
    "erf": lambda f, x: [2 / math.sqrt(math.pi) * apply("exp", -x * x)],
}


def jvp(outputs: Sequence[Node], direction: Mapping[str, Node]) -> list[Node]:
    """The Jacobian-vector product: the outputs' rates, given a rate for each named input."""
    change: dict[Node, Node] = {}
    for node in topological_order(outputs):
        if node.names.isdisjoint(direction):
            change[node] = ZERO
        elif node.op == "input":
            change[node] = direction[node.value]
        elif node.op == "where":
            condition, a, b = node.args
            change[node] = where(condition, change[a], change[b])
        else:
            partials = PARTIALS[node.op](node, *node.args)
            change[node] = dot(partials, [change[arg] for arg in node.args])
    return [change[node] for node in outputs]


def gradient(output: Node, names: Sequence[str]) -> list[Node]:
    return [jvp([output], {name: ONE})[0] for name in names]


class Factored:
    """The LDLᵀ factors of a symmetric matrix. It is positive definite if the pivots are."""

    def __init__(self, matrix: Sequence[Sequence[Node]]) -> None:
        rest = [list(row) for row in matrix]
        size = len(rest)
        self.lower = [[ZERO] * size for _ in range(size)]
        for j in range(size):
            for i in range(j + 1, size):
                self.lower[i][j] = rest[i][j] / rest[j][j]
                for k in range(j + 1, i + 1):
                    rest[i][k] -= self.lower[i][j] * rest[k][j]
        self.pivots = [rest[j][j] for j in range(size)]

    def solve(self, right: Sequence[Node]) -> list[Node]:
        x = list(right)
        for i in range(len(x)):
            x[i] = total([x[i], *(-self.lower[i][j] * x[j] for j in range(i))])
        for i in reversed(range(len(x))):
            later = range(i + 1, len(x))
            x[i] = total([x[i] / self.pivots[i], *(-self.lower[j][i] * x[j] for j in later)])
        return x
