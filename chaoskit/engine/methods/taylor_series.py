"""A step's Taylor series: its sum, its bounds, and its Bernstein points."""

from chaoskit.engine.lanes import ALL_ROWS, CURVE_READY, Lanes
from chaoskit.engine.methods.scales import Scaled
from chaoskit.engine.records import Address, Float, Int, Row, Rows
from chaoskit.engine.simd import Vec, fma, helper, larger, smaller


class Taylor(Scaled):
    series: Address
    rhs: Address
    end_of_step: Address
    sum_series: Address  # fills `y_next` and `slope`
    order: Int
    extended_orders: Int  # how many are in double-double

    aim: Float  # for the last term, relative to its row
    allowed: Float  # for the defect, and for `term_share` times that term
    allowed_in_leap: Float
    term_share: Float
    healthy_fall: Float  # the least fall from the middle term to the last
    instant: Float  # of the run
    longest_step: Float

    clock: Rows  # the time, and the power of two that the series counts it in; 0 if idle
    per_unit: Row  # the inverse of that unit
    terms: Rows  # a run of `lanes.rows` for each order from 1
    scratch: Rows
    slope: Rows  # of the series, at the step's end
    stiff: Row
    leap: Row  # 1 if the step follows the slope alone
    ceiling: Row  # of the next step

    # For the terms beyond the last: see `taylor_remainder`. The rows stay 0 in double-double.
    node: Float
    node_gain: Float  # by how much a defect grows from there to the end
    node_weight: Float  # of that grown defect, in `end_weight`s
    end_weight: Row
    t_node: Row
    y_stage: Rows
    stage_rate: Rows  # the last stage is at the end
    slope_at_node: Rows
    foretold: Rows  # the defect at the end, as the node's foretells it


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
def remainder_of(own: Taylor, row: int) -> tuple[Vec, Vec]:
    """The last Bernstein point of the terms beyond the series, and the one before. Others are 0."""
    defect = own.stage_rate[row] - own.slope[row]
    total = own.end_weight * fma(own.node_weight, own.foretold[row], defect)
    return total, fma(-2.0 * own.end_weight, defect, total)


def interpolate(lanes: Lanes, own: Taylor) -> None:
    """Term k over its binomial coefficient is the points' k-th difference, so add those up."""
    p = lanes.degree
    x = in_units(own, lanes.h[:])
    wanted = lanes.queue[CURVE_READY]
    for row in range(max(wanted, 0), lanes.curve_rows if wanted == ALL_ROWS else wanted + 1):
        points, reach = lanes.curve[row * (p + 1) :], x
        points[0], points[p - 1] = 0.0, remainder_of(own, row)[1]
        for order in range(1, p - 1):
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
    last, before_last = remainder_of(own, row)
    room += abs(last) + abs(before_last)
    before, after = lanes.y[row], lanes.y_next[row]
    lanes.low[:], lanes.high[:] = smaller(before, after) - room, larger(before, after) + room
