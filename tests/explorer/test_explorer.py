import json
import math
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
import sympy as sp
from matplotlib.backend_bases import KeyEvent, MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

import chaoskit as ck
from chaoskit.explorer.view import View
from chaoskit.explorer.window import SIZE, Window
from chaoskit.explorer.worker import Worker

PATIENCE = 180  # s: only a hang takes this long, even when everything must be compiled
ANGLES = np.linspace(-math.pi, math.pi, 16)
PLANE = {"theta1": ANGLES, "theta2": ANGLES}


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def view_of(system=None, starts=PLANE, t_max=8, measure="flip_time"):
    return View.of(system or ck.DoublePendulum(), starts, t_max, measure, {})


def settle(window):
    """Tick until the map is that of the axes, and nothing is being computed."""
    while True:
        until(lambda: all(w._request.finished for w in (window.mapper, window.prober)))
        window.tick()
        if window.view.limits == window.map.limits and not window.mapper.busy:
            return window


@pytest.fixture
def opened():
    """Windows on a canvas with no screen, where the test is the timer."""
    windows = []

    def open_window(*arguments, **options):
        figure = FigureCanvasAgg(Figure(SIZE, 50)).figure
        figure.canvas.draw_idle = lambda: None  # as on a screen, it does not draw at once
        windows.append(Window(figure, view_of(*arguments, **options)))
        return settle(windows[-1])

    yield open_window
    for window in windows:
        window.close()


def mouse(window, name, point, **details):
    MouseEvent(name, window.canvas, *window.map.ax.transData.transform(point), **details)._process()


def press(window, key):
    KeyEvent("key_press_event", window.canvas, key)._process()


def test_maps_come_coarse_first_and_fill_the_view():
    view = view_of(starts={"theta1": np.linspace(2, 3, 64), "m2": np.linspace(1, 5, 32), "l2": 2})
    maps = list(view.maps(lambda share: None))
    assert [m.flip_time.shape for m in maps] == [(16, 8), (32, 16), (64, 32)]
    np.testing.assert_allclose(maps[0].m2, np.arange(1.25, 5, 0.5))
    assert float(maps[0].l2) == 2


def test_a_new_task_cancels_the_old_one_and_hides_its_news():
    worker, running, stopped = Worker(), threading.Event(), threading.Event()

    def endless(report):
        yield "stale"
        running.set()
        try:
            until(lambda: report(0.5))
        finally:
            stopped.set()

    def failing(report):
        yield "fresh"
        raise ValueError("broken")

    worker.start(endless)
    assert running.wait(PATIENCE)
    worker.start(failing)
    assert stopped.wait(PATIENCE)
    until(lambda: worker._request.finished)
    worker.close()
    assert list(map(str, worker.news())) == ["fresh", "broken"]


def test_the_first_start_plays_in_real_time_with_its_facts(opened):
    window = opened()
    motion = window.motion
    assert window.point == pytest.approx([math.radians(120)] * 2)
    assert motion.facts["flip time"] == "6.891 s"
    assert float(motion.facts["energy error"].split()[0]) < 1e-7
    assert "±" in motion.facts["exponent"]
    twin, start = motion.stage.scene.places[-1]
    assert abs(twin[0] - start[0]) == pytest.approx(1e-6, rel=1e-3)

    motion.played, motion.last_frame, motion.clock = 0, 0, iter([2.5, 2.5, 3, 4, 5, 10]).__next__
    shown = []
    for paused in (False, True, False, False):
        if paused != motion.paused:
            press(window, " ")
        motion.frame()
        shown.append(motion.time.get_text())
    assert shown == ["t = 2.50 s", "t = 2.50 s", "t = 3.50 s", "t = 0.50 s"]


def test_zooming_computes_the_view_and_a_drag_plays_nothing(opened):
    window = opened()
    first = window.point
    window.map.limits = (2.0, 2.8), (-1.0, 0.6)  # as the toolbar does
    mouse(window, "button_press_event", (2.1, 0), button=1)
    mouse(window, "button_release_event", (2.5, 0), button=1)
    result = settle(window).map.result
    np.testing.assert_allclose(result.theta1_0[[0, -1]], [2.025, 2.775])
    np.testing.assert_allclose(result.theta2_0[[0, -1]], [-0.95, 0.55])
    assert window.point == first and len(window.map.ax.images) == 1
    for _ in range(200):
        mouse(window, "scroll_event", np.mean(window.map.limits, axis=1), step=1)
    assert np.unique(settle(window).map.result.theta1_0).size == 16
    press(window, "h")
    assert settle(window).view.limits == window.home.limits


def test_sliders_carry_derived_defaults_along_and_refuse_what_is_invalid(opened):
    window = opened(ck.CompoundPendulum(), t_max=2)
    window.sliders["l2"].set_val(1.5)
    assert float(settle(window).map.result.l2) == 1.5
    assert window.sliders["c2"].val == 0.75
    window.sliders["m1"].set_val(-1)
    assert "m1" in window.message and window.sliders["m1"].val == 1


def test_sliders_offer_only_what_the_system_allows():
    view = view_of(ck.JackBox(), None, None)
    assert (view.axes, view.t_max) == (("theta_box", "theta_jack"), 10)
    assert view.stops("restitution")[-1] == 1 and view.stops("side")[0] > 1


def test_random_pendulums_keep_their_rods_uniform():
    view, rng = view_of(ck.CompoundPendulum()), np.random.default_rng(0)
    first, second = view.shuffled(rng).params, view.shuffled(rng).params
    assert all(first[name] != second[name] for name in ("m1", "m2", "l1", "l2"))
    assert first["c2"] == first["l2"] / 2 and first["g"] == 9.81


@pytest.mark.filterwarnings("ignore::chaoskit.checks.ChaoskitWarning")
def test_an_invalid_start_says_why(opened):
    window = opened(starts={"theta1": ANGLES, "m2": np.linspace(-1, 1, 16)}, measure="horizon")
    assert "m2" not in window.sliders and "horizon" in window.map.result
    window.play((2.0, -0.5))
    assert "m2" in settle(window).motion.facts["no motion"]
    assert window.motion.stage is None


def test_every_built_in_system_has_a_plane_and_a_measure():
    assert view_of(ck.Lorenz(), None).measure == "lyapunov"
    assert view_of(ck.Lorenz(), None).fixed == {"x": 1, "y": 1, "z": 1}
    assert view_of(ck.ChainPendulum(1), None).axes == ("theta1", "omega1")


def test_bad_input_is_refused_before_a_window_opens():
    x = sp.Symbol("x")
    for arguments, message in [
        ({"system": ck.System.from_ode({x: -x})}, "two axes"),
        ({"system": ck.DoublePendulum}, "call it"),
        ({"starts": {"theta1": ANGLES}}, "two axes"),
        ({"starts": {"theta1": ANGLES, "theta2": [1, 1]}}, "finite range"),
        ({"measure": "lyapunow"}, "did you mean 'lyapunov'"),
        ({"t_max": -1}, "t_max"),
        ({"dt": 0}, "dt"),
        ({"out": "map.nc"}, "no out"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            ck.explore(**arguments)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize("backend", ["", "tkagg"])
def test_without_a_display_it_names_the_command_that_writes_a_file(backend):
    env = {k: v for k, v in os.environ.items() if "DISPLAY" not in k} | {"MPLBACKEND": backend}
    command = [sys.executable, "-c", "import chaoskit; chaoskit.explore()"]
    said = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE).stderr
    assert said.splitlines()[-1].startswith("RuntimeError: the explorer needs a display")
    assert "chaoskit flip-map --plot map.png" in said


# The real `explore`, which also writes down after each tick what it shows and where.
WATCHED = """
import json, os, signal, numpy as np, chaoskit as ck
from chaoskit.explorer.window import Window

def tick(self, tick=Window.tick):
    tick(self)
    if self.map.result is None or self.background is None:
        return
    widget = self.canvas.get_tk_widget()
    left, bottom = widget.winfo_rootx(), widget.winfo_rooty() + widget.winfo_height()
    def screen(place):
        return [round(left + place[0]), round(bottom - place[1])]
    result = self.map.result
    state = {
        "idle": not (self.mapper.busy or self.prober.busy), "facts": self.motion.facts,
        "point": self.point, "played": self.motion.played, "params": self.view.system.params,
        "analysis": result.analysis, "span": float(np.ptp(result.theta1_0.values)),
        "start": screen(self.map.ax.transData.transform((2.5, 0))),
        "slider": screen(self.sliders["m2"].ax.transData.transform((2, 0.5))),
        "switch": screen(self.switch.labels[1].get_window_extent().get_points().mean(0)),
    }
    with open("draft", "w") as file:
        json.dump(state, file)
    os.replace("draft", "state.json")

Window.tick = tick
signal.signal(signal.SIGINT, signal.default_int_handler)
angles = np.linspace(-np.pi, np.pi, 32)
ck.explore(starts=ck.grid(theta1=angles, theta2=angles), t_max=5)
"""


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and its xdotool"
)
def test_the_real_window_under_xvfb(tmp_path):
    pytest.importorskip("tkinter")
    server = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24", "-nolisten", "tcp"]
    with running(server, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as xvfb:
        env = os.environ | {"DISPLAY": f":{int(xvfb.stdout.readline())}", "MPLBACKEND": "tkagg"}
        command = [sys.executable, "-c", WATCHED]
        with running(command, env=env, cwd=tmp_path, stderr=subprocess.PIPE) as explorer:

            def user(*words):
                subprocess.run(["xdotool", *map(str, words)], env=env, check=True)

            def shows(condition):
                def state():
                    assert explorer.poll() is None, explorer.stderr.read()
                    file = tmp_path / "state.json"
                    now = json.loads(file.read_text()) if file.exists() else {"idle": False}
                    return now["idle"] and condition(now) and now

                return until(state)

            home = shows(lambda now: now["played"] > 0)
            user("mousemove", *home["start"], "click", 1)
            clicked = shows(lambda now: now["point"] != home["point"])
            assert clicked["point"] == pytest.approx([2.5, 0], abs=0.03)
            flip = ck.flip_time(
                ck.DoublePendulum(), dict(zip(PLANE, clicked["point"], strict=True)), 5
            )
            assert clicked["facts"]["flip time"] == f"{float(flip.flip_time):.3f} s"
            shows(lambda now: now["played"] > clicked["played"])

            user("click", 4, "click", 4)
            zoomed = shows(lambda now: now["span"] == pytest.approx(home["span"] / 1.5**2))
            # Places are read afresh, as Tk may resize the window a moment after it opens.
            user("mousemove", *zoomed["slider"], "click", 1)
            slid = shows(lambda now: now["params"] != home["params"])
            assert slid["params"]["m2"] == pytest.approx(2, abs=0.06)  # a stop is two pixels wide
            user("mousemove", *slid["switch"], "click", 1)
            shows(lambda now: now["analysis"] == "lyapunov")
            user("key", "r")
            random = shows(lambda now: now["params"] != slid["params"])
            assert random["point"] != clicked["point"]

            user("key", "s")
            shows(lambda now: (tmp_path / "chaoskit-view-1.nc").exists())
            user("key", "q")
            assert explorer.communicate(timeout=PATIENCE)[1] == ""
            assert explorer.returncode == 0

        (tmp_path / "state.json").unlink()
        with running(command, env=env, cwd=tmp_path, stderr=subprocess.PIPE) as explorer:
            shows(lambda now: now["played"] > 0)
            explorer.send_signal(signal.SIGINT)
            said = explorer.communicate(timeout=PATIENCE)[1]
            assert said.endswith("KeyboardInterrupt\n") and "Tkinter callback" not in said

    with ck.load(tmp_path / "chaoskit-view-1.nc") as saved:
        assert ck.system_of(saved).params == random["params"]
    with Image.open(tmp_path / "chaoskit-view-1.png") as picture:
        pixels = np.array(picture.convert("RGB"), int)
    height, width, _ = pixels.shape
    bobs = (pixels[height // 8 : height * 3 // 5, width * 3 // 5 :] == (0xD5, 0x5E, 0)).all(axis=2)
    assert (np.ptp(pixels[: height // 2, : width // 2], axis=2) > 20).mean() > 0.2
    assert bobs.sum() > 100
