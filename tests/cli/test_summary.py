"""A summary says what was run, from where, and what came of it."""

import pytest

import chaoskit as ck
from chaoskit.cli.summary import summary


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("simulate --set theta2=2", "initial values: theta2=2 rad; the others are zero"),
        ("simulate own/spring.py:spring", "initial values: all zero"),
        ("simulate lorenz", "initial values: x=1, y=1, z=1\n"),
        ("flip-map --resolution 4", "initial values: theta1, theta2 varied; the others are zero"),
        ("sobol -n 8 --range theta1=2:3", "theta1 varied; the others are zero\n  measure: flip_"),
        ("dimension --resolution 32", "where flip_arm changes\n  map: flip-map of double-pendulum"),
    ],
)
def test_the_setting_is_stated(cli, spring_file, line, words):
    assert words in cli(f"{line} --t-max 2 -o a.nc").stdout
    assert words in cli("info a.nc").stdout


@pytest.mark.parametrize(("measure", "is_time"), [("horizon", True), ("theta1", False)])
def test_only_a_time_is_counted_as_t_max(cli, measure, is_time):
    told = cli(f"sobol -n 8 --of {measure} --t-max 1 -o a.nc").stdout
    assert f"measure: {measure}" in told
    assert ("counted as t_max" in told) == is_time


def test_the_largest_derivative_is_named():
    found = ck.sensitivity(ck.DoublePendulum(), {"theta1": [1.0, 2.0]}, 1)
    found["sensitivity"].loc[{"state": "omega2", "wrt": "theta1"}] = [5.0, -1e4]
    line = "  largest derivative: -10000, of the final omega2 by the initial theta1"
    assert line in summary(found)


def test_shares_are_of_the_computed_starts():
    flips = ck.flip_time(ck.DoublePendulum(), {"theta1": [0.1, 2.5, 0.2, 0.3]}, 5)
    for name, blank in {"status": -1, "flip_time": float("nan"), "forbidden": False}.items():
        flips[name][2:] = blank
    assert "  flipped: 50.0%; cannot flip: 50.0% (of the 2 computed)" in summary(flips)
