"""A step's Taylor series: its sum, its bounds, and its Bernstein points."""

from chaoskit.engine.lanes import Lanes
from chaoskit.engine.methods.scales import Scaled
from chaoskit.engine.records import Address, Float, Int, Row, Rows
from chaoskit.engine.simd import Vec, fma, helper, larger, smaller


class Taylor(Scaled):
    series: Address
    end_of_step: Address
    sum_series: Address  # fills `y_next`, `slope` and `last_term`
    order: Int
    extended_orders: Int  # how many are in double-double

    aim: Float  # for the last term, relative to its row
    allowed: Float  # for that term and the defect
    healthy_fall: Float  # the least fall from the middle term to the last
    instant: Float  # of the run
    longest_step: Float

    clock: Rows  # the time, and the power of two that the series counts it in; 0 if idle
    per_unit: Row  # the inverse of that unit
    terms: Rows  # a run of `lanes.rows` for each order from 1
    scratch: Rows
    slope: Rows  # of the series, at the step's end
    last_term: Rows  # its size there
    stiff: Row
    leap: Row  # 1 if the step follows the slope alone
    ceiling: Row  # of the next step


@helper
def term(lanes: Lanes, own: Taylor, order: int, row: int) -> Vec:
    return own.terms[(order - 1) * lanes.rows + row]


@helper
def in_units(own: Taylor, time: Vec) -> Vec:
    return time * own.per_unit


@helper
def power(x: Vec, n: int) -> Vec:
    total = fma(0.0, x, 1.0)
    while n:
        if n & 1:
            total *= x
        x, n = x * x, n >> 1
    return total


@helper
def sum_rows(lanes: Lanes, own: Taylor, first: int) -> None:
    """Horner's rule in doubles, for the value and the slope of each row from the `first` on."""
    x, per_unit = in_units(own, lanes.h[:]), in_units(own, 1.0)
    highest = power(x, own.order)
    for row in range(first, lanes.rows):
        value = slope = term(lanes, own, own.order, row)
        own.last_term[row] = abs(value) * highest
        for order in range(own.order - 1, 0, -1):
            value = fma(value, x, term(lanes, own, order, row))
            slope = fma(slope, x, value)
        lanes.y_next[row], own.slope[row] = fma(value, x, lanes.y[row]), slope * per_unit


def interpolate(lanes: Lanes, own: Taylor) -> None:
    """Term k over its binomial coefficient is the points' k-th difference, so add those up."""
    p = own.order
    x = in_units(own, lanes.h[:])
    for row in range(lanes.curve_rows):
        points, reach = lanes.curve[row * (p + 1) :], x
        points[0] = 0.0
        for order in range(1, p + 1):
            points[order] = term(lanes, own, order, row) * reach * (1 / lanes.binomials[order])
            reach *= x
        for begin in range(1, p):
            below = points[begin - 1]
            for i in range(begin, p):
                points[i], below = points[i] + below, points[i]
        for i in range(p):
            points[i] += lanes.y[row]
        points[p] = lanes.y_next[row]


def enclose(lanes: Lanes, own: Taylor, row: int) -> None:
    """A term of order 2 leaves the chord by a quarter of its size at most, and a later one by less
    than its size."""
    x = in_units(own, lanes.h[:])
    room = abs(term(lanes, own, own.order, row))
    for order in range(own.order - 1, 2, -1):
        room = fma(room, x, abs(term(lanes, own, order, row)))
    room = fma(room, x, 0.25 * abs(term(lanes, own, 2, row))) * x * x
    before, after = lanes.y[row], lanes.y_next[row]
    lanes.low[:], lanes.high[:] = smaller(before, after) - room, larger(before, after) + room
