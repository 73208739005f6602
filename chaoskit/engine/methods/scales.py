"""The size against which each row's error is judged. It comes from the motion, never from 1.

A row is judged by its own size, helped through zero by the largest that it has been. That fails
for a row with no size yet, such as the far end of a chain at rest, and for one that holds only
round-off. So a method that finds itself in trouble calls `review`, which gives each row a floor
from the rows that drive it.
"""

from typing import Any

import numpy as np

from chaoskit.engine.lanes import Lanes
from chaoskit.engine.methods.method import Equations
from chaoskit.engine.methods.runge_kutta import RungeKutta
from chaoskit.engine.records import Address, Float, Floats, Int, Row, Rows, call, group
from chaoskit.engine.simd import Vec, bits, fma, helper, larger, smaller, where
from chaoskit.engine.workspace import Workspace, fixed

KERNELS = ("rhs", "end_of_step", "drive")

PEAK_SHARE, MOST_HELP = 0.25, 8.0  # the peak adds this share of itself, up to so many own sizes
ANGLE_SHARE = 1.0  # both shares are tuned for the fewest steps at equal energy error
LEAST_REVIEWED = 1e-9  # of its peak: a row in trouble is not followed to relative accuracy below it
DRIVEN_SHARE = 1e-5  # of what its drivers could give a row
LONGEST_DRIVE = 64.0  # steps
INSTANT, ONSET_ERROR = 1e-12, 1e-3  # of the run; of a row's first size
REVIEW_AGAIN = 2.0
TINY = 1e-200


class Scaled(RungeKutta):
    review: Address
    drive: Address  # the kernel that bounds how far the rates move when the rows do
    round_off: Float  # in units of the tolerance
    onset: Float  # `ONSET_ERROR`, in the same units
    error_weight: Floats
    controlled: Int  # how many base rows have a weight
    largest: Floats  # for each base row: an angle that has wound up needs no less accuracy
    peak_share: Floats
    peak: Rows
    floor: Rows
    doubtful: Row  # above 0 in the lanes to review
    sizes: Rows  # what `drive` reads: a size for each base row, then `round_off`


def scale_fields(space: Workspace, equations: Equations, tol: float) -> dict[str, Any]:
    return {
        "review": review,
        "drive": equations.kernels["drive"],
        "round_off": float(np.finfo(float).eps) / 8 / tol,
        "onset": ONSET_ERROR / tol,
        "error_weight": equations.error_weight,
        "controlled": np.count_nonzero(equations.error_weight[: equations.base]),
        "largest": fixed(np.where(equations.is_angle, 1, np.inf), float),
        "peak_share": fixed(np.where(equations.is_angle, ANGLE_SHARE, PEAK_SHARE), float),
        "peak": space.carry([0.0] * equations.base),
        "floor": space.carry([TINY] * equations.base),
        "doubtful": space.carry([0.0]),
        "sizes": space.spare(equations.base + 1),
    }


@helper
def scale_of(lanes: Lanes, rk: Scaled, row: int, reached: Vec) -> Vec:
    """The scale of a base row over a step that takes it to the size `reached`."""
    present = smaller(abs(lanes.y[row]), rk.largest[row])
    size = larger(smaller(reached, rk.largest[row]), present)
    rk.peak[row] = peak = larger(present, rk.peak[row])
    helped = size + smaller(rk.peak_share[row] * peak, MOST_HELP * size)
    return helped + rk.floor[row]


def review(lanes: Lanes, rk: Scaled) -> None:
    """Pass sizes from row to row, as the equations would in a time of some steps.

    If the sizes keep growing, that time is longer than the system's own, and a shorter is tried.
    """
    rk.sizes[lanes.base] = rk.round_off
    for i in range(lanes.groups):
        some, own = group(lanes, i), group(rk, i)
        going, time = own.doubtful > 0.0, LONGEST_DRIVE * some.h
        for _ in range(6 if bits(going) else 0):
            for row in range(lanes.base):
                size = smaller(larger(abs(some.y_next[row]), abs(some.y[row])), rk.largest[row])
                own.sizes[row] = fma(DRIVEN_SHARE, size, TINY)
            growing = going
            for _ in range(rk.controlled + 2):
                call(rk.drive, (lanes.y_next, lanes.t_next, lanes.inputs, rk.y_stage, rk.sizes, 0))
                growing = going & ~going
                for row in range(lanes.base):
                    if rk.error_weight[row] == 0:
                        continue
                    driven = time * own.y_stage[row]
                    larger_now = going & (driven > 1.5 * own.sizes[row])
                    own.sizes[row] = where(larger_now, driven, own.sizes[row])
                    growing |= larger_now | (going & (own.sizes[row] > 1 / TINY))
                if bits(growing) == 0:
                    break
            for row in range(lanes.base):
                driven = fma(LEAST_REVIEWED, own.peak[row], where(growing, TINY, own.sizes[row]))
                own.floor[row] = where(going, driven, own.floor[row])
            going, time = growing, 0.25 * time
            if bits(going) == 0:
                break
        excuse_onsets(some, own)


@helper
def excuse_onsets(lanes: Lanes, rk: Scaled) -> None:
    """A row that begins as t^1.5 has the same relative error in a first step of any length.

    So one that springs from nothing in an instant gets a high floor, for this step alone.
    """
    chosen = rk.doubtful > 0.0
    instant, excused = chosen & (lanes.h < INSTANT * lanes.t_end), chosen & ~chosen
    for row in range(lanes.base if bits(instant) else 0):
        reached = abs(lanes.y_next[row])
        sprang = instant & (ONSET_ERROR * reached > larger(rk.peak[row], abs(lanes.y[row])))
        rk.floor[row] = where(sprang, fma(rk.onset, reached, rk.floor[row]), rk.floor[row])
        excused |= sprang
    rk.doubtful[:] = where(excused, REVIEW_AGAIN, where(chosen, 1.0, 0.0))
