"""Levenberg–Marquardt for the pieces' states, and for the parameters that they share.

Each piece has a damping of its own, so that a hard one does not hold back the rest, and is
eliminated from the parameters' equations by QR. A general optimiser can do neither.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from chaoskit.analysis.recordings.pieces import Followed, Pieces, Shooting

BEND = 4.0  # standard deviations, from which a miss counts less than its square: Cauchy's loss
FAILED = 1e3  # spreads: the miss of a run that broke down
FINEST, MOST_UNEVEN = 1e-7, 0.01  # the least scatter: of the spread; of another thing's scatter
LEAST_DAMPING = 1e-8  # of the largest slope
WALL_SHARE = 0.9  # of the way to a limit of `require` that a step may go


@dataclass(frozen=True)
class Misfit:
    """How much a miss counts."""

    spread: np.ndarray
    scatter: np.ndarray

    def rescaled(self, misses: np.ndarray) -> "Misfit":
        """With each thing's scatter from its median miss."""
        sizes = [np.abs(m[np.isfinite(m)]) for m in misses.reshape(-1, len(self.spread)).T]
        shares = np.array([1.48 * np.median(m) if len(m) else 0 for m in sizes]) / self.spread
        least = max(FINEST, MOST_UNEVEN * shares.max())
        return Misfit(self.spread, self.spread * np.maximum(shares, least))

    def scaled(self, misses: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
        far = FAILED * self.spread
        return np.clip(np.where(np.isnan(misses), far, misses), -far, far) * is_seen / self.scatter

    def costs(self, misses: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
        """For each piece; χ² while the misses are small."""
        return BEND**2 * np.log1p((self.scaled(misses, is_seen) / BEND) ** 2).sum(axis=(1, 2))

    def linearised(self, run: Followed, is_seen: np.ndarray) -> np.ndarray:
        """The weighted slopes, with the misses as a last column: piece, value, column."""
        scaled = self.scaled(run.misses, is_seen)
        slopes = run.slopes[:, :, : len(self.spread)] / self.scatter[:, None]
        both = np.concatenate([slopes, scaled[..., None]], axis=-1)
        is_sound = is_seen & np.isfinite(run.misses) & (np.abs(slopes) < 1e100).all(axis=-1)
        weights = 1 / np.sqrt(1 + (scaled / BEND) ** 2)
        weighted = np.where(is_sound[..., None], both * weights[..., None], 0)
        return weighted.reshape(len(both), -1, both.shape[-1])


def upper_factor(matrices: np.ndarray) -> np.ndarray:
    """R of QR."""
    return np.asarray(np.linalg.qr(matrices, mode="r"))


def triangles(rows: np.ndarray, sizes: np.ndarray, damping: np.ndarray | float) -> np.ndarray:
    """R of each piece's QR. Its first columns are the state's, in `sizes`, and are damped."""
    n, columns = len(sizes), rows.shape[-1]
    rows = rows * np.append(sizes, np.ones(columns - n))
    largest = np.linalg.norm(rows[..., :n], axis=1).max(axis=1) + 1e-100
    brakes = (damping * largest)[:, None, None] * np.diag(1.0 * (np.arange(columns) < n))
    return upper_factor(np.concatenate([rows, brakes], axis=1))


def state_steps(triangle: np.ndarray, sizes: np.ndarray, params: ArrayLike = ()) -> np.ndarray:
    """The best change of each state, given that of the parameters."""
    n = len(sizes)
    misses = triangle[:, :n, n:] @ np.append(params, 1.0)
    return -np.linalg.solve(triangle[:, :n, :n], misses[..., None])[..., 0] * sizes


def settle(
    shooting: Shooting,
    pieces: Pieces,
    states: np.ndarray,
    misfit: Misfit,
    sizes: np.ndarray,
    rounds: int,
    damping: float = 1e-3,
) -> tuple[np.ndarray, np.ndarray]:
    """Better states at fixed parameters, and their costs."""
    n, names = len(sizes), shooting.variables

    def judged(some: Pieces, trial: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        run, is_seen = shooting.follow(some, trial, names), shooting.is_seen(some)
        rows = np.pad(misfit.linearised(run, is_seen), ((0, 0), (0, n + 1), (0, 0)))
        return misfit.costs(run.misses, is_seen), upper_factor(rows)

    states, (costs, rows) = states.copy(), judged(pieces, states)
    dampings = np.full(len(pieces), damping)
    for _ in range(rounds):
        promised = (triangles(rows, sizes, LEAST_DAMPING)[:, :n, n] ** 2).sum(axis=1)
        active = np.flatnonzero((promised > 1e-3 + 1e-5 * costs) & (dampings < 10))
        if not len(active):
            break
        trial = states[active] + state_steps(
            triangles(rows[active], sizes, dampings[active]), sizes
        )
        new_costs, new_rows = judged(pieces.take(active), trial)
        better = new_costs < costs[active]
        dampings[active] = np.where(
            better, dampings[active] / 5, np.maximum(8 * dampings[active], 1e-4)
        ).clip(LEAST_DAMPING)
        kept = active[better]
        states[kept], costs[kept], rows[kept] = trial[better], new_costs[better], new_rows[better]
    return states, costs


def allowed_step(
    shooting: Shooting, free: Sequence[str], start: np.ndarray, rows: np.ndarray, brakes: np.ndarray
) -> np.ndarray:
    """The damped step of the parameters. One that would break `require` stops short of that."""
    now, step = np.array([shooting.params[name] for name in free]), np.zeros(len(free))
    moving, shares = np.ones(len(free), bool), np.linspace(1, 0, 33)
    while moving.any():
        left = np.vstack([rows[:, :-1], np.diag(brakes)])[:, moving]
        right = np.append(rows[:, -1] + rows[:, :-1] @ (step * ~moving), 0 * brakes)
        norms = np.linalg.norm(left, axis=0) + 1e-300
        step[moving] = -np.linalg.lstsq(left / norms, right)[0] / norms
        alone = now[:, None, None] + np.diag(step)[..., None] * shares  # parameter, mover, share
        valid = is_allowed(shooting, free, alone.reshape(len(free), -1), start).reshape(
            len(free), -1
        )
        blocked = moving & ~valid[:, 0]
        if not blocked.any():
            break
        step[blocked] *= WALL_SHARE * shares[valid.argmax(axis=1)][blocked] * valid[blocked, -1]
        moving &= ~blocked
    return step


def is_allowed(
    shooting: Shooting, free: Sequence[str], values: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Which sets of values (parameter, set) meet `require`, with a state that is known to."""
    states, time = np.tile(start, (values.shape[1], 1)), shooting.recording.time[0]
    return shooting.with_params(free, values).batch(states, time, time + 1).valid()
