"""heyoka at its best: batch mode at its fastest width, fast maths, and lanes refilled.

Its recommended width is not always the fastest. HEYOKA_WIDTHS=4 tries only that one.
"""

import functools
import math
import os
from collections.abc import Callable
from typing import Any

import heyoka as hy
import numpy as np

from benchmarks.measure import G, race, rates

WIDTHS = [int(width) for width in os.environ.get("HEYOKA_WIDTHS", "4,8,16").split(",")]
STATE = hy.make_vars("a", "b", "p", "q")
EQUATIONS = list(zip(STATE, rates(STATE, hy.sin, hy.cos), strict=True))
RENORMALISE_EVERY = 4.0  # s: as seldom as the smallest exponent's accuracy allows


def at_best(function: Callable[..., Any], *args: Any) -> Callable[[], Any]:
    """The call, with the width at which it is fastest as its last argument."""
    runs = [functools.partial(function, *args, width) for width in WIDTHS]
    return runs[int(np.argmin(race(*runs, rounds=3)))]


def batch_integrator(equations: list[Any], tol: float, width: int, **options: Any) -> Any:
    state = np.zeros((len(equations), width))
    return hy.taylor_adaptive_batch(equations, state, tol=tol, fast_math=True, **options)


@functools.cache
def _plain(tol: float, width: int) -> Any:
    return batch_integrator(EQUATIONS, tol, width)


def through_batches(integrator: Any, starts: np.ndarray, t_max: float) -> np.ndarray:
    ends, width = np.empty_like(starts), integrator.batch_size
    for first in range(0, starts.shape[1], width):
        integrator.set_time(0.0)
        integrator.state[:] = starts[:, first : first + width]
        if integrator.with_events:
            integrator.reset_cooldowns()
        integrator.propagate_until(t_max)
        ends[:, first : first + width] = integrator.state
    return ends


def propagate(starts: np.ndarray, t_max: float, tol: float, width: int) -> np.ndarray:
    return through_batches(_plain(tol, width), starts, t_max)


@functools.cache
def _scalar(tol: float) -> Any:
    return hy.taylor_adaptive(EQUATIONS, np.zeros(4), tol=tol, fast_math=True)


def one_by_one(starts: np.ndarray, t_max: float, tol: float) -> np.ndarray:
    integrator, ends = _scalar(tol), np.empty_like(starts)
    for index, start in enumerate(starts.T):
        integrator.time, integrator.state[:] = 0.0, start
        integrator.propagate_until(t_max)
        ends[:, index] = integrator.state
    return ends


@functools.cache
def _flipping(tol: float, t_max: float, width: int) -> Any:
    events = [angle * angle - np.pi**2 for angle in STATE[:2]] + [hy.time - t_max]
    return batch_integrator(
        EQUATIONS, tol, width, t_events=[hy.t_event_batch(event) for event in events]
    )


def flip_times(starts: np.ndarray, t_max: float, tol: float, width: int) -> np.ndarray:
    """For starts inside the square that have the energy to flip. A lane that ends is refilled."""
    integrator, count = _flipping(tol, t_max, width), starts.shape[1]
    state, owner, loaded, left = integrator.state, list(range(width)), width, count
    found = np.empty(count)
    state[:] = starts[:, :width]
    integrator.set_time(0.0)
    while left:
        integrator.propagate_until(2 * t_max)
        clock = integrator.time.copy()
        for lane, (outcome, *_) in enumerate(integrator.propagate_res):
            if not -3 <= (event := int(outcome)) <= -1:
                continue
            if owner[lane] < count:
                found[owner[lane]] = np.inf if event == -3 else clock[lane]
                left -= 1
            owner[lane], clock[lane], state[:, lane] = loaded, 0.0, starts[:, loaded % count]
            loaded += 1
            integrator.reset_cooldowns(lane)
        integrator.set_time(clock)
    return found


@functools.cache
def _variational(k: int, tol: float, width: int) -> Any:
    """Only the k tangent vectors that are needed, on one shared Jacobian."""
    jacobian = [[hy.diff(rate, variable) for variable in STATE] for _, rate in EQUATIONS]
    equations = list(EQUATIONS)
    for j in range(k):
        vector = hy.make_vars(*(f"w{j}_{i}" for i in range(4)))
        changes = [hy.sum([a * w for a, w in zip(row, vector, strict=True)]) for row in jacobian]
        equations += zip(vector, changes, strict=True)
    return batch_integrator(equations, tol, width)


def exponents(
    starts: np.ndarray, t_max: float, tol: float, k: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """The exponents by start, and the final states."""
    integrator = _variational(k, tol, width)
    state, ends = integrator.state, np.empty_like(starts)
    vectors = state[4:].reshape(k, 4, width).T  # a view: lane, component, vector
    growth = np.zeros((starts.shape[1], k))
    for first in range(0, starts.shape[1], width):
        lanes = slice(first, first + width)
        integrator.set_time(0.0)
        state[:4], vectors[:] = starts[:, lanes], np.eye(4, k)
        for until in np.arange(1, round(t_max / RENORMALISE_EVERY) + 1) * RENORMALISE_EVERY:
            integrator.propagate_until(until)
            if k == 1:
                lengths = np.sqrt((vectors * vectors).sum(axis=1))
                vectors /= lengths[:, None]
            else:
                vectors[:], triangle = np.linalg.qr(vectors)
                lengths = np.abs(np.diagonal(triangle, axis1=1, axis2=2))
            growth[lanes] += np.log(lengths)
        ends[:, lanes] = state[:4]
    return growth / t_max, ends


@functools.cache
def _free_box(tol: float, width: int) -> Any:
    """The default jack and box without torque, with a terminal event for each of the 16 gaps."""
    q = hy.make_vars(*(f"q{i}" for i in range(6)))
    v = hy.make_vars(*(f"v{i}" for i in range(6)))
    inverse_mass = 1 / np.array([10, 10, 160 / 3, 1, 1, 0.25])
    pulls = [hy.expression(a) for a in (0.0, G / 10, 0.0, 0.0, -G, 0.0)]

    def event(tip: int, wall: int) -> Any:
        def bounce(integrator: Any, sign: int, lane: int) -> bool:
            state = integrator.state[:, lane]
            x, y, turn, x_jack, y_jack, turn_jack = state[:6].tolist()
            nx, ny = math.cos(turn + wall * math.pi / 2), math.sin(turn + wall * math.pi / 2)
            lever = 0.5 * math.sin(turn_jack - turn + (2 * (tip - wall) + 1) * math.pi / 4)
            normal = np.array(
                [nx, ny, ny * (x_jack - x) - nx * (y_jack - y) - lever, -nx, -ny, lever]
            )
            kick = inverse_mass * normal
            state[6:] -= 2 * (normal @ state[6:]) / (normal @ kick) * kick
            return True

        # One sine and one cosine of each of two angles serve all 16 gaps.
        def quarter_turns(angle: Any, n: int) -> Any:
            return [hy.cos(angle), -hy.sin(angle), -hy.cos(angle), hy.sin(angle)][n % 4]

        reach = quarter_turns(q[2], wall) * (q[3] - q[0]) + quarter_turns(q[2], wall - 1) * (
            q[4] - q[1]
        )
        gap = 2.0 - reach - 0.5 * quarter_turns(q[5] - q[2] + math.pi / 4, tip - wall)
        return hy.t_event_batch(gap, callback=bounce, direction=hy.event_direction.negative)

    events = [event(tip, wall) for tip in range(4) for wall in range(4)]
    return batch_integrator(
        [*zip(q, v, strict=True), *zip(v, pulls, strict=True)], tol, width, t_events=events
    )


def free_boxes(starts: np.ndarray, t_max: float, tol: float, width: int) -> np.ndarray:
    """Final coordinates and velocities, from the same by start."""
    return through_batches(_free_box(tol, width), starts, t_max)
