"""Radau IIA of order 9, for stiff equations.

The usual error estimate lets a stiff variable's steps grow until only their ends are right. Samples
and events need the whole step, so the polynomial's defect is also taken between two of its points.
"""

import math

from chaoskit.engine.lanes import WILDNESS, Lanes
from chaoskit.engine.methods import collocation
from chaoskit.engine.methods.collocation import (
    AT_PROBE,
    BACK,
    BERNSTEIN,
    INTO,
    PROBE,
    SLOPE,
    STAGES,
    SYSTEMS,
    Collocation,
    combined,
)
from chaoskit.engine.methods.method import Equations, Method, Prepared, Stepping
from chaoskit.engine.methods.scales import EPS, scale_fields, scale_of, weight_of
from chaoskit.engine.methods.trouble import end_vanished, note_outcome, trouble_fields
from chaoskit.engine.records import Row, Rows, call, group
from chaoskit.engine.simd import (
    Mask,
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
from chaoskit.engine.workspace import Workspace

MOST_ITERATIONS, COMFORTABLE = 20, 10.0  # of Newton's method; after more, the step does not grow
SAFETY, LEAST_FACTOR, GREATEST_FACTOR = math.log2(0.8), -3.0, 3.0  # in powers of two


class Radau(Collocation):
    going: Row  # 1 until Newton's method has converged or failed
    iterations: Row  # infinite if it failed
    last_change: Row


def _prepare(space: Workspace, equations: Equations, how: Stepping) -> Prepared:
    assert how.tol is not None
    n, rows = equations.variables, equations.rows
    lengths = {
        "time": 1, "state": rows, "changes": STAGES * rows, "residuals": STAGES * rows,
        "identity": n * n, "columns": n * n, "sizes_now": n, "matrices": 2 * SYSTEMS * n * n,
        "pivots": SYSTEMS * n, "solutions": 2 * SYSTEMS * rows, "error": rows,
        "going": 1, "iterations": 1, "last_change": 1,
    }  # fmt: skip
    own = Radau(
        **scale_fields(space, equations, how.tol),
        **trouble_fields(space),
        **{name: equations.kernels[name] for name in ("rhs", "end_of_step", "jacobian")},
        **{name: space.spare(length) for name, length in lengths.items()},
        **collocation.coefficients(),
        factorise=collocation.factorise,
        solve=collocation.solve,
        variables=n,
        integrated=equations.integrated,
        tol=max(how.tol, 8 * EPS),
        settled=max(how.tol / 100, EPS),
        longest_step=how.dt or 1e100,
    )
    rate, rate_next = space.spare(rows), space.spare(rows)
    return Prepared(own, step, restart, interpolate, enclose, STAGES, rate, rate_next)


def step(lanes: Lanes, own: Radau) -> None:
    for row in range(own.variables):
        size = scale_of(lanes, own, row, abs(lanes.y[row]))
        own.sizes_now[row] = rough_exp2(floor(larger(rough_log2(size), -300.0)))
    call(own.factorise, (lanes, own))
    for row in range(STAGES * lanes.rows):
        own.changes[row] = 0.0
    own.going[:], own.iterations[:], own.last_change[:] = lanes.live, 0.0, math.inf
    while bits(own.going > 0.0):
        find_residuals(lanes, own)
        call(own.solve, (lanes, own, SYSTEMS))
        for i in range(lanes.groups):
            correct(group(lanes, i), group(own, i))

    for stage in range(STAGES if own.integrated < lanes.base else 0):
        # The rate of an expression would multiply what error is left by the stiffness.
        go_to_stage(lanes, own, stage)
        evaluate(lanes, own, own.state, own.time, own.residuals)
        for row in range(own.integrated, lanes.base):
            own.changes[stage * lanes.rows + row] = own.state[row] - lanes.y[row]
    estimate_error(lanes, own)
    for row in range(lanes.rows):
        change = own.changes[(STAGES - 1) * lanes.rows + row]
        lanes.y_next[row] = lanes.y[row] + where(own.iterations < math.inf, change, 0.0)
    evaluate(lanes, own, lanes.y_next, lanes.t_next, lanes.rate_next)
    if bits(own.doubtful > 0.0):
        call(own.review, (lanes, own))
    vanished = 0
    for i in range(lanes.groups):
        some = group(lanes, i)
        vanished |= bits(judge(some, group(own, i))) << (i * some.width)
    end_vanished(lanes, vanished)


@helper
def evaluate(lanes: Lanes, own: Radau, state: Rows, time: Row, rates: Rows) -> None:
    call(own.end_of_step, (state, time, lanes.inputs, rates, lanes.ahead, lanes.tangents))


@helper
def go_to_stage(lanes: Lanes, own: Radau, stage: int) -> None:
    own.time[:] = fma(own.nodes[stage], lanes.h, lanes.t)
    for row in range(lanes.rows):
        own.state[row] = lanes.y[row] + own.changes[stage * lanes.rows + row]


@helper
def find_residuals(lanes: Lanes, own: Radau) -> None:
    """By how much the polynomial's slopes miss the equations', as each system's right side."""
    for stage in range(STAGES):
        go_to_stage(lanes, own, stage)
        rates = own.residuals[stage * lanes.rows :]
        call(own.rhs, (own.state, own.time, lanes.inputs, rates, lanes.ahead, lanes.tangents))
        for row in range(lanes.rows):
            slope = combined(lanes, own, SLOPE + stage, own.changes[row:])
            rates[row] = fma(lanes.h, rates[row], -slope)
    for part in range(2 * SYSTEMS):
        for row in range(lanes.rows):
            at = 2 * (part // 2 * lanes.rows + row) + part % 2
            own.solutions[at] = combined(lanes, own, INTO + part, own.residuals[row:])


@helper
def correct(lanes: Lanes, own: Radau) -> None:
    """Apply a round of Newton's method in the lanes that are still going, and see how it went."""
    going, change = own.going > 0.0, 0.0 * own.going
    for row in range(lanes.rows):
        moved = reached = 0.0 * own.going
        for stage in range(STAGES):
            step = 0.0 * own.going
            for part in range(2 * SYSTEMS):
                solution = own.solutions[2 * (part // 2 * lanes.rows + row) + part % 2]
                step = fma(own.weights[STAGES * (BACK + part) + stage], solution, step)
            at = stage * lanes.rows + row
            own.changes[at] += where(going, step, 0.0)
            moved, reached = moved + abs(step), larger(reached, abs(lanes.y[row] + own.changes[at]))
        if own.error_weight[row] != 0 and not own.integrated <= row < lanes.base:
            change = fma(moved, weight_of(lanes, own, row, reached), change)
    count = own.iterations + 1.0
    # Rows that others drive lag behind at first, and at round-off nothing falls any more.
    stuck = (change >= own.last_change) & (count > 3.0)
    converged = (change <= own.settled) | (stuck & (change <= 8.0 * own.tol))
    failed = ~converged & (
        (stuck & (change < 0.1)) | ~(change < math.inf) | (count >= MOST_ITERATIONS)
    )
    own.iterations[:] = where(going, where(failed, math.inf, count), own.iterations)
    own.going[:], own.last_change[:] = where(going & ~converged & ~failed, 1.0, 0.0), change


@helper
def estimate_error(lanes: Lanes, own: Radau) -> None:
    """The defects at the beginning and at the probe, damped as far as the equations damp them.

    The first system is real, so it takes one as its real part and the other as its imaginary part.
    """
    own.time[:] = fma(PROBE, lanes.h, lanes.t)
    for row in range(lanes.rows):
        own.error[row] = lanes.y[row] + combined(lanes, own, AT_PROBE, own.changes[row:])
        own.state[row] = own.error[row]
    evaluate(lanes, own, own.state, own.time, own.residuals)
    for row in range(lanes.rows):
        for which in range(2):
            rate = own.residuals[row] if which else lanes.rate[row]
            slope = combined(lanes, own, SLOPE + STAGES + which, own.changes[row:])
            own.solutions[2 * row + which] = fma(lanes.h, rate, -slope)
    call(own.solve, (lanes, own, 1))
    for row in range(lanes.rows):
        if own.integrated <= row < lanes.base:
            own.error[row] = abs(own.state[row] - own.error[row])
        else:
            own.error[row] = 0.2 * abs(own.solutions[2 * row]) + abs(own.solutions[2 * row + 1])


@helper
def judge(lanes: Lanes, own: Radau) -> Mask:
    """Accept or reject the step. Return a mask of the lanes whose step has shrunk to nothing."""
    error = 0.0 * lanes.ahead[WILDNESS]  # NaN if the step left the finite numbers
    for row in range(lanes.rows):
        if own.error_weight[row] != 0:
            miss = own.error[row] * weight_of(lanes, own, row, abs(lanes.y_next[row]))
            error = fma(miss, miss, error)
    failed = ~(own.iterations < math.inf) | ~(error < math.inf)
    level = (0.5 * rough_log2(error) - math.log2(own.tol)) * (1 / (STAGES + 1))
    good = (level <= 0.0) & ~failed
    most = where((own.iterations > COMFORTABLE) | (own.rejections > 0.0), 0.0, GREATEST_FACTOR)
    change = where(failed, -2.0, smaller(larger(SAFETY - level, LEAST_FACTOR), most))
    proposal = rough_exp2(rough_log2(lanes.h[:]) + change)
    # A step that was cut short by an observer says nothing against the longer one.
    cut_short = good & (lanes.h < lanes.proposal)
    proposal = where(cut_short, larger(lanes.proposal, proposal), proposal)
    lanes.proposal[:] = smaller(proposal, own.longest_step)
    return note_outcome(lanes, own, good, ~good)


def restart(lanes: Lanes, own: Radau) -> None:
    evaluate(lanes, own, lanes.y_next, lanes.t_next, lanes.rate_next)


def interpolate(lanes: Lanes, own: Radau) -> None:
    for row in range(lanes.curve_rows):
        points = lanes.curve[row * (STAGES + 1) :]
        points[0], points[STAGES] = lanes.y[row], lanes.y_next[row]
        for i in range(1, STAGES):
            points[i] = lanes.y[row] + combined(lanes, own, BERNSTEIN + i - 1, own.changes[row:])


def enclose(lanes: Lanes, own: Radau, row: int) -> None:
    low, high = smaller(lanes.y[row], lanes.y_next[row]), larger(lanes.y[row], lanes.y_next[row])
    for i in range(STAGES - 1):
        point = lanes.y[row] + combined(lanes, own, BERNSTEIN + i, own.changes[row:])
        low, high = smaller(point, low), larger(point, high)
    lanes.low[:], lanes.high[:] = low, high


RADAU = Method(9, _prepare, ("rhs", "end_of_step", "drive", "jacobian"), adaptive=True)
