from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgb

from chaoskit.plotting import cells
from chaoskit.plotting.colours import FAMILY, SEQUENTIAL

# On linear RGB. A dichromat sees red and green as one mix of the two.
EYES = {
    "normal": np.eye(3),
    "protanope": np.array([[0.11, 0.89, 0], [0.11, 0.89, 0], [0, 0, 1]]),
    "deuteranope": np.array([[0.29, 0.71, 0], [0.29, 0.71, 0], [-0.02, 0.02, 1]]),
}


def seen(colours, eye):
    return np.clip(np.asarray(colours)[..., :3] ** 2.2 @ EYES[eye].T, 0, 1) ** (1 / 2.2)


@pytest.mark.parametrize("eye", EYES)
def test_scales_grow_lighter_for_every_eye(eye):
    for scale in (SEQUENTIAL, FAMILY):
        lightness = seen(scale(np.linspace(0, 1, 12)), eye) ** 2.2 @ [0.21, 0.72, 0.07]
        assert (np.diff(lightness) > 0).all()


@pytest.mark.parametrize("eye", EYES)
def test_the_marks_of_a_flip_map_differ_from_each_other_and_from_the_scale(eye):
    kinds = [
        cells.CANNOT_FLIP, cells.DID_NOT_FLIP, cells.NOT_TRUSTED, cells.DRIFTED, cells.FAILED,
        cells.INVALID,
    ]  # fmt: skip
    marks = seen([to_rgb(cells.MARKS[kind].colour) for kind in kinds], eye)
    scale = seen(SEQUENTIAL(np.arange(256)), eye)
    assert min(np.linalg.norm(a - b) for a, b in combinations(marks, 2)) > 0.12
    assert np.linalg.norm(marks[:, None] - scale, axis=-1).min() > 0.12
