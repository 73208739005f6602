"""Recurrences for the Taylor coefficients of some rates, from those of the variables.

The coefficient of order k of a product is a₀ bₖ + aₖ b₀ + Σ aⱼ bₖ₋ⱼ, with j from 1 to k - 1. Every
other operation has a rule of the same form: linear in the coefficients of order k, plus such a sum
over earlier orders. So one graph serves every order. In it a node of the rates stands for its own
value at order 0, and each sum is an input. See Jorba and Zou, Exp. Math. 14, 99 (2005).
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from chaoskit.expr.calculus import PARTIALS
from chaoskit.expr.graph import ONE, ZERO, Node, apply, less, named, topological_order, total, where

ORDER = named("@order")

# At a root's zero, and beyond an overflow, there is no series although there is a value. Such a
# node is taken as flat, and the method's check at the end of the step keeps that step short.
CUSPED = {"sqrt", "pow", "asin", "acos", "acosh", "atan2"}
OVERFLOWING = {"exp", "sinh", "cosh", "pow"}


class Factor(NamedTuple):
    """One side of a sum: the coefficients of a node, or those times their order."""

    node: Node
    weighted: bool = False


class Recurrence:
    """`given` has, for each input that moves, the input that holds its coefficient of order k."""

    def __init__(self, rates: Sequence[Node], given: Mapping[Node, Node]) -> None:
        self._given, self._moving = given, frozenset(node.value for node in given)
        self._parts: dict[Node, tuple[Node, Node]] = {}
        self._terms: dict[Node, Node] = {}
        self._overflows: dict[Node, bool] = {}
        self.sums: dict[tuple[Factor, Factor], Node] = {}  # a square's is half of its sum
        self.terms = [self.term(rate) for rate in rates]
        self.factors: dict[Factor, Node] = {}  # the coefficient of order k of each
        while waiting := [f for pair in self.sums for f in pair if f not in self.factors]:
            self.factors |= {f: self.term(f.node) * (ORDER if f.weighted else 1) for f in waiting}

    def term(self, node: Node) -> Node:
        """The coefficient of order k, for any k from 1."""
        scale, core = self._split(node)
        for part in topological_order([core], self._needs):
            if part not in self._terms:
                self._terms[part] = self._rule(part) if self._moves(part) else ZERO
        return scale * self._terms[core]

    def _moves(self, node: Node) -> bool:
        return not node.names.isdisjoint(self._moving)

    def _split(self, node: Node) -> tuple[Node, Node]:
        """A node as a constant times a core. Products that differ by constants share their sums."""
        for part in topological_order([node], lambda n: () if n in self._parts else n.args):
            if part in self._parts:
                continue
            inner = [self._parts[arg] for arg in part.args]
            if not self._moves(part):
                self._parts[part] = part, ONE
            elif part.op == "neg":
                self._parts[part] = -inner[0][0], inner[0][1]
            elif part.op == "add" and part.args[0] == part.args[1]:
                self._parts[part] = 2 * inner[0][0], inner[0][1]
            elif part.op == "mul":
                self._parts[part] = inner[0][0] * inner[1][0], inner[0][1] * inner[1][1]
            else:
                self._parts[part] = ONE, part
            self._overflows[part] = part.op in OVERFLOWING or any(
                map(self._overflows.get, part.args)
            )
        return self._parts[node]

    def _needs(self, core: Node) -> list[Node]:
        """The cores whose coefficients of order k go into this one's."""
        if core in self._terms or core.op in ("less", "at_most", "floor"):
            return []
        args = core.args[1:] if core.op == "where" else core.args
        if wave := _sine_of_sum(core):
            args = (wave,)
        elif quotient := _quotient(core):
            args = quotient
        return [self._split(arg)[1] for arg in args]

    def _rule(self, f: Node) -> Node:
        if f.op == "input":
            return self._given[f]
        if f.op in ("less", "at_most", "floor"):
            return ZERO
        if f.op == "where":
            condition, a, b = f.args
            if a == ZERO and condition.op == "less" and condition.args[0] == abs(b):
                # Round-off is being dropped. What is small now may yet grow, so judge each order.
                condition *= less(abs(self.term(b)), condition.args[1])
            return where(condition, self.term(a), self.term(b))
        if wave := _sine_of_sum(f):
            return self.term(wave)
        if f.op == "add":
            return total(map(self.term, f.args))
        if quotient := _quotient(f):  # from a = f b
            a, b = quotient
            term = (self.term(a) - (f * self.term(b) + self._sum(f, b))) / b
            return _or_flat(term) if self._overflows[b] else term
        a = f.args[0]
        if f.op == "mul":
            b = f.args[1]
            if a == b:
                return 2 * a * self.term(a) + self._sum(a, a)
            return a * self.term(b) + (b * self.term(a) + self._sum(a, b))
        if f.op == "abs":
            return PARTIALS["abs"](f, a)[0] * self.term(a)
        if f.op == "sqrt":  # from a = f f
            return _or_flat((self.term(a) - self._sum(f, f)) * (0.5 / f))

        if f.op == "pow" and not self._moves(n := f.args[1]):  # from a f' = n f a'
            earlier = (n + 1) / ORDER * self._sum(a, f, weighted=True) - self._sum(a, f)
            return _or_flat((n * f * self.term(a) + earlier) / a)

        # From f' = slope × a'. The slope may hold f itself, since its order k is not needed.
        slopes = PARTIALS[f.op](f, *f.args)
        if f.op == "pow":
            slopes[0] = f.args[1] * (f / a)
        term = total(
            slope * self.term(arg) + self._sum(arg, slope, weighted=True) / ORDER
            for arg, slope in zip(f.args, slopes, strict=True)
            if self._moves(arg)
        )
        return _or_flat(term) if f.op in CUSPED or self._overflows[a] else term

    def _sum(self, a: Node, b: Node, weighted: bool = False) -> Node:
        """Σ aⱼ bₖ₋ⱼ from 1 to k - 1, with j aⱼ in place of aⱼ if `weighted`."""
        (scale_a, a), (scale_b, b) = self._varying_part(a), self._varying_part(b)
        if ONE in (a, b):
            return ZERO
        first, second = sorted([Factor(a, weighted), Factor(b)], key=lambda f: (f.node.key, f[1]))
        found = self.sums.setdefault((first, second), named(f"@sum{len(self.sums)}"))
        return scale_a * scale_b * (2 if first == second else 1) * found

    def _varying_part(self, node: Node) -> tuple[Node, Node]:
        """As `_split`, but without constant terms too, which have no order above 0."""
        scale, core = self._split(node)
        while core.op == "add" and not all(map(self._moves, core.args)):
            more, core = self._split(next(filter(self._moves, core.args)))
            scale *= more
        if wave := _sine_of_sum(core):
            more, core = self._split(wave)
            scale *= more
        return scale, core


def _or_flat(term: Node) -> Node:
    return where(less(abs(term), math.inf), term, 0)


def _quotient(node: Node) -> tuple[Node, Node] | None:
    """The numerator and denominator. Dividing takes one sum, where a × (1/b) would take two."""
    if node.op == "inv":
        return ONE, node.args[0]
    for a, b in (node.args, node.args[::-1]) if node.op == "mul" else ():
        if b.op == "inv":
            return a, b.args[0]
    return None


def _sine_of_sum(node: Node) -> Node | None:
    """±sin(a ± b) or ±cos(a ± b), if the node is its expansion. That has twice as many sums."""
    if node.op != "add" or node.args[0].op != "mul":
        return None
    if any(factor.op not in ("sin", "cos") for factor in node.args[0].args):
        return None
    a, b = sorted((factor.args[0] for factor in node.args[0].args), key=lambda angle: angle.key)
    sin_a, cos_a, sin_b, cos_b = (apply(op, x) for x in (a, b) for op in ("sin", "cos"))
    for sign in (1, -1):
        expansions = {
            "sin": sin_a * cos_b + sign * cos_a * sin_b,
            "cos": cos_a * cos_b - sign * sin_a * sin_b,
        }
        for op, expansion in expansions.items():
            if node in (expansion, -expansion):
                return apply(op, a + sign * b) * (1 if node == expansion else -1)
    return None
