import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

from chaoskit.plotting.labels import label, measurement, pi_ticks


def ticks(low, high):
    ax = Figure().subplots()
    pi_ticks(ax.xaxis)
    ax.set_xlim(low, high)
    pairs = zip(ax.get_xticks(), ax.get_xticklabels(), strict=True)
    return {text.get_text(): place for place, text in pairs if low <= place <= high}


def test_a_full_turn_is_ticked_in_fractions_of_pi():
    assert list(ticks(-3.2, 3.2)) == ["−π", "−π/2", "0", "π/2", "π"]


@pytest.mark.parametrize(
    ("low", "width"), [(2, 0.05), (2, 1e-6), (-2, 1e-12), (-1e-9, 2e-9), (3.14, 0.01), (0, 900)]
)
def test_labels_tell_ticks_apart_and_are_true_at_any_zoom(low, width):
    found = ticks(low, low + width)
    assert len(found) >= 2
    for text, place in found.items():
        written = float(text.removesuffix("π").replace("−", "-")) * np.pi
        assert written == pytest.approx(place, abs=width / 100, rel=0)


def test_labels_carry_symbols_and_units():
    start = xr.DataArray(name="theta1_0", attrs={"long_name": "initial theta1", "units": "rad"})
    assert label(start) == "initial θ₁ (rad)"
    assert label(xr.DataArray(name="g", attrs={"units": "m/s^2"})) == "g (m/s²)"
    assert label(xr.DataArray(name="rho", attrs={"units": "1"})) == "ρ"


def test_a_value_is_rounded_to_its_error():
    assert measurement(-1.41926, 0.0234) == "−1.419 ± 0.023"
    assert measurement(1.00001e-12, 2.34e-15) == "(1.0000 ± 0.0023) × 10⁻¹²"
    assert measurement(-4.958e11, 1.25e10 + 1) == "(−4.96 ± 0.13) × 10¹¹"
    assert measurement(0.7, 1e-12) == measurement(0.7, 0) == "0.7"
