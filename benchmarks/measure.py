"""Timing, and the problem that every contender is given."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

G = 9.81
ENERGY_SCALE = 3 * G
TOLERANCES = np.append(10 ** -np.arange(4, 16, 0.125), 1e-16)


def race(*contenders: Callable[[], Any], rounds: int = 7) -> list[float]:
    """Each one's best time. They take turns, so that a slow spell of the machine hits them all."""
    best = [math.inf] * len(contenders)
    for _ in range(rounds):
        for index, run in enumerate(contenders):
            best[index] = min(best[index], timed(run)[0])
    return best


def loosest_tol(error_at: Callable[[float], float], wanted: float) -> tuple[float, float]:
    """The loosest tolerance in doubles whose error is no larger than `wanted`, and that error."""
    low, high = 0, len(TOLERANCES) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if error_at(TOLERANCES[middle]) <= wanted else (middle + 1, high)
    return TOLERANCES[low], error_at(TOLERANCES[low])


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    outcome = run()
    return time.perf_counter() - began, outcome


def random_starts(n: int) -> np.ndarray:
    """(θ1, θ2, p1, p2) by start: equal point masses from rest."""
    angles = np.random.default_rng(0).uniform(-np.pi, np.pi, (n, 2)).T
    return np.vstack([angles, np.zeros((2, n))])


def rates(state: Any, sin: Callable[..., Any], cos: Callable[..., Any]) -> tuple[Any, ...]:
    """Hamilton's equations, for numbers or for a peer's symbols."""
    a, b, p, q = state[0], state[1], state[2], state[3]
    c = cos(a - b)
    inverse = 1 / (2 - c * c)
    u, v = (p - c * q) * inverse, (2 * q - c * p) * inverse
    coupling = u * v * sin(a - b)
    return u, v, -coupling - 2 * G * sin(a), coupling - G * sin(b)


def energy(state: np.ndarray) -> np.ndarray:
    u, v, _, _ = rates(state, np.sin, np.cos)
    return (u * state[2] + v * state[3]) / 2 - G * (2 * np.cos(state[0]) + np.cos(state[1]))


def energy_error(first: np.ndarray, last: np.ndarray) -> float:
    return float(np.median(np.abs(energy(last) - energy(first))) / ENERGY_SCALE)


def print_row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(names: Sequence[str]) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))
