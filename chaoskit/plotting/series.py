"""Lines that follow runs through time: trajectories, histories and separations."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from chaoskit.angles import wrapped
from chaoskit.engine.codes import Status
from chaoskit.plotting.colours import FAMILY, GUIDE, LINES
from chaoskit.plotting.curves import value_axis
from chaoskit.plotting.labels import label_axis, measurement, value_text, with_unit
from chaoskit.plotting.paths import cut_at_turns, is_sparse, just_after, turns_over
from chaoskit.plotting.reading import are_places, json_attribute, varying
from chaoskit.plotting.rulers import Ruler
from chaoskit.plotting.selection import Request, entry_names, facets, rows, thinned
from chaoskit.plotting.sheet import WIDE, Sheet, say
from chaoskit.plotting.walls import LABEL, WallPatch, walls_in
from chaoskit.results.schema import is_own_dim

MOST_LINES = 128
MOST_IMPACTS = 400  # marked on one run: more would paint it over
LONG_RUN = 20_000  # samples, beyond which a line must be fine to show its structure
RUNAWAY = 5  # times the usual size, beyond which a run that diverged is not drawn
ROUND_OFF = 1e-12  # of the largest variable with the same unit


class Runs:
    """The runs of a variable over time, coloured by their first dimension."""

    def __init__(self, result: xr.Dataset, variable: str, sheet: Sheet) -> None:
        dims = [str(dim) for dim in result[variable].dims if dim != "time"]
        self.result = result = thinned(result, dims, MOST_LINES, sheet)
        self.notes, self.described = sheet.notes, json_attribute(result, "system_description")
        self.like, self.dim = result[variable], next(iter(dims), None)
        self.count = self.like.size // result.sizes["time"]
        groups = 1 if self.dim is None else result.sizes[self.dim]
        self.group = np.arange(self.count) // (self.count // groups)
        self.colours: list[Any] = list(LINES[:groups])
        self.names: list[str] = []
        self.gradient: tuple[Ruler, Normalize] | None = None
        if self.dim == "member" and not varying(result, "member"):
            self.colours, self.group = [LINES[0]], 0 * self.group
        elif self.dim is not None and groups <= len(LINES):
            self.names = entry_names(result, self.dim, range(groups))
        elif self.dim is not None:
            ruler = Ruler.of(result, self.dim)
            norm = (LogNorm if ruler.log else Normalize)(
                np.nanmin(ruler.places), np.nanmax(ruler.places)
            )
            self.colours, self.gradient = list(FAMILY(norm(ruler.places))), (ruler, norm)
        status = self.rows("status")[:, 0] if "status" in result else np.zeros(self.count)
        self.drifted, self.diverged = status == Status.DRIFTED, status == Status.DIVERGED

    def rows(self, name: str) -> np.ndarray:
        return rows(self.result, name, self.like, "time")

    def draw(self, ax: Axes, x: str, y: str, **look: Any) -> np.ndarray:
        """A line for each run, dotted if its energy drifted. Returns the values of `y`."""
        across, up = self.rows(x), self.rows(y)
        if self.diverged.any():  # its last samples would flatten everything before them
            across, up = (np.where(self._runaway(v), np.nan, v) for v in (across, up))
        faint: dict[str, Any] = (
            {"linewidth": 1.1} if self.count <= len(LINES) else {"linewidth": 0.7, "alpha": 0.7}
        )
        marks = self._impacts(across, up)
        if self._is_dotted(x, y, across, up):
            size = float(np.clip(20 * up.size**-0.3, 0.6, 4))
            faint = {"linestyle": "none", "marker": "o", "markersize": size, "markeredgewidth": 0}
            faint["rasterized"] = up.size > 5000
        elif up.shape[1] > LONG_RUN:
            look = look | {"linewidth": 0.35}
        # Against time an angle shows its turns. In a portrait they would only repeat the picture.
        wraps = [
            x != "time" and name in self.described.get("angles", ()) and turns_over(values)
            for name, values in ((x, across), (y, up))
        ]
        for run in range(self.count):
            line = across[run], up[run]
            line = cut_at_turns(*line) if wraps[0] else line
            line = cut_at_turns(*line[::-1])[::-1] if wraps[1] else line
            own: dict[str, Any] = {
                "color": self.colours[self.group[run]],
                "linestyle": ":" if self.drifted[run] else "-",
            }
            ax.plot(*line, **(own | faint | look))
        label_axis(ax.xaxis, self.result[x])
        if any(wraps):
            self.notes.append("angles wrapped to ±π")
            ax.set(**{f"{s}lim": (-np.pi, np.pi) for s, w in zip("xy", wraps, strict=True) if w})
        if not np.isfinite(up).any():
            say(ax, "no start has values")
        if x == "time":
            ax.set_xmargin(0)
        if marks:
            ax.plot(
                *(wrapped(at) if wrap else at for at, wrap in zip(marks, wraps, strict=True)), "o",
                markersize=2.5, color="#333333", markeredgewidth=0, gid="impacts", zorder=3,
            )  # fmt: skip
        return up

    def add_walls(self, ax: Axes, planes: list[tuple[str, str]]) -> None:
        """The walls as they stand at the end. `planes` are the pairs of variables that show."""
        for walls in walls_in(self.result, planes):
            WallPatch(ax, walls, float(self.result["time"][-1]), GUIDE)
            self.notes += ["walls as at the end"] * walls.moves

    def _is_dotted(self, x: str, y: str, across: np.ndarray, up: np.ndarray) -> bool:
        """Whether lines between the samples would show a motion that never happened."""
        times, attrs = self.result["time"].values, self.result.attrs
        if attrs.get("method") == "map":
            return x != "time"
        is_motion = attrs.get("analysis") == "simulate" or y in self.described.get(
            "coordinates", ()
        )
        if not is_motion or not any(
            is_sparse(times, values) and not self._is_noise(name, values)
            for name, values in ((x, across), (y, up))
        ):
            return False
        self.notes.append(
            f"dots: {len(times):,} samples are too few to join, so try times={10 * len(times) - 9}"
        )
        return True

    def _is_noise(self, name: str, values: np.ndarray) -> bool:
        """Whether a variable is round-off beside those that have its unit."""
        unit = self.result[name].attrs.get("units")
        alike = [
            v for v in self.result.values() if "time" in v.dims and v.attrs.get("units") == unit
        ]
        largest = max((float(abs(v).max()) for v in alike), default=0.0)
        return bool(np.nanmax(np.abs(values)) < ROUND_OFF * largest)

    def _runaway(self, values: np.ndarray) -> np.ndarray:
        """Where a run that diverged is far beyond the usual size of all the runs."""
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
        usual = np.quantile(sizes, 0.9) if sizes.size else 0
        return self.diverged[:, None] & (np.abs(values) > RUNAWAY * usual)

    def _impacts(self, across: np.ndarray, up: np.ndarray) -> list[np.ndarray]:
        """Where a lone run is just after each of its impacts."""
        if self.count > 1 or "impact_time" not in self.result:
            return []
        times, hits = self.result["time"].values, self.result["impact_time"].values.ravel()
        hits = hits[(hits >= times.min()) & (hits <= times.max())]
        if not 0 < hits.size <= MOST_IMPACTS:
            return []
        order = np.argsort(times)
        return [
            hits if np.array_equal(row, times) else just_after(times[order], row[order], hits)
            for row in (across[0], up[0])
        ]

    def explain(self, sheet: Sheet, more: list[Any] | None = None) -> None:
        """The legend, and the colour bar of many runs."""
        handles: list[Any] = [
            Line2D([], [], color=c, label=n) for c, n in zip(self.colours, self.names, strict=False)
        ]
        lines = [line for ax in sheet.axes for line in ax.lines]
        if any(line.get_gid() == "impacts" for line in lines):
            handles.append(
                Line2D([], [], linestyle="none", marker=".", color="#333333", label="impact")
            )
        if any(patch.get_gid() == LABEL for ax in sheet.axes for patch in ax.patches):
            handles.append(Patch(facecolor=(GUIDE, 0.18), edgecolor=GUIDE, label=LABEL))
        if self.drifted.any():
            handles.append(Line2D([], [], linestyle=":", color=GUIDE, label="energy drifted"))
        if self.gradient is not None:
            ruler, norm = self.gradient
            bar = sheet.axes[0].figure.colorbar(
                ScalarMappable(norm, FAMILY), ax=sheet.axes, aspect=30, pad=0.02
            )
            ruler.apply(bar.ax, "y")
        sheet.legend(handles + (more or []))


def plot_series(request: Request, sheet: Sheet) -> None:
    """A variable against time, or against another variable."""
    variable, x = request.variable, request.x if request.x in request.result.data_vars else "time"
    own = [dim for dim in request.free_dims if is_own_dim(request.result, dim)]
    starts = [dim for dim in request.free_dims if dim not in own]
    starts.sort(key=lambda dim: -request.result.sizes[dim])
    # One panel tells either the starts or the exponents apart by colour.
    parts = facets(request, own + ([] if {"exponent", "order"} & set(own) else starts[:1]), sheet)
    axes = sheet.panels(len(parts), WIDE, share=True)
    for ax, part in zip(axes, parts.values(), strict=True):
        runs = Runs(part, variable, sheet)
        values = runs.draw(ax, str(x), variable)
        if x != "time":
            equal_lengths(ax, part, str(x), variable)
            label_axis(ax.xaxis, part[x], is_settled=True)
        value_axis(ax, part[variable], values, request.style)
        runs.add_walls(ax, [(str(x), variable)])
        more = []
        if variable == "separation" and x == "time":
            more = _draw_fits(ax, runs, len(parts) == 1)
        elif variable == "lyapunov_history" and "lyapunov_error" in part:
            more = _draw_estimates(ax, runs, len(parts) == 1)
    sheet.name_facets(list(parts))
    runs.explain(sheet, more)


def equal_lengths(ax: Axes, result: xr.Dataset, x: str, y: str) -> None:
    """Keep the shape of a path in space."""
    units = {result[name].attrs.get("units") for name in (x, y)}
    is_alike = len(units) == 1 and 0.2 * ax.dataLim.width < ax.dataLim.height < 5 * ax.dataLim.width
    if units == {"m"} or (is_alike and are_places(result, x, y)):
        ax.set_aspect(
            "equal", "box" if len(ax.get_shared_x_axes().get_siblings(ax)) > 1 else "datalim"
        )


def _draw_fits(ax: Axes, runs: Runs, is_alone: bool) -> list[Any]:
    """The threshold, and for each start the median of its members' straight lines."""
    threshold = json_attribute(runs.result, "arguments").get("threshold", 1.0)
    handles = [ax.axhline(threshold, color=GUIDE, linestyle="-.", linewidth=0.9, label="threshold")]
    if not {"growth_rate", "growth_offset"} <= set(runs.result) or runs.gradient is not None:
        return handles
    fits = np.hstack([runs.rows("growth_rate"), runs.rows("growth_offset")])
    # The fit is on the run's own clock, which in a run backwards is minus the time.
    way = -1 if runs.result.attrs.get("t_max", 0) < runs.result.attrs.get("t0", 0) else 1
    times = way * runs.result["time"].values
    for group in range(len(runs.colours)):
        usable = fits[(runs.group == group) & np.isfinite(fits).all(axis=1)]
        if not len(usable):
            continue
        rate, offset = np.median(usable, axis=0)
        end = (np.log(threshold) - offset) / rate if rate > 0 else np.inf
        span = np.array([times.min(), np.clip(end, times.min(), times.max())])
        slope = with_unit(f"slope {value_text(float(rate), 3)}", runs.result["growth_rate"])
        slope = slope if is_alone else "slope"
        colour = runs.colours[group] if runs.names else LINES[1]
        (line,) = ax.plot(
            way * span, np.exp(offset + rate * span), "--", color=colour, linewidth=1.8, zorder=3
        )
        if not runs.names:
            line.set_label(f"{'median ' * (len(usable) > 1)}fitted {slope}")
            handles.append(line)
        elif is_alone:
            runs.names[group] += f": {slope}"
    return handles


def _draw_estimates(ax: Axes, runs: Runs, is_alone: bool) -> list[Any]:
    """Each final estimate, as a band of one standard error."""
    if "lyapunov" not in runs.result or runs.gradient is not None:
        return []
    handles = []
    finals, errors = runs.rows("lyapunov")[:, 0], runs.rows("lyapunov_error")[:, 0]
    for run in np.flatnonzero(np.isfinite(finals)):
        band = ax.axhspan(
            finals[run] - errors[run], finals[run] + errors[run],
            color=runs.colours[runs.group[run]], alpha=0.2, linewidth=0,
        )  # fmt: skip
        text = with_unit(measurement(finals[run], errors[run]), runs.result["lyapunov"])
        if is_alone and runs.names:
            runs.names[runs.group[run]] += f": {text}"
        elif is_alone:
            band.set_label(text)
            handles.append(band)
    return handles
