"""The lane loop: step every lane, let the observers look, and refill the lanes that end."""

import math

from chaoskit.engine.codes import (
    AUDIT,
    BALANCE,
    DIVERGED,
    ENDED,
    ENERGY_SCALE,
    LEAST_GAP,
    LOADED,
    NEXT_TIME,
    OK,
    ROUND,
    RUNNING,
    SAFE_STEP,
    SAMPLE_DUE,
    STALLED,
    WILDNESS,
)
from chaoskit.engine.frame import Frame, Ints, call, group
from chaoskit.engine.simd import Mask, bits, helper, larger, smaller, where
from chaoskit.engine.steppers import arrive

INITIAL_HEAD, FINAL_HEAD = 3, 4  # the values before the rows in `initial` and `final`


def advance(f: Frame, rounds: int) -> None:
    """Try at most `rounds` steps in each lane."""
    for _ in range(rounds):
        if f.queue[LOADED] < min(f.starts, f.queue[ENDED] + f.lanes):
            refill(f)
        if f.queue[ENDED] == f.starts:
            return
        f.queue[ROUND] += 1
        f.curve_ready[0] = 0
        f.queue[SAMPLE_DUE] = 0
        for i in range(f.groups):
            plan_step(group(f, i))
        call(f.step, (f,))
        notify(f, f.before_commit)
        rejected = 0
        if f.adaptive or f.gaps:
            for i in range(f.groups):
                rejected |= bits(group(f, i).accepted < group(f, i).live)
        due = 0
        if rejected:
            for i in range(f.groups):
                due |= bits(accept_step(group(f, i), False))
                commit(group(f, i), group(f, i).accepted > 0.0)
        else:
            for i in range(f.groups):
                due |= bits(accept_step(group(f, i), True))
            commit_all(f)
        notify(f, f.after_commit)

        if due or f.queue[ROUND] >= f.queue[AUDIT]:
            f.queue[AUDIT] = f.queue[ROUND] + int(f.step_budget)
            for lane in range(f.lanes):
                if f.live[lane]:
                    examine(f, lane)


@helper
def notify(f: Frame, observers: Ints) -> None:
    i = 0
    while observers[i]:
        call(observers[i], (f,))
        i += 1


@helper
def plan_step(f: Frame) -> None:
    h, t, t_end, residue, live = f.proposal[:], f.t[:], f.t_end[:], f.t_residue[:], f.live[:]
    if f.gaps:
        h = smaller(smaller(f.now[SAFE_STEP], f.limit), h)
        f.limit[:] = math.inf
        f.least_gap[:] = smaller(f.now[LEAST_GAP], f.least_gap)
    remaining = (t_end - t) - residue
    f.h[:] = larger(smaller(remaining, h), 0.0) * live
    f.t_next[:] = t_next = where(remaining <= h, t_end, t + (h + residue))
    if f.time_count and bits(f.memory[NEXT_TIME] <= t_next):
        f.queue[SAMPLE_DUE] = 1
    f.accepted[:] = live


@helper
def accept_step(f: Frame, everyone: bool) -> Mask:
    """Move the clock and the energy's records. Gives the lanes that are at the end, or wild."""
    accepted, t, t_next = f.accepted > 0.0, f.t[:], f.t_next[:]
    error, scale = abs(f.ahead[BALANCE] - f.first_balance), f.ahead[ENERGY_SCALE]
    carry_on = (t_next < f.t_end) & (f.ahead[WILDNESS] < 1.0)
    residue = (f.h + f.t_residue) - (t_next - t)
    if not everyone:
        residue, t_next = where(accepted, residue, f.t_residue), where(accepted, t_next, t)
        error, scale = where(accepted, error, 0.0), where(accepted, scale, 0.0)
    f.t_residue[:], f.t[:] = residue, t_next
    f.worst_balance[:] = larger(error, f.worst_balance)
    f.energy_scale[:] = larger(scale, f.energy_scale)
    return accepted & ~carry_on


@helper
def commit(f: Frame, chosen: Mask) -> None:
    """In the chosen lanes, make `y_next` and what `arrive` found there the present."""
    end_slope = f.slopes[f.stages * f.rows :]
    for row in range(f.rows):
        f.y[row] = where(chosen, f.y_next[row], f.y[row])
        f.slopes[row] = where(chosen, end_slope[row], f.slopes[row])
    for row in range(WILDNESS, f.measures):
        f.now[row] = where(chosen, f.ahead[row], f.now[row])


@helper
def commit_all(f: Frame) -> None:
    """`commit` without the choosing, which is a tenth of an RK4 step."""
    end_slope = f.slopes[f.stages * f.rows :]
    for row in range(f.rows):
        f.y[row] = f.y_next[row]
        f.slopes[row] = end_slope[row]
    for row in range(WILDNESS, f.measures):
        f.now[row] = f.ahead[row]


@helper
def refill(f: Frame) -> None:
    """Give each idle lane the next start."""
    idle = f.live <= 0.0
    for lane in range(f.lanes):
        if f.live[lane] == 0 and f.queue[LOADED] < f.starts:
            load(f, lane, f.queue[LOADED])
            f.queue[LOADED] += 1
    fresh = idle & (f.live > 0.0)
    f.t_next[:] = f.t
    arrive(f)
    commit(f, fresh)
    f.first_balance[:] = where(fresh, f.ahead[BALANCE], f.first_balance)
    f.energy_scale[:] = where(fresh, larger(f.ahead[ENERGY_SCALE], f.energy_scale), f.energy_scale)


@helper
def load(f: Frame, lane: int, start: int) -> None:
    at = start * (INITIAL_HEAD + f.rows + f.constant_count + f.memory_count)
    f.owner[lane], f.live[lane], f.ending[lane] = start, 1.0, RUNNING
    f.t[lane] = f.audited_at[lane] = f.initial[at]
    f.t_end[lane], f.energy_scale[lane] = f.initial[at + 1], f.initial[at + 2]
    f.t_residue[lane] = f.worst_balance[lane] = 0.0
    f.limit[lane] = f.least_gap[lane] = f.last_error[lane] = math.inf
    f.proposal[lane], f.loaded_at[lane] = f.first_step, f.queue[ROUND]
    f.next_audit[lane] = f.queue[ROUND] + f.step_budget
    at += INITIAL_HEAD
    for row in range(f.rows):
        f.y_next[row, lane] = f.initial[at + row]
    for row in range(f.constant_count):
        f.constants[row, lane] = f.initial[at + f.rows + row]
    for row in range(f.memory_count):
        f.memory[row, lane] = f.initial[at + f.rows + f.constant_count + row]


@helper
def examine(f: Frame, lane: int) -> None:
    """End a lane that has finished or failed, or grant it another budget of steps."""
    if not f.now[WILDNESS, lane] < 1:
        status = DIVERGED
    elif f.ending[lane] != RUNNING:
        status = f.ending[lane]
    elif f.t[lane] >= f.t_end[lane]:
        status = OK
    elif f.queue[ROUND] >= f.next_audit[lane] and f.t[lane] - f.audited_at[lane] < f.least_pace:
        status = STALLED
    else:
        if f.queue[ROUND] >= f.next_audit[lane]:
            f.audited_at[lane], f.next_audit[lane] = f.t[lane], f.queue[ROUND] + f.step_budget
        f.queue[AUDIT] = min(f.queue[AUDIT], int(f.next_audit[lane]))
        return

    start = f.owner[lane]
    at = start * (FINAL_HEAD + f.rows)
    f.status[start], f.live[lane] = status, 0.0
    f.final[at], f.final[at + 1] = f.t[lane], f.queue[ROUND] - f.loaded_at[lane]
    f.final[at + 2] = f.worst_balance[lane] / (f.energy_scale[lane] + 1e-300)
    f.final[at + 3] = min(f.least_gap[lane], f.now[LEAST_GAP, lane])
    for row in range(f.rows):
        f.final[at + FINAL_HEAD + row] = f.y[row, lane]
    f.queue[ENDED] += 1
