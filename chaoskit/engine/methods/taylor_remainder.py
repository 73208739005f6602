"""Sums a Taylor series in doubles, and adds the remainder that its defect reveals.

A series of order p misses the equations by a defect that grows as θᵖ along the step. Radau's rule
for that weight integrates it from two values: at a node θ = (p + 1)/(p + 3), and at the end. The
rates are taken twice at the node and once at the end, each time at a better state, as in Kutta's
method of order 3. That gains three orders, and makes the error thousands of times smaller.

The idea is Fehlberg's: see Hairer, Nørsett and Wanner, Solving Ordinary Differential Equations I
(1993), section II.13.
"""

from chaoskit.engine.lanes import Lanes
from chaoskit.engine.methods.taylor_series import Taylor, in_units, remainder_of, term
from chaoskit.engine.records import Row, Rows, call, group
from chaoskit.engine.simd import fma, helper, where


def node_for(order: int) -> float:
    return (order + 1) / (order + 3)


def gain_for(order: int) -> float:
    """How much larger the last term may be, for the same error. It is a cautious fit."""
    return min(order, 15) ** 3 / 5


def sum_series(lanes: Lanes, own: Taylor) -> None:
    for i in range(lanes.groups):
        sum_at_node_and_end(group(lanes, i), group(own, i))
    p, first, second = own.order, own.stage_rate, lanes.rate_next

    take_rates(lanes, own, own.t_node, first)
    reach = lanes.h * (1 / (p + 3))
    for row in range(lanes.rows):
        own.y_stage[row] = fma(reach, first[row] - own.slope_at_node[row], own.y_stage[row])

    take_rates(lanes, own, own.t_node, second)
    is_leap = own.leap > 0.0  # which has no series to correct
    gain = where(is_leap, 0.0, own.node_gain)
    reach = lanes.h * gain * (1 / (p + 1))
    for row in range(lanes.rows):
        defect = second[row] - own.slope_at_node[row]
        change = fma(reach, defect + (second[row] - first[row]), lanes.y_next[row])
        own.y_stage[row], own.foretold[row] = lanes.y[row] + change, gain * defect

    take_rates(lanes, own, lanes.t_next, own.stage_rate)
    own.end_weight[:] = where(is_leap, 0.0, lanes.h * (0.5 / (p + 2)))
    for row in range(lanes.rows):
        lanes.y_next[row] = lanes.y[row] + (lanes.y_next[row] + remainder_of(own, row)[0])


@helper
def sum_at_node_and_end(lanes: Lanes, own: Taylor) -> None:
    """Horner's rule. `y_next` gets only the change, so that the state is rounded once."""
    x, per_unit = in_units(own, lanes.h[:]), in_units(own, 1.0)
    x_node = own.node * x
    own.t_node[:] = fma(own.node, lanes.h, lanes.t)
    for row in range(lanes.rows):
        value = slope = at_node = slope_at_node = term(lanes, own, own.order, row)
        for order in range(own.order - 1, 0, -1):
            coefficient = term(lanes, own, order, row)
            value, at_node = fma(value, x, coefficient), fma(at_node, x_node, coefficient)
            slope, slope_at_node = fma(slope, x, value), fma(slope_at_node, x_node, at_node)
        lanes.y_next[row], own.y_stage[row] = value * x, fma(at_node, x_node, lanes.y[row])
        own.slope[row], own.slope_at_node[row] = slope * per_unit, slope_at_node * per_unit


@helper
def take_rates(lanes: Lanes, own: Taylor, time: Row, into: Rows) -> None:
    call(own.rhs, (own.y_stage, time, lanes.inputs, into, lanes.ahead, lanes.tangents))
