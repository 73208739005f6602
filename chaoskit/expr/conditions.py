"""Taking conditions and extremes apart, so that their pieces are smooth."""

from collections.abc import Collection, Sequence

from chaoskit.expr.graph import ONE, ZERO, Node, topological_order


def choice(node: Node) -> tuple[str, Node, Node] | None:
    """If a node is a "max" or a "min": which, and of what. Of conditions, those are or and and."""
    if node.op == "where" and node.args[0].op == "less":
        condition, *picked = node.args
        if set(picked) == set(condition.args):
            return "min" if picked[0] == condition.args[0] else "max", picked[0], picked[1]
    return None


def is_condition(node: Node) -> bool:
    """Whether a node is, by its form, 1 or 0."""
    if node.op in ("less", "at_most") or node in (ZERO, ONE):
        return True
    if node.op == "where":
        return all(map(is_condition, node.args[1:]))
    # What is left is a negation, 1 - c.
    terms = node.args if node.op == "add" else (-node).args if node.op == "neg" else ()
    return any(is_condition(c) for term in terms for c in (term, -term) if c.args and 1 - c == node)


def can_jump(outputs: Sequence[Node], varying: Collection[str]) -> bool:
    """Whether these expressions hold a comparison or a floor of something that varies."""
    return any(
        node.op in ("less", "at_most", "floor") and not node.names.isdisjoint(varying)
        for node in topological_order(outputs)
    )


def greatest_of(node: Node) -> list[Node]:
    """Expressions of which a node is the greatest: u and -u for |u|."""
    if node.op == "abs":
        return [*greatest_of(node.args[0]), *greatest_of(-node.args[0])]
    picks = choice(node)
    if picks and picks[0] == "max":
        return [*greatest_of(picks[1]), *greatest_of(picks[2])]
    if node.op == "neg" and (picks := choice(-node)) and picks[0] == "min":
        return [*greatest_of(-picks[1]), *greatest_of(-picks[2])]
    return [node]


def unsigned(node: Node) -> tuple[int, Node]:
    """A sign, and the node without it."""
    return (-1, -node) if node.op == "neg" else (1, node)
