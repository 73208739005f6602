"""How large a job's tiles should be, and whether its result fits at all."""

import math
import shutil
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import xarray as xr

from chaoskit.checks import size_text
from chaoskit.limits import available_memory
from chaoskit.sweep.integrate import NARROW, WIDE
from chaoskit.sweep.job import Job
from chaoskit.sweep.workers import Stopped
from chaoskit.tiles import Shape, tile_shape

MOST_CELLS = 32_768
MOST_BYTES = 64e6  # of one tile while it is computed
EFFICIENT = 512  # trajectories: with fewer, lanes idle for long while the last ones finish
TILES_PER_WORKER = 16
SECONDS_AT_RISK = 3.0  # what a slow tile should take
TRIAL_SECONDS = 0.12
CAUTION = 3
BEST_COMPRESSION = 20


def check_room(job: Job) -> None:
    """Refuse a result that cannot fit, before any work."""
    size, out, free = job.space.size * job.bytes_per_start, job.settings.out, available_memory()
    one_start = 2 * job.bytes_per_start + job.workspace
    if one_start > free:
        raise ValueError(
            f"one start needs {size_text(one_start)} of memory, and {size_text(free)} is free: "
            "ask for fewer times, copies or events"
        )
    if out is None and size > 0.9 * free:
        raise ValueError(
            f"the result would take {size_text(size)} of memory, and {size_text(free)} is free: "
            'use fewer starts or times, or store it as it is computed with out="result.zarr"'
        )
    with suppress(OSError):
        if (
            out is not None
            and size > BEST_COMPRESSION * (disk := shutil.disk_usage(Path(out).parent).free)
            and size > free
        ):
            raise ValueError(
                f"the result would take {size_text(size)}, and the disk has {size_text(disk)} free"
            )


def choose_tile(job: Job, shape: Shape, workers: int) -> Shape:
    """Tiles over `shape` that keep lanes and workers busy, and brief ones if they are stored."""
    cells = math.prod(shape)
    rounds = 1
    if workers > 1:
        rounds = min(max(1, cells * job.runs // (workers * EFFICIENT)), TILES_PER_WORKER)
    limit = min(MOST_CELLS // job.runs, MOST_BYTES // (2 * job.bytes_per_start + job.workspace))
    on_cluster = job.settings.client is not None
    if (on_cluster or job.settings.out is not None) and cells * job.runs > NARROW:
        brief = job.runs * SECONDS_AT_RISK / _seconds_per_start(job)
        # Whole blocks of lanes. A cluster keeps no checkpoints, so there a long one must be narrow.
        trajectories = NARROW if on_cluster and brief < WIDE / 2 else WIDE * max(1, brief // WIDE)
        limit = min(limit, trajectories // job.runs)
    even = max(math.ceil(cells / (workers * rounds)), NARROW // job.runs)
    return tile_shape(shape, max(1, int(min(even, limit))))


def _seconds_per_start(job: Job) -> float:
    """A cautious estimate, from brief trials of random starts."""
    random = np.random.default_rng(0)
    _trial(job, random, patience=0.0)  # compiles
    began, estimates = time.perf_counter(), [_trial(job, random, TRIAL_SECONDS)]
    while time.perf_counter() - began < TRIAL_SECONDS / 4:  # cheap so far: look for slow ones
        estimates.append(_trial(job, random, TRIAL_SECONDS))
    return float(np.mean(estimates))


def _trial(job: Job, random: np.random.Generator, patience: float) -> float:
    """Time one block of lanes, or foresee its time once `patience` is over."""
    space = job.space
    fitting = max(1, int(MOST_BYTES // (job.bytes_per_start + job.workspace)))
    size = min(math.ceil(WIDE / job.runs), fitting, max(NARROW, space.size))
    picks = {
        dim: xr.Variable("pick", random.integers(n, size=size)) for dim, n in space.sizes.items()
    }

    def picked(variable: xr.Variable) -> np.ndarray:
        chosen = variable.isel(picks, missing_dims="ignore")
        return np.ascontiguousarray(chosen.set_dims({"pick": size, **chosen.sizes}).values)

    given, extras = ({k: picked(v) for k, v in part.items()} for part in (space.values, job.extras))
    began, marks = time.perf_counter(), [(0.0, 0.0)]

    def report(share: float) -> None:
        elapsed = time.perf_counter() - began
        if share > marks[-1][1]:
            marks.append((elapsed, share))
        if elapsed > patience:
            raise Stopped

    try:
        job.task(given, extras, size, report)
        end = time.perf_counter() - began
    except Stopped:
        if len(marks) == 1:
            return math.inf
        (before, done_before), (now, done) = marks[-2:]
        end = now + (1 - done) * (now - before) / (done - done_before)
    # The slowest start sets the block's time. If it ran almost alone, few starts are like it, and
    # tiles small enough for a whole tile of them would leave most lanes idle.
    times, shares = np.array([*marks, (end, 1.0)]).T
    return min(end, CAUTION * float(np.trapezoid(1 - shares, times))) / size
