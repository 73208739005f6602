"""One attempt at a step in every lane, by any tableau."""

import math

from chaoskit.engine.codes import DIVERGED, SIZE, STALLED, WILDNESS
from chaoskit.engine.frame import Frame, call, end_lane, group
from chaoskit.engine.simd import (
    Mask,
    Vec,
    bits,
    fma,
    has,
    helper,
    larger,
    rough_exp2,
    rough_log2,
    smaller,
    where,
)

# The step controller works in powers of two.
SAFETY = math.log2(0.76)
FOLLOW_RISING, FOLLOW_FALLING = 1.0, 0.6  # how much of the error's trend to expect again
LEAST_FACTOR, GREATEST_FACTOR = math.log2(0.2), math.log2(8)
SMALLEST_SIZE = 1e-6  # the absolute tolerance shrinks with a small state, down to this size
MOST_ITERATIONS = 100
BLOWN_UP = 1e9  # a state this large when the step size vanishes has run into a singularity


@helper
def weighted_slopes(f: Frame, index: int, row: int) -> Vec:
    """Sum number `index` of the tableau, for one row."""
    slopes = f.slopes[row:]
    first = f.first_term[index]
    total = f.term_weight[first] * slopes[f.term_slope[first]]
    for term in range(first + 1, f.first_term[index + 1]):
        total = fma(f.term_weight[term], slopes[f.term_slope[term]], total)
    return total


@helper
def take_slope(f: Frame, stage: int, into: Vec) -> None:
    first = f.first_term[stage]
    if f.first_term[stage + 1] == first + 1:  # one term, as in every stage of RK4
        reach, slopes = f.term_weight[first] * f.h, f.slopes[f.term_slope[first] :]
        for i in range(f.fed_count):
            row = f.fed[i]
            f.trial[row] = fma(reach, slopes[row], f.y[row])
    else:
        for i in range(f.fed_count):
            row = f.fed[i]
            f.trial[row] = fma(f.h, weighted_slopes(f, stage, row), f.y[row])
    if f.timed:
        f.t_stage[:] = fma(f.nodes[stage], f.h, f.t)
    call(f.stage, (f.trial, f.t_stage, f.constants, into, f.ahead, f.tangents))


@helper
def arrive(f: Frame) -> None:
    """Take the slope and the measures at `y_next`."""
    slope = f.slopes[f.stages * f.rows :]
    call(f.arrive, (f.y_next, f.t_next, f.constants, slope, f.ahead, f.tangents))


@helper
def complete_step(f: Frame) -> None:
    for row in range(f.rows):
        f.y_next[row] = fma(f.h, weighted_slopes(f, f.stages, row), f.y[row])
    arrive(f)


def explicit_step(f: Frame) -> None:
    for stage in range(1, f.stages):
        take_slope(f, stage, f.slopes[stage * f.rows :])
    complete_step(f)
    if f.adaptive:
        first = f.dense_stages + f.degree - 1
        for row in range(f.rows):
            if f.error_weight[row] != 0:
                f.estimates[2 * row] = weighted_slopes(f, first, row)
                f.estimates[2 * row + 1] = weighted_slopes(f, first + 1, row)
        for i in range(f.groups):
            some = group(f, i)
            vanished = bits(control_step(some))
            if vanished:
                give_up(f, vanished << (i * some.lanes))


@helper
def log_error(f: Frame) -> Vec:
    """log₂ of the step's error in units of the tolerance, from DOP853's two embedded methods.

    Hairer's estimate, E₅²/E₃, dips whenever E₅ passes through zero, and the step that follows is
    too long. E₃ E₅^⅔ has the same order and is smoother, which saves a fifth of the steps at equal
    error. Hairer's stays on as a guard, for equations that are stiff or have kinks.
    """
    absolute = smaller(larger(larger(f.now[SIZE], f.ahead[SIZE]), SMALLEST_SIZE), 1.0)
    fifth = third = 0.0 * f.ahead[SIZE]  # NaN if the step left the finite numbers
    for row in range(f.rows):
        if f.error_weight[row] == 0:
            continue
        high, low = f.estimates[2 * row], f.estimates[2 * row + 1]
        if row < f.base:
            size = smaller(larger(abs(f.y[row]), abs(f.y_next[row])), f.error_cap[row])
            weight = f.error_weight[row] / (absolute + size)
            high, low = high * weight, low * weight
        else:  # a tangent has length 1
            high, low = high * f.error_weight[row], low * f.error_weight[row]
        fifth, third = fma(high, high, fifth), fma(low, low, third)
    square = f.h * f.h
    high, both = rough_log2(square * fifth), rough_log2(square * fma(0.01, third, fifth))
    smooth = fma(1 / 3, high, fma(0.5, both, 2.2))  # 2.2 gives the two a similar size
    guard = fma(-0.5, both, high) - 3.3
    return where(both < 1000.0, larger(smooth, guard) - f.log_tol, 100.0)


@helper
def control_step(f: Frame) -> Mask:
    """Accept or reject the step, and propose the next one by Gustafsson's predictive rule.

    Gives the lanes whose step has shrunk to nothing.
    """
    level, stride = log_error(f) * (1 / 8), rough_log2(f.h)
    good = level <= 0.0
    trend = (level - stride) - f.last_error
    trend = where(good & (abs(trend) < 2.0), trend, 0.0)  # a jump is round-off or an impact
    change = SAFETY - level - larger(FOLLOW_RISING * trend, FOLLOW_FALLING * trend)
    f.last_error[:] = where(good, level - stride, f.last_error)
    proposal = rough_exp2(stride + smaller(larger(change, LEAST_FACTOR), GREATEST_FACTOR))
    # A step that was cut short by a wall says nothing against the longer one.
    cut_short = good & (f.h < f.proposal)
    f.proposal[:] = smaller(
        where(cut_short, larger(f.proposal, proposal), proposal), f.longest_step
    )
    f.accepted[:] = where(good, f.accepted, 0.0)
    return (f.proposal <= fma(2e-16, abs(f.t), 1e-200)) & (f.live > 0.0)


@helper
def give_up(f: Frame, lanes: int) -> None:
    for lane in range(f.lanes):
        if has(lanes, lane):
            tame = f.ahead[WILDNESS, lane] < 1 and f.now[SIZE, lane] < BLOWN_UP
            end_lane(f, lane, STALLED if tame else DIVERGED)


def implicit_step(f: Frame) -> None:
    """Iterate the slopes to their fixed point. A lane that has settled is left alone."""
    for stage in range(1, f.stages):
        for row in range(f.rows):
            f.slopes[stage * f.rows + row] = f.slopes[row]
    fresh = f.slopes[f.stages * f.rows :]
    going = f.live > 0.0
    last_change = where(going, math.inf, 0.0)
    for _ in range(MOST_ITERATIONS):
        change = where(going, 0.0, 0.0)
        for stage in range(1, f.stages):
            take_slope(f, stage, fresh)
            slopes = f.slopes[stage * f.rows :]
            for row in range(f.rows):
                if row < f.base:
                    change += abs(fresh[row] - slopes[row])
                else:
                    change = fma(abs(fresh[row] - slopes[row]), f.now[SIZE] + 1e-300, change)
                slopes[row] = where(going, fresh[row], slopes[row])
        change *= f.h
        # Stopping before round-off would spoil symplecticity, and the energy would drift.
        stuck_at_round_off = (change >= last_change) & (change <= 1e-12 * f.now[SIZE])
        going &= (change > 1e-19 * f.now[SIZE]) & ~stuck_at_round_off
        last_change = change
        if bits(going) == 0:
            break
    f.slopes[f.rows] = where(going, math.nan, f.slopes[f.rows])  # no fixed point: diverged
    complete_step(f)


def interpolate(f: Frame) -> None:
    """Fill `curve` for the step just tried. The trajectory does not depend on this."""
    if f.curve_ready[0]:
        return
    f.curve_ready[0] = 1
    for stage in range(f.stages + 1, f.dense_stages):
        take_slope(f, stage, f.slopes[stage * f.rows :])
    for row in range(f.base):
        points = f.curve[row * (f.degree + 1) :]
        points[0] = f.y[row]
        for i in range(1, f.degree):
            points[i] = fma(f.h, weighted_slopes(f, f.dense_stages + i - 1, row), f.y[row])
        points[f.degree] = f.y_next[row]
