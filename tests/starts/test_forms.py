import numpy as np
import pandas as pd
import pytest
import xarray as xr

import chaoskit as ck
from tests.common import WILD, growth

POINT = ck.DoublePendulum


def test_a_grid_keeps_its_order_and_every_given_value_is_a_coordinate():
    result = ck.simulate(growth(), ck.grid(a=[0.1, 0.2, 0.3], x=[1.0, 2.0]), 1, times=2)
    assert result.x.dims == ("a", "x_0", "time")
    assert result.x[..., -1].values == pytest.approx(np.outer(np.exp([0.1, 0.2, 0.3]), [1, 2]))
    scalars = ck.flip_time(POINT(m2=2), {"theta1": 1.0, "l1": 3}, 1)
    assert {k: float(v) for k, v in scalars.coords.items()} == {"m2": 2, "theta1_0": 1, "l1": 3}
    assert all({"units", "long_name"} <= set(v.attrs) for v in scalars.variables.values())


def test_a_grid_makes_a_nearly_symmetric_axis_exact_and_leaves_others_alone():
    axis = np.linspace(-np.pi, np.pi, 512)
    made = ck.grid(x=axis).x.values
    assert np.array_equal(made, -made[::-1])
    assert made == pytest.approx(axis, abs=1e-15)
    assert np.array_equal(ck.grid(x=axis + 1e-12).x, axis + 1e-12)


def test_a_table_carries_its_labels():
    table = pd.DataFrame({"x": [1, 2], "a": [0.0, 1.0], "who": ["p", "q"]}, index=[7, 9])
    result = ck.simulate(growth(), table, 1)
    assert result.x.sel(start=9)[-1] == pytest.approx(2 * np.e)
    assert result.who.values.tolist() == ["p", "q"]
    assert ck.simulate(growth(), table.loc[9], 1).x[-1] == pytest.approx(2 * np.e)


def test_a_dataset_may_have_axes_of_its_own():
    ratio = xr.DataArray([1.0, 2.0], coords={"ratio": [1.0, 2.0]})
    result = ck.simulate(growth(), xr.Dataset({"x": 3 * ratio, "a": 1 / ratio}), 1)
    assert result.x.sel(ratio=2)[-1] == pytest.approx(6 * np.exp(0.5))
    again = ck.simulate(growth(), ck.starts_of(result.sel(ratio=2)), 1)
    assert np.array_equal(again.x, result.x.sel(ratio=2))


def test_a_sample_is_seeded_and_in_range():
    drawn = ck.sample(500, seed=4, x=(1, 3), a=0.5)
    assert drawn.identical(ck.sample(500, seed=4, x=(1, 3), a=0.5))
    assert not drawn.equals(ck.sample(500, seed=5, x=(1, 3), a=0.5))
    assert 1 <= drawn.x.min() < 1.1 and 2.9 < drawn.x.max() <= 3


def test_nearby_moves_the_coordinates_alone():
    result = ck.flip_time(POINT(), ck.nearby({"theta1": 2.0, "omega1": 1.0, "m2": 3.0}, 1e-6, 5), 1)
    assert np.hypot(result.theta1_0 - 2, result.theta2_0).values == pytest.approx([0] + [1e-6] * 5)
    assert (result.omega1_0, result.m2) == (1, 3)
    assert ck.nearby(WILD | {"m2": 3.0}, 1e-3, 2, vary="m2").m2.values.tolist() == [3, 3.001, 2.999]


def test_going_back_from_a_selection():
    starts = ck.grid(theta1=[2.0, 2.5], m2=[1.0, 2.0, 3.0], theta3=1.0)
    result = ck.flip_time(ck.ChainPendulum(3, l2=1.5), starts, 10)
    cell = result.isel(result.flip_time.argmin(...))
    assert ck.flip_time(ck.system_of(cell), ck.starts_of(cell), 10).equals(cell)
    assert ck.flip_time(ck.system_of(result), ck.starts_of(result), 10).identical(result)
    assert ck.system_of(cell).params["l2"] == 1.5
    assert ck.system_of(ck.simulate(growth(), {}, 1)).model == growth().model


def test_degrees_typed_as_radians_run_with_a_warning():
    with pytest.warns(ck.ChaoskitWarning, match="degrees"):
        assert ck.simulate(POINT(), {"theta1": 120}, 0.1).status == 0


def test_a_bad_parameter_in_a_sweep_is_one_bad_cell():
    with pytest.warns(ck.ChaoskitWarning, match="2 of 3 starts are invalid") as caught:
        result = ck.lyapunov(POINT(), WILD | {"m2": [-1, 1, 0]}, 5)
    assert (len(caught), caught[0].filename) == (1, __file__)
    assert result.status.values.tolist() == [4, 0, 4]
    assert result.verdict[0] == -1


@pytest.mark.parametrize(
    ("starts", "options", "message"),
    [
        ({"thetal": 1.0}, {}, "did you mean 'theta1'"),
        ({"thetal": [1.0, 2.0]}, {}, "did you mean 'theta1'"),
        (pd.DataFrame({"theta1": [1.0], "omgea2": [1.0]}), {}, "did you mean 'omega2'"),
        (pd.DataFrame({"theta1": ["1.0"]}), {}, "must hold numbers"),
        (pd.DataFrame({"theta1": []}), {}, "empty"),
        ({"theta1": []}, {}, "theta1 is empty"),
        ({"theta1": np.ones((2, 2))}, {}, "shape"),
        ({"theta1": "a"}, {}, "must be a number"),
        ({"theta1": np.nan}, {}, "theta1 must be finite"),
        ({"theta1": [1, 2], "l1": 0}, {}, "l1 > 0"),
        ({"omega1": 1, "p2": 1}, {}, "velocities or momenta"),
        ([1, 2], {}, "starts must be"),
        ({}, {"t_max": 0}, "t_max"),
        ({}, {"t_max": np.inf}, "t_max must be finite"),
        ({}, {"dt": -0.1}, "dt must be positive"),
        ({}, {"dt": np.nan}, "dt must be finite"),
        ({}, {"dt": 1e-15}, "steps"),
        ({}, {"dt": 0.1, "tol": 1e-9}, "not both"),
        ({}, {"method": "rk4", "tol": 1e-9}, "give dt"),
        ({}, {"method": "rk5"}, "did you mean 'rk4'"),
        ({}, {"njobs": 2}, "did you mean 'n_jobs'"),
        ({}, {"n_jobs": 0}, "n_jobs"),
        ({}, {"times": [0, 2]}, "outside"),
        ({}, {"times": [0.5, 0.2]}, "rising"),
        ({}, {"out": "no/such/folder/x.nc"}, "does not exist"),
        ({}, {"out": "x.txt"}, r"\.zarr or \.nc"),
        (
            {"theta1": np.linspace(0, 1, 10**5), "theta2": np.linspace(0, 1, 10**5)},
            {},
            r"\d TB of memory",
        ),
    ],
)
def test_a_wrong_call_names_its_cause(starts, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ck.simulate(POINT(), starts, **{"t_max": 1, **options})


def test_some_rows_of_a_cloud_are_the_same_starts_as_in_the_whole():
    for system, start in [(POINT(), {"theta1": 1.0, "m2": 2.0}), (growth(), {"x": 1.0, "a": 0.5})]:
        cloud, parameter = ck.nearby(start, 1e-3, 2), list(start)[1]
        whole = ck.simulate(system, cloud, 1)
        assert whole[parameter] == start[parameter]
        assert ck.simulate(system, cloud.isel(start=[2]), 1).equals(whole.isel(start=[2]))
        assert ck.simulate(system, cloud.isel(start=1), 1).equals(whole.isel(start=1))
    assert ck.simulate(POINT(), ck.nearby({"theta1": 1.0}, 1e-3, 2).assign(l1=2), 1).l1 == 2


def test_any_selection_leads_back_or_says_what_it_lost():
    result = ck.flip_time(ck.ChainPendulum(2), {"theta1": [2.0, 3.0], "m2": [1.0, 2.0]}, 1)
    for selection in (result.flip_time.sel(m2=2), result.isel(m2=[1])):
        assert ck.system_of(selection).params == ck.ChainPendulum(2, m2=2).params
    with pytest.raises(ValueError, match="lost theta1_0"):
        ck.starts_of(result.sel(theta1_0=3, drop=True))
