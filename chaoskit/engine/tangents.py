"""The observers that keep tangent vectors at unit length and total up their growth."""

import math

from chaoskit.engine.blocks import growth_error
from chaoskit.engine.codes import (
    ACTIVITY,
    AUDIT,
    BLOCKS,
    GROWTH,
    GROWTH_AREA,
    MEGNO_AREA,
    MEGNO_NOW,
    MOTION,
    MOTION_AREA,
    NEXT_TIME,
    OK,
    PEAK_GROWTH,
    RUNNING,
    SAMPLE_DUE,
    WILDNESS,
)
from chaoskit.engine.frame import Frame, Rows, end_lane, group
from chaoskit.engine.sampling import mark_taken
from chaoskit.engine.simd import Vec, bits, fma, has, helper, larger, log, sqrt, where

FIRST_TOTAL = 1  # the row of memory
TINY = 1e-280

compiled_growth_error = helper(growth_error)


@helper
def dot(a: Rows, b: Rows, size: int) -> Vec:
    total = a[0] * b[0]
    for i in range(1, size):
        total = fma(a[i], b[i], total)
    return total


def renormalise(f: Frame) -> None:
    for i in range(f.groups):
        orthonormalise(group(f, i))


@helper
def orthonormalise(f: Frame) -> None:
    """Modified Gram–Schmidt after every step. That costs a few per cent, and no growth is too fast.

    The rates are linear in the vectors, so the same operations keep their slopes right.
    """
    n, totals = f.dimension, f.memory[FIRST_TOTAL:]
    for i in range(f.totals):
        f.earlier[i] = totals[i]
    for j in range(f.tangents):
        vector, slope = f.y[f.base + j * n :], f.slopes[f.base + j * n :]
        for i in range(j if f.orthogonal else 0):
            other, other_slope = f.y[f.base + i * n :], f.slopes[f.base + i * n :]
            overlap = dot(vector, other, n)
            f.triangle[i * f.tangents + j] = overlap
            for k in range(n):
                vector[k] = fma(-overlap, other[k], vector[k])
                slope[k] = fma(-overlap, other_slope[k], slope[k])
        length = sqrt(dot(vector, vector, n) + TINY)
        f.triangle[j * f.tangents + j] = length
        totals[GROWTH + j] += log(length)
        f.now[WILDNESS] = fma(0.0, length, f.now[WILDNESS])
        shrink = 1.0 / length
        for k in range(n):
            vector[k] *= shrink
            slope[k] *= shrink

    if bits((f.live > 0.0) & ~(f.now[WILDNESS] < 1.0)):  # a tangent overflowed within one step
        f.queue[AUDIT] = 0
    elapsed, slope = f.h * f.accepted, f.slopes[f.base :]
    totals[ACTIVITY] += elapsed * sqrt(dot(slope, slope, n))
    totals[MOTION_AREA] += elapsed * f.now[MOTION]


def indicate(f: Frame) -> None:
    """Total up MEGNO and FLI, and follow the vectors as they would be without Gram–Schmidt.

    Those are kept as unit columns in the orthogonal basis, where their alignment (SALI, GALI)
    stays accurate far below round-off.
    """
    k, totals = f.tangents, f.memory[FIRST_TOTAL:]
    columns = totals[f.totals :]
    for j in range(k):
        column = columns[j * k :]
        for i in range(j + 1):
            entry = dot(f.triangle[i * k + i :], column[i:], j + 1 - i)
            column[i] = where(abs(entry) < 1e-100, 0.0, entry)  # subnormal numbers are slow
        length = sqrt(dot(column, column, j + 1) + TINY)
        totals[GROWTH + k + j] += log(length)
        for i in range(j + 1):
            column[i] /= length

    # Y = (2/t) ∫ s d(ln δ) = 2 (ln δ - the mean of ln δ). MEGNO is the mean of Y.
    half_step, age = 0.5 * (f.h * f.accepted), f.t - f.t_origin
    totals[GROWTH_AREA] += half_step * (totals[GROWTH] + f.earlier[GROWTH])
    totals[MEGNO_NOW] = where(age > 0.0, 2.0 * (totals[GROWTH] - totals[GROWTH_AREA] / age), 0.0)
    totals[MEGNO_AREA] += half_step * (totals[MEGNO_NOW] + f.earlier[MEGNO_NOW])
    totals[PEAK_GROWTH] = larger(totals[GROWTH], totals[PEAK_GROWTH])


def checkpoint(f: Frame) -> None:
    """Record the totals at given times, in a straight line between steps."""
    if not f.queue[SAMPLE_DUE]:
        return
    due = bits((f.live > 0.0) & (f.memory[NEXT_TIME] <= f.t))
    for lane in range(f.lanes):
        while (
            has(due, lane) and f.ending[lane] == RUNNING and f.memory[NEXT_TIME, lane] <= f.t[lane]
        ):
            start, step = f.owner[lane], f.h[lane] * f.accepted[lane]
            back = (f.t[lane] - f.memory[NEXT_TIME, lane]) / step if step > 0 else 1.0
            index = f.taken[start]
            for i in range(f.totals):
                total = f.memory[FIRST_TOTAL + i, lane]
                at = (i * f.starts + start) * f.time_count + index
                f.samples[at] = total - back * (total - f.earlier[i, lane])
            mark_taken(f, lane)
            if f.review[index] >= 0 and is_precise(f, start, f.review[index]):
                end_lane(f, lane, OK)


@helper
def total_at(f: Frame, start: int, total: int, edge: int) -> float:
    return f.samples[(total * f.starts + start) * f.time_count + f.edges[edge]]


@helper
def is_precise(f: Frame, start: int, first: int) -> bool:
    """Whether every exponent has reached `target_error`, by blocks long enough to tell."""
    last = first + BLOCKS
    duration = f.times[f.edges[last]] - f.times[f.edges[first]]
    activity = total_at(f, start, ACTIVITY, last) - total_at(f, start, ACTIVITY, first)
    growth = total_at(f, start, GROWTH, last) - total_at(f, start, GROWTH, first)
    floor_is_low = activity > 1000 and math.log(activity) <= f.target_error * duration
    if abs(growth) < 4 * BLOCKS and not floor_is_low:
        return False
    for total in range(GROWTH, GROWTH + f.tangents):
        for edge in range(BLOCKS + 1):
            f.scratch[edge] = total_at(f, start, total, first + edge)
        if not compiled_growth_error(f.scratch, activity) <= f.target_error * duration:
            return False
    return True
