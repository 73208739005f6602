"""First guesses for the state at the beginning of each piece, the unseen variables included."""

import math

import numpy as np

from chaoskit.analysis.recordings.descent import Misfit, settle
from chaoskit.analysis.recordings.pieces import Pieces, Shooting
from chaoskit.analysis.recordings.reading import wrapped
from chaoskit.analysis.recordings.signals import Signals

DRAWN, REFINED = 48, 4  # random states for a piece, and how many of the best are improved
FEW = 8  # pieces: fewer get more tries
SLOPE_WEIGHT = 0.3  # a slope is noisier than a value, and may depend on the guessed parameters
MATCHING_ROUNDS = 8


class Search:
    """`sizes` are typical of the state's variables."""

    def __init__(self, shooting: Shooting, signals: Signals) -> None:
        self.signals, self.random = signals, np.random.default_rng(1963)
        record, model, names = shooting.recording, shooting.model, shooting.variables
        self.is_angle = np.isin(names, model.angles)
        self.column = {names.index(name): k for k, name in enumerate(record.seen) if name in names}
        # Where all coordinates are seen, their slopes leave nothing to search for.
        self.is_hidden = not set(model.coordinates) <= set(record.seen)
        rows = np.linspace(0, len(record.time) - 1, 16).astype(int)
        self.sizes = np.ones(len(names))
        for _ in range(2):
            first = self._seen(signals.at(rows), np.zeros((len(rows), len(names))))
            self._find_sizes(shooting, self._matched(shooting, rows, signals.at(rows), first))

    def _find_sizes(self, shooting: Shooting, states: np.ndarray) -> None:
        model, swing_time = shooting.model, self.signals.swing_time
        begin, n = shooting.recording.time[0], len(model.coordinates)
        natural = shooting.batch(states, begin, begin + swing_time).scales()[0]
        sizes = np.median(natural, axis=1)
        sizes = np.where(self.is_angle, 1.0, np.where(sizes > 0, sizes, 1.0))
        for i, k in self.column.items():
            sizes[i] = self.signals.spread[k]
        if model.velocities:
            sizes[n:] = sizes[:n] / swing_time
        self.sizes = sizes

    def _seen(self, smooth: np.ndarray, states: np.ndarray) -> np.ndarray:
        for i, k in self.column.items():
            states[:, i] = np.where(np.isnan(smooth[:, 0, k]), states[:, i], smooth[:, 0, k])
        return states

    def _matched(
        self, shooting: Shooting, rows: np.ndarray, smooth: np.ndarray, states: np.ndarray
    ) -> np.ndarray:
        """Move states as little as gives the things seen their values and their slopes."""
        model, record, n = shooting.model, shooting.recording, len(self.sizes)
        nodes = list(shooting.nodes(record.seen).values())
        nodes += [] if model.is_map else model.rate_of(nodes)
        weights = np.outer([1, SLOPE_WEIGHT * self.signals.swing_time], 1 / self.signals.spread)
        weights, target = (
            weights.ravel()[: len(nodes)],
            smooth.reshape(len(rows), -1)[:, : len(nodes)],
        )
        is_angle = np.append(record.is_angle, 0 * record.is_angle)[: len(nodes)] > 0
        nudges, time = 1e-6 * np.eye(n + 1, n, -1) * self.sizes, np.repeat(record.time[rows], n + 1)
        for _ in range(MATCHING_ROUNDS):
            around = (states[:, None] + nudges).reshape(-1, n)
            found = np.transpose(shooting.batch(around, time, time + 1).at_start(nodes))
            found = found.reshape(len(states), n + 1, -1)
            misses = found[:, 0] - target
            misses = np.where(is_angle, wrapped(misses), misses) * weights
            slopes = (found[:, 1:] - found[:, :1]) * 1e6 * weights * np.isfinite(misses[:, None])
            slopes, misses = (np.nan_to_num(x, posinf=0, neginf=0) for x in (slopes, misses))
            steps = (misses[:, None] @ np.linalg.pinv(slopes, rtol=1e-5))[:, 0] * self.sizes
            turn = np.abs(steps * self.is_angle).max(axis=1, keepdims=True)
            states = states - steps / np.maximum(turn, 1)
        return states

    def first_states(self, shooting: Shooting, pieces: Pieces) -> np.ndarray:
        smooth = self.signals.at(pieces.first)
        states = self._seen(smooth, np.zeros((len(pieces), len(self.sizes))))
        return self._matched(shooting, pieces.first, smooth, states)

    def better_states(
        self,
        shooting: Shooting,
        pieces: Pieces,
        states: np.ndarray,
        misfit: Misfit,
        which: np.ndarray,
    ) -> np.ndarray:
        """Try other states for some pieces: random ones, and the end of the piece before."""
        some, n = pieces.take(which), len(self.sizes)
        more = max(1, FEW // len(some))
        tries, refined = DRAWN * more, REFINED * more
        shape = len(some) * tries, n
        # Sizes are rough, and so is the place of an unseen variable.
        drawn = self.random.normal(size=shape) * 10 ** self.random.uniform(-1, 0.5, (shape[0], 1))
        turns = np.clip(3 * drawn, -1, 1) * self.random.uniform(0, math.pi, shape)
        drawn = np.where(self.is_angle, turns, drawn * self.sizes)
        drawn[::2] += self.random.choice(states, len(drawn[::2]))
        smooth = np.repeat(self.signals.at(some.first), tries, axis=0)
        smooth[np.arange(len(smooth)) % 4 > 1, 1] = np.nan  # a slope may be what misled the piece
        many = some.take(np.repeat(np.arange(len(some)), tries))
        drawn = self._matched(shooting, many.first, smooth, self._seen(smooth, drawn))
        costs = misfit.costs(shooting.follow(many, drawn).misses, shooting.is_seen(many))
        best = np.argsort(costs.reshape(-1, tries), axis=1)[:, :refined, None]
        drawn = np.take_along_axis(drawn.reshape(-1, tries, n), best, axis=1)

        handed_on = states.copy()
        if len(before := shooting.joined(pieces)):
            longer = Pieces(pieces.first[before], pieces.first[before + 1])
            handed_on[before + 1] = shooting.follow(longer, states[before]).motion[:, -1]
        rivals = np.concatenate([states[which, None], handed_on[which, None], drawn], axis=1)
        many = some.take(np.repeat(np.arange(len(some)), rivals.shape[1]))
        found, costs = settle(shooting, many, rivals.reshape(-1, n), misfit, self.sizes, 12, 0.03)
        winner = costs.reshape(len(some), -1).argmin(axis=1)
        states = states.copy()
        states[which] = found.reshape(rivals.shape)[np.arange(len(some)), winner]
        return states
