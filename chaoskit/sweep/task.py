"""The work on one tile of starts: what travels to a worker."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from chaoskit.engine.codes import Cause, Status
from chaoskit.engine.driver import Checkpointer
from chaoskit.results.schema import Output
from chaoskit.sweep.batch import Batch
from chaoskit.sweep.integration import CAUSE, SLOWED
from chaoskit.sweep.settings import Physics
from chaoskit.systems.model import Model

Arrays = dict[str, np.ndarray]

CANNOT_RUN = -1  # in place of a cause: a question found that it cannot run this start
STATUS_OF = np.array([*(cause.status for cause in Cause), Status.INVALID])


@dataclass(frozen=True)
class Task:
    """The part of a job that travels to workers."""

    model: Model
    physics: Physics
    # It sees only valid starts, and gives its outputs together with `Integration.common`.
    question: Callable[[Batch], Arrays]
    outputs: Mapping[str, Output]
    common: Collection[str] = ()  # the outputs that `Integration.common` has under @name

    def __call__(
        self,
        given: Arrays,
        extras: Arrays,
        size: int,
        report: Callable[[float], None],
        checkpointers: Iterator[Checkpointer] | None = None,
    ) -> Arrays:
        """Every output for some starts.

        One that failed keeps what it had recorded. Whatever sums up a whole run is blank, so that
        it cannot pass for good.
        """
        physics = self.physics
        batch = Batch(
            self.model, given, size, physics.t0, physics.t_max, physics.stepping,
            report, extras, size, checkpointers,
        )  # fmt: skip
        with np.errstate(all="ignore"):
            valid = batch.valid()
            answer = (
                self.question(batch if valid.all() else batch.take(valid)) if valid.any() else {}
            )
        arrays = {name: output.blanks(size) for name, output in self.outputs.items()}
        status = arrays["status"]
        status[:] = Status.INVALID
        if answer:
            outcome = STATUS_OF[answer[CAUSE]]
            outcome[(outcome == Status.OK) & ~(answer["energy_drift"] <= physics.max_drift)] = (
                Status.DRIFTED
            )
            status[valid] = outcome
            places, all_well = np.flatnonzero(valid), status.max() <= Status.DRIFTED
            for name in self.outputs.keys() - {"status"}:
                values = answer[f"@{name}" if name in self.common else name]
                if all_well:
                    arrays[name][:] = values
                else:
                    outlives = self.outputs[name].outlives_failure
                    kept = outcome <= (Status.STALLED if outlives else Status.DRIFTED)
                    arrays[name][places[kept]] = values if kept.all() else values[kept]
        if "failure_time" in self.common:
            arrays["failure_time"][status == Status.INVALID] = physics.t0
        for name, output in self.outputs.items():
            if output.is_time and physics.backward:  # "never" stays +inf
                arrays[name] = np.where(
                    np.isinf(arrays[name]), np.inf, physics.mirror(arrays[name])
                )
        if np.any(answer.get(SLOWED, False)):  # not stored, but told to the user
            arrays[SLOWED] = np.ones(size, bool)
        return arrays
