"""Reading a step's interpolant: its value, and where it first leaves an interval."""

import math

from chaoskit.engine.frame import Frame
from chaoskit.engine.simd import Mask, Vec, fma, helper, larger, smaller

NO_EXIT = 2.0  # beyond the step, whose own time θ runs from 0 to 1


@helper
def value_at(f: Frame, row: int, lane: int, theta: float) -> float:
    """A Bernstein polynomial by Horner's rule. It is exact at both ends of the step."""
    points = f.curve[row * (f.degree + 1) :]
    if theta >= 1:
        return points[f.degree, lane]
    origin = points[0, lane]
    total, power = 0.0, 1.0
    for i in range(1, f.degree + 1):
        power *= theta
        total = total * (1 - theta) + f.binomials[i] * power * (points[i, lane] - origin)
    return origin + total


@helper
def may_leave(f: Frame, row: int, low: Vec, high: Vec) -> Mask:
    """The lanes in which a row may be outside [low, high] at some time in the step.

    A curve whose slope stays within d of its chord's is never further than d/2 from the chord.
    The stages sample that slope, and twice the room allows for what they miss. This costs a few
    per cent of a step, and the interpolant more than half of one.
    """
    least = most = f.slopes[row]
    for stage in range(1, f.stages + 1):
        slope = f.slopes[stage * f.rows + row]
        least, most = smaller(slope, least), larger(slope, most)
    before, after = f.y[row], f.y_next[row]
    room = larger(fma(f.h, most, before - after), fma(-f.h, least, after - before))
    near = (smaller(before, after) - room < low) | (larger(before, after) + room > high)
    return near & (f.accepted > 0.0)


@helper
def first_exit(f: Frame, row: int, lane: int, low: float, high: float, begin: float) -> float:
    """The first θ after `begin` at which a row is outside [low, high], however briefly."""
    points = f.curve[row * (f.degree + 1) :]
    bend, inside = 0.0, True
    for i in range(f.degree + 1):
        inside &= low <= points[i, lane] <= high
        if i >= 2:
            bend = max(bend, abs(points[i, lane] - 2 * points[i - 1, lane] + points[i - 2, lane]))
    bend *= f.degree * (f.degree - 1)  # bounds the second derivative
    if inside or not math.isfinite(bend + points[f.degree, lane]):
        return NO_EXIT  # a Bernstein polynomial stays between its points

    a, at_a, width = begin, value_at(f, row, lane, begin), 1.0
    while a < 1:
        b = min(a + width, 1.0)
        at_b = value_at(f, row, lane, b)
        sag = bend * (b - a) ** 2 / 8  # the furthest that the curve can be from its chord
        clear = min(at_a, at_b) - sag >= low and max(at_a, at_b) + sag <= high
        monotonic = abs(at_b - at_a) > 8 * sag
        if not (clear or monotonic or sag <= 2e-16 * abs(at_a) or width < 1e-9):
            width /= 2
        elif low <= at_b <= high:
            a, at_a, width = b, at_b, 2 * width
        else:
            return narrow(f, row, lane, low if at_b < low else high, a, b)
    return NO_EXIT


@helper
def narrow(f: Frame, row: int, lane: int, level: float, a: float, b: float) -> float:
    """The crossing of `level` in [a, b], on its far side, by the Illinois method."""
    at_a, at_b = value_at(f, row, lane, a) - level, value_at(f, row, lane, b) - level
    kept = 0
    for _ in range(100):
        middle = a + (b - a) * at_a / (at_a - at_b)
        # Stay a little inside, so that an end which is already on the root closes the bracket.
        margin = 1e-15 * b + 1e-18
        middle = min(max(middle, a + margin), b - margin)
        if not a < middle < b:
            break
        at_middle = value_at(f, row, lane, middle) - level
        if at_middle == 0:
            return middle
        if (at_middle > 0) == (at_b > 0):
            b, at_b, at_a, kept = middle, at_middle, at_a / 2 if kept < 0 else at_a, -1
        else:
            a, at_a, at_b, kept = middle, at_middle, at_b / 2 if kept > 0 else at_b, 1
    return b
