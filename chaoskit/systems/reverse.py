"""Running a flow backwards, as the forward run of its mirror image in time."""

import functools
from dataclasses import replace

from chaoskit.expr.graph import TIME, Node, substitute
from chaoskit.systems.model import Model


def in_mirrored_time(node: Node) -> Node:
    return substitute([node], {TIME.value: -TIME})[0]


@functools.lru_cache(maxsize=64)
def mirrored(model: Model) -> Model:
    """The model whose clock shows -t. Every variable, velocities included, keeps its meaning."""
    flip = in_mirrored_time
    return replace(
        model,
        backward=True,
        rates=[-rate for rate in substitute(model.rates, {TIME.value: -TIME})],
        momenta_from_velocities=[*map(flip, model.momenta_from_velocities)],
        requirements={text: flip(node) for text, node in model.requirements.items()},
        points={name: flip(node) for name, node in model.points.items()},
        energy=model.energy and flip(model.energy),
        excess_energy=model.excess_energy and flip(model.excess_energy),
        kinetic=flip(model.kinetic),
        power=-flip(model.power),
        energy_scale=flip(model.energy_scale),
        flip_energy=None if model.takes_work else model.flip_energy,  # backwards, friction heats
    )
