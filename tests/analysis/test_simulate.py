import numpy as np
import pytest

import chaoskit as ck
from tests.common import PENDULUMS, SQUARE, each, each_method, final, system_in

# RK4's step must resolve the heavy tip's snap and the short arms' swing.
METHODS = each_method({"dt": 5e-5})


@METHODS
@each(PENDULUMS["trajectories"])
def test_reference_trajectory(case, options):
    motion = ck.simulate(system_in(case), case["start"], case["t"], **options)
    assert final(motion, case["final"]) == pytest.approx(
        list(case["final"].values()), abs=case["atol"]
    )
    assert [motion.p1[0], motion.p2[0]] == pytest.approx(case["start_momenta"], rel=1e-13)
    flip = ck.flip_time(system_in(case), case["start"], case["t"], **options)
    assert flip.flip_time == pytest.approx(case["flip_time"] or np.inf, abs=1e-6)
    assert flip.flip_arm == case["flip_arm"]


@METHODS
@each(PENDULUMS["trajectories"])
def test_reference_derivatives(case, options):
    causes = case["d_final_by"]
    found = ck.sensitivity(system_in(case), case["start"], case["t"], wrt=list(causes), **options)
    for cause, slopes in causes.items():
        column = found.sensitivity.sel(wrt=cause, state=list(slopes))
        assert column.values == pytest.approx(list(slopes.values()), rel=2e-5)  # six digits given


def test_unequal_rods_hold_their_energy_by_default():
    drift = ck.energy_drift(
        ck.CompoundPendulum(l2=1.5, m2=2), {"theta1": np.pi, "theta2": np.pi / 2}, 10
    )
    assert abs(drift.energy_error).max() < 1e-6


def test_zero_energy_still_has_a_scale():
    drift = ck.energy_drift(
        ck.DoublePendulum(), {"theta1": np.pi / 2, "theta2": np.pi / 2}, 10, dt=0.01
    )
    assert drift.energy_drift == pytest.approx(
        float(abs(drift.energy_error).max()) / 29.43, rel=0.01
    )


def test_friction_is_on_the_books_and_the_arms_keep_their_length():
    starts = ck.sample(40, seed=3, theta1=SQUARE, theta2=SQUARE, b1=(0, 1), b2=(0, 1), l2=(0.5, 2))
    motion = ck.simulate(ck.CompoundPendulum(), starts, 5)
    assert (motion.energy.diff("time") < 1e-8).all()
    assert abs(motion.energy - motion.energy[:, 0] - motion.work).max() < 1e-6
    lower = np.hypot(motion.end2_x - motion.end1_x, motion.end2_y - motion.end1_y)
    assert abs(lower - motion.l2).max() < 1e-14


def test_sample_times():
    assert [ck.simulate(ck.Lorenz(), {"x": 1}, t).sizes["time"] for t in (1, 500)] == [101, 10_001]
    assert ck.simulate(ck.Lorenz(), {"x": 1}, 1, times=[0.25, 0.5]).time.values.tolist() == [
        0.25,
        0.5,
    ]


def test_a_derivative_holds_momenta_if_the_start_gives_them():
    held = {
        kind: ck.sensitivity(ck.DoublePendulum(), {kind: 1.0}, 1e-9, wrt="m2")
        .sensitivity.sel(state=kind)
        .item()
        for kind in ("omega1", "p1")
    }
    assert held == pytest.approx({"omega1": 0, "p1": 0}, abs=1e-8)


def test_a_derivative_by_a_derived_default_leaves_its_source_alone():
    start, step = {"theta1": 1.0, "theta2": 2.0}, 1e-6
    exact = ck.sensitivity(ck.CompoundPendulum(), start, 1, wrt=["c2", "l2"]).sensitivity
    for name, value in (("c2", 0.5), ("l2", 1.0)):
        both = ck.simulate(
            ck.CompoundPendulum(), start | {name: [value - step, value + step]}, 1, tol=1e-13
        )
        slope = np.diff(both.theta2[:, -1])[0] / (2 * step)
        assert exact.sel(state="theta2", wrt=name) == pytest.approx(slope, rel=1e-6)
