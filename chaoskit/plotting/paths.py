"""What a line through samples needs to be truthful: cuts, corners and enough samples."""

import numpy as np

from chaoskit.angles import wrapped

SPARSE = 0.03  # of a curve's range: the typical bend of a sine with 17 samples a period


def turns_over(angles: np.ndarray) -> bool:
    """Whether the angles cover more than a turn, so that a portrait would repeat itself."""
    known = angles[np.isfinite(angles)]
    return bool(known.size and np.ptp(known) > 2 * np.pi)


def cut_at_turns(angles: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A path with its angle wrapped. It runs up to one edge, and goes on from the other."""
    inside = wrapped(angles)
    jumps = np.round((np.diff(angles) - np.diff(inside)) / (2 * np.pi))
    at = np.flatnonzero(np.abs(jumps) >= 1)
    edge, gap = np.pi * np.sign(jumps[at]), np.full(len(at), np.nan)
    there = other[at] + np.diff(other)[at] * (edge - inside[at]) / np.diff(angles)[at]
    places = np.repeat(at + 1, 3)
    return (
        np.insert(inside, places, np.c_[edge, gap, -edge].ravel()),
        np.insert(other.astype(float), places, np.c_[there, gap, there].ravel()),
    )


def bends(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How far each sample lies from the chord between its neighbours, along the last axis."""
    steps = np.diff(times)
    share = steps[:-1] / (steps[:-1] + steps[1:])
    before, here, after = values[..., :-2], values[..., 1:-1], values[..., 2:]
    return np.abs(before + share * (after - before) - here)


def is_sparse(times: np.ndarray, values: np.ndarray) -> bool:
    """Whether straight lines between the samples of these runs would misshape them."""
    found, known = bends(times, values), values[np.isfinite(values)]
    found = found[np.isfinite(found)]
    if not found.size or np.ptp(known) <= 1e-6 * np.abs(known).max():  # a constant's noise
        return False
    return bool(np.quantile(found, 0.75) > SPARSE * np.ptp(known))


def just_after(times: np.ndarray, values: np.ndarray, events: np.ndarray) -> np.ndarray:
    """The values as each event ends, from later samples alone: a velocity jumps there."""
    first = np.minimum(np.searchsorted(times, events, "right"), len(times) - 1)
    second = np.minimum(first + 1, len(times) - 1)
    is_smooth = (second > first) & (np.append(events[1:], np.inf) > times[second])
    with np.errstate(invalid="ignore", divide="ignore"):
        slope = (values[second] - values[first]) / (times[second] - times[first])
    slope = np.where(is_smooth & np.isfinite(slope), slope, 0)
    return values[first] + slope * (events - times[first])
