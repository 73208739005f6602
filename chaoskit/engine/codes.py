"""The named numbers that the engine shares with its callers."""

import enum


class Status(enum.IntEnum):
    """How a start ended."""

    MISSING = -1
    OK = 0
    DRIFTED = 1
    DIVERGED = 2
    STALLED = 3
    INVALID = 4


# For compiled code.
RUNNING, OK, _, DIVERGED, STALLED, _ = map(int, Status)


class Caveat(enum.IntFlag):
    """What happened at a start's impacts that limits the meaning of its result."""

    SIMULTANEOUS_IMPACT = 1
    REST_SPEED_ACTED = 2
    LOG_CUT_OFF = 4


# The rows that the system's `arrive` function reports. The last four come only with gaps.
MEASURES = (
    "balance", "energy_scale", "wildness", "size", "motion",
    "safe_step", "least_gap", "hit", "gap_noise",
)  # fmt: skip
BALANCE, ENERGY_SCALE, WILDNESS, SIZE, MOTION, SAFE_STEP, LEAST_GAP, HIT, GAP_NOISE = range(9)

# The running totals of a tangent run. The log growth of each orthogonal vector follows them,
# and then, for indicators, the log length that each vector would have without orthogonalising.
ACTIVITY, MOTION_AREA, GROWTH_AREA, MEGNO_NOW, MEGNO_AREA, PEAK_GROWTH, GROWTH = range(7)

# In the frame's `queue`: the starts loaded and ended, the rounds of steps so far, and the round
# after which the lanes are next examined; whether a step in this round reaches a sample's time.
LOADED, ENDED, ROUND, AUDIT, SAMPLE_DUE = range(5)

NEXT_TIME = 0  # the row of memory with the time of a lane's next sample

BLOCKS = 32  # a run is cut into this many to estimate an exponent's standard error
