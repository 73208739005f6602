"""A window in which to wander over a map of starts."""

import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Unpack

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from chaoskit.checks import ChaoskitWarning
from chaoskit.explorer.view import View
from chaoskit.explorer.window import SIZE, Window
from chaoskit.starts.forms import Starts
from chaoskit.sweep.settings import Options, Settings
from chaoskit.systems.builtin.pendulums import DoublePendulum
from chaoskit.systems.system import System

NO_DISPLAY = (
    "the explorer needs a display and a window toolkit such as Tk, and Matplotlib found none "
    "({}). To write the map to a file, run: chaoskit flip-map --plot map.png"
)


def explore(
    system: System | None = None,
    starts: Starts | None = None,
    t_max: float | None = None,
    *,
    measure: str = "flip_time",
    **options: Unpack[Options],
) -> None:
    """Open a window with a map on the left and the motion on the right, until it is closed.

    A click plays that start and a near twin in real time. Zooming, by the wheel or the toolbar,
    computes the view again, coarse first. Sliders change the parameters and a switch the measure.
    The key r draws a random pendulum, and s saves the view as PNG and NetCDF.

    Parameters
    ----------
    system : System
        `DoublePendulum()` by default.
    starts : starts with two axes
        They give the first view, and the number of cells in the finest map of any view. A
        built-in system has a plane of its own.
    t_max : float
        The end of each run (s); by default 100, or what suits a built-in system.
    measure : {"flip_time", "lyapunov", "horizon"}
        What the map shows first. A system with nothing to flip begins with "lyapunov".
    **options
        See `Options`. `out`, `overwrite` and `progress` do not apply.

    Raises
    ------
    RuntimeError
        If there is no display.
    """
    for name in ("out", "overwrite", "progress"):
        if options.get(name):
            raise TypeError(f"explore takes no {name}: it shows its progress, and s saves the view")
    view = View.of(DoublePendulum() if system is None else system, starts, t_max, measure, options)
    Settings.of(explore, view.t_max, options)
    with plt.style.context("default"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ChaoskitWarning)  # the map marks the starts that failed
        figure = _open_figure()
        window = Window(figure, view)
        try:
            with _closing_on_interrupt(window):
                plt.show(block=True)
        finally:
            plt.close(figure)
            window.close()


@contextmanager
def _closing_on_interrupt(window: Window) -> Iterator[None]:
    """Put Ctrl-C off until a frame is done: Tk swallows what a callback raises, and plays dead."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupts: list[int] = []
    before = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    window.timer.add_callback(lambda: plt.close(window.figure) if interrupts else None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
    if interrupts:
        raise KeyboardInterrupt


def _open_figure() -> Figure:
    try:
        figure = plt.figure(figsize=SIZE)
    except Exception as error:  # each toolkit has its own
        raise RuntimeError(NO_DISPLAY.format(error)) from None
    if figure.canvas.required_interactive_framework is None or figure.canvas.manager is None:
        plt.close(figure)
        raise RuntimeError(NO_DISPLAY.format(f"its backend is {plt.get_backend()}"))
    figure.canvas.manager.set_window_title("chaoskit explore")
    return figure
