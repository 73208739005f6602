"""The explorer's controls, and the timer that brings what the threads found to the screen."""

import itertools
import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
from matplotlib.backend_bases import key_press_handler
from matplotlib.figure import Figure
from matplotlib.widgets import RadioButtons, Slider

from chaoskit.explorer.panels import THEME, MapPanel, MotionPanel, unit
from chaoskit.explorer.view import MEASURES, View
from chaoskit.explorer.worker import Worker
from chaoskit.files import atomically, writable
from chaoskit.plotting.labels import plain, pretty
from chaoskit.results.storage import save

SIZE = (12.0, 7.2)  # in
TICK = 20  # ms
ZOOM = 1.5  # for a notch of the wheel
SLIP = 4  # pixels that the mouse may move in a click
HELP = "click: play    wheel: zoom    h: home    r: random    s: save    space: pause    q: quit"


class Window:
    """Everything here runs on the main thread, as Matplotlib needs."""

    def __init__(self, figure: Figure, view: View) -> None:
        self.figure, self.view, self.home = figure, view, view
        self.canvas = cast(Any, figure.canvas)  # what it can do depends on the toolkit
        self.timer = self.canvas.new_timer(TICK)
        self.mapper, self.prober = Worker(), Worker()
        self.map, self.motion = MapPanel(figure, view), MotionPanel(figure)
        self.rng = np.random.default_rng()
        self.background: Any = None
        self.pressed, self.last_limits, self.message = (0.0, 0.0), view.limits, ""
        figure.text(0.985, 0.015, HELP, ha="right", size=9, color=THEME.faint)
        self.status = figure.text(0.015, 0.015, "", size=9, animated=True)
        self._add_switch()
        self._add_sliders()

        if self.canvas.manager is not None:  # Matplotlib has its own uses for r, s and h
            self.canvas.mpl_disconnect(self.canvas.manager.key_press_handler_id)
        for event, handler in {
            "draw_event": self._on_draw,
            "button_press_event": self._on_press,
            "button_release_event": self._on_release,
            "scroll_event": self._on_scroll,
            "key_press_event": self._on_key,
            "close_event": lambda _: self.timer.stop(),
        }.items():
            self.canvas.mpl_connect(event, handler)
        self.timer.add_callback(self.tick)
        self.mapper.start(view.maps)
        self.play(tuple(low + 5 / 6 * (high - low) for low, high in view.limits))
        self.timer.start()

    def _add_switch(self) -> None:
        names = {MEASURES[name].title: name for name in self.view.measures}
        ax = self.figure.add_axes((0.02, 0.06, 0.17, 0.13), frame_on=False)
        active = self.view.measures.index(self.view.measure)
        self.switch = RadioButtons(
            ax, list(names), active, activecolor=THEME.accents[0], useblit=False
        )
        self.switch.on_clicked(lambda title: self.look(measure=names[str(title)]))

    def _add_sliders(self) -> None:
        view = self.view
        stops = {name: view.stops(name) for name in view.system.params if name not in view.axes}
        stops = {name: values for name, values in stops.items() if len(values) > 1}
        rows = max(1, math.ceil(len(stops) / 3))
        pitch = min(0.04, 0.14 / rows)
        self.sliders = {}
        for index, (name, values) in enumerate(stops.items()):
            column, row = divmod(index, rows)
            box = (0.275 + 0.265 * column, 0.19 - pitch * (row + 1), 0.1, 0.8 * pitch)
            slider = self.sliders[name] = Slider(
                self.figure.add_axes(box), pretty(name), values[0], values[-1], valstep=values,
                valinit=view.system.params[name], color=THEME.accents[0], initcolor="none",
                valfmt="%.3g " + unit(view, name).replace("%", "%%"),
            )  # fmt: skip
            slider.label.set(fontsize=9, x=-0.06)
            slider.valtext.set(fontsize=9, x=1.06)
            slider.on_changed(partial(self._on_slide, name))

    def look(self, **changes: Any) -> None:
        """Change the view, and compute its map."""
        self.view, self.message = replace(self.view, **changes), ""
        self.mapper.start(self.view.maps)
        self._match_sliders()

    def _match_sliders(self) -> None:
        params = self.view.system.params
        for name, slider in self.sliders.items():
            if slider.val != params[name]:
                slider.eventson = False
                slider.set_val(params[name])
                slider.eventson = True

    def play(self, point: tuple[float, ...]) -> None:
        """Show the motion of the start at this point of the map."""
        self.point = point
        self.prober.start(partial(self.view.probe, point))
        self.motion.expect(self.view, point)
        self.map.marker.set_data([point[0]], [point[1]])
        self.canvas.draw_idle()

    def shuffle(self) -> None:
        self.look(system=self.home.shuffled(self.rng))
        self.play(tuple(self.rng.uniform(low, high) for low, high in self.map.limits))

    def save(self) -> None:
        """Write the window as a picture and the map as a result, under names that are free."""
        names = (Path(f"chaoskit-view-{number}.png") for number in itertools.count(1))
        picture = next(p for p in names if not (p.exists() or p.with_suffix(".nc").exists()))
        try:
            with atomically(writable(picture)) as draft:
                self.figure.savefig(draft, dpi=150)
            self.message = f"wrote {picture}"
            if self.map.result is not None:
                self.message += f" and {save(self.map.result, picture.with_suffix('.nc'))}"
        except (OSError, ValueError) as error:
            self.message = str(error)
        self.canvas.draw_idle()

    def tick(self) -> None:
        """Follow a zoom, take what the threads have found, and draw the next frame."""
        limits = self.map.limits
        if self.view.limits != limits == self.last_limits:  # moved, and now at rest
            self.look(limits=limits)
        self.last_limits = limits
        maps, facts = self.mapper.news(), self.prober.news()
        if results := [item for item in maps if not isinstance(item, Exception)]:
            self.map.show(results[-1], self.view)
        if len(results) < len(maps):
            self.message = f"no map: {maps[-1]}"
        for item in facts:
            self.motion.receive(item)
        if maps or facts or self.background is None:
            self.canvas.draw_idle()
        elif self.motion.playing or self.status.get_text() != self._status():
            self.canvas.restore_region(self.background)
            self._draw_moving()
            self.canvas.blit(self.figure.bbox)

    def close(self) -> None:
        self.timer.stop()
        self.mapper.close()
        self.prober.close()

    def _status(self) -> str:
        jobs = [f"map {self.mapper.share:.0%}"] * self.mapper.busy + ["start"] * self.prober.busy
        working = f"computing: {', '.join(jobs)}" if jobs else ""
        return plain(self.message or working)

    def _draw_moving(self) -> None:
        self.status.set_text(self._status())
        for artist in [*self.motion.frame(), self.status]:
            self.figure.draw_artist(artist)

    def _on_draw(self, event: Any) -> None:
        # Saving draws too, and so does a toolkit that had a draw waiting when the window closed.
        if not self.canvas.is_saving() and self.canvas is self.figure.canvas:
            self.background = event.canvas.copy_from_bbox(self.figure.bbox)
            self._draw_moving()

    def _on_press(self, event: Any) -> None:
        self.pressed = event.x, event.y

    def _on_release(self, event: Any) -> None:
        # A drag belongs to the toolbar's zoom or pan; a click plays even while they are on.
        clicked = event.button == 1 and math.dist(self.pressed, (event.x, event.y)) <= SLIP
        if clicked and event.inaxes is self.map.ax:
            self.play((float(event.xdata), float(event.ydata)))

    def _on_scroll(self, event: Any) -> None:
        if event.inaxes is self.map.ax:
            if self.canvas.toolbar is not None:
                self.canvas.toolbar.push_current()  # for its Home and Back buttons
            self.map.zoom((event.xdata, event.ydata), ZOOM**-event.step)
            self.canvas.draw_idle()

    def _on_slide(self, name: str, value: float) -> None:
        try:
            self.look(system=self.view.system.with_params(**{name: value}))
        except ValueError as error:
            self.message = str(error)
            self._match_sliders()
        else:
            self.play(self.point)

    def _on_key(self, event: Any) -> None:
        if event.key == "r":
            self.shuffle()
        elif event.key == "s":
            self.save()
        elif event.key == "h":
            self.map.limits = self.home.limits
            self.canvas.draw_idle()
        elif event.key == " ":
            self.motion.toggle_pause()
        elif event.key in ("q", "f", "o", "p", "ctrl+w", "cmd+w"):
            key_press_handler(event)
