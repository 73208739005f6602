"""The classic estimate of the largest exponent: follow a real neighbour, and keep pulling it back.

It shares no code with the tangent equations or the saltation matrix, which makes it a check on
both. Benettin, Galgani and Strelcyn, Phys. Rev. A 14, 2338 (1976).
"""

from dataclasses import replace

import numpy as np

from chaoskit.engine.codes import ACTIVITY, GROWTH, MOTION_AREA, Status
from chaoskit.expr.graph import named
from chaoskit.sweep.flight import Chunk, Flight
from chaoskit.sweep.task import Arrays

DISTANCE = 1e-8
FIRST_INTERVAL = 0.1  # s
AIM, TOO_FAR = 3.0, 9.0  # e-folds in one interval


def follow_twins(
    chunk: Chunk, direction: np.ndarray, times: np.ndarray
) -> tuple[Arrays, np.ndarray]:
    """The variables of every result, and the totals that a tangent run would give at `times`."""
    model, size = chunk.model, chunk.size
    state = np.array(chunk.at_start([named(name) for name in model.state]))
    offset = np.repeat(direction[:, None], size, axis=1)
    clock, interval = np.full(size, float(chunk.t0)), np.full(size, FIRST_INTERVAL)
    running, totals = np.zeros((GROWTH + 1, size)), np.full((GROWTH + 1, size, len(times)), np.nan)
    goal = np.zeros(size, int)
    answer = {name: np.zeros(size, int) for name in ("status", "caveats")}
    answer["energy_drift"] = np.zeros(size)

    while len(active := np.flatnonzero((goal < len(times)) & (answer["status"] == Status.OK))):
        chunk.report(float((clock.mean() - chunk.t0) / (chunk.t_max - chunk.t0)))
        until = np.minimum(clock[active] + interval[active], times[goal[active]])
        distance = DISTANCE * np.maximum(1, 1e-3 * np.abs(state[:, active]).max(axis=0))
        pairs = np.hstack([state[:, active], state[:, active] + distance * offset[:, active]])
        outcome, ends, slopes = _fly(chunk, np.tile(active, 2), pairs, clock, np.tile(until, 2))

        n = len(active)
        apart = ends[:, n:] - ends[:, :n]
        length = np.sqrt(sum(apart * apart)) + 1e-300
        growth, elapsed = np.log(length / distance), until - clock[active]
        # An interval in which they parted too far is taken again, shorter.
        kept = ~(np.abs(growth) > TOO_FAR) | (elapsed < 1e-6 * FIRST_INTERVAL)
        ideal = elapsed * AIM / np.maximum(np.abs(growth), 1e-9)
        interval[active] = np.where(
            elapsed > 0, np.minimum(ideal, 2 * interval[active]), interval[active]
        )
        interval[active] = np.where(
            kept, np.maximum(interval[active], 1e-7 * FIRST_INTERVAL), elapsed / 4
        )

        done = active[kept]
        state[:, done], offset[:, done] = ends[:, :n][:, kept], (apart / length)[:, kept]
        clock[done] = until[kept]
        running[GROWTH, done] += growth[kept]
        stretch = np.sqrt(sum((slopes[:, n:] - slopes[:, :n]) ** 2)) / length
        running[ACTIVITY, done] += (elapsed * stretch)[kept]
        running[MOTION_AREA, done] += (elapsed * outcome["motion"][:n])[kept]
        answer["status"][done] = outcome["status"].reshape(2, n).max(axis=0)[kept]
        answer["energy_drift"][done] += outcome["energy_drift"][:n][kept]
        if model.gaps:
            answer["caveats"][done] |= outcome["caveats"][:n][kept]
        arrived = done[clock[done] >= times[goal[done]]]
        totals[:, arrived, goal[arrived]] = running[:, arrived]
        goal[arrived] += 1
    return answer, totals


def _fly(
    chunk: Chunk, starts: np.ndarray, state: np.ndarray, clock: np.ndarray, until: np.ndarray
) -> tuple[Arrays, np.ndarray, np.ndarray]:
    """Run some of the chunk's starts on from `state`. Gives the new state and its rates."""
    model = chunk.model
    given = {name: v[starts] for name, v in chunk.given.items() if name in model.parameters}
    given |= dict(zip(model.state, state, strict=True))
    share = float((clock.mean() - chunk.t0) / (chunk.t_max - chunk.t0))
    leg = replace(
        chunk.part(share, share), given=given, size=len(starts), t0=clock[starts], t_max=until
    )
    flight = Flight(leg)
    outcome = flight.run()
    rates = flight.observe(
        dict(zip(model.state, model.rates, strict=True)), flight.ends.rows, until
    )
    outcome |= flight.observe({"motion": model.motion}, flight.ends.rows, until)
    return outcome, flight.ends.rows[: len(state)], np.array(list(rates.values()))
