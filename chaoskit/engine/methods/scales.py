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
from chaoskit.engine.records import Address, Float, Floats, Int, Record, Row, Rows, call, group
from chaoskit.engine.simd import Vec, bits, fma, helper, larger, rough_inverse, smaller, where
from chaoskit.engine.workspace import Workspace, fixed

KERNELS = ("rhs", "end_of_step", "drive")

PEAK_SHARE, MOST_HELP = 0.25, 8.0  # the peak adds this share of itself, up to so many own sizes
ANGLE_SHARE = 1.0  # both shares are tuned for the fewest steps at equal energy error
LEAST_REVIEWED = 1e-9  # of its peak: a row in trouble is not followed to relative accuracy below it
DRIVEN_SHARE = 1e-5  # of what its drivers could give a row
LONGEST_DRIVE = 64.0  # steps
INSTANT, ONSET_ERROR = 1e-12, 1e-3  # of the run; of a row's first size
REVIEW_AGAIN = 2.0
TINY, EPS = 1e-200, 2.0**-52


class Scaled(Record):
    """The first fields of a method's record. One that controls no error leaves them empty."""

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
    driven: Rows  # what it gives

    # See `methods.trouble`.
    rejections: Row
    rough_steps: Row
    patience: Row


def scale_fields(
    space: Workspace, equations: Equations, tol: float, round_off: float = EPS
) -> dict[str, Any]:
    return {
        "review": review,
        "drive": equations.kernels["drive"],
        "round_off": round_off / 8 / tol,
        "onset": ONSET_ERROR / tol,
        "error_weight": equations.error_weight,
        "controlled": np.count_nonzero(equations.error_weight[: equations.base]),
        "largest": fixed(np.where(equations.is_angle, 1, np.inf), float),
        "peak_share": fixed(np.where(equations.is_angle, ANGLE_SHARE, PEAK_SHARE), float),
        "peak": space.carry([0.0] * equations.base),
        "floor": space.carry([TINY] * equations.base),
        "doubtful": space.carry([0.0]),
        "sizes": space.spare(equations.base + 1),
        "driven": space.spare(equations.base),
    }


@helper
def scale_of(lanes: Lanes, own: Scaled, row: int, reached: Vec) -> Vec:
    """The scale of a base row over a step that takes it to the size `reached`."""
    present = smaller(abs(lanes.y[row]), own.largest[row])
    size = larger(smaller(reached, own.largest[row]), present)
    own.peak[row] = peak = larger(present, own.peak[row])
    helped = size + smaller(own.peak_share[row] * peak, MOST_HELP * size)
    return helped + own.floor[row]


@helper
def weight_of(lanes: Lanes, own: Scaled, row: int, reached: Vec) -> Vec:
    """What turns a row's error into a relative one. A tangent has length 1."""
    if row < lanes.base:
        return own.error_weight[row] * rough_inverse(scale_of(lanes, own, row, reached))
    return own.error_weight[row] * lanes.metric[(row - lanes.base) % lanes.dimension]


def review(lanes: Lanes, own: Scaled) -> None:
    """Pass sizes from row to row, as the equations would in a time of some steps.

    If the sizes keep growing, that time is longer than the system's own, and a shorter is tried.
    """
    own.sizes[lanes.base] = own.round_off
    for i in range(lanes.groups):
        some, part = group(lanes, i), group(own, i)
        going, time = part.doubtful > 0.0, LONGEST_DRIVE * some.h
        for _ in range(6 if bits(going) else 0):
            for row in range(lanes.base):
                size = smaller(larger(abs(some.y_next[row]), abs(some.y[row])), own.largest[row])
                part.sizes[row] = fma(DRIVEN_SHARE, size, TINY)
            growing = going
            for _ in range(own.controlled + 2):
                call(
                    own.drive, (lanes.y_next, lanes.t_next, lanes.inputs, own.driven, own.sizes, 0)
                )
                growing = going & ~going
                for row in range(lanes.base):
                    if own.error_weight[row] == 0:
                        continue
                    driven = time * part.driven[row]
                    larger_now = going & (driven > 1.5 * part.sizes[row])
                    part.sizes[row] = where(larger_now, driven, part.sizes[row])
                    growing |= larger_now | (going & (part.sizes[row] > 1 / TINY))
                if bits(growing) == 0:
                    break
            for row in range(lanes.base):
                driven = fma(LEAST_REVIEWED, part.peak[row], where(growing, TINY, part.sizes[row]))
                part.floor[row] = where(going, driven, part.floor[row])
            going, time = growing, 0.25 * time
            if bits(going) == 0:
                break
        excuse_onsets(some, part)


@helper
def excuse_onsets(lanes: Lanes, own: Scaled) -> None:
    """A row that begins as t^1.5 has the same relative error in a first step of any length.

    So one that springs from nothing in an instant gets a high floor, for this step alone.
    """
    chosen = own.doubtful > 0.0
    instant, excused = chosen & (lanes.h < INSTANT * lanes.t_end), chosen & ~chosen
    for row in range(lanes.base if bits(instant) else 0):
        reached = abs(lanes.y_next[row])
        sprang = instant & (ONSET_ERROR * reached > larger(own.peak[row], abs(lanes.y[row])))
        own.floor[row] = where(sprang, fma(own.onset, reached, own.floor[row]), own.floor[row])
        excused |= sprang
    own.doubtful[:] = where(excused, REVIEW_AGAIN, where(chosen, 1.0, 0.0))
