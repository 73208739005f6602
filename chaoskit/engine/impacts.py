"""The observers that stop a step at a wall, and bounce the lanes that have reached one."""

import math

from chaoskit.engine.codes import GAP_NOISE, HIT, RUNNING, STALLED, Caveat
from chaoskit.engine.curves import NO_EXIT, first_exit, may_leave, value_at
from chaoskit.engine.frame import Frame, call, end_lane, group
from chaoskit.engine.impulses import BEST, COUPLING, MOST_CONTACTS, RATE, TOTAL, solve_impulses
from chaoskit.engine.lanes import commit
from chaoskit.engine.simd import Mask, bits, has, helper, smaller
from chaoskit.engine.steppers import arrive

# The order of `term_row`: the shared terms, then for each gap its own, G and K⁻¹G.
RESTITUTION, REST_SPEED, BAND, RATE_NOISE, SHARED_TERMS = range(5)
GAP, GAP_RATE, WALL_RATE, NORMAL = range(4)

SIMULTANEOUS, RESTED = int(Caveat.SIMULTANEOUS_IMPACT), int(Caveat.REST_SPEED_ACTED)
# A body that was placed at rest on a wall has no speed to bounce with, and could not advance. Below
# PLACED times the rest speed it leaves at NUDGE times it, and the books show the gain.
PLACED, NUDGE = 0.01, 0.1
MOST_ROUNDS = 1000  # of the impact law within one impact


def guard(f: Frame) -> None:
    """Where a gap would close inside the step, drop the step and aim the next at the wall."""
    for gap in range(f.gaps):
        row = f.gap_row[gap]
        floor = smaller(f.y[row], 0.0) - f.now[GAP_NOISE]
        suspects = bits(may_leave(f, row, floor, floor + math.inf))
        if suspects == 0:
            continue
        call(f.interpolate, (f,))
        for lane in range(f.lanes):
            if has(suspects, lane):
                f.limit[lane] = min(f.limit[lane], time_to_wall(f, row, lane))
    for lane in range(f.lanes):
        if f.limit[lane] < math.inf:
            f.accepted[lane] = 0.0


@helper
def time_to_wall(f: Frame, row: int, lane: int) -> float:
    """Infinite if the gap stays open. A wall is seen once it is passed by round-off."""
    noise = f.now[GAP_NOISE, lane]
    wall = min(f.y[row, lane], 0.0)
    passed = first_exit(f, row, lane, wall - noise, math.inf, 0.0)
    if passed == NO_EXIT:
        return math.inf
    # Aim at zero itself where the gap has been open, or many bounces would creep through.
    midway = value_at(f, row, lane, passed / 2)
    aim = 0.0 if midway > 0 else wall if midway > wall else wall - noise / 2
    back = passed * 2.0**-50
    while back < passed / 2 and value_at(f, row, lane, passed - back) < aim:
        back *= 2
    return (passed - back) * f.h[lane]


@helper
def has_hit(f: Frame) -> Mask:
    return (f.live > 0.0) & (f.now[HIT] > 0.0)


def collide(f: Frame) -> None:
    chosen = bits(has_hit(f))
    if chosen == 0:
        return
    call(f.contacts, (f.y, f.t, f.constants, f.trial, f.terms, 0))
    for row in range(f.rows):
        f.y_next[row] = f.y[row]
    for lane in range(f.lanes):
        if has(chosen, lane) and f.ending[lane] == RUNNING:
            bounce(f, lane)
    if f.tangents:
        call(f.saltation, (f.y, f.t, f.constants, f.y_next, f.choice, f.tangents))
    f.t_next[:] = f.t
    arrive(f)
    for i in range(f.groups):
        commit(group(f, i), has_hit(group(f, i)))


@helper
def term(f: Frame, lane: int, gap: int, which: int) -> float:
    return f.terms[f.term_row[SHARED_TERMS + gap * (NORMAL + 2 * f.coordinates) + which], lane]


@helper
def bounce(f: Frame, lane: int) -> None:
    """Apply the impact law to one lane's momenta in `y_next`."""
    s, n, start = f.scratch, f.coordinates, f.owner[lane]
    count = 0
    for gap in range(f.gaps):
        if term(f, lane, gap, GAP) <= f.terms[f.term_row[BAND], lane]:
            f.touching[count] = gap
            count += 1
    if count > MOST_CONTACTS:
        end_lane(f, lane, STALLED)
        return
    if count > 1:
        f.caveats[start] |= SIMULTANEOUS
    for i in range(count):
        s[RATE + i], s[TOTAL + i] = term(f, lane, f.touching[i], GAP_RATE), 0.0
        for j in range(count):
            coupling = 0.0
            for k in range(NORMAL, NORMAL + n):
                coupling += term(f, lane, f.touching[i], k) * term(f, lane, f.touching[j], n + k)
            s[COUPLING + i * count + j] = coupling

    if not exchange_impulses(f, lane, count):
        end_lane(f, lane, STALLED)
        return
    for i in range(count):
        for k in range(n):
            f.y_next[n + k, lane] += s[TOTAL + i] * term(f, lane, f.touching[i], NORMAL + k)
        if f.work_row >= 0:  # a moving wall does work
            f.y_next[f.work_row, lane] -= s[TOTAL + i] * term(f, lane, f.touching[i], WALL_RATE)
    record(f, lane, count)


@helper
def exchange_impulses(f: Frame, lane: int, count: int) -> bool:
    """Sum the impulses into TOTAL until no pair closes. False if that never happens."""
    s = f.scratch
    restitution = f.terms[f.term_row[RESTITUTION], lane]
    rest_speed, noise = f.terms[f.term_row[REST_SPEED], lane], f.terms[f.term_row[RATE_NOISE], lane]
    for attempt in range(MOST_ROUNDS):
        closing = 0.0
        for i in range(count):
            closing = max(closing, -s[RATE + i])
        if closing <= noise / 2:
            return True
        # A body at rest would need infinitely many impacts; it makes tiny bounces instead.
        e = min(1.0, max(restitution, rest_speed / closing))
        if attempt == 0 and 1000 * noise < closing < PLACED * rest_speed:
            e = NUDGE * rest_speed / closing
        if e > restitution:
            f.caveats[f.owner[lane]] |= RESTED
        taken = solve_impulses(f, count)
        if not taken > 0:
            return False
        f.y_next[f.loss_row, lane] += (1 - e * e) * taken / 2
        for j in range(count):
            s[TOTAL + j] += (1 + e) * s[BEST + j]
            for i in range(count):
                s[RATE + i] += (1 + e) * s[BEST + j] * s[COUPLING + i * count + j]
    return False


@helper
def record(f: Frame, lane: int, count: int) -> None:
    """Log the impact, and choose the gap that pushed hardest for the tangents to cross."""
    s, start = f.scratch, f.owner[lane]
    if f.impact_count[start] < f.impact_room:
        at = (start * f.impact_room + f.impact_count[start]) * (1 + f.gaps)
        f.impacts[at] = f.t[lane]
        for i in range(count):
            f.impacts[at + 1 + f.touching[i]] = s[TOTAL + i]
    f.impact_count[start] += 1
    if f.tangents:
        hardest = 0
        for i in range(count):
            if s[TOTAL + i] > s[TOTAL + hardest]:
                hardest = i
        for gap in range(f.gaps):
            f.choice[gap, lane] = 1.0 if gap == f.touching[hardest] else 0.0
