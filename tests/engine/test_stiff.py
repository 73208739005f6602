"""The method for stiff equations, against closed forms and SciPy's Radau."""

import functools

import numpy as np
import pytest
import sympy as sp
from scipy.linalg import expm

import chaoskit as ck
from tests.common import ball, final

x, y, z, t, k = sp.symbols("x y z t k")
STIFF = {"method": "stiff", "max_steps": 20_000}


@functools.cache
def robertson():
    slow, back, fast = k * x, 1e4 * y * z, 3e7 * y**2
    return ck.System.from_ode({x: back - slow, y: slow - back - fast, z: fast}, params={k: 0.04})


@functools.cache
def van_der_pol():
    return ck.System.from_ode({x: y, y: k * (1 - x**2) * y - x}, params={k: 1000})


def test_robertsons_kinetics_alone_and_in_a_sweep():
    alone = ck.simulate(robertson(), {"x": 1}, 1e5, **STIFF)
    assert final(alone, "xyz") == pytest.approx([1.78659211e-2, 7.2747515e-8, 0.982134006], 2e-8)
    assert (alone.x + alone.y + alone.z).values == pytest.approx(1, abs=1e-12)
    crowd = ck.simulate(robertson(), {"x": 1, "k": [0.04, 1, 1e-3]}, 1e5, times=2, **STIFF)
    assert np.array_equal(final(alone, "xyz"), final(crowd, "xyz")[:, 0])


@pytest.mark.parametrize("section", ["x", "x**3 + x"])
def test_the_period_of_van_der_pol(section):
    cut = ck.poincare(van_der_pol(), {"x": 2}, 5000, section=section, **STIFF)
    assert np.diff(cut.crossing_time[:3]) == pytest.approx(1614.401, abs=1e-3)


def test_samples_between_long_steps_are_right():
    """Prothero and Robinson's test, whose steps could be right at their ends alone."""
    system = ck.System.from_ode({x: -k * (x - sp.cos(t)) - sp.sin(t)}, time=t, params={k: 1e9})
    motion = ck.simulate(system, {"x": 1, "k": [1, 1e3, 1e12]}, 100, **STIFF)
    assert np.abs(motion.x - np.cos(motion.time)).max() < 1e-9


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_tangents_of_a_linear_system_in_any_units(unit):
    matrix = np.array([[-1.0, 3, 0], [0, -1e6, 1e6], [-2, 0, 0.5]])
    sizes = np.array([1, unit, 1 / unit])
    names = sp.symbols("a:9")
    values = (matrix * sizes[:, None] / sizes).ravel()
    rates = sp.Matrix(3, 3, names) @ sp.Matrix([x, y, z])
    system = ck.System.from_ode(
        dict(zip((x, y, z), rates, strict=True)), params=dict(zip(names, values, strict=True))
    )
    found = ck.sensitivity(system, {"x": 1}, 3, **STIFF).sensitivity.values
    assert found / sizes[:, None] * sizes == pytest.approx(expm(3 * matrix), abs=1e-8)
    exponent = ck.lyapunov(system, {}, 100, **STIFF).lyapunov
    assert exponent == pytest.approx(np.linalg.eigvals(matrix).real.max(), abs=0.02)


def test_switches_and_impacts():
    block = ck.System.from_ode({x: y, y: -x - 0.15 * sp.sign(y), z: 1e8 * (x - z)})
    assert final(ck.simulate(block, {"x": 1}, 30, **STIFF), "xz") == pytest.approx(-0.1, abs=1e-9)
    times = ck.simulate(ball(), {"y": 4.9}, 2.6, **STIFF).impact_time[:3]
    assert times.values == pytest.approx([1, 2, 2.5], abs=1e-9)


def test_the_default_method_names_this_one():
    with pytest.warns(ck.ChaoskitWarning, match='method="stiff" would'):
        motion = ck.simulate(van_der_pol(), {"x": 2}, 1000, times=2)
    assert motion.status == ck.Status.OK
    with pytest.warns(ck.ChaoskitWarning, match='stalled.*method="stiff"'):
        ck.simulate(robertson(), {"x": 1}, 1e9, times=2)
    with pytest.warns(ck.ChaoskitWarning, match='method="stiff"'):
        ck.simulate(robertson(), {"x": 1}, 1e3, times=2, max_steps=5000)
