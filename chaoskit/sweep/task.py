"""The work on one tile of starts: what travels to a worker."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from chaoskit.engine.batch import Checkpointer
from chaoskit.engine.codes import Status
from chaoskit.results.schema import Output
from chaoskit.sweep.flight import Chunk
from chaoskit.sweep.settings import Physics
from chaoskit.systems.model import Model

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Task:
    """The part of a job that travels to workers."""

    model: Model
    physics: Physics
    question: Callable[[Chunk], Arrays]  # sees only valid starts; gives `status` too
    outputs: Mapping[str, Output]

    def __call__(
        self,
        given: Arrays,
        extras: Arrays,
        size: int,
        report: Callable[[float], None],
        checkpointers: Iterator[Checkpointer] | None = None,
    ) -> Arrays:
        """Every output for some starts. One that failed is blank, so it cannot pass for good."""
        physics = self.physics
        chunk = Chunk(
            self.model,
            given,
            size,
            physics.t0,
            physics.t_max,
            physics.stepping,
            report,
            extras,
            size,
            checkpointers,
        )
        valid = chunk.valid()
        with np.errstate(all="ignore"):
            answer = (
                self.question(chunk if valid.all() else chunk.take(valid)) if valid.any() else {}
            )
        arrays = {name: output.blanks(size) for name, output in self.outputs.items()}
        status = arrays["status"]
        status[:] = Status.INVALID
        if answer:
            good = answer["status"] == Status.OK
            drifted = good & ~(answer["energy_drift"] <= physics.max_drift)
            for name, array in arrays.items():
                array[np.flatnonzero(valid)[good]] = (
                    answer[name] if good.all() else answer[name][good]
                )
            status[valid] = np.where(drifted, Status.DRIFTED, answer["status"])
        return arrays
