"""What the lane loop, the method and the observers all see, and what they may ask of each other."""

from chaoskit.engine.records import Address, Float, Floats, Int, Ints, Record, Row, Rows, call
from chaoskit.engine.simd import Mask, Vec, helper, where

RUNNING = -1  # a lane's `ending`, until it gets a `Cause`
WILDNESS = 0  # the first measure: 1 or more, or NaN, if the state has diverged

# In `queue`: the starts loaded and ended, the rounds of steps so far, the round after which the
# lanes are next examined, and what `curve` holds of the step being tried.
LOADED, ENDED, ROUND, AUDIT, CURVE_READY = range(5)
NO_ROW, ALL_ROWS = -2, -1  # or else that one row, at least


class Lanes(Record):
    """Each lane holds one start. Its clock counts from that start's t0."""

    # The system. Tangent vectors follow the `base` rows, `dimension` rows each.
    rows: Int
    base: Int
    tangents: Int
    dimension: Int
    low_part: Int  # in double-double the base rows are high parts, and this many later low parts
    measures: Int  # what the system reports at the end of each step, beside its rates
    inputs: Rows  # what its kernels read beside the state and the time
    metric: Rows  # the weight of each component in a tangent's length

    # The method: its record, and its functions of (lanes, record). See `methods.method.Prepared`.
    method: Address
    step: Address
    restart: Address
    interpolate: Address
    enclose: Address
    propose: Address
    evaluate: Address

    # The observers: pairs of a function and its record. Each list ends with 0.
    before_commit: Ints
    after_commit: Ints

    # The present.
    live: Row  # 1 if the lane holds a start
    t: Row
    t_residue: Row  # what rounding has dropped from t
    t_end: Row
    y: Rows
    rate: Rows  # of y
    now: Rows  # the measures
    jumped: Row  # 1 if the last step ended in an impact
    delay: Rows  # in each tangent's first row: how much later the neighbour meets that event

    # The step being tried.
    discrete: Int  # whether steps are whole iterations of a map
    uneven: Int  # whether a lane can go on after a step that was rejected or cut short
    limited: Int  # whether any observer sets `limit` or `safe_step`
    proposal: Row  # the method's choice of h
    limit: Row  # observers lower it to shorten the next step
    safe_step: Int  # the measure that no step may exceed, or 0
    h: Row
    accepted: Row  # the share of the step that is kept: 1, 0, or less than 1 up to an event
    t_next: Row
    y_next: Rows
    rate_next: Rows
    ahead: Rows  # the measures
    low: Row  # the answer of `enclose`
    high: Row
    curve: Rows  # the interpolant's Bernstein points: `degree` + 1 rows for each row of y
    curve_rows: Int  # how many rows of y it covers
    degree: Int
    binomials: Floats  # of `degree`
    asked: Row  # a time in the step
    answer: Rows  # the base rows then, in double-double

    # Progress. It is audited after each `step_budget` steps: see `loop.stall_cause`.
    step_budget: Float
    capped: Int  # whether the budget is the user's limit
    assured_pace: Float  # a gain in time that always passes
    grace: Float  # steps that any slow start is allowed, since it may stop early
    loaded_at: Row  # a round
    next_audit: Row  # a round
    audited_at: Row  # a time
    hindered: Row  # the steps since the audit that were short for a `Cause`
    hindrance: Row  # the latest such cause
    stiff_steps: Row  # those of the whole run that were short for stiffness

    # The starts. `table` has a run of `carried_count` values for each.
    starts: Int
    queue: Ints
    owner: Ints  # the start in each lane
    ending: Ints  # for each lane
    carried: Rows
    carried_count: Int
    table: Floats
    causes: Ints  # for each start
    attempts: Ints


@helper
def restart(lanes: Lanes) -> None:
    """Find the rates and measures at `y_next`, after it was set by something other than a step."""
    call(lanes.restart, (lanes, lanes.method))


@helper
def interpolate(lanes: Lanes) -> None:
    """Make sure that `curve` is filled. The trajectory does not depend on this."""
    interpolate_row(lanes, ALL_ROWS)


@helper
def interpolate_row(lanes: Lanes, row: int) -> None:
    """The same for one row, which a method may find more quickly."""
    if lanes.queue[CURVE_READY] != row and lanes.queue[CURVE_READY] != ALL_ROWS:
        lanes.queue[CURVE_READY] = row
        call(lanes.interpolate, (lanes, lanes.method))


@helper
def evaluate(lanes: Lanes, time: Vec) -> None:
    """Fill `answer`. Only a run in double-double can, and its interpolant is in doubles."""
    lanes.asked[:] = time
    call(lanes.evaluate, (lanes, lanes.method))


@helper
def may_leave(lanes: Lanes, row: int, low: Vec, high: Vec) -> Mask:
    """Return a mask of the lanes in which a row may be outside [low, high] during the step."""
    call(lanes.enclose, (lanes, lanes.method, row))
    return ((lanes.low < low) | (lanes.high > high)) & (lanes.accepted > 0.0)


@helper
def commit(lanes: Lanes, chosen: Mask) -> None:
    """In the chosen lanes, make `y_next`, its rates and its measures the present."""
    for row in range(lanes.rows):
        lanes.y[row] = where(chosen, lanes.y_next[row], lanes.y[row])
        lanes.rate[row] = where(chosen, lanes.rate_next[row], lanes.rate[row])
    for row in range(lanes.measures):
        lanes.now[row] = where(chosen, lanes.ahead[row], lanes.now[row])


@helper
def begin_jump(lanes: Lanes) -> None:
    """Copy the present to `y_next`, for an observer to change, `restart` and `commit`."""
    lanes.t_next[:] = lanes.t
    for row in range(lanes.rows):
        lanes.y_next[row] = lanes.y[row]


@helper
def is_sound(lanes: Lanes, lane: int) -> bool:
    """Whether a lane keeps some of its step, and did not diverge in it."""
    return lanes.accepted[lane] > 0 and lanes.ahead[WILDNESS, lane] < 1


@helper
def hinder(lanes: Lanes, lane: int, cause: int) -> None:
    """Note what kept a lane's step short, in case it stalls."""
    lanes.hindered[lane] += 1
    lanes.hindrance[lane] = cause


@helper
def end_lane(lanes: Lanes, lane: int, cause: int) -> None:
    """Have a lane's start end with this step."""
    lanes.ending[lane], lanes.queue[AUDIT] = cause, 0
