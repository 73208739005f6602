"""The natural size of each variable at a start, and the system's natural time there.

Tangent vectors are measured in these sizes, which is what makes exponents and indicators the same
in any units. Only their ratios matter, and only roughly: a factor c changes an exponent by at most
ln(c)/t.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from chaoskit.expr.calculus import spread
from chaoskit.expr.graph import TIME, ZERO, Node, evaluate, named
from chaoskit.systems.model import Model

PROBES, BISECTIONS, MUCH_FASTER = 34, 12, 8
BALANCING_SWEEPS, WEAK = 3, 0.01  # a squared coupling below WEAK has little say


@functools.lru_cache(maxsize=64)
def as_flow(model: Model) -> Model:
    """For judging sizes, a map counts as the flow that changes as much in a unit of time."""
    if not model.is_map:
        return model
    changes = [image - named(name) for name, image in zip(model.state, model.rates, strict=True)]
    return replace(model, rates=changes, is_map=False)


@functools.lru_cache(maxsize=64)
def _coupling_graph(model: Model, names: tuple[str, ...]) -> list[Node]:
    return spread(model.rates, {name: named(f"@by {name}") for name in names}, ZERO, names)


def _coupling(
    model: Model, names: Sequence[str], values: Mapping[str, Any], size: int
) -> np.ndarray:
    """A bound on |∂ rate / ∂ name| that no sine's passing zero makes vanish: start, rate, name."""
    one_each = {
        f"@by {name}": row[:, None] for name, row in zip(names, np.eye(len(names)), strict=True)
    }
    bounds = evaluate(_coupling_graph(model, tuple(names)), {**values, **one_each})
    return _finite([np.broadcast_to(bound, (len(names), size)) for bound in bounds]).transpose(
        2, 0, 1
    )


def _finite(values: Any) -> np.ndarray:
    return np.nan_to_num(np.abs(values), nan=0.0, posinf=0.0)


def _fastest(coupling: np.ndarray) -> np.ndarray:
    return np.abs(np.linalg.eigvals(coupling)).max(axis=1)


def greatest_rates(model: Model, values: Mapping[str, Any], size: int, duration: Any) -> np.ndarray:
    """The largest rates of the initial state at times scattered over the run: name, start."""
    shares = (np.arange(PROBES)[:, None] * (5**0.5 - 1) / 2) % 1
    rates = evaluate(model.rates, {**values, TIME.value: values[TIME.value] + shares * duration})
    return _finite([np.broadcast_to(rate, (PROBES, size)) for rate in rates]).max(axis=1)


def natural_scales(
    model: Model, values: Mapping[str, Any], size: int, duration: Any, moved: Sequence[str] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """The sizes of the state and then the `moved` parameters (name, start), and the time."""
    model, state, n = as_flow(model), model.state, len(model.state)

    def by_start(rows: Sequence[Any]) -> np.ndarray:
        return _finite([np.broadcast_to(row, size) for row in rows]).T

    own = by_start([1.0 if name in model.angles else values[name] for name in state])
    speed = by_start(evaluate(model.rates, values))
    whole = _coupling(model, [*state, *moved], values, size)
    coupling = np.ascontiguousarray(whole[:, :, :n])
    pace = np.maximum(_fastest(coupling), 1 / duration)

    def pace_at(trial: np.ndarray) -> np.ndarray:
        reach = (own + speed / trial[:, None]) * np.linspace(0.5, 0.6, n)
        further = {name: values[name] + step for name, step in zip(state, reach.T, strict=True)}
        return _fastest(_coupling(model, state, {**values, **further}, size)) / 2

    # A force like x³, or one behind a backlash, shows no time scale at the start. So find the
    # pace that the equations have as far ahead as the motion gets in one over that pace.
    ahead = pace_at(pace)
    high = np.where(ahead > MUCH_FASTER * pace, ahead, pace)
    for _ in range(BISECTIONS if np.any(high > pace) else 0):
        middle = pace * np.sqrt(high / pace)
        faster = pace_at(middle) > middle
        pace, high = np.where(faster, middle, pace), np.where(faster, high, middle)

    passed_on = _passed_on(coupling / pace[:, None, None])

    def spread_from(seeds: np.ndarray) -> np.ndarray:
        return (passed_on @ np.ascontiguousarray(seeds)[:, :, None])[:, :, 0]

    sizes = spread_from(own + speed / pace[:, None])
    if not sizes.all():  # at rest, until a drive sets in
        later = spread_from(greatest_rates(model, values, size, duration).T / pace[:, None])
        sizes = np.where(sizes == 0, later, sizes)
    for j in range(n):  # at rest for good: any size will do for the first of each group
        sizes = np.where((sizes[:, j : j + 1] == 0) & (sizes == 0), passed_on[:, :, j], sizes)
    columns = _balanced(list(sizes.T), coupling / pace[:, None, None])
    sizes = np.transpose(columns)
    for j, name in enumerate(moved, n):
        effect = (whole[:, :, j] / sizes).max(axis=1) / pace
        columns.append(
            np.where(values[name] != 0, np.abs(values[name]), 1 / (effect + (effect == 0)))
        )
    return np.array(columns), 1 / pace


def _balanced(sizes: list[np.ndarray], step: np.ndarray) -> list[np.ndarray]:
    """Even out what each variable gives and gets (Osborne): a spring then has its energy norm."""
    scaled = (step.T * np.array(sizes)[:, None] / np.array(sizes)) ** 2  # from, to, start
    scaled[range(len(sizes)), range(len(sizes))] = 0
    for i in list(range(len(sizes))) * BALANCING_SWEEPS:
        factor = np.sqrt((sum(scaled[:, i]) + WEAK) / (sum(scaled[i]) + WEAK))
        scaled[:, i] /= factor
        scaled[i] *= factor
        sizes[i] = sizes[i] * np.sqrt(factor)
    return sizes


def _passed_on(step: np.ndarray) -> np.ndarray:
    """The mean effect of 2, 4, 8 and more `step`s, up to enough to diffuse along a chain."""
    total = mean = np.eye(step.shape[1]) + step
    for doubling in range(1, math.ceil(2 * math.log2(step.shape[1])) + 1):
        step = step @ step
        total = total + step @ total
        mean = mean + total / 2**doubling
    return mean
