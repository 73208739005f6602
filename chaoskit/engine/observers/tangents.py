"""Keeps tangent vectors at unit length, and totals up their growth."""

import math

import numpy as np

from chaoskit.engine.blocks import growth_error
from chaoskit.engine.codes import (
    ACTIVITY,
    BLOCKS,
    GROWTH,
    GROWTH_AREA,
    MEGNO_AREA,
    MEGNO_NOW,
    MOTION_AREA,
    PEAK_GROWTH,
    Cause,
)
from chaoskit.engine.driver import Driver
from chaoskit.engine.lanes import AUDIT, RUNNING, WILDNESS, Lanes, end_lane
from chaoskit.engine.observers.samples import Samples, mark_taken, sample_fields, sample_index
from chaoskit.engine.records import Float, Floats, Int, Ints, Row, Rows
from chaoskit.engine.simd import Vec, bits, fma, has, helper, larger, log, sqrt, where
from chaoskit.engine.workspace import fixed

TINY = 1e-280
# Sticking wipes a direction out. What is left of a unit vector then is round-off, and is dropped.
COLLAPSED = 1e-12
GREATEST_BEND = 1.0  # e-folds
FINISHED = int(Cause.NONE)

compiled_growth_error = helper(growth_error)


class Totals(Samples):
    """Its samples are those of the totals: see `codes.ACTIVITY`."""

    orthogonal: Int
    collapsed: Float
    motion: Int  # the measure
    totals: Rows
    earlier: Rows  # the totals before the step
    triangle: Rows  # R of this step's QR
    columns: Rows  # for the indicators
    growth_rate: Row  # for MEGNO: that of the first vector, at the start of the step
    weighted: Rows  # a vector times the square of the metric

    first_edge: Ints  # for each time, where the block edges that end there are in `edges`, or -1
    edges: Ints
    target_error: Float
    scratch: Floats


def add_totals(
    driver: Driver, times: np.ndarray, motion: int, *, orthogonal: bool, indicators: bool
) -> Totals:
    """Once the driver has run, the record's `samples` hold the totals: total, start, time."""
    space, k = driver.space, driver.lanes.tangents
    count = GROWTH + (2 * k if indicators else k)
    own = Totals(
        **sample_fields(space, times, count),
        orthogonal=orthogonal,
        collapsed=0.0 if driver.lanes.discrete else COLLAPSED,
        motion=motion,
        totals=space.carry([0.0] * count),
        earlier=space.spare(count),
        triangle=space.spare(k * k),
        columns=space.carry(np.eye(k).ravel() if indicators else []),
        growth_rate=space.carry([math.nan]),
        weighted=space.spare(k * driver.lanes.dimension),
        first_edge=np.full(times.shape[-1], -1, np.int64),
    )
    observers = (
        [renormalise, indicate, sample_totals] if indicators else [renormalise, sample_totals]
    )
    driver.after_commit += [(observer, own) for observer in observers]
    return own


def stop_when_precise(driver: Driver, own: Totals, edges: np.ndarray, target_error: float) -> None:
    """End a start at the first row of block `edges` that gives errors within the target."""
    own.first_edge[edges[:, -1]] = np.arange(len(edges)) * edges.shape[1]
    own.edges, own.target_error, own.scratch = fixed(edges), target_error, np.zeros(BLOCKS + 1)
    driver.may_stop_early()


@helper
def dot(a: Rows, b: Rows, size: int) -> Vec:
    total = a[0] * b[0]
    for i in range(1, size):
        total = fma(a[i], b[i], total)
    return total


@helper
def squared_length(lanes: Lanes, vector: Rows) -> Vec:
    part = vector[0] * lanes.metric[0]
    total = part * part
    for i in range(1, lanes.dimension):
        part = vector[i] * lanes.metric[i]
        total = fma(part, part, total)
    return total


def renormalise(lanes: Lanes, own: Totals) -> None:
    """Modified Gram–Schmidt after every step. That costs a few per cent, and no growth is too fast.

    The rates are linear in the vectors, so the same operations keep them right.
    """
    n, totals = lanes.dimension, own.totals
    for i in range(own.count):
        own.earlier[i] = totals[i]
    for j in range(lanes.tangents):
        vector, rate = lanes.y[lanes.base + j * n :], lanes.rate[lanes.base + j * n :]
        for i in range(j if own.orthogonal else 0):
            other, other_rate = lanes.y[lanes.base + i * n :], lanes.rate[lanes.base + i * n :]
            overlap = dot(vector, own.weighted[i * n :], n)
            own.triangle[i * lanes.tangents + j] = overlap
            for k in range(n):
                vector[k] = fma(-overlap, other[k], vector[k])
                rate[k] = fma(-overlap, other_rate[k], rate[k])
        length = sqrt(squared_length(lanes, vector) + TINY)
        own.triangle[j * lanes.tangents + j] = length
        totals[GROWTH + j] += log(length)
        lanes.now[WILDNESS] = fma(0.0, length, lanes.now[WILDNESS])
        shrink = where(length < own.collapsed, 0.0, 1.0 / length)
        for k in range(n):
            vector[k] *= shrink
            rate[k] *= shrink
        for k in range(n if j + 1 < lanes.tangents else 0):
            own.weighted[j * n + k] = vector[k] * lanes.metric[k] * lanes.metric[k]

    if bits((lanes.live > 0.0) & ~(lanes.now[WILDNESS] < 1.0)):  # a tangent overflowed in one step
        lanes.queue[AUDIT] = 0
    elapsed = lanes.h * lanes.accepted
    totals[ACTIVITY] += elapsed * sqrt(squared_length(lanes, lanes.rate[lanes.base :]))
    totals[MOTION_AREA] += elapsed * lanes.now[own.motion]


@helper
def bend_of_growth(lanes: Lanes, own: Totals) -> Vec:
    """The trapezoid rule's end correction for ln δ, from its rates. 0 if the step is not smooth."""
    rate = 0.0 * lanes.h
    for i in range(lanes.dimension):
        weight, row = lanes.metric[i], lanes.base + i
        rate = fma(weight * lanes.y[row], weight * lanes.rate[row], rate)
    gain = own.totals[GROWTH] - own.earlier[GROWTH]
    bend = lanes.h * (rate - own.growth_rate) * (1 / 6)
    bend = where(abs(bend) < math.inf, bend, (lanes.h * rate - gain) / 3)  # in the first step
    own.growth_rate[:] = rate
    is_smooth = (abs(bend) < GREATEST_BEND) & (lanes.accepted >= 1.0) & (lanes.jumped <= 0.0)
    return where(is_smooth, bend, 0.0) * (1 - lanes.discrete)


def indicate(lanes: Lanes, own: Totals) -> None:
    """Total up MEGNO and FLI, and follow the vectors as they would be without Gram–Schmidt.

    Those are kept as unit columns in the orthogonal basis, where their alignment (SALI, GALI)
    stays accurate far below round-off.
    """
    k, totals, earlier = lanes.tangents, own.totals, own.earlier
    for j in range(k):
        column = own.columns[j * k :]
        for i in range(j + 1):
            entry = dot(own.triangle[i * k + i :], column[i:], j + 1 - i)
            column[i] = where(abs(entry) < 1e-100, 0.0, entry)  # subnormal numbers are slow
        length = sqrt(dot(column, column, j + 1) + TINY)
        totals[GROWTH + k + j] += log(length)
        for i in range(j + 1):
            column[i] /= length

    # Y = (2/t) ∫ s d(ln δ) = 2 (ln δ - the mean of ln δ). MEGNO is the mean of Y.
    half_step, age = 0.5 * (lanes.h * lanes.accepted), lanes.t[:]
    bend = bend_of_growth(lanes, own)
    totals[GROWTH_AREA] += half_step * (totals[GROWTH] + earlier[GROWTH] - bend)
    totals[MEGNO_NOW] = where(age > 0.0, 2.0 * (totals[GROWTH] - totals[GROWTH_AREA] / age), 0.0)
    totals[MEGNO_AREA] += half_step * (totals[MEGNO_NOW] + earlier[MEGNO_NOW] - 2.0 * bend)
    totals[PEAK_GROWTH] = larger(totals[GROWTH], totals[PEAK_GROWTH])


def sample_totals(lanes: Lanes, own: Totals) -> None:
    """Record the totals at given times, in a straight line between steps.

    Vectors that each go their own way get those of the step's start, where they had length 1. So
    the growth and a sample of the vector's rows together give the whole vector.
    """
    due = bits(own.next_time <= lanes.t)
    if due:
        due &= bits((lanes.live > 0.0) & (lanes.now[WILDNESS] < 1.0))
    for lane in range(lanes.width if due else 0):
        while (
            has(due, lane)
            and lanes.ending[lane] == RUNNING
            and own.next_time[lane] <= lanes.t[lane]
        ):
            step, index = lanes.h[lane] * lanes.accepted[lane], int(own.taken[lane])
            is_between = step > 0 and own.orthogonal > 0
            back = (lanes.t[lane] - own.next_time[lane]) / step if is_between else 1.0
            for i in range(own.count):
                total = own.totals[i, lane]
                earlier = own.earlier[i, lane]
                own.samples[sample_index(lanes, own, lane, i, index)] = total - back * (
                    total - earlier
                )
            mark_taken(lanes, own, lane)
            if own.first_edge[index] >= 0 and is_precise(lanes, own, lane, own.first_edge[index]):
                end_lane(lanes, lane, FINISHED)


@helper
def total_at(lanes: Lanes, own: Totals, lane: int, total: int, edge: int) -> float:
    return own.samples[sample_index(lanes, own, lane, total, own.edges[edge])]


@helper
def is_precise(lanes: Lanes, own: Totals, lane: int, first: int) -> bool:
    """Whether every exponent has reached `target_error`, by blocks long enough to tell."""
    last = first + BLOCKS
    allowed = own.target_error * (own.times[own.edges[last]] - own.times[own.edges[first]])
    activity = total_at(lanes, own, lane, ACTIVITY, last) - total_at(
        lanes, own, lane, ACTIVITY, first
    )
    growth = total_at(lanes, own, lane, GROWTH, last) - total_at(lanes, own, lane, GROWTH, first)
    floor_is_low = activity > 1000 and math.log(activity) <= allowed
    if abs(growth) < 4 * BLOCKS and not floor_is_low:
        return False
    for total in range(GROWTH, GROWTH + lanes.tangents):
        for edge in range(BLOCKS + 1):
            own.scratch[edge] = total_at(lanes, own, lane, total, first + edge)
        if not compiled_growth_error(own.scratch, activity) <= allowed:
            return False
    return True
