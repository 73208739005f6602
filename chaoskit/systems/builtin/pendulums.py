"""Double pendulums. Each angle is measured from the downward vertical."""

import math
from typing import Any

from chaoskit.systems.builtin.base import BuiltIn, Showcase
from chaoskit.systems.system import System

SHOWCASE = Showcase(
    start={"theta1": math.radians(120), "theta2": math.radians(120)},
    plane={"theta1": (-math.pi, math.pi), "theta2": (-math.pi, math.pi)},
    section="theta1",
    orbit=({"theta1": 0.3, "theta2": 0.42}, 2.6),
)


class DoublePendulum(BuiltIn):
    """Two point masses on light rods.

    Variables: `theta1`, `theta2` (rad), `omega1`, `omega2` (rad/s), momenta `p1`, `p2`.
    Parameters: `m1`, `m2` (1 kg), `l1`, `l2` (1 m), `g` (9.81 m/s²).
    """

    showcase = SHOWCASE

    @staticmethod
    def define(*shape: Any) -> System:
        return _two_arms("DoublePendulum", solid=False)


class CompoundPendulum(BuiltIn):
    """Two rigid arms, uniform rods unless told otherwise.

    It has the variables and parameters of `DoublePendulum`, and also `c1`, `c2` (pivot to
    centre of mass, l/2), `i1`, `i2` (inertia about that centre, m l²/12) and the viscous
    friction `b1`, `b2` in the two joints (0 N m s).
    """

    showcase = SHOWCASE

    @staticmethod
    def define(*shape: Any) -> System:
        return _two_arms("CompoundPendulum", solid=True)


def _two_arms(name: str, solid: bool) -> System:
    import sympy as sp

    theta1, theta2, omega1, omega2, p1, p2 = sp.symbols("theta1 theta2 omega1 omega2 p1 p2")
    m1, m2, l1, l2, g = sp.symbols("m1 m2 l1 l2 g")
    params = {m1: 1, m2: 1, l1: 1, l2: 1, g: 9.81}
    units = {m1: "kg", m2: "kg", l1: "m", l2: "m", g: "m/s^2"}
    require = [m1 > 0, m2 > 0, l1 > 0, l2 > 0]
    c1, c2, i1, i2, b1, b2 = l1, l2, 0, 0, 0, 0
    if solid:
        c1, c2, i1, i2, b1, b2 = sp.symbols("c1 c2 i1 i2 b1 b2")
        params |= {c1: l1 / 2, c2: l2 / 2, i1: m1 * l1**2 / 12, i2: m2 * l2**2 / 12, b1: 0, b2: 0}
        units |= {c1: "m", c2: "m", i1: "kg m^2", i2: "kg m^2", b1: "N m s", b2: "N m s"}
        require += [i1 >= 0, i2 >= 0, b1 >= 0, b2 >= 0]

    kinetic = (
        (i1 + m1 * c1**2 + m2 * l1**2) * omega1**2 / 2
        + (i2 + m2 * c2**2) * omega2**2 / 2
        + m2 * l1 * c2 * omega1 * omega2 * sp.cos(theta1 - theta2)
    )
    moment1, moment2 = (m1 * c1 + m2 * l1) * g, m2 * c2 * g
    potential = -moment1 * sp.cos(theta1) - moment2 * sp.cos(theta2)
    elbow_friction = b2 * (omega2 - omega1)

    arm1, arm2 = (sp.Matrix([sp.sin(theta), -sp.cos(theta)]) for theta in (theta1, theta2))
    points = {"pivot": (0, 0), "end1": l1 * arm1, "end2": l1 * arm1 + l2 * arm2}
    drawing = {"lines": [list(points)], "bobs": ["end1", "end2"], "trails": ["end2"]}
    if solid:
        points |= {"centre1": c1 * arm1, "centre2": l1 * arm1 + c2 * arm2}
        drawing = {"rods": [["pivot", "end1"], ["end1", "end2"]], "trails": ["centre1", "centre2"]}

    return System.from_lagrangian(
        kinetic - potential,
        {theta1: omega1, theta2: omega2},
        momenta={theta1: p1, theta2: p2},
        forces={theta1: elbow_friction - b1 * omega1, theta2: -elbow_friction},
        name=name,
        params=params,
        units=units,
        require=require,
        angles=[theta1, theta2],
        mirror=[theta1, theta2],
        # One arm upright, and the other where its potential is lowest.
        flip_energy=sp.Min(moment1 - abs(moment2), moment2 - abs(moment1)),
        energy_scale=abs(moment1) + abs(moment2),
        drawing={"points": points, **drawing},
    )
