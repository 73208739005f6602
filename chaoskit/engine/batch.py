"""Sets up a frame for some starts, adds observers to it, and runs it in short slices."""

import ctypes
import functools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numba import types

from chaoskit import cache
from chaoskit.engine import crossings, impacts, impulses, lanes, sampling, steppers, tangents
from chaoskit.engine.codes import BLOCKS, ENDED, GROWTH, MEASURES, NEXT_TIME, SAMPLE_DUE, Status
from chaoskit.engine.frame import FIELDS, FrameType, pack
from chaoskit.engine.methods import METHODS
from chaoskit.engine.simd import RowType

SLICE = 0.05  # s: how long compiled code may keep Ctrl-C and the progress bar waiting
STEP_BUDGET = 1_000_000
OBSERVERS = ("before_commit", "after_commit")


@dataclass(frozen=True)
class Stepping:
    """How to step. `dt` is the step of a fixed-step method, or the longest of an adaptive one."""

    method: str
    dt: float | None
    tol: float | None
    max_steps: int | None = None
    first_step: float = 2.0**-10  # without a dt; the controller soon corrects a poor one


@dataclass(frozen=True)
class Equations:
    """A compiled system: the addresses of its block functions, and what its rows are."""

    lanes: int
    functions: Mapping[str, int]
    base: int
    tangents: int
    dimension: int
    measures: int
    fed: np.ndarray
    timed: bool
    error_weight: np.ndarray
    error_cap: np.ndarray

    @property
    def rows(self) -> int:
        return self.base + self.tangents * self.dimension


@dataclass(frozen=True)
class Ends:
    """How each start ended."""

    status: np.ndarray
    time: np.ndarray
    attempts: np.ndarray
    energy_drift: np.ndarray
    least_gap: np.ndarray
    rows: np.ndarray  # row, start


class Checkpointer(Protocol):
    """Keeps a batch's arrays between slices, so that another process can go on from there."""

    def restore(self, state: Mapping[str, np.ndarray]) -> None: ...

    def offer(self, state: Mapping[str, np.ndarray]) -> None: ...


@functools.cache
def compiled(function: Callable[..., None], width: int) -> Any:
    """Each part of the engine compiles alone, so a first run pays only for those it uses."""
    extra = [types.int64] if function is lanes.advance else []
    return cache.compile_function(function, types.void(FrameType(width), *extra))


@functools.cache
def _packed(method: str, rows: int) -> dict[str, Any]:
    return METHODS[method]().packed(rows)


class Batch:
    """Some starts on their way through the lanes. Each `add_` gives arrays that the run fills."""

    def __init__(self, equations: Equations, stepping: Stepping, starts: int) -> None:
        self.equations, self.stepping, self.starts = equations, stepping, starts
        self.before_commit: list[Callable[..., None]] = []
        self.after_commit: list[Callable[..., None]] = []
        self.memory: list[Any] = [math.inf]  # each row's initial value, for each start or for all
        self.fields: dict[str, Any] = {}

    def _rows(self, count: int) -> np.ndarray:
        """Zeroed rows that begin on a cache line."""
        size = count * self.equations.lanes
        block = np.zeros(size + 8)
        skip = -block.ctypes.data % 64 // 8
        return block[skip : skip + size].reshape(count, self.equations.lanes)

    def _counts(self) -> np.ndarray:
        return np.zeros(self.starts, np.int64)

    def _record(self, times: np.ndarray, rows: int) -> np.ndarray:
        samples = np.full((rows, self.starts, len(times)), np.nan)
        times = np.ascontiguousarray(times, float)
        self.fields.update(
            times=times, time_count=len(times), taken=self._counts(), samples=samples
        )
        self.memory[NEXT_TIME] = times[0]
        return samples

    def add_samples(self, times: np.ndarray) -> np.ndarray:
        """The base rows at the given rising times: row, start, time."""
        self.before_commit.append(sampling.sample)
        return self._record(times, self.equations.base)

    def add_crossings(
        self,
        watchers: Sequence[tuple[int, np.ndarray, Any]],
        spacing: float,
        *,
        room: int,
        direction: int = 0,
        after: float = -math.inf,
        stop: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Crossings of each watcher's (row, initial value, level), and of levels `spacing` apart.

        Gives their count, and a log over start, crossing and (time, watcher, the base rows).
        """
        log = np.full((self.starts, room, 2 + self.equations.base), np.nan)
        self.fields.update(
            watchers=len(watchers),
            watcher_row=np.array([row for row, _, _ in watchers], np.int64),
            watcher_memory=len(self.memory),
            level_spacing=spacing,
            direction=direction,
            count_after=after,
            stop_at_crossing=stop,
            crossing_room=room,
            crossing_count=self._counts(),
            crossings=log,
        )
        for _, value, level in watchers:
            self.memory += crossings.first_levels(value, level, spacing)
        self.before_commit.append(crossings.watch)
        return self.fields["crossing_count"], log

    def add_impacts(
        self, term_rows: Sequence[int], searched_rows: Sequence[int], room: int, **layout: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Bounce off the gaps. `layout` is `gaps`, `coordinates`, `work_row` and `loss_row`.

        Gives the count, the caveats, and a log over start, impact and (time, each gap's impulse).
        """
        gaps = layout["gaps"]
        log = np.full((self.starts, room, 1 + gaps), np.nan)
        self.fields.update(
            layout,
            gap_row=np.array(searched_rows, np.int64),
            terms=self._rows(max(term_rows) + 1),
            term_row=np.array(term_rows, np.int64),
            choice=self._rows(gaps),
            touching=np.zeros(gaps, np.int64),
            caveats=self._counts(),
            impact_room=room,
            impact_count=self._counts(),
            impacts=log,
        )
        if searched_rows:
            self.before_commit.insert(0, impacts.guard)
        self.after_commit.insert(0, impacts.collide)
        return self.fields["impact_count"], self.fields["caveats"], log

    def add_totals(
        self, times: np.ndarray, *, orthogonal: bool = True, indicators_from: float | None = None
    ) -> np.ndarray:
        """Renormalise the tangents. Gives their totals at the given times: total, start, time."""
        k = self.equations.tangents
        totals = GROWTH + (k if indicators_from is None else 2 * k)
        self.memory += [0.0] * totals
        self.after_commit.append(tangents.renormalise)
        if indicators_from is not None:
            self.memory += list(np.eye(k).ravel())
            self.after_commit.append(tangents.indicate)
        self.after_commit.append(tangents.checkpoint)
        self.fields.update(
            orthogonal=orthogonal,
            totals=totals,
            earlier=self._rows(totals),
            triangle=self._rows(k * k),
            t_origin=indicators_from or 0.0,
            review=np.full(len(times), -1, np.int64),
        )
        return self._record(times, totals)

    def stop_when_precise(self, edges: np.ndarray, target_error: float) -> None:
        """End a start at the first row of block `edges` that gives errors within the target."""
        self.fields["review"][edges[:, -1]] = np.arange(len(edges)) * edges.shape[1]
        self.fields.update(edges=np.ascontiguousarray(edges, np.int64), target_error=target_error)

    def _stepping_fields(self, span: float) -> dict[str, Any]:
        equations, stepping, width = self.equations, self.stepping, self.equations.lanes
        implicit = METHODS[stepping.method]().implicit
        # A start is stalled when a budget of steps gains less than a second, or than all of a
        # shorter run, or than half of what its own dt allows.
        pace = min(span, 1.0, STEP_BUDGET * (stepping.dt or math.inf) / 2)
        step = steppers.implicit_step if implicit else steppers.explicit_step
        functions = {"step": step} | (
            {"interpolate": steppers.interpolate} if self.before_commit else {}
        )
        return _packed(stepping.method, equations.rows) | {
            **{name: compiled(function, width).address for name, function in functions.items()},
            "adaptive": stepping.tol is not None,
            "log_tol": math.log2(stepping.tol or 1),
            "first_step": stepping.dt or stepping.first_step,
            "longest_step": stepping.dt or 1e100,
            "error_weight": equations.error_weight,
            "error_cap": equations.error_cap,
            "step_budget": stepping.max_steps or STEP_BUDGET,
            "least_pace": math.inf if stepping.max_steps else pace,
        }

    def run(
        self,
        span: tuple[Any, Any],
        energy_scale: Any,
        rows: Sequence[Any],
        constants: Sequence[Any],
        report: Callable[[float], None],
        checkpointer: Checkpointer | None = None,
    ) -> Ends:
        """Run every start over its (t0, t_end). `report` gets the share done, and may raise."""
        equations, width, n = self.equations, self.equations.lanes, self.equations.rows
        columns = [*span, energy_scale, *rows, *constants, *self.memory]
        initial = np.empty((self.starts, len(columns)))
        for index, column in enumerate(columns):
            initial[:, index] = column
        final = np.full((self.starts, lanes.FINAL_HEAD + n), np.nan)

        f = self._stepping_fields(float(np.max(initial[:, 1] - initial[:, 0], initial=0)))
        sizes = {name: 1 for name, (_, kind) in FIELDS.items() if kind is RowType}
        sizes |= dict.fromkeys(("y", "trial", "y_next"), n)
        sizes |= dict.fromkeys(("now", "ahead"), len(MEASURES))
        sizes |= {"slopes": n * f["dense_stages"], "curve": equations.base * (f["degree"] + 1)}
        sizes |= {"estimates": 2 * n, "constants": len(constants), "memory": len(self.memory)}
        parts = np.split(self._rows(sum(sizes.values())), np.cumsum(list(sizes.values()))[:-1])
        f |= dict(zip(sizes, parts, strict=True)) | self.fields | dict(equations.functions)
        for name in ("rows", "base", "tangents", "dimension", "measures", "fed", "timed"):
            f[name] = getattr(equations, name)
        for name in OBSERVERS:
            addresses = [compiled(observer, width).address for observer in getattr(self, name)]
            f[name] = np.array([*addresses, 0], np.int64)
        f.update(
            fed_count=len(equations.fed),
            constant_count=len(constants),
            memory_count=len(self.memory),
            ending=np.zeros(width, np.int64),
            owner=np.zeros(width, np.int64),
            scratch=np.zeros(max(impulses.SCRATCH_SIZE, BLOCKS + 1)),
            curve_ready=np.zeros(1, np.int64),
            starts=self.starts,
            queue=np.zeros(SAMPLE_DUE + 1, np.int64),
            initial=initial,
            final=final,
            status=np.full(self.starts, Status.MISSING, np.int64),
        )
        self._run_in_slices(f, report, checkpointer)
        head, rest = final.T[: lanes.FINAL_HEAD], final.T[lanes.FINAL_HEAD :]
        return Ends(f["status"], *head, rest)  # type: ignore[call-arg]

    def _run_in_slices(
        self, f: dict[str, Any], report: Callable[[float], None], checkpointer: Checkpointer | None
    ) -> None:
        record = pack(f)
        kind = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)  # it releases the GIL
        advance = kind(compiled(lanes.advance, self.equations.lanes).address)
        # The lists of observers hold addresses, which mean nothing to another process.
        state = {k: v for k, v in f.items() if isinstance(v, np.ndarray) and k not in OBSERVERS}
        if checkpointer:
            checkpointer.restore(state)
        rounds = 256
        while True:
            began = time.perf_counter()
            advance(record.ctypes.data, rounds)
            if f["queue"][ENDED] == self.starts:
                return
            rounds = max(1, int(rounds * min(8, SLICE / (time.perf_counter() - began + 1e-9))))
            if checkpointer:
                checkpointer.offer(state)
            live = f["live"][0] > 0
            t0, t_end = f["initial"][f["owner"][live], :2].T
            under_way = np.sum((f["t"][0, live] - t0) / np.maximum(t_end - t0, 1e-300))
            report(float(f["queue"][ENDED] + under_way) / self.starts)
