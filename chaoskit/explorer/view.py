"""What the explorer looks at, and the analyses that answer for a map or for one start in it."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from chaoskit.analysis.compare import compare
from chaoskit.analysis.flip_time import flip_time
from chaoskit.analysis.lyapunov import lyapunov
from chaoskit.analysis.simulate import simulate
from chaoskit.checks import finite, unknown
from chaoskit.plotting.animation.scene import Scene, read_scene
from chaoskit.plotting.labels import measurement
from chaoskit.plotting.reading import flags
from chaoskit.starts.forms import Starts, grid
from chaoskit.starts.space import Space
from chaoskit.systems.builtin.base import Showcase
from chaoskit.systems.system import System

Report = Callable[[float], None]
Limits = tuple[tuple[float, float], ...]

COARSEST = 16  # cells along a side
TWIN_GAP = 1e-6
LONGEST_PLAY = 100.0  # s


class Measure(NamedTuple):
    title: str
    analysis: Callable[..., xr.Dataset]
    finest: int  # cells along a side, unless the starts say: a flip ends its run, and is cheap


# By the result's variable that the map shows.
MEASURES = {
    "flip_time": Measure("flip time", flip_time, 512),
    "lyapunov": Measure("Lyapunov exponent", lyapunov, 256),
    "horizon": Measure("horizon", compare, 256),
}


@dataclass(frozen=True)
class View:
    """A rectangle of starts and a measure. It never changes, so a thread can keep it."""

    system: System
    axes: tuple[str, ...]
    limits: Limits
    fixed: Mapping[str, float]  # the other initial values
    cells: tuple[int, ...] | None
    measure: str
    t_max: float
    options: Mapping[str, Any]

    @classmethod
    def of(
        cls, system: System, starts: Starts | None, t_max: float | None, measure: str,
        options: Mapping[str, Any],
    ) -> "View":  # fmt: skip
        if measure not in MEASURES:
            raise ValueError(unknown("measure", measure, MEASURES))
        showcase = getattr(system, "showcase", None)
        space = Space(system, _showcase_plane(system, showcase) if starts is None else starts)
        swept = {name: v for name, v in space.values.items() if v.ndim}
        if len(swept) != 2 or len({v.dims for v in swept.values()}) != 2 or len(space.dims) != 2:
            raise ValueError(
                f"explore needs starts with two axes, not {len(space.dims)}: give "
                "grid(a=np.linspace(...), b=np.linspace(...)), or two --sweep options"
            )
        limits = tuple((float(v.values.min()), float(v.values.max())) for v in swept.values())
        for name, (low, high) in zip(swept, limits, strict=True):
            if not 0 < high - low < math.inf:
                raise ValueError(f"the axis {name} must span a finite range, not {low} to {high}")
        fixed = {name: float(v.values) for name, v in space.values.items() if not v.ndim}
        params = {name: fixed.pop(name) for name in system.params if name in fixed}
        cells = None if starts is None else tuple(v.size for v in swept.values())
        if t_max is None:
            t_max = (showcase or Showcase).t_max
        system = system.with_params(**params)
        view = cls(system, tuple(swept), limits, fixed, cells, measure, t_max, options)
        space.check(view.t0)
        return view if measure in view.measures else replace(view, measure=view.measures[0])

    @property
    def t0(self) -> float:
        return finite("t0", self.options.get("t0") or 0)

    @property
    def measures(self) -> list[str]:
        return [name for name in MEASURES if name != "flip_time" or self.system.model.flip_angles]

    def maps(self, report: Report) -> Iterator[xr.Dataset]:
        """The map, again and again with twice the cells along each side."""
        measure = MEASURES[self.measure]
        finest = self.cells or (measure.finest,) * 2
        # One core is left to the window.
        options = {**self.options, "n_jobs": self.options.get("n_jobs") or -2, "progress": report}
        for halvings in range(max(0, int(math.log2(max(finest) / COARSEST))), -1, -1):
            centres = {
                name: np.linspace(low, high, 2 * max(2, cells >> halvings) + 1)[1::2]
                for name, (low, high), cells in zip(self.axes, self.limits, finest, strict=True)
            }
            starts = grid(**centres, **self.fixed)
            yield measure.analysis(self.system, starts, self.t_max, **options)

    def probe(self, point: tuple[float, ...], report: Report) -> Iterator[Scene | tuple[str, str]]:
        """The motion of one start and its twin, and then each fact about it as (name, text)."""
        system, t_max, moved = self.system, self.t_max, self.axes[0]
        start = {**self.fixed, **dict(zip(self.axes, point, strict=True))}
        options: Any = {**self.options, "n_jobs": 1, "client": None, "progress": report}
        Space(system, start).check(self.t0)  # alone, an invalid start is an error that says why
        twin = {moved: start[moved] + TWIN_GAP}
        pair = xr.Dataset({**start, moved: ("start", [twin[moved], start[moved]])})
        end = min(t_max, self.t0 + LONGEST_PLAY)
        motion = simulate(system, pair, end, **options)
        if (status := motion["status"][1]) > 0:
            yield "status", flags(status)[int(status)]
        if np.isfinite(motion[system.variables[0]]).all():
            yield read_scene(motion)

        def when(time: xr.DataArray) -> str:
            return f"not by {t_max:g} s" if np.isposinf(time) else f"{time.item():.3f} s"

        if "flip_time" in self.measures:
            flip = flip_time(system, start, t_max, **options)
            yield "flip time", "cannot flip" if flip["forbidden"] else when(flip["flip_time"])
        exponent = lyapunov(system, start, t_max, **options).squeeze("exponent")
        rate = measurement(float(exponent["lyapunov"]), float(exponent["lyapunov_error"]))
        verdict = flags(exponent["verdict"]).get(int(exponent["verdict"]), "failed")
        yield "exponent", f"{rate} /s, {verdict}"
        if "energy_drift" in motion:
            yield "energy error", f"{float(motion['energy_drift'][1]):.1e} (relative)"
        yield "twin parts", when(compare(system, start, t_max, against=twin, **options)["horizon"])

    def shuffled(self, rng: np.random.Generator) -> System:
        """The system with random masses and lengths. Derived defaults follow them."""
        system, usual = self.system, self.system.params
        for name, value in usual.items():
            sized = system.model.unit(name) in ("kg", "m") and name not in self.axes
            if sized and system.params[name] == value:
                with suppress(ValueError):  # such as a jack too large for its box
                    drawn = float(f"{value * 2.5 ** rng.uniform(-1, 1):.3g}")
                    system = system.with_params(**{name: drawn})
        return system

    def stops(self, name: str) -> list[float]:
        """The values that a parameter's slider offers: up to three times its own, where allowed."""
        value = self.system.params[name]
        allowed = []
        for stop in np.linspace(min(0, 3 * value), abs(3 * value) or 1, 61).tolist():
            with suppress(ValueError):
                allowed.append(self.system.with_params(**{name: float(f"{stop:.12g}")}).given[name])
        return allowed


def _showcase_plane(system: System, showcase: Showcase | None) -> Starts:
    if showcase is None or not isinstance(system, System):
        return {}
    known = [*system.variables, *system.params]
    plane = {name: list(ends) for name, ends in showcase.plane.items() if name in known}
    if len(plane) < 2:  # a chain of one link
        plane[system.model.velocities[0]] = [-10.0, 10.0]
    return plane | {k: v for k, v in showcase.start.items() if k in known and k not in plane}
