"""One page's conversation with Python. Any transport can carry it."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from chaoskit.checks import collected_warnings
from chaoskit.explorer import messages, requests
from chaoskit.explorer.messages import Message, decimal, number, quantity
from chaoskit.explorer.mosaic import Mosaic, Tile
from chaoskit.explorer.picture import save_view
from chaoskit.explorer.plane import Plane
from chaoskit.explorer.probe import Probe
from chaoskit.explorer.script import script
from chaoskit.explorer.worker import Report, Worker
from chaoskit.plotting.colours import Style

Send = Callable[[Message], None]

MOST_PAGES = 8  # at a time, of one explorer
SETTLED_SCALE = 128  # cells along a side, after which the colours no longer change


class Session:
    """Answers requests at once, and does their work on threads.

    A page has one map, one motion and one save under way at most: a newer request cancels the
    older. Each message that is sent has the `id` of its request. `send` must suit any thread.
    """

    def __init__(self, plane: Plane, send: Send, on_quit: Callable[[], None]) -> None:
        self.plane, self.send, self.on_quit = plane, send, on_quit
        self.mosaic: Mosaic | None = None
        self.probe: Probe | None = None
        self._mapper, self._prober, self._saver = Worker(), Worker(), Worker(1)
        self._rng = np.random.default_rng()

    def answer(self, request: Any) -> None:
        known = request.get("id") if isinstance(request, dict) else None

        def reply(message: Message) -> None:
            self.send(message | {"id": known if type(known) is int else None})

        try:
            getattr(self, f"_{requests.action_of(request)}")(request, reply)
        except (ValueError, TypeError, OverflowError) as error:
            reply({"type": "refused", "text": str(error)})

    def close(self, wait: bool = False) -> None:
        for worker in (self._mapper, self._prober, self._saver):
            worker.close(wait)

    def _hello(self, request: Message, reply: Send) -> None:
        reply(describe(self.plane))

    def _quit(self, request: Message, reply: Send) -> None:
        self.on_quit()

    def _shuffle(self, request: Message, reply: Send) -> None:
        reply({"type": "shuffled", "params": self.plane.shuffled(self._rng)})

    def _look(self, request: Message, reply: Send) -> None:
        view = requests.view_in(self.plane, request, self.mosaic and self.mosaic.view)
        with collected_warnings():
            self.mosaic = mosaic = Mosaic(view, request["verify"], self.mosaic)
            mosaic.space.check(self.plane.t0)
        axes = [
            {
                "centre": decimal(axis.centre),
                "span": axis.step * axis.cells,
                "places": [*map(number, view.places(axis))],
            }
            for axis in view.axes
        ]
        facts = {"params": view.system.params, "notes": mosaic.notes}
        is_verified = view.measure.is_verified or bool(mosaic.arguments.get("verify"))
        reply({"type": "layer", "axes": axes, "verified": is_verified, **facts})
        _start(self._mapper, functools.partial(_send_map, mosaic, reply), reply)

    def _play(self, request: Message, reply: Send) -> None:
        point = requests.point_in(self.plane, "point", request["point"])
        view = self.mosaic.view if self.mosaic else self.plane.home
        self.probe = probe = Probe(self.plane, view, point)

        def play(report: Report) -> None:
            with collected_warnings():  # the facts tell of a failure
                for message in probe.messages(report):
                    reply(message)

        _start(self._prober, play, reply)

    def _save(self, request: Message, reply: Send) -> None:
        time, probe = requests.time_in(self.plane, request["time"]), self.probe
        mosaic = self.mosaic or Mosaic(self.plane.home)

        def write(report: Report) -> None:
            if not mosaic.stride:
                mosaic.fill(report)
            with collected_warnings():
                reply({"type": "saved", "text": save_view(mosaic, probe, time)})

        _start(self._saver, write, reply)


def _start(worker: Worker, task: Callable[[Report], None], reply: Send) -> None:
    def run(report: Report) -> None:
        task(report)
        reply({"type": "done"})

    worker.start(run, lambda error: reply({"type": "failed", "text": str(error)}))


def _send_map(mosaic: Mosaic, reply: Send, report: Report) -> None:
    view, lock = mosaic.view, threading.Lock()
    scaled_at = [-1]  # the `stride` at which the colours were last chosen

    def show(tile: Tile) -> None:
        with lock:
            is_first, stride = scaled_at[0] < 0, mosaic.stride or tile.stride
            if is_first:
                python = script(view.system, mosaic.starts, mosaic.sample.attrs)
                reply({"type": "python", "text": python})
            if is_first or (stride != scaled_at[0] and max(mosaic.shape) <= SETTLED_SCALE * stride):
                scaled_at[0] = stride
                seen = mosaic.values[::stride, ::stride]
                legend = messages.legend(mosaic.sample[view.measure.variable], seen, Style())
                reply({"type": "legend", "legend": legend})
        corner = [part.start for part in tile.box]
        reply(messages.tile(mosaic.values[tile.box], mosaic.kinds[tile.box], corner, tile.stride))

    mosaic.fill(report, show)


def describe(plane: Plane) -> Message:
    """All that a page needs to lay itself out."""
    model, params = plane.system.model, plane.system.params
    axes = []
    for index, home in enumerate(plane.ranges):
        narrowest, widest = plane.spans(index)
        axes.append(
            quantity(model, home.name)
            | {"initial": home.name in model.variables, "centre": decimal(home.centre)}
            | {"span": home.span, "narrowest": narrowest, "widest": widest, "reach": widest}
        )
    measures = [
        {"key": key, "title": measure.title, "verifies": "verify" in measure.takes}
        for key, measure in plane.measures.items()
    ]
    sliders = [
        quantity(model, name) | slider._asdict() | {"value": params[name]}
        for name, slider in plane.sliders.items()
    ]
    until = f"{plane.t_max:g} {'iterations' if model.is_map else messages.time_unit(model)}"
    return {
        "type": "plane", "live": True, "title": messages.title_of(model.name),
        "subtitle": f"run to {until}".strip(), "axes": axes, "measures": measures,
        "measure": plane.first, "sliders": sliders, "point": [*map(number, plane.first_point)],
        "fixed": {name: number(value) for name, value in plane.fixed.items()},
        "clock": [plane.t0, plane.t_max],
    }  # fmt: skip
