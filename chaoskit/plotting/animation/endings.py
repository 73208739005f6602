"""Motions that end before the film does: a start that failed, or one that a condition stopped."""

from typing import NamedTuple

import numpy as np

LINGER = 0.1  # of the film: how long it goes on once every motion has ended
REACH = 3.0  # how far a failing body is followed, in the usual distances from the middle


class Endings(NamedTuple):
    """For each body, the times between which it has samples, and whether it failed."""

    first: np.ndarray
    last: np.ndarray
    failed: np.ndarray

    def of(self, bodies: np.ndarray) -> "Endings":
        return Endings(*(part[bodies] for part in self))

    def over(self, time: float) -> np.ndarray:
        """Which bodies have no motion at this time."""
        return (time < self.first) | (time > self.last)


def held(
    times: np.ndarray, places: np.ndarray, known: np.ndarray, failed: np.ndarray
) -> tuple[np.ndarray, Endings, slice]:
    """The places with each body resting where its samples end, over the span worth filming.

    `known` is over body and time.
    """
    steps = np.arange(len(times))
    first, last = known.argmax(axis=1), steps[-1] - known[:, ::-1].argmax(axis=1)
    latest = np.maximum(np.maximum.accumulate(known * steps, axis=1), first[:, None])
    begin, end = np.flatnonzero(known.any(axis=0))[[0, -1]]
    margin = 1 + int(LINGER * (end - begin))
    span = slice(max(0, begin - margin), end + margin + 1)
    resting = np.take_along_axis(places, latest[None, :, span], axis=2)
    return resting, Endings(times[first], times[last], failed), span


def in_sight(places: np.ndarray, failed: np.ndarray) -> np.ndarray:
    """The places that a view must hold. A blow-up would shrink all the others to a speck."""
    if not failed.any():
        return places
    moving = np.ones(places.shape, bool)
    moving[..., 1:] = (np.diff(places) != 0).any(axis=0)
    usual = places[moving]
    middle = complex(np.median(usual.real), np.median(usual.imag))
    reach = REACH * np.quantile(np.abs(usual - middle), 0.7)
    is_near = np.abs(places - middle) <= reach
    comes_back = np.logical_or.accumulate(is_near[..., ::-1], axis=-1)[..., ::-1]
    return places[~failed[:, None] | comes_back]
