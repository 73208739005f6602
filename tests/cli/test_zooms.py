"""A zoom keeps its exact starts on every way back into a command."""

import numpy as np
import xarray as xr

import chaoskit as ck


def test_a_zoom_is_repeated_from_its_study_and_from_its_table(cli):
    zoom = "--around theta1=3.1,omega1=1.5rad --width 1e-20 --resolution 3"
    cli(f"flip-map {zoom} --t-max 0.1 --refine -o zoom.nc")
    first = ck.load("zoom.nc")
    assert first.tol < 1e-20 and first.trusted.all() and "tol_used" in first
    assert first.omega1_offset.values.tolist() == [-5e-21, 0, 5e-21]
    assert (first.omega1_0 == 1.5).all()
    cli("info zoom.nc --study again.toml")
    cli("run again.toml")
    xr.testing.assert_equal(ck.load("again.nc"), first)
    cli("export zoom.nc --columns theta1_0,omega1_0 -o starts.csv")
    cli("flip-map --starts starts.csv --t-max 0.1 --refine -o rows.nc")
    rows = ck.load("rows.nc")
    assert len(set(rows.theta1_remainder.values)) == 3
    np.testing.assert_array_equal(rows.energy_drift, first.energy_drift.values.ravel())
    assert "needs its width" in cli("flip-map --around theta1=2 --resolution 3", 2).stderr
