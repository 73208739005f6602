"""The lane loop: step every lane, let the observers look, and refill the lanes that end."""

import math

from chaoskit.engine.codes import (
    BALANCE,
    ENERGY_SCALE,
    LEAST_GAP,
    SAFE_STEP,
    SIZE,
    WILDNESS,
    Status,
)
from chaoskit.engine.frame import Frame, Ints, call
from chaoskit.engine.simd import Mask, bits, has, helper, larger, smaller, where
from chaoskit.engine.steppers import arrive

OK, DIVERGED, STALLED = int(Status.OK), int(Status.DIVERGED), int(Status.STALLED)
INITIAL_HEAD, FINAL_HEAD = 3, 4  # the values before the rows in `initial` and `final`
BLOWN_UP = 1e9  # a state this large when the step size vanishes has run into a singularity


def advance(f: Frame, rounds: int) -> None:
    """Try at most `rounds` steps in each lane."""
    for _ in range(rounds):
        if f.queue[0] < f.starts and bits(f.live <= 0.0):
            refill(f)
        if f.queue[1] == f.starts:
            return
        plan_step(f)
        call(f.step, (f,))
        notify(f, f.before_commit)

        accepted = f.accepted > 0.0
        f.t_before[:] = f.t
        f.t_residue[:] = where(accepted, (f.h + f.t_residue) - (f.t_next - f.t), f.t_residue)
        f.t[:] = where(accepted, f.t_next, f.t)
        commit(f, accepted)
        notify(f, f.after_commit)

        f.worst_balance[:] = larger(abs(f.now[BALANCE] - f.first_balance), f.worst_balance)
        f.energy_scale[:] = larger(f.now[ENERGY_SCALE], f.energy_scale)
        f.attempts[:] += 1.0
        carry_on = (
            (f.t < f.t_end)
            & (f.now[WILDNESS] < 1.0)
            & (f.ending <= 0.0)
            & (f.attempts < f.next_audit)
            & (f.proposal > 2e-16 * abs(f.t) + 1e-200)
        )
        due = bits((f.live > 0.0) & ~carry_on)
        if due:
            for lane in range(f.lanes):
                if has(due, lane):
                    examine(f, lane)


@helper
def notify(f: Frame, observers: Ints) -> None:
    i = 0
    while observers[i]:
        call(observers[i], (f,))
        i += 1


@helper
def plan_step(f: Frame) -> None:
    h = f.proposal[:]
    if f.gaps:
        h = smaller(smaller(f.now[SAFE_STEP], f.limit), h)
        f.limit[:] = math.inf
        f.least_gap[:] = smaller(f.now[LEAST_GAP], f.least_gap)
    remaining = (f.t_end - f.t) - f.t_residue
    last = remaining <= h
    f.h[:] = where(last, larger(remaining, 0.0), h) * f.live
    f.t_next[:] = where(last, f.t_end, f.t + (h + f.t_residue))
    f.accepted[:] = f.live
    f.curve_ready[0] = 0


@helper
def commit(f: Frame, chosen: Mask) -> None:
    """In the chosen lanes, make `y_next` and what `arrive` found there the present."""
    end_slope = f.slopes[f.stages * f.rows :]
    for row in range(f.rows):
        f.y[row] = where(chosen, f.y_next[row], f.y[row])
        f.slopes[row] = where(chosen, end_slope[row], f.slopes[row])
    for row in range(f.measures):
        f.now[row] = where(chosen, f.ahead[row], f.now[row])


@helper
def refill(f: Frame) -> None:
    """Give each idle lane the next start."""
    idle = f.live <= 0.0
    for lane in range(f.lanes):
        if f.live[lane] == 0 and f.queue[0] < f.starts:
            load(f, lane, f.queue[0])
            f.queue[0] += 1
    fresh = idle & (f.live > 0.0)
    f.t_next[:] = f.t
    arrive(f)
    commit(f, fresh)
    f.first_balance[:] = where(fresh, f.now[BALANCE], f.first_balance)
    f.energy_scale[:] = where(fresh, larger(f.now[ENERGY_SCALE], f.energy_scale), f.energy_scale)


@helper
def load(f: Frame, lane: int, start: int) -> None:
    at = start * (INITIAL_HEAD + f.rows + f.constant_count + f.memory_count)
    f.owner[lane], f.live[lane] = start, 1.0
    f.t[lane] = f.audited_at[lane] = f.initial[at]
    f.t_end[lane], f.energy_scale[lane] = f.initial[at + 1], f.initial[at + 2]
    f.t_residue[lane] = f.worst_balance[lane] = f.attempts[lane] = f.ending[lane] = 0.0
    f.limit[lane] = f.least_gap[lane] = f.last_error[lane] = math.inf
    f.proposal[lane], f.next_audit[lane] = f.first_step, f.step_budget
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
    elif f.ending[lane] > 0:
        status = int(f.ending[lane]) - 1
    elif f.t[lane] >= f.t_end[lane]:
        status = OK
    elif f.attempts[lane] < f.next_audit[lane]:  # the step size has vanished
        undefined = not f.ahead[WILDNESS, lane] < 1
        status = DIVERGED if undefined or f.now[SIZE, lane] > BLOWN_UP else STALLED
    elif f.t[lane] - f.audited_at[lane] < f.least_pace:
        status = STALLED
    else:
        f.audited_at[lane] = f.t[lane]
        f.next_audit[lane] += f.step_budget
        return

    start = f.owner[lane]
    at = start * (FINAL_HEAD + f.rows + f.memory_count)
    f.status[start], f.live[lane] = status, 0.0
    f.final[at], f.final[at + 1] = f.t[lane], f.attempts[lane]
    f.final[at + 2] = f.worst_balance[lane] / (f.energy_scale[lane] + 1e-300)
    f.final[at + 3] = min(f.least_gap[lane], f.now[LEAST_GAP, lane])
    for row in range(f.rows):
        f.final[at + FINAL_HEAD + row] = f.y[row, lane]
    for row in range(f.memory_count):
        f.final[at + FINAL_HEAD + f.rows + row] = f.memory[row, lane]
    f.queue[1] += 1
