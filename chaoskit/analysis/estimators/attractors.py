"""What a start can settle on: a cloud of states that was found, or a condition that was given."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from chaoskit.expr.graph import Node
from chaoskit.sweep.integration import Integration
from chaoskit.systems.model import Model


@dataclass(frozen=True)
class Attractor:
    """A cloud of states, and how near to it a start must stay to have settled."""

    kind: str
    states: np.ndarray  # variable, point
    sizes: np.ndarray  # distances are in these
    angles: np.ndarray  # which variables are angles
    radius: float = 0.0
    looks: int = 1  # in a row that must be within the radius
    hold: float = 0.0  # the time that they must span

    def placed(self, states: np.ndarray) -> np.ndarray:
        """Points of a Euclidean space, along a last axis. An angle becomes a circle."""
        rows = np.moveaxis(states, 0, -1)
        turns = rows[..., self.angles]
        return np.concatenate(
            [(rows / self.sizes)[..., ~self.angles], np.cos(turns), np.sin(turns)], axis=-1
        )

    @functools.cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.placed(self.states))

    def distance(self, states: np.ndarray, bound: float = math.inf) -> np.ndarray:
        """From each state to the cloud; infinite beyond `bound`."""
        points = np.clip(np.nan_to_num(self.placed(states), nan=np.inf), -1e100, 1e100)
        return self._tree.query(points, distance_upper_bound=bound)[0]

    def stay(self, path: np.ndarray) -> np.ndarray:
        """For how many of its last looks each path (variable, start, look) is within the radius."""
        stay = np.zeros(path.shape[1], int)
        near = np.isfinite(self.distance(path[:, :, -1], self.radius))
        inside = np.isfinite(self.distance(path[:, near, ::-1], self.radius))
        stay[near] = np.logical_and.accumulate(inside, axis=1).sum(axis=1)
        return stay

    def stay_in(self, motion: Integration, path: np.ndarray, times: np.ndarray) -> np.ndarray:
        return self.stay(path)


@dataclass(frozen=True)
class Named:
    """An attractor that the user gave by a condition, which must hold at some looks in a row."""

    condition: Node
    looks: int
    states: np.ndarray  # variable, point: where some starts settled
    hold: float = 0.0  # the time that the looks must span
    kind: str = "named"

    def stay_in(self, motion: Integration, path: np.ndarray, times: np.ndarray) -> np.ndarray:
        holds = self.holds(motion, path, times)
        return np.logical_and.accumulate(holds[:, ::-1], axis=1).sum(axis=1)

    def holds(self, motion: Integration, path: np.ndarray, times: np.ndarray) -> np.ndarray:
        """By start and look. A run that broke down counts as staying where it did."""
        last = motion.final[: len(motion.samples), :, None]
        rows = np.where(np.isnan(path[0]), last, motion.samples)
        rows[: len(path)] = wrapped(motion.batch.model, rows[: len(path)])
        return motion.observe({"holds": self.condition}, rows, times)["holds"] > 0


def wrapped(model: Model, states: np.ndarray) -> np.ndarray:
    """States (variable, ...) with their angles between -π and π."""
    is_angle = np.isin(model.state, model.angles).reshape(-1, *[1] * (states.ndim - 1))
    return np.where(is_angle, states - math.tau * np.round(states / math.tau), states)
