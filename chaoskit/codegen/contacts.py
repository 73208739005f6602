"""The expressions that impacts need: when a wall is due, the impulse's terms, and saltation."""

import math
from collections.abc import Mapping

from chaoskit.expr.calculus import Factored, gradient, jvp
from chaoskit.expr.graph import (
    ONE,
    TIME,
    Node,
    apply,
    as_node,
    dot,
    less,
    maximum,
    minimum,
    named,
    substitute,
    where,
)
from chaoskit.systems.model import STEP, Model
from chaoskit.systems.values import GAP_ROUND_OFF, contact_band, round_off

SHORTEST_DEPARTURE = 1e-9  # s: a touching pair that is not closing may always advance this far
LONGEST_FLIGHT = 1e6  # s: keeps the bound finite when nothing moves


def _rate_noise(model: Model) -> Node:
    """A pair counts as closing only when it does so faster than this."""
    return 16 * round_off(model, model.rates[: len(model.coordinates)])


def gap_measures(model: Model) -> dict[str, Node]:
    """What the engine needs to know of the gaps after every step."""
    gaps = list(model.gaps.values())
    rates = model.rate_of(gaps)
    position = [named(name) for name in model.coordinates]
    reached = GAP_ROUND_OFF * model.gap_scale + round_off(model, position)
    closing = [less(rate, -_rate_noise(model)) for rate in rates]
    nearest = minimum(*(where(c, gap, math.inf) for c, gap in zip(closing, gaps, strict=True)))
    hit = apply("at_most", nearest, reached)
    safe = as_node(math.inf)
    if model.gap_curvature is not None:
        (now,) = substitute([model.gap_curvature], {STEP.value: as_node(0)})
        now = maximum(now, 1e-100)
        flights = [_flight(*pair, now) for pair in zip(gaps, rates, closing, strict=True)]
        safe = minimum(*flights, LONGEST_FLIGHT)
        # The bound grows over the step, by a factor that shortens each root no more than itself.
        (later,) = substitute([model.gap_curvature], {STEP.value: safe})
        safe = safe * now / maximum(later, now)
    return {
        "safe_step": where(hit, 0, safe),
        "least_gap": minimum(*gaps),
        "hit": hit,
        "gap_noise": reached,
    }


def _flight(gap: Node, rate: Node, closing: Node, curvature: Node) -> Node:
    """The positive root s of gap + rate s - curvature s²/2, in a form that does not cancel."""
    twice = 2 * maximum(gap, 0)
    sum_of_speeds = apply("sqrt", rate * rate + curvature * twice) + abs(rate)
    departure = maximum(sum_of_speeds, SHORTEST_DEPARTURE * curvature)
    return where(closing, twice, departure) / where(closing, sum_of_speeds, curvature)


def impulse_terms(model: Model) -> tuple[list[Node], list[list[Node]]]:
    """The terms of the impact law: those that all gaps share, then a list for each gap.

    Shared: restitution, rest speed, contact band, rate noise. For a gap: its value, its rate,
    its rate at fixed coordinates, its gradient G, and K⁻¹G.
    """
    factors = Factored(model.mass)
    gaps = list(model.gaps.values())
    each = []
    for gap, rate in zip(gaps, model.rate_of(gaps), strict=True):
        *normal, drift = gradient(gap, [*model.coordinates, TIME.value])
        each.append([gap, rate, drift, *normal, *factors.solve(normal)])
    return [model.restitution, model.rest_speed, contact_band(model), _rate_noise(model)], each


def saltation(model: Model, choice: list[Node], tangent: Mapping[str, Node]) -> list[Node]:
    """The tangent of the state just after an impact on the gap whose `choice` is 1.

    The neighbour hits a time δt later. Follow it there, bounce it, and run it back by δt.
    """
    gap = dot(choice, model.gaps.values())
    (rate,) = model.rate_of([gap])
    normal = gradient(gap, model.coordinates)
    floor = model.rest_speed / -rate
    e = where(less(model.restitution, minimum(floor, 1)), minimum(floor, 1), model.restitution)
    impulse = (1 + e) * -rate / dot(normal, Factored(model.mass).solve(normal))
    after = [named(q) for q in model.coordinates]
    after += [named(p) + impulse * g for p, g in zip(model.momenta, normal, strict=True)]
    rates_after = substitute(model.rates, dict(zip(model.state, after, strict=True)))

    delay = -jvp([gap], tangent)[0] / rate
    flow = {**dict(zip(model.state, model.rates, strict=True)), TIME.value: ONE}
    at_impact = {**tangent, TIME.value: as_node(0)}
    at_impact |= {name: at_impact[name] + delay * speed for name, speed in flow.items()}
    moved = jvp(after, at_impact)
    return [change - delay * speed for change, speed in zip(moved, rates_after, strict=True)]
