"""The rows that are integrated for one purpose, and the block functions that advance them.

The rows are the state, any parameters that tangents move, the energy accounts, each watched
expression that is not already a row, and then the tangent vectors one after another. So a system
with its tangents is again a system, and a stepper never learns what a row means.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from chaoskit.codegen import contacts
from chaoskit.codegen.block import Block, Place
from chaoskit.expr.calculus import jvp
from chaoskit.expr.graph import TIME, ZERO, Node, named, topological_order, total
from chaoskit.systems.model import Model

WORK, LOSS = named("@work"), named("@loss")
LARGEST_ANGLE = 1e9  # rad: the sine is exact up to here, and such a start has long diverged
LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class Program:
    """A model, with what an analysis adds to it."""

    model: Model
    watched: tuple[Node, ...] = ()  # expressions whose crossings are wanted
    tangents: bool = False
    moved: tuple[str, ...] = ()  # the parameters that have a place in a tangent vector

    @cached_property
    def searched_gaps(self) -> list[Node]:
        """Gaps without a bound on their curvature are watched like any other expression."""
        return list(self.model.gaps.values()) if self.model.gap_curvature is None else []

    @cached_property
    def rates(self) -> dict[Node, Node]:
        """The rate of each row before the tangents, by what the row holds."""
        model = self.model
        rates = dict(zip(map(named, model.state), model.rates, strict=True))
        rates |= dict.fromkeys(map(named, self.moved), ZERO)
        if model.power != ZERO or any(TIME.value in gap.names for gap in model.gaps.values()):
            rates[WORK] = model.power
        if model.gaps:
            rates[LOSS] = ZERO
        followed = [node for node in [*self.searched_gaps, *self.watched] if node not in rates]
        return rates | dict(zip(followed, model.rate_of(followed), strict=True))

    @cached_property
    def row(self) -> dict[Node, int]:
        return {node: index for index, node in enumerate(self.rates)}

    @cached_property
    def tangent(self) -> dict[str, Node]:
        """The components of a tangent vector, by the name that each moves."""
        names = [*self.model.state, *self.moved] if self.tangents else []
        return {name: named(f"@d{index}") for index, name in enumerate(names)}

    @cached_property
    def tangent_rates(self) -> list[Node]:
        return jvp(list(self.rates.values())[: len(self.tangent)], self.tangent)

    @cached_property
    def read(self) -> set[Node]:
        """The inputs that the rates depend on. A stage needs no other row."""
        nodes = topological_order([*self.rates.values(), *self.tangent_rates])
        return {node for node in nodes if node.op == "input"}

    @cached_property
    def measures(self) -> dict[str, Node]:
        """What the engine is told of the end of each step."""
        model = self.model
        work, loss = (node if node in self.rates else ZERO for node in (WORK, LOSS))
        size = total(abs(named(name)) for name in model.state)
        angles = [n.args[0] for n in topological_order(model.rates) if n.op in ("sin", "cos")]
        turns = total(abs(angle) for angle in dict.fromkeys(angles))
        measures = {
            "balance": ZERO if model.energy is None else model.energy - work + loss,
            "energy_scale": model.energy_scale,
            "size": size,
            "wildness": size / LARGEST_VALUE + turns / LARGEST_ANGLE,
        }
        if self.tangents or model.gaps:  # the rows of the gaps come after it
            measures["motion"] = model.motion if self.tangents else ZERO
        return measures | (contacts.gap_measures(model) if model.gaps else {})

    @cached_property
    def impulse_terms(self) -> tuple[list[Node], list[int]]:
        """The distinct terms of the impact law, and for each term in turn its place among them."""
        shared, each = contacts.impulse_terms(self.model)
        terms = shared + [term for gap in each for term in gap]
        place = {term: index for index, term in enumerate(dict.fromkeys(terms))}
        return list(place), [place[term] for term in terms]

    def blocks(self, measures: Sequence[str]) -> tuple[dict[str, Block], list[Node]]:
        """The block functions by name, and the constants that they read, row by row.

        `stage` gives the rates. `arrive` gives the rates, the `measures` in that order, and exact
        values for the watched rows. With gaps, `contacts` gives the terms of the impact law and
        `saltation` carries tangents across an impact.
        """
        first = len(self.rates)
        rates = _rows("rates", list(self.rates.values()))
        tangent_rates = _rows("rates", self.tangent_rates, first)
        reported = [self.measures[name] for name in measures if name in self.measures]
        exact = {("state", row): node for node, row in self.row.items() if node.op != "input"}
        outputs: dict[str, tuple[Mapping[Place, Node], Mapping[Place, Node]]] = {
            "stage": (rates, tangent_rates),
            "arrive": (rates | _rows("extra", reported) | exact, tangent_rates),
        }
        choice = [named(f"@gap{index}") for index in range(len(self.model.gaps))]
        if self.model.gaps:
            outputs["contacts"] = (_rows("extra", self.impulse_terms[0]), {})
            if self.tangents:
                after = contacts.saltation(self.model, choice, self.tangent)
                outputs["saltation"] = ({}, _rows("rates", after, first))

        wanted = [node for pair in outputs.values() for part in pair for node in part.values()]
        constants = self._constants(wanted)
        inputs = {node: ("state", row) for node, row in self.row.items() if node.op == "input"}
        inputs |= {TIME: ("time", 0)} | _places("constants", constants) | _places("extra", choice)
        vector = _places("state", list(self.tangent.values()), first)
        blocks = {name: Block(inputs, once, vector, each) for name, (once, each) in outputs.items()}
        return blocks, constants

    def _constants(self, outputs: list[Node]) -> list[Node]:
        """The largest parts that depend on parameters alone; they are computed once a start."""
        fixed = set(self.model.parameters) - set(self.moved)

        def is_constant(node: Node) -> bool:
            return bool(node.names) and node.names <= fixed and node.op != "neg"

        parts = topological_order(outputs, lambda node: () if is_constant(node) else node.args)
        return [node for node in parts if is_constant(node)]


def _rows(array: str, nodes: list[Node], first: int = 0) -> dict[Place, Node]:
    return {(array, first + index): node for index, node in enumerate(nodes)}


def _places(array: str, nodes: list[Node], first: int = 0) -> dict[Node, Place]:
    return {node: place for place, node in _rows(array, nodes, first).items()}
