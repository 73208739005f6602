import numpy as np
import pytest

import chaoskit as ck

AXIS = np.linspace(-2, 2, 11)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_map_names_and_marks_its_attractors():
    found = ck.basins(ck.Duffing(amplitude=0), ck.grid(x=AXIS, v=AXIS), 200)
    ax = ck.plot(found)
    assert legend(ax) == [
        "fixed point 1 (50%)", "fixed point 2 (50%)", "not settled (1 start)", "attractor",
    ]  # fmt: skip
    marks = np.concatenate([line.get_xydata() for line in ax.lines])
    assert marks == pytest.approx(np.array([[-1, 0], [1, 0]]), abs=1e-7)
    assert legend(ck.plot(found.basin)) == legend(ax)[:3]


def test_attractors_that_move_with_a_parameter_are_not_marked():
    starts = ck.grid(x=AXIS + 0.1, y=AXIS, a=[0.2, 0.3])
    found = ck.basins(ck.HenonMap(), starts, 200)
    assert not any(ax.lines for ax in ck.plot(found))
    assert not ck.plot(found.isel(a=1)).lines


def test_a_stored_map_without_attractors(tmp_path):
    with pytest.warns(ck.ChaoskitWarning, match="not settled"):
        found = ck.basins(ck.StandardMap(), ck.grid(theta=AXIS, p=AXIS), 100, out=tmp_path / "a.nc")
    assert legend(ck.plot(found)) == ["not settled (121 starts)"]
    assert "not_settled" in ck.save(found, tmp_path / "a.csv").read_text().replace(" ", "_")
