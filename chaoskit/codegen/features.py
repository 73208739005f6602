"""Finds the functions that can hide a narrow feature between the stages of a step.

Polynomials and sines cannot: whatever they do inside a step shows at its stages. But exp, tanh and
their kin do everything where their argument is of order 1, and a quotient where its denominator
is near 0. `engine.observers.narrow` bounds those arguments over each step.
"""

from collections.abc import Collection, Sequence

from chaoskit.engine.observers.narrow import Allowance
from chaoskit.expr.graph import Node, apply, topological_order

FLAT = {"exp", "tanh", "erf", "cosh", "sinh", "atan", "asinh"}

TRANSITION = Allowance(width=4.0, reach=2.0, shortest=1e-12)
# The argument may have to pass through a pole, as in sin(x)/x, so it is not followed as closely.
POLE = Allowance(width=0.0, reach=8.0, shortest=1e-6)
ANGLE = Allowance(width=1.5, reach=0.0, shortest=1e-12)  # for the hull of what holds its sine


def narrow_features(
    outputs: Sequence[Node], varying: Collection[str], poles: bool
) -> dict[Node, Allowance]:
    """The arguments to watch, and how far each may move in a step."""
    found: dict[Node, Allowance] = {}
    holding_sines = []
    for node in topological_order(outputs):
        if not node.args or node.names.isdisjoint(varying):
            continue
        if node.op == "pow" and not node.args[1].names.isdisjoint(varying):
            found[_unsigned(node.args[1] * apply("log", node.args[0]))] = TRANSITION
        elif node.op in FLAT:
            found[_unsigned(node.args[0])] = TRANSITION
        elif node.op in ("inv", "pow", "log") and poles:
            holding_sines += [node.args[0]] * (node.op == "pow")  # such as cos(t)**200
            if node.op != "pow" or node.args[1].op != "number" or node.args[1].value < 0:
                for factor in _factors(node.args[0]):
                    if _is_algebraic(factor, varying):
                        found.setdefault(factor, POLE)
    for node in topological_order([*found, *holding_sines]):
        if node.op in ("sin", "cos") and not node.names.isdisjoint(varying):
            found[_unsigned(node.args[0])] = ANGLE
    return found


def _unsigned(node: Node) -> Node:
    return -node if node.op == "neg" else node


def _factors(node: Node) -> list[Node]:
    """The parts of a product, each of which makes it vanish: r² for r³, and x for x¹²."""

    def parts(node: Node) -> Sequence[Node]:
        return node.args if node.op in ("mul", "neg", "sqrt") else ()

    return [part for part in topological_order([node], parts) if not parts(part)]


def _is_algebraic(node: Node, varying: Collection[str]) -> bool:
    """Whether it holds a variable outside a sine, and nothing that is watched in its own right.

    A denominator of sines alone, like a mass matrix's determinant, is never flat for long.
    """
    inside = topological_order([node], lambda part: () if part.op in ("sin", "cos") else part.args)
    moving = [part for part in inside if not part.names.isdisjoint(varying)]
    return any(part.op == "input" for part in moving) and not any(p.op in FLAT for p in moving)
