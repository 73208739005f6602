"""Keeps the greatest value that some rows, or their negatives, take inside any step."""

import math
from collections.abc import Sequence

from chaoskit.engine.curves import value_at
from chaoskit.engine.driver import Driver
from chaoskit.engine.lanes import WILDNESS, Lanes, interpolate_row
from chaoskit.engine.records import Float, Floats, Int, Ints, Record, Rows, call
from chaoskit.engine.simd import bits, has, helper, larger, where
from chaoskit.engine.workspace import fixed

# A row that rises at both ends, and by this many times its bound's slack, has no turn in the step.
STRAIGHT = 1.0
ZOOM, ROUNDS = 24.0, 3  # of the search for a peak between three points


class Peaks(Record):
    count: Int
    owner: Ints  # which of the `greatest` each row and sign is a candidate for
    row: Ints
    sign: Floats
    after: Float  # the time from which values count
    greatest: Rows


def add_peaks(
    driver: Driver, owners: Sequence[int], rows: Sequence[int], signs: Sequence[int], after: float
) -> Peaks:
    own = Peaks(
        count=len(rows),
        owner=fixed(owners),
        row=fixed(rows),
        sign=fixed(signs, float),
        after=after,
        greatest=driver.space.carry([-math.inf] * (max(owners) + 1)),
    )
    driver.before_commit.append((follow_peaks, own))
    return own


def follow_peaks(lanes: Lanes, own: Peaks) -> None:
    kept = (lanes.accepted > 0.0) & (lanes.ahead[WILDNESS] < 1.0) & (lanes.t_next >= own.after)
    whole = lanes.t >= own.after
    for j in range(own.count):
        row, sign, greatest = own.row[j], own.sign[j], own.greatest[own.owner[j] :]
        first, last = sign * lanes.y[row], sign * lanes.y_next[row]
        ends = larger(where(whole, first, last), last)
        greatest[0] = where(kept, larger(ends, greatest[0]), greatest[0])
        if lanes.discrete:
            continue
        if j == 0 or row != own.row[j - 1]:
            call(lanes.enclose, (lanes, lanes.method, row))
        top = lanes.high[:] if sign > 0 else -lanes.low
        turns = STRAIGHT * (top - larger(first, last)) >= abs(last - first)
        turns |= lanes.rate[row] * lanes.rate_next[row] <= 0.0
        suspects = bits(kept & (top > greatest[0]) & (turns | ~whole | (lanes.accepted < 1.0)))
        for lane in range(lanes.width if suspects else 0):
            if has(suspects, lane):
                interpolate_row(lanes, row)
                begin = max((own.after - lanes.t[lane]) / lanes.h[lane], 0.0)
                found = peak_between(lanes, own, j, lane, begin, lanes.accepted[lane])
                greatest[0, lane] = max(found, greatest[0, lane])


@helper
def peak_between(lanes: Lanes, own: Peaks, j: int, lane: int, begin: float, end: float) -> float:
    """Look along the interpolant, and close in on each high point."""
    row, sign, best = own.row[j], own.sign[j], -math.inf
    for i in range(lanes.degree + 1):
        best = max(best, sign * lanes.curve[row * (lanes.degree + 1) + i, lane])
    if best <= own.greatest[own.owner[j], lane]:  # a Bernstein polynomial stays below its points
        return -math.inf
    places = lanes.degree + 3
    spacing, best = (end - begin) / places, -math.inf
    before, here = -math.inf, sign * value_at(lanes, row, lane, begin)
    for i in range(places + 1):
        theta = begin + i * spacing
        ahead = sign * value_at(lanes, row, lane, theta + spacing) if i < places else -math.inf
        if before < here >= ahead:
            best = max(best, here, close_in(lanes, own, j, lane, theta, spacing, begin, end))
        before, here = here, ahead
    return best


@helper
def close_in(
    lanes: Lanes, own: Peaks, j: int, lane: int, theta: float, reach: float, low: float, high: float
) -> float:
    """The top of a parabola through three points, which are ever closer together."""
    row, sign = own.row[j], own.sign[j]
    for _ in range(ROUNDS):
        middle = min(max(theta, low + reach), high - reach)
        left, right = (
            value_at(lanes, row, lane, middle - reach),
            value_at(lanes, row, lane, middle + reach),
        )
        bend = sign * (left - 2 * value_at(lanes, row, lane, middle) + right)
        if not bend < 0:
            break
        theta = min(max(middle + 0.5 * reach * sign * (left - right) / bend, low), high)
        reach /= ZOOM
    return sign * value_at(lanes, row, lane, theta)
