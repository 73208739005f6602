"""Derivatives and linear solves on expression graphs."""

from collections.abc import Callable, Collection, Mapping, Sequence

from chaoskit.expr.graph import (
    ONE,
    PI,
    ZERO,
    Node,
    apply,
    dot,
    sign,
    substitute,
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
    "erf": lambda f, x: [2 / apply("sqrt", PI) * apply("exp", -x * x)],
}


def jvp(
    outputs: Sequence[Node], direction: Mapping[str, Node], known: Mapping[Node, Node] = {}
) -> list[Node]:
    """The Jacobian-vector product: the outputs' rates, given a rate for each named input.

    `known` has the rates of any nodes that were found in another way.
    """
    nodes = topological_order(outputs, lambda node: () if node in known else node.args)
    change = _changes([node for node in nodes if node not in known], direction, known)
    return [change.get(node, ZERO) for node in outputs]


def _changes(
    nodes: Sequence[Node], direction: Mapping[str, Node], known: Mapping[Node, Node] = {}
) -> dict[Node, Node]:
    """The rate of each node that the direction reaches. Operands come first in `nodes`."""
    change = dict(known)
    moving = frozenset(direction)
    for node in [node for node in nodes if not node.names.isdisjoint(moving)]:
        parts = [change.get(arg, ZERO) for arg in node.args]
        if node.op == "input":
            change[node] = direction[node.value]
        elif node.op == "where":
            change[node] = where(node.args[0], *parts[1:])
        elif node.op == "add":
            change[node] = parts[0] + parts[1]
        else:
            change[node] = dot(PARTIALS[node.op](node, *node.args), parts)
    return change


def jacobian(outputs: Sequence[Node], names: Sequence[str]) -> list[list[Node]]:
    """For each name, the derivative of every output."""
    nodes = topological_order(outputs)
    changes = (_changes(nodes, {name: ONE}) for name in names)
    return [[change.get(node, ZERO) for node in outputs] for change in changes]


def gradient(output: Node, names: Sequence[str]) -> list[Node]:
    return [slope for (slope,) in jacobian([output], names)]


def increment(output: Node, names: Collection[str]) -> Node:
    """The output less its value where the named inputs are zero.

    Through sums, products, quotients and roots the two are never subtracted, so √(1 - x²) - 1
    keeps its digits however small x is.
    """
    nodes = topological_order([output])
    before = dict(zip(nodes, substitute(nodes, dict.fromkeys(names, ZERO)), strict=True))
    gain: dict[Node, Node] = {}
    for node in nodes:
        parts = [gain[arg] for arg in node.args]
        if node.names.isdisjoint(names):
            gain[node] = ZERO
        elif before[node] == ZERO:
            gain[node] = node
        elif node.op in ("add", "neg"):
            gain[node] = apply(node.op, *parts)
        elif node.op == "mul":
            gain[node] = parts[0] * node.args[1] + before[node.args[0]] * parts[1]
        elif node.op == "inv":
            gain[node] = -parts[0] * node * before[node]
        elif node.op == "sqrt":
            gain[node] = parts[0] / (node + before[node])
        else:
            gain[node] = node - before[node]
    return gain[output]


def spread(
    outputs: Sequence[Node], sizes: Mapping[str, Node], round_off: Node, varying: Collection[str]
) -> list[Node]:
    """How far the outputs can move, to first order, if each named input moves by its size.

    Nothing cancels, and a sine counts with its steepest slope. Each sum and function of the
    `varying` inputs adds `round_off` times its value.
    """
    moves: dict[Node, Node] = {}
    varying = frozenset(varying)
    for node in topological_order(outputs):
        if node.names.isdisjoint(varying) or node.op in ("less", "at_most", "floor"):
            moves[node] = ZERO
        elif node.op == "where":
            moves[node] = where(node.args[0], *(moves[arg] for arg in node.args[1:]))
        elif node.op == "input":
            moves[node] = sizes.get(node.value, ZERO) + round_off * abs(node)
        else:
            steep = node.op in ("sin", "cos", "abs")
            slopes = [ONE] if steep else map(abs, PARTIALS[node.op](node, *node.args))
            moves[node] = dot(slopes, [moves[arg] for arg in node.args])
            if node.op not in ("mul", "neg", "inv", "abs"):
                moves[node] += round_off * abs(node)
    return [moves[node] for node in outputs]


def is_affine(output: Node, varying: Collection[str]) -> bool:
    """Whether an expression is, by its form, a sum of the `varying` inputs times constants."""
    degree: dict[Node, int] = {}
    for node in topological_order([output]):
        parts = [degree[arg] for arg in node.args]
        if node.names.isdisjoint(varying) or node.op == "input":
            degree[node] = int(not node.names.isdisjoint(varying))
        elif node.op in ("add", "neg") or (node.op == "where" and parts[0] == 0):
            degree[node] = max(parts)
        else:
            degree[node] = min(sum(parts), 2) if node.op == "mul" else 2
    return degree[output] < 2


def solve(matrix: Sequence[Sequence[Node]], right: Sequence[Node]) -> list[Node]:
    """The solution of a small linear system, by elimination without pivoting."""
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    for j in range(len(rows)):
        rows[j] = pivot = [entry / rows[j][j] for entry in rows[j]]
        for i, row in enumerate(rows):
            if i != j:
                rows[i] = [entry - row[j] * part for entry, part in zip(row, pivot, strict=True)]
    return [row[-1] for row in rows]


class Factored:
    """The LDLᵀ factors of a symmetric matrix. It is positive definite if the pivots are."""

    def __init__(self, matrix: Sequence[Sequence[Node]]) -> None:
        rest = [list(row) for row in matrix]
        size = len(rest)
        self.lower = [[ZERO] * size for _ in range(size)]
        for j in range(size):
            coupled = [i for i in range(j + 1, size) if rest[i][j] != ZERO]
            for count, i in enumerate(coupled, 1):
                self.lower[i][j] = rest[i][j] / rest[j][j]
                for k in coupled[:count]:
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
