"""How well a fit knows its parameters, and whether its model suits the recording."""

from typing import NamedTuple

import numpy as np

from chaoskit.analysis.recordings.lengthening import Fit

# Singular values of the slopes, each parameter's at length 1.
BLIND, NEARLY_BLIND = 1e-6, 0.02
LEAST_LEFT = 1e-3
NO_EFFECT = 1e-10  # spreads, for a change of a parameter by its own size
TOO_VAGUE = 0.3  # of a parameter's size
MOST_LAGS, LEAST_GROUPS, MOST_GROUPS = 8, 6, 24
# Of the spread: a miss that longer pieces add; a smooth miss; any miss.
DRIFTS_OFF, SMOOTH_MISS, ANY_MISS = 0.025, 0.15, 0.6
MOST_WILD = 0.15


class Errors(NamedTuple):
    covariance: np.ndarray  # of the combinations that the recording fixes
    correlation: np.ndarray
    is_open: np.ndarray  # the parameters that are part of another combination


def errors_of(fit: Fit, has_model_error: bool) -> Errors:
    """The larger of two estimates, since each can miss what the other sees.

    One takes the misses for a stationary noise, with the correlation in time that they show. The
    other is the scatter between parts of the recording, and assumes nothing within a part.
    """
    n, pieces = len(fit.sizes), len(fit.pieces)
    rows = fit.misfit.linearised(fit.run, fit.is_seen & ~fit.is_wild)
    by_state, slopes, misses = rows[..., :n] * fit.sizes, rows[..., n:-1], rows[..., -1]
    effects = np.linalg.norm(slopes, axis=(0, 1))
    slopes = slopes - by_state @ (np.linalg.pinv(by_state, rtol=1e-9) @ slopes)
    # What is left once the states have made up for a parameter may be round-off.
    norms = np.maximum(np.linalg.norm(slopes, axis=(0, 1)), LEAST_LEFT * effects)
    whole = np.linalg.norm(fit.is_seen * fit.misfit.spread / fit.misfit.scatter)
    norms[effects * np.maximum(abs(fit.estimates), fit.scales) < NO_EFFECT * whole] = np.inf
    slopes = slopes / norms
    padded = np.vstack([slopes.reshape(-1, len(norms)), np.zeros((len(norms), len(norms)))])
    _, strengths, axes = np.linalg.svd(padded, full_matrices=False)
    basis = axes.T / np.maximum(strengths, BLIND)
    slopes = slopes @ basis  # orthonormal

    stationary = _stationary(fit, slopes, misses) / (1 - fit.used_share)
    stationary += np.diag(np.where(strengths < BLIND, np.mean(np.diag(stationary)) or 1, 1e-30))
    variance = stationary
    if pieces >= LEAST_GROUPS:
        groups = np.array_split(np.einsum("kvp,kv->kp", slopes, misses), min(pieces, MOST_GROUPS))
        scores = np.array([group.sum(axis=0) for group in groups])
        root = np.linalg.cholesky(stationary)
        between = np.linalg.solve(root, scores.T)
        ratios, turn = np.linalg.eigh(between @ between.T * len(scores) / (len(scores) - 1))
        variance = (root @ turn * np.maximum(ratios, 1)) @ (root @ turn).T

    # A combination with a faint effect is decided by any error of the model, however small.
    basis /= np.where(np.isinf(norms), 1, norms)[:, None]
    parts = basis**2 * np.diag(variance)  # parameter, combination
    is_vague = (parts > (TOO_VAGUE * fit.estimates[:, None]) ** 2).any(axis=0)
    is_blind = (strengths < BLIND) | ((strengths < NEARLY_BLIND) & (has_model_error | is_vague))
    is_open = parts[:, is_blind].sum(axis=1) > parts[:, ~is_blind].sum(axis=1)
    covariance, known = basis @ variance @ basis.T, basis * ~is_blind
    sizes = np.sqrt(np.diag(covariance))
    return Errors(known @ variance @ known.T, covariance / np.outer(sizes, sizes), is_open)


def _stationary(fit: Fit, slopes: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """The variance of slopes times misses, if each thing's misses are an autoregressive noise."""
    from scipy.linalg import solve_toeplitz
    from scipy.signal import lfilter

    used, total = fit.is_seen & ~fit.is_wild, np.zeros((slopes.shape[-1],) * 2)
    slopes, misses = slopes.reshape(*used.shape, -1), misses.reshape(used.shape)
    for k in np.flatnonzero(used.any(axis=(0, 1))):
        own, noise = slopes[:, :, k][used[..., k]], misses[..., k][used[..., k]]
        lags = range(min(MOST_LAGS, len(noise) // 25) + 1)
        moments = np.array([noise[lag:] @ noise[: len(noise) - lag] for lag in lags]) / len(noise)
        white = moments[0] * own.T @ own
        if len(moments) > 1 and moments[1] > 0:
            memory = solve_toeplitz(moments[:-1], moments[1:])
            passed = lfilter([1], [1, *-memory], own[::-1], axis=0)
            coloured = (moments[0] - memory @ moments[1:]) * passed.T @ passed
            # The free states take the slowest part out of the misses, which hides some of it.
            white = coloured if np.trace(coloured) > np.trace(white) else white
        total += white
    return total


def smoothness(misses: np.ndarray) -> np.ndarray:
    """The correlation of each miss with the next: piece, thing seen."""
    misses = np.nan_to_num(misses)
    return (misses[:, 1:] * misses[:, :-1]).sum(axis=1) / ((misses**2).sum(axis=1) + 1e-300)


def complaint(fit: Fit, longer: Fit | None) -> str:
    """Why the model does not fit; empty if it does. `longer` is the fit that was refused.

    Noise is the same in a longer piece, but an error of the model grows.
    """
    names, miss = fit.shooting.recording.seen, fit.relative_miss
    is_smooth = np.median(smoothness(np.where(fit.is_wild, 0, fit.run.misses)), axis=0) > 0.5
    is_off = (miss > ANY_MISS) | (is_smooth & (miss > SMOOTH_MISS))
    if longer is not None:
        is_off |= longer.relative_miss**2 - miss**2 > DRIFTS_OFF**2
    if is_off.any():
        k = int(np.argmax(miss * is_off))
        grows = f", and by {longer.rms[k]:.2g} in pieces twice as long" if longer else ""
        return (
            f"it misses {names[k]} by {fit.rms[k]:.2g} RMS, {miss[k]:.0%} of its spread, "
            f"in pieces of length {fit.length:.3g}{grows}"
        )
    share = fit.is_wild.sum() / fit.is_seen.sum()
    return f"it is far from {share:.0%} of the values" if share > MOST_WILD else ""
