"""Is the motion regular or chaotic, or is it too early to say?"""

import enum

import numpy as np

from chaoskit.engine.codes import ACTIVITY, GROWTH, PACE


class Verdict(enum.IntEnum):
    REGULAR = 0
    CHAOTIC = 1
    NOT_CONVERGED = 2


LEAST_ACTIVITY = 100  # characteristic times, before bounded growth counts as regular
FLOOR_MARGIN = 2.0  # e-folds, for a tangent's bounded swings
LATE_GROWTH = 2.0  # e-folds; from the second quarter to the last, linear growth gives 0.85
SIGNIFICANT = 4.0  # standard errors


def judge(totals: np.ndarray) -> np.ndarray:
    """The verdict from a tangent run's totals: total, start, block edge.

    On a regular orbit a tangent grows in proportion to time, so its exponent has a floor of about
    ln(N)/t. N is the run's length in the system's own time, ∫|Jw| dt for the unit tangent w, which
    makes the verdict independent of the unit of time.
    """
    growth = totals[GROWTH] - totals[GROWTH][:, :1]
    activity = totals[ACTIVITY][:, -1] - totals[ACTIVITY][:, 0]
    floor = np.log1p(activity)
    blocks, gained = np.diff(growth), growth[:, -1]
    quarter = blocks.shape[1] // 4
    late = growth[:, -quarter:].mean(axis=1) - growth[:, quarter + 1 : 2 * quarter + 1].mean(axis=1)
    long_enough = (activity >= LEAST_ACTIVITY) | (activity == 0) | (gained < -10)
    regular = long_enough & (gained <= floor + FLOOR_MARGIN) & (late <= LATE_GROWTH)

    error = blocks.std(axis=1, ddof=1) * np.sqrt(blocks.shape[1])
    positive = (gained > 2 * floor + FLOOR_MARGIN) & (gained > SIGNIFICANT * error)
    rate_score, rate_change = _trend(blocks)
    pace_score, pace_change = _trend(np.diff(totals[PACE]))
    # Heating or cooling shows in the speed of the motion long before it does in the noisy rate.
    moving = (np.abs(rate_score) > SIGNIFICANT + 1) & (np.abs(rate_change) > 0.5)
    moving |= (np.abs(pace_score) > SIGNIFICANT) & (np.abs(pace_change) > 0.5)
    chaotic = positive & ~moving
    return np.select([regular, chaotic], [Verdict.REGULAR, Verdict.CHAOTIC], Verdict.NOT_CONVERGED)


def _trend(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A straight line's slope in standard errors, and its rise over the run relative to the mean."""
    size = blocks.shape[1]
    x = np.arange(size) - (size - 1) / 2
    mean, slope = blocks.mean(axis=1), (blocks * x).sum(axis=1) / (x * x).sum()
    scatter = (blocks - mean[:, None] - slope[:, None] * x).std(axis=1, ddof=2)
    return slope * np.sqrt((x * x).sum()) / scatter, slope * size / mean
