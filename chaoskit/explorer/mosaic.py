"""The map of a view, filled in tile by tile from coarse to sharp. No start is computed twice."""

import functools
import itertools
import json
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from chaoskit import cache
from chaoskit.checks import collected_warnings
from chaoskit.explorer.plane import Plane
from chaoskit.explorer.surveys import recounted
from chaoskit.explorer.view import View
from chaoskit.explorer.worker import Report
from chaoskit.plotting.cells import read_cells
from chaoskit.plotting.colours import Style
from chaoskit.results.provenance import digests
from chaoskit.results.schema import ROLE
from chaoskit.starts.space import Space
from chaoskit.sweep.precision import finest_detail, with_precision
from chaoskit.sweep.settings import Settings

COARSEST = 16  # cells along a side
TILE_SECONDS = 0.25
NEW_SHARE = 0.75  # of a pass: the one before has computed the rest
NARROWEST_TILE, WIDEST_TILE = 8, 128  # cells along a side
LOOSER, LOOSEST = 100, 1e-3  # a second run's tol: there may be no tighter one
SAME_VALUE = 1e-3  # relative
ERROR_SHARE = 0.05  # of an exponent's own error, since its blocks end wherever a step does
PIECE = "@cell"  # the dimension of the starts that are run together


class Tile(NamedTuple):
    """Every `stride`-th cell of a box. Each stands for the cells up to the next."""

    stride: int
    box: tuple[slice, slice]


class Mosaic:
    def __init__(
        self, plane: Plane, view: View, verify: bool = False, before: "Mosaic | None" = None
    ) -> None:
        self.view, self.starts = view, view.starts()
        self.survey = plane.surveys.behind(view)
        self.space = Space(view.system, self.starts)
        self.dims = list(self.starts.sizes)
        self.shape = tuple(axis.cells for axis in view.axes)
        self.stride = 0  # of the sharpest picture that is whole, once there is one
        self.notes: list[str] = []
        self.settings = Settings.of(view.measure.function, view.t_max, view.options, view.system)
        self._check_tol = 0.0  # of a second run, in a deep zoom of a measure that has no `verify`
        self.arguments = self._arguments(verify)
        self.sample: Any = None  # the result of some cells, for its variables and attributes
        self.arrays: dict[str, np.ndarray] = {}
        self.known = np.zeros(self.shape, bool)
        self.values, self.kinds = np.full(self.shape, np.nan), np.zeros(self.shape, np.int8)
        self._filling, self._storing = threading.Lock(), threading.Lock()
        self._costs: list[tuple[float, int]] = []  # the seconds and the cells of each tile
        if before is not None:
            self._take_over(before)

    def _arguments(self, verify: bool) -> dict[str, Any]:
        """Those of every tile. Alone, a coarse one would choose a looser tolerance."""
        view, physics = self.view, self.settings.physics
        arguments = {**view.options, **view.measure.arguments}
        with collected_warnings() as self.notes:
            detail = finest_detail(self.space, physics, {})
            stepping = with_precision(physics, self.space, detail).stepping
        if detail is not None and "tol" in physics.left_open:
            arguments["tol"] = stepping.tol
        if "verify" in view.measure.takes and (verify or detail is not None):
            arguments["verify"] = True
        elif detail is not None and stepping.tol and not view.system.model.is_map:
            self._check_tol = min(LOOSER * stepping.tol, LOOSEST)
        elif detail is not None:
            self.notes.append("No second run checks these cells, so some may show round-off.")
        return arguments

    @property
    def is_verified(self) -> bool:
        return bool(self._check_tol or self.arguments.get("verify") or self.arguments.get("refine"))

    @property
    def family(self) -> str:
        """The same for two maps if a start has the same value in both."""
        view = self.view
        region = self.survey and self.survey.view.axes
        return cache.digest(
            repr([view.measure.analysis, view.measure.variable, view.system.params, region])
        )

    def _take_over(self, before: "Mosaic") -> None:
        """Keep the cells that the map shares with the one before it."""
        shifts = [a.shift_from(b) for a, b in zip(self.view.axes, before.view.axes, strict=True)]
        stepping = [[m.arguments.get(key) for key in ("tol", "verify")] for m in (self, before)]
        is_alike = (self.family, self.view.deep) == (before.family, before.view.deep)
        if not is_alike or stepping[0] != stepping[1]:
            return
        here, there = [], []
        for shift, size in zip(shifts, self.shape, strict=True):
            if shift is None or abs(shift) >= size:
                return
            here.append(slice(max(0, -shift), size - max(0, shift)))
            there.append(slice(max(0, shift), size - max(0, -shift)))
        with before._storing:
            if before.sample is not None:
                self._allocate(before.sample)
                self._costs = before._costs[-64:]
                for new, old in zip(self._planes, before._planes, strict=True):
                    new[tuple(here)] = old[tuple(there)]

    @property
    def _planes(self) -> list[np.ndarray]:
        return [*self.arrays.values(), self.values, self.kinds, self.known]

    def _allocate(self, sample: xr.Dataset) -> None:
        self.sample = sample
        self.arrays = {
            str(name): np.zeros((*self.shape, *array.shape[1:]), array.dtype)
            for name, array in sample.data_vars.items()
            if PIECE in array.dims
        }

    def fill(self, report: Report, show: Callable[[Tile], None] = lambda tile: None) -> None:
        """Compute what is missing. `show` gets each tile, and `stride` follows each pass."""
        if self.survey is not None:
            self.arguments["attractors"] = self.survey.result(report)
        halvings = max(0, int(math.log2(max(self.shape) / COARSEST)))

        def compute(tile: Tile) -> None:
            self._compute(tile, report)
            show(tile)

        with self._filling, ThreadPoolExecutor(self.settings.workers, "chaoskit-tile") as threads:
            for stride in (2**n for n in range(halvings, -1, -1)):
                if not 0 < self.stride <= stride:
                    list(threads.map(compute, self._tiles(stride)))
                    self.stride = stride

    def _tiles(self, stride: int) -> Iterator[Tile]:
        """From the middle outwards, each about as long as a user likes to wait."""
        side = 2.0 * COARSEST  # the first pass is one tile
        if self.stride:
            seconds, cells = np.sum(self._costs or [(TILE_SECONDS, COARSEST**2)], axis=0)
            affordable = math.sqrt(TILE_SECONDS * cells / seconds / NEW_SHARE)
            side = min(affordable, max(self.shape) / stride / 2, WIDEST_TILE)
        width = stride * max(2 ** round(math.log2(side)), NARROWEST_TILE)
        corners = itertools.product(*(range(0, size, width) for size in self.shape))
        middle = [(size - width) / 2 for size in self.shape]
        for i, j in sorted(corners, key=lambda corner: math.dist(corner, middle)):
            yield Tile(stride, (slice(i, i + width, stride), slice(j, j + width, stride)))

    @functools.cached_property
    def _mirror(self) -> tuple[int, ...]:
        """The axes whose reversal gives a start with the same outcome."""
        return self.space.mirror_axes() if self.view.measure.analysis == "flip_time" else ()

    def _compute(self, tile: Tile, report: Report) -> None:
        report(0.0)
        cells = tuple(
            box.start + tile.stride * index
            for box, index in zip(tile.box, np.nonzero(~self.known[tile.box]), strict=True)
        )
        if not len(cells[0]):
            return
        picks = {dim: xr.Variable(PIECE, at) for dim, at in zip(self.dims, cells, strict=True)}
        starts = xr.Dataset({
            name: variable.isel(picks, missing_dims="ignore")
            for name, variable in self.starts.variables.items()
            if name not in self.space.offsets
        })  # fmt: skip
        view, began = self.view, time.perf_counter()
        with collected_warnings():  # the map marks the starts that failed
            arguments = self.arguments | {"n_jobs": 1, "progress": report}
            piece = view.measure.function(view.system, starts, view.t_max, **arguments)
            if self._check_tol:
                arguments |= {"tol": self._check_tol, "method": piece.attrs["method"]}
                second = view.measure.function(view.system, starts, view.t_max, **arguments)
                piece["trusted"] = _agreement(piece, second, view.measure.variable)
        if self.sample is not None:  # the first may have compiled
            self._costs.append((time.perf_counter() - began, len(cells[0])))
        self._store(cells, piece)

    def _store(self, cells: tuple[np.ndarray, ...], piece: xr.Dataset) -> None:
        variable = self.view.measure.variable
        first = piece.isel(dict.fromkeys(piece[variable].dims[1:], 0))
        shown = read_cells(first, variable, Style(trusted="trusted" in piece))
        images = tuple(
            self.shape[axis] - 1 - at if axis in self._mirror else at
            for axis, at in enumerate(cells)
        )
        with self._storing:
            if self.sample is None:
                self._allocate(piece)
            elif piece.sizes.get("attractor", 0) > self.sample.sizes.get("attractor", 0):
                self.sample = piece  # escape is listed only where a start escaped
            parts = [*(piece[name].values for name in self.arrays), shown.values, shown.kinds, True]
            for place in [cells, images] if self._mirror else [cells]:
                for plane, part in zip(self._planes, parts, strict=True):
                    plane[place] = part

    def result(self) -> xr.Dataset:
        """The sharpest picture that is whole, as one call of the analysis would give it."""
        every = slice(None, None, self.stride)
        space = Space(self.view.system, self.starts.isel(dict.fromkeys(self.dims, every)))
        coords = space.coordinates()
        attrs = {"starts": json.dumps(digests(coords)), "start_sizes": json.dumps(space.sizes)}
        variables = {name: array.variable for name, array in self.sample.data_vars.items()}
        for name, plane in self.arrays.items():
            dims = (
                *(space.coordinate_name(str(dim)) for dim in self.dims),
                *variables[name].dims[1:],
            )
            variables[name] = xr.Variable(dims, plane[every, every].copy(), variables[name].attrs)
        own = {name: c.variable for name, c in self.sample.coords.items() if ROLE not in c.attrs}
        result = xr.Dataset(variables, coords | own, self.sample.attrs | attrs)
        return recounted(result) if self.view.measure.analysis == "basins" else result


def _agreement(first: xr.Dataset, second: xr.Dataset, variable: str) -> xr.Variable:
    error = first[f"{variable}_error"].values if first.attrs["analysis"] == "lyapunov" else 0
    slack = np.nan_to_num(ERROR_SHARE * error, posinf=0)
    same = np.isclose(first[variable], second[variable], SAME_VALUE, slack, equal_nan=True)
    about = {"long_name": "a second run agrees", "units": "1"}
    return xr.Variable(PIECE, same.reshape(len(same), -1).all(axis=1), about)
