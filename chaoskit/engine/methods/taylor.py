"""Taylor's method: each step sums the series of the motion, to an order that follows `tol`.

The series' last terms choose the step, so it is seldom rejected. In doubles, `taylor_remainder`
then adds most of what lies beyond them.

A series can mislead: it may have gaps, or end at a root. So the step is also judged by its defect,
the difference at its end between the slope that was expected and the equations' own. At a root or
right beside one, as in x^1.5, no series is of any use. So after each rejection one step along the
slope alone is tried, and judged in the same way.
"""

import math

from chaoskit.engine.lanes import WILDNESS, Lanes
from chaoskit.engine.methods import taylor_extended, taylor_remainder
from chaoskit.engine.methods.method import (
    TIGHTEST_IN_DOUBLES,
    Equations,
    Method,
    Prepared,
    Stepping,
)
from chaoskit.engine.methods.scales import EPS, INSTANT, TINY, scale_fields, weight_of
from chaoskit.engine.methods.taylor_series import (
    Taylor,
    enclose,
    in_units,
    interpolate,
    power,
    term,
)
from chaoskit.engine.methods.trouble import end_vanished, note_outcome, trouble_fields
from chaoskit.engine.records import call, group
from chaoskit.engine.simd import (
    Mask,
    Vec,
    bits,
    floor,
    fma,
    helper,
    larger,
    rough_exp2,
    rough_log2,
    smaller,
    where,
)
from chaoskit.engine.workspace import Workspace, fixed

AIM = 0.15  # of the tolerance, for the last term: the error is then about that of DOP853
SLACK = 8.0  # a step is rejected if its defect exceeds so many aims, and tolerances
TERM_SLACK = 64.0  # or its last term so many aims: the sizes at its ends may be less than foreseen
GREATEST_RATIO = 0.4  # of one term to that before it
GREATEST_FACTOR = 8.0
LEAST_ORDER = 6
LEAP = 0.618  # of the step that the series would try: a ratio that fits no period


def order_for(tol: float) -> int:
    """The order with the least work for a given error (Jorba and Zou, 2005).

    In doubles a step has a cost of its own beside the series, which pays for two orders more.
    """
    return max(LEAST_ORDER, math.ceil(-math.log(tol) / 2 + 1) + 2 * (tol >= TIGHTEST_IN_DOUBLES))


def _extended_orders(tol: float) -> int:
    """The terms fall evenly to `tol`. Those below `tol`/EPS need only doubles."""
    return math.ceil(order_for(tol) * (1 - math.log(EPS / 2) / math.log(tol))) + 2


def _prepare(space: Workspace, equations: Equations, how: Stepping) -> Prepared:
    assert how.tol is not None
    order, rows, low = order_for(how.tol), equations.rows, equations.low
    round_off = EPS * EPS if low else EPS
    aim = AIM * how.tol
    if not low:
        aim = min(aim * taylor_remainder.gain_for(order), GREATEST_RATIO**order)
    allowed = max(SLACK * max(aim, how.tol), 16 * round_off)
    kept, for_each_order = equations.scratch_rows
    weights = equations.error_weight.copy()
    weights[equations.base :] *= min(1, how.tol / (EPS / 2))  # tangents are always doubles
    own = Taylor(
        **scale_fields(space, equations, how.tol, round_off)
        | {"error_weight": fixed(weights, float)},
        **trouble_fields(space),
        series=equations.kernels["series"],
        rhs=equations.kernels["rhs"],
        end_of_step=equations.kernels["end_of_step"],
        sum_series=taylor_extended.sum_series if low else taylor_remainder.sum_series,
        order=order,
        extended_orders=_extended_orders(how.tol) if low else 0,
        aim=aim,
        allowed=allowed,
        term_share=min(1.0, allowed / (TERM_SLACK * aim)),
        allowed_in_leap=max(SLACK * how.tol, 16 * round_off),
        healthy_fall=max(aim, how.tol) ** 0.25,
        instant=min(INSTANT, how.tol),
        longest_step=how.dt or 1e100,
        clock=space.spare(2),
        per_unit=space.spare(),
        terms=space.spare(order * rows),
        scratch=space.spare(kept + order * for_each_order),
        slope=space.spare(rows),
        stiff=space.spare(),
        leap=space.carry([0.0]),
        ceiling=space.carry([GREATEST_FACTOR * how.first_step]),
        node=taylor_remainder.node_for(order),
        node_gain=taylor_remainder.node_for(order) ** -order,
        node_weight=1 / taylor_remainder.node_for(order),
        end_weight=space.spare(),
        t_node=space.spare(),
        y_stage=space.spare(rows),
        stage_rate=space.spare(rows),
        slope_at_node=space.spare(rows),
        foretold=space.spare(rows),
    )
    rate, rate_next = space.spare(rows), space.spare(rows)
    evaluate = taylor_extended.evaluate if low else 0
    return Prepared(
        own, step, restart, interpolate, enclose, order + 2, rate, rate_next, propose, evaluate
    )


def propose(lanes: Lanes, own: Taylor) -> None:
    """Find the series at `y`, and the step that it allows."""
    own.clock[0] = lanes.t
    exponent = floor(rough_log2(smaller(lanes.proposal, lanes.t_end + TINY)))
    own.clock[1], own.per_unit[:] = rough_exp2(exponent) * lanes.live, rough_exp2(-exponent)
    if lanes.low_part:
        lanes.t_residue[:] = 0.0  # the times are doubles, and steps their exact differences
    arrays = lanes.y, own.clock, lanes.inputs, own.terms, own.scratch
    call(own.series, arrays + (lanes.tangents, own.order, own.extended_orders))  # noqa: RUF005
    for i in range(lanes.groups):
        choose_step(group(lanes, i), group(own, i))


@helper
def choose_step(lanes: Lanes, own: Taylor) -> None:
    """Make the last two terms as large as they may be. Two, since either may pass through 0."""
    p, plain = own.order, own.extended_orders + 1
    last = before_last = middle = first_plain = 0.0 * own.clock[1]
    for row in range(lanes.rows):
        if own.error_weight[row] != 0:
            reach = (
                abs(lanes.y[row]) + abs(term(lanes, own, 1, row)) + abs(term(lanes, own, 2, row))
            )
            weight = weight_of(lanes, own, row, reach)
            last = add_square(last, weight * term(lanes, own, p, row))
            before_last = add_square(before_last, weight * term(lanes, own, p - 1, row))
            middle = add_square(middle, weight * term(lanes, own, p // 2, row))
            if row < lanes.low_part:
                first_plain = larger(first_plain, weight * abs(term(lanes, own, plain, row)))
    room = rough_log2(own.aim + 0.0 * own.clock[1])
    log_last = 0.5 * rough_log2(last)
    by_last = (room - log_last) * (1 / p)
    stretch = smaller(by_last, fma(-0.5, rough_log2(before_last), room + 3.0) * (1 / (p - 1)))
    if lanes.low_part:  # the round-off of the terms that are doubles is an error too
        stretch = smaller(stretch, (room - rough_log2(EPS / 2 * first_plain)) * (1 / plain))

    # Where the equations are stiff, or a row holds only round-off, the terms hardly fall.
    fall = fma(-0.5, rough_log2(middle), log_last) + (p - p // 2) * by_last
    stiff = rough_exp2(smaller(larger(fall, -900.0), 0.0)) > own.healthy_fall

    stretch = where(last + before_last < math.inf, smaller(larger(stretch, -8.0), 8.0), -8.0)
    share = stretch - floor(stretch)  # `rough_exp2` is straight between powers of two
    wanted = own.clock[1] * rough_exp2(fma(0.34 * share, share - 1.0, stretch))
    own.stiff[:] = where(stiff & (wanted < own.ceiling), 1.0, 0.0)
    wanted = smaller(larger(wanted, lanes.proposal * (1 / GREATEST_FACTOR)), own.ceiling)
    lanes.proposal[:] = smaller(wanted, own.longest_step)
    leaps = own.leap > 0.0
    if bits(leaps):
        lanes.proposal[:] = where(leaps, LEAP * own.ceiling, lanes.proposal)
        for row in range(lanes.rows, own.order * lanes.rows):
            own.terms[row] = where(leaps, 0.0, own.terms[row])


@helper
def add_square(total: Vec, x: Vec) -> Vec:
    return fma(x, x, total)


@helper
def drop_divergent(lanes: Lanes, own: Taylor, row: int) -> None:
    """A tangent's component that has no say in the step may have a pole in it. Keep its slope."""
    last = abs(term(lanes, own, own.order, row)) * power(in_units(own, lanes.h[:]), own.order)
    converges = last * lanes.metric[(row - lanes.base) % lanes.dimension] < 1.0
    for order in range(1, own.order if bits(~converges) else 0):
        at = order * lanes.rows + row
        own.terms[at] = where(converges, own.terms[at], 0.0)


def step(lanes: Lanes, own: Taylor) -> None:
    for row in range(lanes.base, lanes.rows):
        if own.error_weight[row] == 0:
            drop_divergent(lanes, own, row)
    call(own.sum_series, (lanes, own))
    end_of_step(lanes, own)
    if bits(own.doubtful > 0.0):
        call(own.review, (lanes, own))
    vanished = 0
    for i in range(lanes.groups):
        some = group(lanes, i)
        vanished |= bits(judge(some, group(own, i))) << (i * some.width)
    end_vanished(lanes, vanished)


@helper
def judge(lanes: Lanes, own: Taylor) -> Mask:
    """Accept or reject the step. Return a mask of the lanes whose step has shrunk to nothing."""
    h, error = lanes.h[:], 0.0 * lanes.ahead[WILDNESS]  # NaN if it left the finite numbers
    leapt, highest = own.leap > 0.0, own.term_share * power(in_units(own, h), own.order)
    instant = leapt & (h <= larger(own.instant * lanes.t_end, INSTANT * lanes.t))
    for row in range(lanes.rows):
        if own.error_weight[row] != 0:
            defect = (lanes.rate_next[row] - own.slope[row]) - own.foretold[row]
            if row < lanes.low_part:
                defect += lanes.rate_next[lanes.low_part + row] - own.slope[lanes.low_part + row]
            miss = larger(abs(term(lanes, own, own.order, row)) * highest, abs(h * defect))
            miss *= weight_of(lanes, own, row, abs(lanes.y_next[row]))
            if row < lanes.base and bits(instant):  # t^1.5 has the same error in any first step
                change = abs(lanes.rate_next[row])
                sprang = (own.peak[row] < h * change) & (abs(defect) <= 2.0 * change)
                miss = where(instant & sprang, 0.0, miss)
            error += miss
    good = error <= where(leapt, own.allowed_in_leap, own.allowed)
    shorter = h * where(error < 100.0 * own.allowed, 0.6, 1 / GREATEST_FACTOR)
    shorter = where(leapt, own.ceiling, shorter)
    own.leap[:] = where(good | leapt, 0.0, 1.0)
    # A step that was cut short by an observer says nothing against the longer one.
    own.ceiling[:] = where(good, larger(GREATEST_FACTOR * h, lanes.proposal), shorter)
    lanes.proposal[:] = smaller(lanes.proposal, own.ceiling)
    return note_outcome(lanes, own, good, (leapt & good) | (own.stiff > 0.0))


@helper
def end_of_step(lanes: Lanes, own: Taylor) -> None:
    y, t = lanes.y_next, lanes.t_next
    call(own.end_of_step, (y, t, lanes.inputs, lanes.rate_next, lanes.ahead, lanes.tangents))


def restart(lanes: Lanes, own: Taylor) -> None:
    end_of_step(lanes, own)


TAYLOR = Method(0, _prepare, ("series", "rhs", "end_of_step", "drive"), adaptive=True, extends=True)
