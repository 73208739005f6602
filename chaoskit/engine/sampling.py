"""The observer that records the state at given times."""

import math

from chaoskit.engine.codes import NEXT_TIME, SAMPLE_DUE
from chaoskit.engine.curves import value_at
from chaoskit.engine.frame import Frame, call
from chaoskit.engine.simd import bits, has, helper


@helper
def mark_taken(f: Frame, lane: int) -> None:
    start = f.owner[lane]
    f.taken[start] += 1
    more = f.taken[start] < f.time_count
    f.memory[NEXT_TIME, lane] = f.times[f.taken[start]] if more else math.inf


def sample(f: Frame) -> None:
    if not f.queue[SAMPLE_DUE]:
        return
    due = bits((f.accepted > 0.0) & (f.memory[NEXT_TIME] <= f.t_next))
    if due == 0:
        return
    call(f.interpolate, (f,))
    for lane in range(f.lanes):
        while has(due, lane) and f.memory[NEXT_TIME, lane] <= f.t_next[lane]:
            time, start = f.memory[NEXT_TIME, lane], f.owner[lane]
            theta = 1.0
            if time < f.t_next[lane]:
                theta = max(time - f.t[lane] - f.t_residue[lane], 0.0) / f.h[lane]
            at = start * f.time_count + f.taken[start]
            for row in range(f.base):
                f.samples[row * f.starts * f.time_count + at] = value_at(f, row, lane, theta)
            mark_taken(f, lane)
