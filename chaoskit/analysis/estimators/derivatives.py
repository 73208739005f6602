"""The derivatives of a run's final state, from the variational equations."""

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
    """A derivative is a direction times the length of its tangent, which `motion` has."""

    motion: Integration
    directions: np.ndarray  # effect, cause, start

    @property
    def matrices(self) -> np.ndarray:
        """The derivatives: start, effect, cause."""
        return (self.directions * self.motion.final_tangents()[1]).transpose(2, 0, 1)


def differentiate(
    batch: Batch, effects: Sequence[str], causes: Sequence[str], folded: Sequence[Reduction] = ()
) -> Differentiated:
    """Some variables at each start's `t_max`, by some initial values and parameters."""
    model = batch.model
    held = [*batch.given, *speeds(model, [*batch.given, *causes])]
    names = model.state + model.parameters
    seeds = []
    for cause in causes:
        initial = in_terms_of(model, [*held, cause], [named(name) for name in names])
        seeds.append(dict(zip(names, jvp(initial, {cause: ONE}), strict=True)))
    moved = [name for name in model.parameters if any(seed[name] != ZERO for seed in seeds)]
    vectors = [batch.at_start([seed[name] for name in model.state + moved]) for seed in seeds]

    tangents = Tangents(vectors, np.array([np.max(batch.t_max)]), "derivatives", moved)
    motion = integrate(batch, tangents=tangents, reductions=folded)

    unit_vectors, lengths = motion.final_tangents()
    shown = jvp([model.symbols[name] for name in effects], motion.program.tangent)
    changes = evaluate(shown, motion.state_of(motion.final, batch.t_max) | unit_vectors)
    return Differentiated(motion, np.array([np.broadcast_to(c, lengths.shape) for c in changes]))
