"""The observer that finds where watched rows cross their levels: flips and sections."""

import math

import numpy as np

from chaoskit.engine.codes import OK, RUNNING
from chaoskit.engine.curves import NO_EXIT, first_exit, may_leave, value_at
from chaoskit.engine.frame import Frame, call, end_lane, group
from chaoskit.engine.simd import bits, has, helper

LOW, HIGH, RESTING_ON = range(3)  # a watcher's rows of memory
ON_THE_LEVEL, DEPARTED = 2e-15, 1e-12


def first_levels(value: np.ndarray, origin: np.ndarray | float, spacing: float) -> list[np.ndarray]:
    """A watcher's memory, for levels at `origin` plus any multiple of `spacing`.

    A start within round-off of a level has not crossed it. It gets a narrow interval around the
    level, which it leaves without a record.
    """
    nearest = origin + (spacing * np.round((value - origin) / spacing) if spacing else 0 * value)
    size = np.maximum(1, np.abs(nearest))
    resting, above = np.abs(value - nearest) <= ON_THE_LEVEL * size, value > nearest
    reach = spacing or math.inf
    low = np.where(resting, nearest - DEPARTED * size, np.where(above, nearest, nearest - reach))
    high = np.where(resting, nearest + DEPARTED * size, np.where(above, nearest + reach, nearest))
    return [low, high, np.where(resting, nearest, np.nan)]


def watch(f: Frame) -> None:
    suspects = 0
    for watcher in range(f.watchers):
        for i in range(f.groups):
            some = group(f, i)
            levels = some.memory[f.watcher_memory + 3 * watcher :]
            near = may_leave(some, f.watcher_row[watcher], levels[LOW], levels[HIGH])
            suspects |= bits(near) << (i * some.lanes)
    if suspects:
        call(f.interpolate, (f,))
        for lane in range(f.lanes):
            if has(suspects, lane):
                follow(f, lane)


@helper
def follow(f: Frame, lane: int) -> None:
    """Take one lane's crossings in this step in the order of time."""
    for watcher in range(f.watchers):
        levels = f.memory[f.watcher_memory + 3 * watcher :]
        if not levels[LOW, lane] <= f.y[f.watcher_row[watcher], lane] <= levels[HIGH, lane]:
            cross(f, lane, watcher, 0.0)  # an impact made it jump the level, which is no crossing
    theta = 0.0
    while f.ending[lane] == RUNNING:
        first, which = NO_EXIT, 0
        for watcher in range(f.watchers):
            levels = f.memory[f.watcher_memory + 3 * watcher :]
            row = f.watcher_row[watcher]
            leaves = first_exit(f, row, lane, levels[LOW, lane], levels[HIGH, lane], theta)
            if leaves < first:
                first, which = leaves, watcher
        if first == NO_EXIT:
            return
        theta = first
        direction = cross(f, lane, which, theta)
        if direction != 0 and direction != -f.direction:
            record(f, lane, which, theta)


@helper
def cross(f: Frame, lane: int, watcher: int, theta: float) -> int:
    """Move a watcher to the next interval. Gives ±1, or 0 if it left the level it started on."""
    levels = f.memory[f.watcher_memory + 3 * watcher :]
    low, high = levels[LOW, lane], levels[HIGH, lane]
    value = value_at(f, f.watcher_row[watcher], lane, theta)
    upward = high - value < value - low
    level = high if upward else low
    departing = not math.isnan(levels[RESTING_ON, lane])
    if departing:
        level = levels[RESTING_ON, lane]
    spacing = f.level_spacing if f.level_spacing else math.inf
    levels[LOW, lane] = level if upward else level - spacing
    levels[HIGH, lane] = level + spacing if upward else level
    levels[RESTING_ON, lane] = math.nan
    return 0 if departing else 1 if upward else -1


@helper
def record(f: Frame, lane: int, watcher: int, theta: float) -> None:
    time = f.t[lane] + (theta * f.h[lane] + f.t_residue[lane])
    if time <= f.count_after:
        return
    start = f.owner[lane]
    if f.crossing_count[start] < f.crossing_room:
        at = (start * f.crossing_room + f.crossing_count[start]) * (2 + f.base)
        f.crossings[at], f.crossings[at + 1] = time, watcher
        for row in range(f.base):
            f.crossings[at + 2 + row] = value_at(f, row, lane, theta)
    f.crossing_count[start] += 1
    if f.stop_at_crossing:
        end_lane(f, lane, OK)
