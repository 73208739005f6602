"""A small run to store, and ways to stop it and to look at what it left."""

import numpy as np
import pytest

import chaoskit as ck
from chaoskit.sweep.task import Task

SUFFIXES = pytest.mark.parametrize("suffix", [".nc", ".zarr"])
POINT = ck.DoublePendulum
TILE, STARTS = 4, 12


def flips(t_max=3, **options):
    return ck.flip_time(POINT(), {"theta1": np.linspace(2, 3, STARTS)}, t_max, n_jobs=1, **options)


def stop_at(limit):
    def progress(share):
        if share > limit:
            raise KeyboardInterrupt

    return progress


def interrupted(**options):
    """Stop `flips` once the first of its three tiles is stored. It needs the fixture `computed`."""
    calls = [Task.__call__]

    def only_once(*args):
        if not calls:
            raise KeyboardInterrupt
        return calls.pop()(*args)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Task, "__call__", only_once)
        flips(**options)


def files_in(folder):
    """Each file's content, by its path in the folder."""
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
