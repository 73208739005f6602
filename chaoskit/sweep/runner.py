"""The sweep runner: every analysis comes through `run`."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Protocol

import numpy as np
import xarray as xr

from chaoskit.checks import warn
from chaoskit.engine.batch import Keeper
from chaoskit.engine.codes import Status
from chaoskit.sweep import sizing, tiles
from chaoskit.sweep.job import Arrays, Job
from chaoskit.sweep.progress import Progress, explaining_compilation
from chaoskit.sweep.tiles import Region, Shape
from chaoskit.sweep.workers import Work, cluster_threads, on_cluster, on_threads

SLAB = 2**21  # cells read at a time from a result that may be on disk


class Sink(Protocol):
    """Where outputs go: memory, or a store."""

    tile: Shape

    def write(self, region: Region, arrays: Arrays) -> None: ...

    def read(self, name: str, region: Region) -> np.ndarray: ...

    def keepers(self, region: Region) -> Iterator[Keeper] | None: ...


class InMemory:
    def __init__(self, job: Job, tile: Shape) -> None:
        self.tile = tile
        self.arrays = {name: out.blanks(*job.space.shape) for name, out in job.outputs.items()}

    def write(self, region: Region, arrays: Arrays) -> None:
        for name, array in arrays.items():
            self.arrays[name][region] = array

    def read(self, name: str, region: Region) -> np.ndarray:
        return np.asarray(self.arrays[name][region])

    def keepers(self, region: Region) -> None:
        return None


def run(job: Job) -> xr.Dataset:
    """Compute a job, in memory or into its `out`, and warn once of the starts that failed."""
    job.space.check(job.settings.physics.t0)
    sizing.check_room(job)
    with explaining_compilation(job.settings.progress):
        result = _compute(job)
    _warn_of_trouble(job, result)
    return result


def _compute(job: Job) -> xr.Dataset:
    space, settings = job.space, job.settings
    frame = job.frame()
    axes = space.mirror_axes() if job.mirror_symmetric else ()
    computed = tuple(
        math.ceil(length / 2) if axis in axes[:1] else length
        for axis, length in enumerate(space.shape)
    )

    def choose_tile() -> Shape:
        workers = settings.workers if settings.client is None else cluster_threads(settings.client)
        return sizing.choose_tile(job, computed, workers)

    if settings.out is None:
        memory = InMemory(job, choose_tile())
        _fill(job, memory, computed, axes)
        return job.result(frame, memory.arrays)

    from chaoskit.sweep.store import Store
    from chaoskit.sweep.target import Target

    with Target(settings.out, frame.attrs, settings.overwrite) as target:
        if target.finished:
            return target.conclude()
        with Store(target.store, job, frame, choose_tile) as store:
            _fill(job, store, computed, axes)
        lazy = {name: files.lazily() for name, files in store.arrays.items()}
        return target.conclude(job.result(frame, lazy))


def _missing(sink: Sink, slab: Region) -> Iterator[Region]:
    missing = sink.read("status", slab) == Status.MISSING
    for region in tiles.regions(slab, sink.tile):
        if missing[tiles.relative(region, slab)].any():
            yield region


def _fill(job: Job, sink: Sink, computed: Shape, mirror_axes: tuple[int, ...]) -> None:
    """Compute the missing tiles that begin inside `computed`, then mirror them into the rest."""
    space, settings = job.space, job.settings
    own: list[Region] = []
    images: list[Region] = []
    for slab in tiles.slabs(space.shape, sink.tile, SLAB):
        beyond: list[Region] = []
        for region in _missing(sink, slab):
            inside = all(part.start < end for part, end in zip(region, computed, strict=True))
            (own if inside else beyond).append(region)
        images += [tiles.around(beyond)] if beyond else []

    def inputs(region: Region) -> tuple[Arrays, Arrays, int]:
        given, extras = (space.cells(part, region) for part in (space.values, job.extras))
        return given, extras, tiles.size_of(region)

    def deliver(region: Region, arrays: Arrays) -> None:
        shape = tuple(part.stop - part.start for part in region)
        sink.write(region, {name: a.reshape(shape + a.shape[1:]) for name, a in arrays.items()})

    left = sum(map(tiles.size_of, own))
    total = max(left, math.prod(computed))
    with Progress(job.analysis, total, settings.progress, total - left) as progress:
        work = Work(job.task, inputs, deliver, progress, sink.keepers)
        if settings.client is not None:
            on_cluster(work, own, settings.client)
        else:
            on_threads(work, own, max(1, min(settings.workers, len(own))))
    for region in images:
        source = tiles.mirrored(region, space.shape, mirror_axes)
        sink.write(region, {n: np.flip(sink.read(n, source), mirror_axes) for n in job.outputs})


def _warn_of_trouble(job: Job, result: xr.Dataset) -> None:
    space, physics = job.space, job.settings.physics
    stepping = physics.stepping
    finer = f"a tol below {stepping.tol}"
    if stepping.tol is None:
        finer = f'a dt below {stepping.dt}, or method="dop853"'
    advice = {
        Status.DRIFTED: f"drifted in energy beyond max_drift={physics.max_drift:g}: use {finer}",
        Status.DIVERGED: f"diverged: unless the motion really blows up, use {finer}",
        Status.STALLED: "stalled: raise max_steps if the equations are stiff or fast"
        + ("; a body needs a rest_speed above 0 to rest on a wall" if space.model.gaps else ""),
        Status.INVALID: "are invalid: a value is not finite, or breaks a condition of the system",
    }
    counts: Counter[str] = Counter()
    for slab in tiles.slabs(space.shape, (1,) * len(space.shape), SLAB):
        part = result.isel(dict(zip(space.dims, slab, strict=True)))
        status = part["status"].values
        counts.update({text: np.count_nonzero(status == code) for code, text in advice.items()})
        counts.update({text: np.count_nonzero(test(part)) for text, test in job.concerns.items()})
    lines = [f"{n:,} of {space.size:,} starts {text}." for text, n in counts.items() if n]
    if lines:
        warn(" ".join(lines) + " See the result's status.")
