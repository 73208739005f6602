"""Ends steps on the switches of the equations, and decides how the motion goes on from there.

Each switch has a surface u = 0 and a mode, which holds through a step: the sign of u, or for a
staircase the stair that u is on. Where the flow on both sides points at the surface, the motion
slides along it with a weight w between the two flows (Filippov), until w leaves [0, 1]. While it
slides, the mode is that of the lower side.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from chaoskit.engine.codes import Cause
from chaoskit.engine.curves import NO_EXIT, cut_step, first_exit
from chaoskit.engine.driver import Driver
from chaoskit.engine.lanes import (
    RUNNING,
    Lanes,
    begin_jump,
    commit,
    end_lane,
    evaluate,
    hinder,
    interpolate,
    may_leave,
    restart,
)
from chaoskit.engine.records import Address, Int, Ints, Record, Row, Rows, call
from chaoskit.engine.simd import bits, fma, has, helper, two_sum, where
from chaoskit.engine.workspace import Place, fixed

ROUND_OFF = 1e-15  # of a row's range in the step: how far past a surface counts as past it
UNRESOLVED = 1e-190  # the error control does not follow a row this small
# A step's error goes with its whole range. So one that is cut between these shares is retaken.
AT_ONCE, EARLY = 1e-9, 0.1
# Switches may pile up without end, as where a relay brings a body to rest. After so many brief
# steps, a fixed-step method takes a whole one without looking, and chatters at the scale of dt.
BRIEF, MOST_BRIEF = 0.01, 64.0
SWITCHING = int(Cause.SWITCHING)


class Surface(NamedTuple):
    row: int  # of u
    weight_row: int  # of w, or -1 if the motion cannot slide here
    is_staircase: bool
    does_work: bool  # it is set by the clock alone, so a jump in the energy there is work


class Switches(Record):
    count: Int
    row: Ints
    weight_row: Ints
    is_staircase: Ints
    does_work: Ints
    retakes: Int  # whether the method chooses its steps, so that one may be taken again
    variables: Int
    work_row: Int
    energy: Int  # the measure
    settle: Address
    delay: Address  # the kernel that gives `lanes.delay` for the `crossed` switch
    project: Address  # the kernel that moves the state onto the surfaces that it slides on, or 0

    # Inputs of the kernels, a row for each switch.
    mode: Rows
    sliding: Rows
    crossed: Rows  # ±1 if the step ended on it, going up or down

    pending: Row  # 1 if the modes are to be settled
    facing: Rows  # ±1 if the state is on the surface and its mode is the upper or lower one
    released: Row  # the switch that stopped sliding last, or -1
    known: Rows  # each u, as it was when its mode was last known to be right
    bounds: Rows  # of the row that is being searched
    projected: Rows  # the time for which the jumps must act, and then the state
    overshoot: Row  # in double-double: how long ago the state passed the switch
    brief: Row  # how many fixed steps in a row were cut very short


def add_switches(driver: Driver, surfaces: Sequence[Surface], **fields: int | Place) -> Switches:
    """`fields` are the record's kernels, inputs, `work_row` and `energy`."""
    space, lanes = driver.space, driver.lanes
    columns = map(fixed, zip(*surfaces, strict=True))
    own = Switches(
        count=len(surfaces),
        **dict(zip(Surface._fields, columns, strict=True)),
        **fields,
        settle=settle,
        pending=space.carry([0.0]),
        facing=space.spare(len(surfaces)),
        released=space.spare(),
        known=space.spare(len(surfaces)),
        bounds=space.spare(2),
        projected=space.spare(1 + lanes.base),
        overshoot=space.spare(),
        brief=space.carry([0.0]),
    )
    driver.before_commit.append((locate, own))
    driver.after_commit.append((switch, own))
    lanes.uneven, lanes.limited, lanes.curve_rows = True, True, lanes.rows
    return own


def locate(lanes: Lanes, own: Switches) -> None:
    """Cut each step at its first switch."""
    for j in range(own.count):
        mode, slides = own.mode[j], own.sliding[j] > 0.0
        own.bounds[0] = mode if own.is_staircase[j] else where(mode < 0.0, -math.inf, 0.0)
        own.bounds[1] = mode + 1.0 if own.is_staircase[j] else where(mode > 0.0, math.inf, 0.0)
        search(lanes, own, j, own.row[j], bits(~slides))
        if bits(slides):
            own.bounds[0], own.bounds[1] = 0.0, 1.0
            search(lanes, own, j, own.weight_row[j], bits(slides))
    cut = bits(own.pending > 0.0)
    for lane in range(lanes.width if cut and own.retakes else 0):
        if has(cut, lane) and AT_ONCE < lanes.accepted[lane] < EARLY:
            lanes.limit[lane] = min(lanes.limit[lane], 2 * lanes.accepted[lane] * lanes.h[lane])
            lanes.accepted[lane] = 0.0
            forget(own, lane)
    if cut and lanes.low_part:
        evaluate(lanes, lanes.t_next[:])
        for row in range(lanes.base):
            lanes.y_next[row] = where(own.pending > 0.0, lanes.answer[row], lanes.y_next[row])
    if cut:
        restart(lanes)


@helper
def forget(own: Switches, lane: int) -> None:
    own.pending[lane] = 0.0
    for j in range(own.count):
        own.crossed[j, lane] = 0.0


@helper
def search(lanes: Lanes, own: Switches, j: int, row: int, among: int) -> None:
    suspects = bits(may_leave(lanes, row, own.bounds[0], own.bounds[1])) & among
    suspects &= bits(own.brief < MOST_BRIEF)
    if suspects == 0:
        return
    interpolate(lanes)
    for lane in range(lanes.width):
        if not has(suspects, lane):
            continue
        low, high, value = own.bounds[0, lane], own.bounds[1, lane], lanes.y[row, lane]
        # The last switch left the state on the surface only to within the step's error.
        noise = ROUND_OFF * (lanes.high[lane] - lanes.low[lane]) if low < high else 0.0
        noise += UNRESOLVED
        low, high = min(low, value) - noise, max(high, value) + noise
        theta = first_exit(lanes, row, lane, low, high, 0.0)
        if theta != NO_EXIT and (theta < lanes.accepted[lane] or not own.pending[lane]):
            cut_step(lanes, lane, theta)
            forget(own, lane)
            value = lanes.y_next[row, lane]
            own.crossed[j, lane], own.pending[lane] = 1 if high - value < value - low else -1, 1


def switch(lanes: Lanes, own: Switches) -> None:
    """Change the modes of the lanes whose step ended on a switch."""
    blind = (own.brief >= MOST_BRIEF) & (lanes.accepted > 0.0)
    if not own.retakes:
        count = where(lanes.accepted < BRIEF, own.brief + own.pending, 0.0)
        own.brief[:] = where(blind, 0.0, count)
        own.pending[:] = where(blind, 1.0, own.pending)
    if bits(own.pending > 0.0):
        if lanes.tangents:
            call(own.delay, (lanes.y, lanes.t, lanes.inputs, lanes.delay, 0, lanes.tangents))
        for j in range(own.count):
            own.known[j] = where(blind, math.inf, lanes.y[own.row[j]])
        call(own.settle, (lanes, own))
    for j in range(own.count):
        own.known[j] = lanes.y[own.row[j]]


def follow_impacts(lanes: Lanes, own: Switches) -> None:
    """An impact changes velocities, and with them the side of some surfaces."""
    own.pending[:] = where(lanes.accepted > 0.0, lanes.jumped, 0.0)
    if bits(own.pending > 0.0):
        call(own.settle, (lanes, own))


def settle(lanes: Lanes, own: Switches) -> None:
    """Find modes that agree with the flow, by changing one at a time (Murty's method)."""
    begin_jump(lanes)
    chosen = own.pending > 0.0
    unsettled, working = bits(chosen), 0
    if lanes.low_part:
        find_overshoot(lanes, own)
    for lane in range(lanes.width):
        if has(unsettled, lane):
            working |= cross(lanes, own, lane) << lane
    for _ in range(8 * own.count + 8):
        restart(lanes)
        for lane in range(lanes.width):
            if has(unsettled, lane) and not correct(lanes, own, lane):
                unsettled ^= 1 << lane
        if unsettled == 0:
            break
    for lane in range(lanes.width):
        if has(unsettled, lane) and lanes.ending[lane] == RUNNING:
            end_lane(lanes, lane, SWITCHING)
        if has(working, lane):
            gain = lanes.ahead[own.energy, lane] - lanes.now[own.energy, lane]
            lanes.y_next[own.work_row, lane] += gain

    # The saltation matrix: a neighbour that switches later follows the old flow for that long.
    for first in range(0, lanes.rows - lanes.base, max(lanes.dimension, 1)):
        delay, vector = lanes.delay[first], lanes.y_next[lanes.base + first :]
        for row in range(lanes.dimension):
            change = lanes.rate[row] - lanes.rate_next[row]
            vector[row] = where(abs(change) > 0.0, fma(delay, change, vector[row]), vector[row])
    # The state itself switched late, by the round-off of the time. Double-double can tell.
    for row in range(lanes.low_part):
        change, low = lanes.rate_next[row] - lanes.rate[row], row + lanes.low_part
        tail = where(
            abs(change) > 0.0, fma(own.overshoot, change, lanes.y_next[low]), lanes.y_next[low]
        )
        lanes.y_next[row], lanes.y_next[low] = two_sum(lanes.y_next[row], tail)
    if own.project:
        call(own.project, (lanes.y_next, lanes.t, lanes.inputs, own.projected, 0, 0))
        near = own.projected[0] < 0.1 * lanes.h  # else the jump runs along the surface, not across
        for row in range(own.variables):
            lanes.y_next[row] = where(near, own.projected[1 + row], lanes.y_next[row])
    restart(lanes)
    commit(lanes, chosen)


@helper
def find_overshoot(lanes: Lanes, own: Switches) -> None:
    own.overshoot[:] = 0.0
    for j in range(own.count):
        row, crossed = own.row[j], own.crossed[j]
        level = (
            own.mode[j] + where(crossed > 0.0, 1.0, 0.0) if own.is_staircase[j] else 0.0 * crossed
        )
        time = (lanes.y[row] - level + lanes.y[row + lanes.low_part]) / lanes.rate[row]
        passed = (abs(crossed) > own.sliding[j]) & (abs(time) < AT_ONCE * lanes.h)
        own.overshoot[:] = where(passed, time, own.overshoot)


@helper
def cross(lanes: Lanes, own: Switches, lane: int) -> int:
    """Pass the switch that a lane's step ended on, if any. Gives 1 if that switch does work."""
    own.released[lane], own.pending[lane], works = -1, 0, 0
    for j in range(own.count):
        direction = own.crossed[j, lane]
        own.crossed[j, lane], own.facing[j, lane] = 0, 0
        if direction:
            hinder(lanes, lane, SWITCHING)
            works = own.does_work[j]
            if own.sliding[j, lane]:
                release(own, lane, j, direction)
            else:
                own.mode[j, lane] = direction + (own.mode[j, lane] if own.is_staircase[j] else 0)
                own.facing[j, lane] = direction
    return works


@helper
def release(own: Switches, lane: int, j: int, side: float) -> None:
    if side > 0:
        own.mode[j, lane] += 1 if own.is_staircase[j] else 2
    own.sliding[j, lane], own.facing[j, lane], own.released[lane] = 0, side, j


@helper
def correct(lanes: Lanes, own: Switches, lane: int) -> bool:
    """Change the first mode that disagrees with the flow. False if none does."""
    for j in range(own.count):
        u = lanes.y_next[own.row[j], lane]
        if abs(u - own.known[j, lane]) > 0:  # an impact or another switch made it jump
            own.known[j, lane] = u
            mode = u // 1.0 if own.is_staircase[j] else 1.0 * (u > 0) - (u < 0)
            if mode != own.mode[j, lane] or own.sliding[j, lane]:
                own.mode[j, lane], own.sliding[j, lane], own.facing[j, lane] = mode, 0, 0
                return True
    for j in range(own.count):
        facing = own.facing[j, lane]
        if own.sliding[j, lane]:
            weight = lanes.y_next[own.weight_row[j], lane]
            if not 0 <= weight <= 1:
                release(own, lane, j, 1.0 if weight > 1 else -1.0)
                return True
        # One that has just been released leaves at a tangent, where the sign is round-off.
        may_slide = own.weight_row[j] >= 0 and not own.sliding[j, lane] and j != own.released[lane]
        if may_slide and facing * lanes.rate_next[own.row[j], lane] < 0:
            if facing > 0:
                own.mode[j, lane] -= 1 if own.is_staircase[j] else 2
            own.sliding[j, lane], own.released[lane] = 1, -1
            return True
    return False
