"""How a system's motion is shown: what is drawn, how fast it plays, and how near the twin is."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from chaoskit.explorer.measures import MAP_THRESHOLD
from chaoskit.explorer.messages import Message, distance_unit, quantity
from chaoskit.plotting.animation.scene import PARTS
from chaoskit.sweep.batch import Batch
from chaoskit.sweep.settings import Physics
from chaoskit.systems.model import Model

LONGEST_PLAY = 100  # s on the screen
SAMPLE_RATE = 100  # in a second on the screen
MOST_PLACES = 200_000  # of all the points of a drawing, over the samples
ITERATION_RATE = 20  # of a map, in a second on the screen
TWIN_GAP = 1e-6
REAL_TIME = (0.01, 5.0)  # natural times (s) that the eye can follow
UNIT_SIZED = (1e-2, 1e3)  # sizes for which distances between twins are not scaled
PARTED = 0.25  # of the largest coordinate's natural size, in a system without angles


class Pace(NamedTuple):
    speed: float  # the system's time in a second on the screen
    times: np.ndarray
    sizes: np.ndarray  # the natural size of each variable of the state


def pace_of(model: Model, start: Mapping[str, float], physics: Physics) -> Pace:
    """Real time where that can be followed, and else a power of ten of it."""
    t0, duration = physics.mirror(physics.t0), physics.t_max - physics.t0
    given = {name: np.array([value]) for name, value in start.items()}
    batch = Batch(model, given, 1, t0, t0 + duration, physics.stepping, lambda share: None)
    with np.errstate(all="ignore"):
        sizes, (natural,) = batch.scales()
    speed = 1.0
    if 0 < natural < math.inf and not REAL_TIME[0] < natural < REAL_TIME[1]:
        speed = 10.0 ** round(math.log10(2 * natural))
    if duration < speed or physics.stepping.method == "stiff":  # its natural time is the fastest
        speed = 10.0 ** math.floor(math.log10(duration / 2))
    speed = ITERATION_RATE if model.is_map else speed
    length = min(duration, LONGEST_PLAY * speed)
    steps = min(SAMPLE_RATE * length / speed, MOST_PLACES / max(1, len(model.points) / 2))
    times = np.linspace(0, length, 1 + round(length if model.is_map else steps))
    end = physics.mirror(physics.t_max if length == duration else physics.t0 + length)
    return Pace(speed, np.append(t0 + physics.mirror(times[:-1]), end), sizes[:, 0])


def twin_gap(span: float, cell: float) -> float:
    """For an axis whose first view has this `span`. The twin is never outside the start's cell."""
    scale = 1 if UNIT_SIZED[0] < span < UNIT_SIZED[1] else 10.0 ** round(math.log10(span))
    return float(f"{min(TWIN_GAP * scale, 10.0 ** math.floor(math.log10(cell / 2))):.1g}")


def parted_at(model: Model, pace: Pace) -> float:
    """The distance at which the twin has parted from its start."""
    if model.is_map or model.angles:
        return MAP_THRESHOLD if model.is_map else 1.0
    return float(f"{PARTED * pace.sizes[: len(model.coordinates)].max():.1g}")


def _portrait(model: Model) -> list[str]:
    """The two variables to plot on axes, if the system has no drawing that shows more."""
    named = {model.symbols[name]: name for name in reversed(model.variables)}  # v before p
    if len(model.points) == 2 and all(node in named for node in model.points.values()):
        return [named[node] for node in model.points.values()]
    moved_by = {name for node in model.points.values() for name in node.names} & set(model.state)
    if len(model.points) > 2 or len(moved_by) > 1:
        return []
    return model.variables[:2] if len(model.variables) > 1 else ["time", *model.variables]


def plane_of(model: Model) -> list[str]:
    """The names of x and y of each point in turn."""
    return _portrait(model) or [f"{p}_{axis}" for p in model.drawing["points"] for axis in "xy"]


def drawing_of(model: Model, time_unit: str) -> Message:
    """How the points are joined, by their numbers, and the units to write beside them."""
    names = [] if _portrait(model) else model.drawing["points"]
    drawn = {part: (names and model.drawing.get(part)) or [] for part in PARTS}
    parts: Message = {
        part: [[names.index(p) for p in path] for path in drawn[part]] for part in PARTS[:2]
    }
    parts |= {part: [names.index(p) for p in drawn[part]] for part in PARTS[2:]}
    if not any(parts.values()):
        parts |= {part: list(range(len(names) or 1)) for part in PARTS[2:]}
    axes = None
    if not names:
        axes = [quantity(model, name) | {"wraps": name in model.angles} for name in plane_of(model)]
    units = {"timeUnit": time_unit, "distanceUnit": distance_unit(model)}
    return parts | units | {"axes": axes, "discrete": model.is_map}
