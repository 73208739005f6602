"""A variable over the starts: a curve, a map or a scatter, as its dimensions suggest."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from chaoskit.plotting.attractors import MOST_IN_LEGEND, basin_swatches, mark_attractors
from chaoskit.plotting.cells import is_basin, swatches
from chaoskit.plotting.curves import plot_curves
from chaoskit.plotting.labels import value_text
from chaoskit.plotting.maps import Map, common_scale, read_map
from chaoskit.plotting.reading import code_of, is_table, spread, text_labels, varying
from chaoskit.plotting.rulers import MOST_NAMES
from chaoskit.plotting.selection import Request, facets
from chaoskit.plotting.sheet import SQUARE, Sheet
from chaoskit.results.schema import is_own_dim

STIPPLES = 48  # along each axis
MOST_NUMBERS, LONGEST_SIDE = 100, 18  # of a matrix whose entries are written out


def plot_field(request: Request, sheet: Sheet) -> None:
    result, free = request.result, request.free_dims
    if request.y == request.variable:  # the values themselves go on the y axis
        request = replace(request, y=None)
        x = request.axis("x") or max(free, key=result.sizes.__getitem__, default=None)
        plot_curves(request, sheet, x)
        return
    x, y = request.axis("x"), request.axis("y")
    if x is not None and x == y:
        raise ValueError(f"x and y are both {x!r}: name two different axes")
    taken = [request.dim(name) for name in (x, y) if name]
    starts = [dim for dim in free if not is_own_dim(result, dim)]
    if not starts and "wrt" in free:
        starts = free[::-1]  # a Jacobian has a column for each cause
    tables = [dim for dim in starts if is_table(result, dim)]
    axes = [dim for dim in starts if dim not in tables]
    # The longest two, in their order; energy is rather a facet than an axis.
    ranked = sorted(axes, key=lambda dim: (dim == "energy_0", -result.sizes[dim]))
    spare = [dim for dim in ranked if dim not in taken][: 2 - len(taken)]
    spare.sort(key=axes.index)
    if len(taken) == 1 and (taken[0] in tables or is_own_dim(result, taken[0])):
        spare = []
    if tables and not taken and (not axes or (len(axes) == 1 and result.sizes[axes[0]] <= 6)):
        is_named = text_labels(result, tables[0]) and result.sizes[tables[0]] <= MOST_NAMES
        spare = tables[:1] if is_named else varying(result, tables[0])[:2]
    if y and not x and not spare:
        spare = [name for name in varying(result, taken[0]) if name != y][:1]
        if not spare:
            raise ValueError(
                f"y={request.y!r} needs a second axis for x; for a curve, give it as x"
            )
    x = x or (spare.pop(0) if spare else None)
    y = y or (spare.pop(0) if spare else None)
    if x and y:
        plot_maps(request, sheet, x, y)
    else:
        plot_curves(request, sheet, x or next(iter(free), None))


def plot_maps(request: Request, sheet: Sheet, x: str, y: str) -> None:
    parts = facets(request, {request.dim(x), request.dim(y)}, sheet)
    maps = [read_map(part, request.variable, x, y, request.style) for part in parts.values()]
    scale, counts = common_scale(maps, request.style)
    axes = sheet.panels(len(maps), SQUARE, share=True)

    markers = []
    for ax, one, part in zip(axes, maps, parts.values(), strict=True):
        one.draw(ax, scale)
        if request.variable == "lyapunov" and "verdict" in part:
            markers += _stipple(ax, one, part["verdict"])
        if one.x.names and one.y.names:
            ax.set_ylim(ax.get_ylim()[::-1])  # a matrix reads from the top
            if one.array.size <= MOST_NUMBERS and max(one.array.shape) <= LONGEST_SIDE:
                _write_numbers(ax, one, one.cells.paint(scale))
    if (step := max(maps[0].steps.values())) > 1:
        sheet.notes.append(f"one cell in {step} is drawn along an axis, and all are counted")
    sheet.name_facets(list(parts))
    names: list[Any] = []
    if is_basin(request.array) and len(scale.codes) <= MOST_IN_LEGEND:
        names = basin_swatches(maps, scale)
        marks = [
            mark_attractors(ax, one, request.result) for ax, one in zip(axes, maps, strict=True)
        ]
        markers = marks[0]
    elif any(one.cells.finite.size for one in maps):
        scale.bar(axes)
    sheet.legend([*names, *swatches(counts), *markers[:1]])


def _stipple(ax: Axes, one: Map, verdict: xr.DataArray) -> list[Line2D]:
    """Dots over the cells whose exponent has not converged, on a lattice that hides little."""
    verdicts = verdict.variable.compute().set_dims(one.array.sizes).values
    doubtful = verdicts == code_of(verdict, "not converged")
    lattice = [spread(size, STIPPLES ** (3 - doubtful.ndim)) for size in doubtful.shape]
    hits = np.nonzero(doubtful[np.ix_(*lattice)])
    at = {dim: some[hit] for dim, some, hit in zip(one.array.dims, lattice, hits, strict=True)}
    if not hits[0].size:
        return []
    return ax.plot(
        one.x.places[at[one.x.dim]], one.y.places[at[one.y.dim]], "o", markersize=2.4,
        markerfacecolor="white", markeredgecolor="black", markeredgewidth=0.4,
        label="not converged",
    )  # fmt: skip


def _write_numbers(ax: Axes, one: Map, pixels: np.ndarray) -> None:
    digits = 3 if len(one.x.places) < 8 else 2
    for index, value in np.ndenumerate(one.cells.values):
        at = dict(zip(one.array.dims, index, strict=True))
        if np.isfinite(value):
            is_dark = pixels[index][:3] @ [0.3, 0.59, 0.11] < 128
            ax.text(
                at[one.x.dim], at[one.y.dim], value_text(float(value), digits),
                ha="center", va="center", color="white" if is_dark else "black",
                fontsize=min(10, 75 / len(one.x.places)),
            )  # fmt: skip
