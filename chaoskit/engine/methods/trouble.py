"""What adaptive methods do about rejected, rough and dwindling steps."""

from typing import Any

from chaoskit.engine.codes import Cause
from chaoskit.engine.lanes import WILDNESS, Lanes, end_lane
from chaoskit.engine.methods.scales import REVIEW_AGAIN, Scaled
from chaoskit.engine.simd import Mask, bits, fma, has, helper, smaller, where
from chaoskit.engine.workspace import Workspace

# The scales are reviewed after so many rejections in a row, or after a count of rough steps that
# doubles each time.
MOST_REJECTIONS, FIRST_PATIENCE, MOST_PATIENCE = 3.0, 8.0, 1024.0

BLOW_UP, SINGULARITY, STIFFNESS = map(int, (Cause.BLOW_UP, Cause.SINGULARITY, Cause.STIFFNESS))


def trouble_fields(space: Workspace) -> dict[str, Any]:
    initial = {"rejections": 0.0, "rough_steps": 0.0, "patience": FIRST_PATIENCE}
    return {name: space.carry([value]) for name, value in initial.items()}


@helper
def note_outcome(lanes: Lanes, own: Scaled, good: Mask, rough: Mask) -> Mask:
    """Keep the `good` steps. Return a mask of the lanes whose proposal has shrunk to nothing.

    A `rough` step is one that stiffness or round-off keeps short.
    """
    live = lanes.live > 0.0
    lanes.accepted[:] = where(good, lanes.accepted, 0.0)
    own.rejections[:] = where(good, 0.0, own.rejections + 1.0)
    # A step that shrinks towards nothing may be following a variable that runs out in finite time.
    dwindling = live & (lanes.proposal < fma(1e-11, lanes.t, 1e-199))
    rough |= dwindling
    if bits(rough | (fma(MOST_REJECTIONS, own.doubtful, own.rejections) >= MOST_REJECTIONS)):
        note_trouble(lanes, own, rough & live, live & ~good)
        dwindling &= lanes.proposal <= fma(2e-16, lanes.t, 1e-200)
    return dwindling


@helper
def note_trouble(lanes: Lanes, own: Scaled, rough: Mask, rejected: Mask) -> None:
    """Choose the lanes whose scales the next step reviews. A rejected step's review is redone."""
    count = where(rough, 1.0, 0.0)
    lanes.hindered[:], lanes.stiff_steps[:] = lanes.hindered + count, lanes.stiff_steps + count
    lanes.hindrance[:] = where(rough, STIFFNESS, lanes.hindrance)
    due = rough & (own.rough_steps + count >= own.patience)
    own.rough_steps[:] = where(due, 0.0, own.rough_steps + count)
    own.patience[:] = where(due, smaller(2.0 * own.patience, MOST_PATIENCE), own.patience)
    again = rejected & ((own.rejections >= MOST_REJECTIONS) | (own.doubtful > 0.0))
    own.doubtful[:] = where(due | again | (own.doubtful >= REVIEW_AGAIN), 1.0, 0.0)


@helper
def end_vanished(lanes: Lanes, vanished: int) -> None:
    for lane in range(lanes.width if vanished else 0):
        if has(vanished, lane):
            end_lane(lanes, lane, SINGULARITY if lanes.ahead[WILDNESS, lane] < 1 else BLOW_UP)
