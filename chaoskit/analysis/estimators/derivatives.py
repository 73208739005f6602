"""The derivatives of a run's state, from the variational equations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chaoskit.expr.calculus import jvp
from chaoskit.expr.graph import ONE, ZERO, evaluate, named
from chaoskit.sweep.batch import Batch
from chaoskit.sweep.integrate import integrate
from chaoskit.sweep.integration import Integration
from chaoskit.sweep.requests import Reduction, Tangents
from chaoskit.systems.values import in_terms_of, speeds


class Differentiated(NamedTuple):
    """A derivative is a direction times exp(growth). Apart, neither overflows."""

    motion: Integration
    directions: np.ndarray  # effect, cause, start and perhaps time
    growth: np.ndarray  # cause, start and perhaps time

    @property
    def matrices(self) -> np.ndarray:
        """The derivatives: start, effect, cause and perhaps time."""
        return np.moveaxis(self.directions * np.exp(self.growth), 2, 0)


def differentiate(
    batch: Batch,
    effects: Sequence[str],
    causes: Sequence[str],
    folded: Sequence[Reduction] = (),
    times: np.ndarray | None = None,
) -> Differentiated:
    """Some variables by some initial values and parameters, at `times` or else at `t_max`."""
    model = batch.model
    held = [*batch.given, *speeds(model, [*batch.given, *causes])]
    names = model.state + model.parameters
    seeds = []
    for cause in causes:
        initial = in_terms_of(model, [*held, cause], [named(name) for name in names])
        seeds.append(dict(zip(names, jvp(initial, {cause: ONE}), strict=True)))
    moved = [name for name in model.parameters if any(seed[name] != ZERO for seed in seeds)]
    vectors = [batch.at_start([seed[name] for name in model.state + moved]) for seed in seeds]

    wanted = np.array([np.max(batch.t_max)]) if times is None else times
    tangents = Tangents(vectors, wanted, "derivatives", moved)
    motion = integrate(batch, samples=times, tangents=tangents, reductions=folded)

    parts, growth = motion.tangents(sampled=times is not None)
    rows, clock = (motion.final, batch.t_max) if times is None else (motion.samples, times)
    shown = jvp([(model.points | model.symbols)[name] for name in effects], motion.program.tangent)
    changes = evaluate(shown, motion.state_of(rows, clock) | parts)
    directions = np.array([np.broadcast_to(change, growth.shape) for change in changes])
    return Differentiated(motion, directions, growth)
