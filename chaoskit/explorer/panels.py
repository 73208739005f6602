"""The explorer's two pictures: the map, and the motion of one start in it."""

import textwrap
import time
from collections.abc import Callable
from typing import Any

import xarray as xr
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from chaoskit.explorer.view import TWIN_GAP, Limits, View
from chaoskit.plotting.animation.scene import Scene
from chaoskit.plotting.animation.stage import THEMES, Stage
from chaoskit.plotting.cells import swatches
from chaoskit.plotting.colours import Style
from chaoskit.plotting.labels import label_axis, plain, pretty, unit_of, value_text
from chaoskit.plotting.maps import common_scale, read_map

THEME = THEMES["light"]
TRAIL = 1.0  # s
NARROWEST = 1e-11  # of an axis's values: beyond it, float64 cannot tell the cells apart


def unit(view: View, name: str) -> str:
    return unit_of(xr.DataArray(attrs={"units": view.system.model.unit(name)}))


class MapPanel:
    def __init__(self, figure: Figure, view: View) -> None:
        self.ax = figure.add_axes((0.075, 0.33, 0.36, 0.6), box_aspect=1)
        self.limits = view.limits
        self.ax.set_title("computing (the first time, compiling too)", size=11)
        self.result: xr.Dataset | None = None
        self.drawn: list[Any] = []
        ring: dict[str, Any] = {"mfc": "none", "mec": "#00e0ff", "mew": 2.2, "ms": 11}
        (self.marker,) = self.ax.plot([], [], "o", scalex=False, scaley=False, **ring)

    @property
    def limits(self) -> Limits:
        ends = self.ax.get_xlim(), self.ax.get_ylim()
        return tuple((float(low), float(high)) for low, high in ends)

    @limits.setter
    def limits(self, limits: Limits) -> None:
        self.ax.set(xlim=limits[0], ylim=limits[1])

    def zoom(self, about: tuple[float, float], factor: float) -> None:
        """Scale the view, keeping the start `about` where it is on the screen."""
        limits = tuple(
            (at + factor * (low - at), at + factor * (high - at))
            for at, (low, high) in zip(about, self.limits, strict=True)
        )
        if all(high - low > NARROWEST * max(abs(low), abs(high)) for low, high in limits):
            self.limits = limits

    def show(self, result: xr.Dataset, view: View) -> None:
        ax, limits, self.result = self.ax, self.limits, result
        own = {dim: 0 for dim in ("exponent", "member") if dim in result.dims}
        x, y = (f"{name}_0" if name in view.system.variables else name for name in view.axes)
        cells = read_map(result.isel(own), view.measure, x, y, Style())
        scale, counts = common_scale([cells], Style())
        for artist in self.drawn:
            artist.remove()
        bar = ax.inset_axes((1.03, 0, 0.04, 1))
        scale.bar([ax], bar)
        self.drawn = [cells.draw(ax, scale), bar]
        self.drawn[0].set_mouseover(False)  # the toolbar would show a cell's colour as its value
        if marks := swatches(counts):
            place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.105)}
            self.drawn.append(ax.legend(handles=marks, ncols=3, frameon=False, fontsize=9, **place))
        # Drawing fits the axes to the cells, but the user may have moved on since.
        self.limits = limits
        ax.set_box_aspect(1)
        size = " × ".join(str(result.sizes[name]) for name in (x, y))
        ax.set_title(f"{plain(view.system.name)}, {view.t_max:g} s, {size} starts", size=11)


class MotionPanel:
    """Plays a scene by the wall clock, so that a slow frame costs smoothness and not speed."""

    def __init__(self, figure: Figure) -> None:
        self.ax = figure.add_axes((0.6, 0.4, 0.36, 0.53), box_aspect=1)
        self.ax.set_axis_off()
        self.clock: Callable[[], float] = time.monotonic
        self.stage: Stage | None = None
        self.played, self.last_frame, self.paused = 0.0, 0.0, False
        self.facts: dict[str, str] = {}
        self.heading = figure.text(0.78, 0.94, "", ha="center", size=11)
        self.columns = [
            figure.text(x, 0.325, "", va="top", ha=side, color=colour, linespacing=1.4)
            for x, side, colour in ((0.73, "right", THEME.faint), (0.74, "left", THEME.ink))
        ]

    def expect(self, view: View, point: tuple[float, ...]) -> None:
        """Empty the panel for a new start."""
        self.ax.clear()
        self.ax.set_axis_off()
        self.stage, self.facts = None, {}
        values = (
            f"{pretty(name)} = {value_text(value, 6)} {unit(view, name)}"
            for name, value in zip(view.axes, point, strict=True)
        )
        self.heading.set_text(",  ".join(text.strip() for text in values))
        self._write_facts()

    def receive(self, item: Scene | tuple[str, str] | Exception) -> None:
        if isinstance(item, Scene):
            self._play(item)
        else:
            name, text = ("no motion", str(item)) if isinstance(item, Exception) else item
            self.facts[name] = plain(textwrap.fill(text, 42))
            self._write_facts()

    def _write_facts(self) -> None:
        self.columns[0].set_text("\n".join(self.facts))
        self.columns[1].set_text("\n".join(self.facts.values()))

    def _play(self, scene: Scene) -> None:
        ax = self.ax
        self.stage = Stage(ax, scene, THEME, TRAIL)
        if not (scene.lines or scene.rods):
            ax.set_axis_on()
            label_axis(ax.xaxis, scene.plane[0])
            label_axis(ax.yaxis, scene.plane[1])
        corner: dict[str, Any] = {"transform": ax.transAxes, "va": "top"}
        ax.text(0.02, 0.99, "start", color=THEME.accents[1], **corner)
        ax.text(0.02, 0.945, f"twin, {TWIN_GAP:.6f} away", color=THEME.accents[0], **corner)
        self.time = ax.text(0.98, 0.99, "", ha="right", family="monospace", animated=True, **corner)
        self.played, self.last_frame, self.paused = 0.0, self.clock(), False

    @property
    def playing(self) -> bool:
        return self.stage is not None and not self.paused

    def toggle_pause(self) -> None:
        self.paused, self.last_frame = not self.paused, self.clock()

    def frame(self) -> list[Artist]:
        """The moving artists, as they are now. The motion starts again at its end."""
        if self.stage is None:
            return []
        times, now = self.stage.scene.times, self.clock()
        self.played += 0 if self.paused else now - self.last_frame
        self.last_frame = now
        shown = times[0] + self.played % (times[-1] - times[0])
        self.time.set_text(f"t = {shown:.2f} s")
        return [*self.stage.show(shown), self.time]
