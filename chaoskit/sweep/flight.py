"""One chunk of starts on its way through the engine: where models meet plain arrays."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from chaoskit.codegen.block import compile_source
from chaoskit.codegen.program import LOSS, WORK, Program
from chaoskit.engine.batch import Batch, Checkpointer, Ends, Equations, Stepping
from chaoskit.engine.codes import MEASURES
from chaoskit.expr.graph import TIME, Node, evaluate, named
from chaoskit.systems.model import Model
from chaoskit.systems.values import conditions, speeds, with_defaults

NARROW, WIDE = 4, 32  # lanes. Both give the same bits; a lone start should not pay for many.


@dataclass(frozen=True)
class Chunk:
    """Some starts as the user gave them, each name with a flat array, and how to run them."""

    model: Model
    given: Mapping[str, np.ndarray]
    size: int
    t0: Any  # a number, or one for each start
    t_max: Any
    stepping: Stepping
    report: Callable[[float], None]  # takes the share done; raises when the run is to stop
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)  # an analysis's own, by start
    # The size of the tile that these starts came from. It picks the width, so that a sweep does
    # not compile a second one for a tile in which few starts need to run.
    tile_size: int = 0
    checkpointers: Iterator[Checkpointer] | None = None  # each flight takes the next

    @functools.cached_property
    def values(self) -> dict[str, Any]:
        """The initial value of every variable that is integrated, and every parameter."""
        model = self.model
        values = dict.fromkeys(model.variables, 0.0) | with_defaults(model, self.given)
        values[TIME.value] = self.t0
        if speeds(model, self.given) is model.velocities:
            momenta = evaluate(model.momenta_from_velocities, values)
            values |= dict(zip(model.momenta, momenta, strict=True))
        return values | {WORK.value: 0.0, LOSS.value: 0.0}

    def at_start(self, nodes: Sequence[Node]) -> list[np.ndarray]:
        return [np.broadcast_to(value, self.size) for value in evaluate(nodes, self.values)]

    def valid(self) -> np.ndarray:
        """Which starts are finite and meet the system's conditions."""
        required = self.at_start(list(conditions(self.model).values()))
        finite = [np.isfinite(value) for value in self.values.values()]
        return functools.reduce(np.logical_and, required + finite, np.ones(self.size, bool))

    def take(self, which: np.ndarray) -> Chunk:
        """The starts that a mask or an array of indices selects."""
        given, extras = (
            {k: v[which] for k, v in part.items()} for part in (self.given, self.extras)
        )
        t0, t_max = (t[which] if np.ndim(t) else t for t in (self.t0, self.t_max))
        size = len(np.arange(self.size)[which])
        return replace(self, given=given, extras=extras, size=size, t0=t0, t_max=t_max)

    def part(self, begin: float, end: float) -> Chunk:
        """The same starts, for a run that is only that part of the chunk's work."""
        return replace(self, report=lambda share: self.report(begin + share * (end - begin)))


@functools.lru_cache(maxsize=64)
def _compile(program: Program, width: int) -> tuple[Program, dict[str, int], list[Node]]:
    """Gives the program back too, since an equal one would derive its expressions again."""
    blocks, constants = program.blocks(MEASURES)
    functions = {name: compile_source(block.source(width)) for name, block in blocks.items()}
    return program, {name: function.address for name, function in functions.items()}, constants


class Flight:
    """A chunk in the engine. Add observers to `batch`, then `run`."""

    def __init__(
        self,
        chunk: Chunk,
        *,
        watched: Sequence[Node] = (),
        resolve_watched: bool = False,
        tangents: Sequence[Sequence[Any]] | np.ndarray = (),
        tangent_weight: float = 1.0,
        moved: Sequence[str] = (),
        max_impacts: int = 0,
    ) -> None:
        """`tangents` are the initial vectors, over the state and then the `moved` parameters.

        Unless `resolve_watched`, watching leaves the steps, and so the trajectory, as they are.
        """
        model = chunk.model
        width = NARROW if max(chunk.size, chunk.tile_size) <= WIDE // 2 else WIDE
        program = Program(model, tuple(watched), bool(len(tangents)), tuple(moved))
        program, functions, self.constants = _compile(program, width)
        self.chunk, self.program, self.tangents = chunk, program, tangents

        state = [named(name) for name in model.state]
        resolved = {*state, *program.searched_gaps, *(watched if resolve_watched else ())}
        if WORK in program.row:
            resolved.add(WORK)
        weights = [float(node in resolved) for node in program.row]
        weights += [tangent_weight] * (len(tangents) * len(program.tangent))
        # An angle that has wound up a hundred turns needs no less accuracy than at first.
        angles = {named(name) for name in model.angles}
        caps = [1.0 if node in angles else math.inf for node in program.row]

        is_fed = [node in program.read for node in program.row]
        is_fed += [node in program.read for node in program.tangent.values()] * len(tangents)
        equations = Equations(
            lanes=width,
            functions=functions,
            base=len(program.row),
            tangents=len(tangents),
            dimension=len(program.tangent),
            measures=len(program.measures),
            fed=np.flatnonzero(is_fed).astype(np.int64),
            timed=TIME in program.read,
            error_weight=np.array(weights) / math.sqrt(len(state)),
            error_cap=np.array(caps),
        )
        self.batch = Batch(equations, chunk.stepping, chunk.size)
        if model.gaps:
            self.impact_count, self.caveats, self.impact_log = self.batch.add_impacts(
                program.impulse_terms[1],
                [program.row[gap] for gap in program.searched_gaps],
                max_impacts,
                gaps=len(model.gaps),
                coordinates=len(model.coordinates),
                work_row=program.row.get(WORK, -1),
                loss_row=program.row[LOSS],
            )

    def watcher(self, node: Node, level: Any) -> tuple[int, np.ndarray, Any]:
        """What `Batch.add_crossings` needs to know of a watched expression."""
        return self.program.row[node], self.chunk.at_start([node])[0], level

    def run(self) -> dict[str, np.ndarray]:
        """Run the starts. Gives the variables that every result has, and keeps the `ends`."""
        chunk, model, rows = self.chunk, self.chunk.model, list(self.program.row)
        kinetic, *values = chunk.at_start([model.kinetic, *rows, *self.constants])
        components = [component for vector in self.tangents for component in vector]
        self.ends: Ends = self.batch.run(
            (chunk.t0, chunk.t_max),
            np.abs(kinetic),
            values[: len(rows)] + components,
            values[len(rows) :],
            chunk.report,
            next(chunk.checkpointers) if chunk.checkpointers else None,
        )
        common = {"status": self.ends.status, "energy_drift": self.ends.energy_drift}
        return common | ({"caveats": self.caveats} if model.gaps else {})

    def state_of(self, rows: np.ndarray, time: Any) -> dict[str, Any]:
        """The inputs of the model's graphs, from base `rows` shaped (row, start, ...)."""
        extra = (slice(None),) + (None,) * (rows.ndim - 2)
        values = {k: v[extra] if np.ndim(v) else v for k, v in self.chunk.values.items()}
        found = {n.value: rows[row] for n, row in self.program.row.items() if n.op == "input"}
        return values | found | {TIME.value: time}

    def observe(
        self, nodes: Mapping[str, Node], rows: np.ndarray, time: Any
    ) -> dict[str, np.ndarray]:
        values = evaluate(list(nodes.values()), self.state_of(rows, time))
        return {
            name: np.broadcast_to(v, rows.shape[1:]) for name, v in zip(nodes, values, strict=True)
        }
