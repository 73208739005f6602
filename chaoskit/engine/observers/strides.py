"""Keeps a map's steps, each of many iterations, as short as its samples and tangents need."""

import math

from chaoskit.engine.lanes import Lanes, restart
from chaoskit.engine.observers.samples import Samples
from chaoskit.engine.observers.tangents import Totals, dot
from chaoskit.engine.records import Record
from chaoskit.engine.simd import bits, floor, fma, larger, rough_log2, smaller, where

# In powers of two of a squared length, over one step: how much a tangent may grow or shrink, and
# how much of it may cancel when it is made orthogonal to the others.
MOST_GROWTH, MOST_CANCELLED = 600.0, 76.0
AIM = 0.85
LONGEST_FOR_SEVERAL = 8.0  # iterations: lanes with short steps would wait for one with a long step
SEED = 1e-100  # natural sizes


def land_on_samples(lanes: Lanes, own: Samples) -> None:
    """A time between two iterations gets a step to each."""
    lanes.limit[:] = smaller(larger(floor(own.next_time - lanes.t), 1.0), lanes.limit)


def single_iterations(lanes: Lanes, own: Record) -> None:
    lanes.limit[:] = 1.0


def guard_tangents(lanes: Lanes, own: Totals) -> None:
    """Retake a step if its tangents have lost their digits, and renew one that has none.

    A tangent is wiped out at a critical point, as from x = 1/2 in the logistic map. The exponent
    is that of the orbit which follows.
    """
    n, strain = lanes.dimension, 0.0 * lanes.h
    reseeded = strain > 0.0
    for j in range(lanes.tangents):
        vector, copy = lanes.y_next[lanes.base + j * n :], own.weighted[j * n :]
        for k in range(n):
            copy[k] = vector[k] * lanes.metric[k]
        whole = left = dot(copy, copy, n)
        for i in range(j if own.orthogonal else 0):
            other = own.weighted[i * n :]
            overlap = dot(copy, other, n) / dot(other, other, n)
            for k in range(n):
                copy[k] = fma(-overlap, other[k], copy[k])
            left = dot(copy, copy, n)
        size = rough_log2(whole)
        loss = larger(
            abs(size) * (1 / MOST_GROWTH), (size - rough_log2(left)) * (1 / MOST_CANCELLED)
        )
        strain = larger(where(whole > 0.0, loss, 2.0 * own.orthogonal), strain)
        wiped = (left <= 0.0) & (lanes.h <= 1.0) & (lanes.accepted > 0.0)
        if own.orthogonal and bits(wiped):
            reseeded |= wiped
            for k in range(n):
                vector[k] += where(wiped, SEED / (1 + j + k), 0.0) / lanes.metric[k]
    lanes.accepted[:] = where((strain > 1.0) & (lanes.h > 1.0), 0.0, lanes.accepted)
    longest = LONGEST_FOR_SEVERAL if own.orthogonal and lanes.tangents > 1 else math.inf
    limit = smaller(larger(floor(AIM * lanes.h / strain), 1.0), longest)
    lanes.limit[:] = smaller(limit, lanes.limit)
    if bits(reseeded):
        restart(lanes)
