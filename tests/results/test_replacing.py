"""Overwriting: what it may delete, what it keeps, and who may do it."""

import threading
from contextlib import suppress

import psutil
import pytest
import xarray as xr

import chaoskit as ck
from chaoskit.results.ownership import OtherResult, locked
from tests.results.common import STARTS, SUFFIXES, TILE, files_in, flips, interrupted


@SUFFIXES
def test_a_dask_backed_result_is_saved_whole_even_over_its_source(tmp_path, suffix, either_size):
    result = flips().assign_coords(name=("theta1_0", list("abcdefghijkl")))
    path = ck.save(result.chunk(theta1_0=5), tmp_path / f"a{suffix}")
    assert ck.load(path).identical(result)
    assert ck.load(ck.save(ck.load(path).chunk(), path)).identical(result)


@SUFFIXES
@pytest.mark.parametrize("overwrite", [False, True])
def test_an_interrupted_overwrite_keeps_both_results(tmp_path, suffix, overwrite, computed):
    path, new = tmp_path / f"a{suffix}", flips()
    old = flips(2, out=path)
    interrupted(out=path, overwrite=True)
    computed.clear()
    assert flips(2, out=path).identical(old)
    assert flips(out=path, overwrite=overwrite).identical(new)
    assert sum(computed) == STARTS - TILE
    with pytest.raises(ValueError, match="different call"):
        flips(2, out=path)


@SUFFIXES
def test_overwrite_recomputes_a_finished_result(tmp_path, suffix, computed):
    for overwrite in (True, False, True):
        computed.clear()
        flips(out=tmp_path / f"a{suffix}", overwrite=overwrite)
        assert sum(computed) == STARTS * overwrite


def foreign_store(path):
    xr.Dataset({"x": ("n", [1.0])}).to_zarr(path, consolidated=False)


def foreign_file(path):
    xr.Dataset({"x": ("n", [1.0])}).to_netcdf(path, engine="h5netcdf")


def folder_of_results(path):
    path.mkdir()
    (path / "zarr.json").write_text('{"zarr_format": 3, "node_type": "group"}')
    flips(out=path / "first.zarr")


def notes(path):
    path.mkdir(exist_ok=True)
    (path / "notes.txt").write_text("mine")


def store_with_notes(path):
    flips(2, out=path)
    notes(path / "status")


def store_with_a_result_inside(path):
    flips(2, out=path)
    flips(out=path / "inner.zarr")


@pytest.mark.parametrize(
    ("out", "there", "make"),
    [
        ("p.zarr", "p.zarr", foreign_store),
        ("p.zarr", "p.zarr", folder_of_results),
        ("p.zarr", "p.zarr", notes),
        ("p.zarr", "p.zarr", store_with_notes),
        ("p.zarr", "p.zarr", store_with_a_result_inside),
        ("p.nc", "p.nc", foreign_file),
        ("p.nc", "p.nc.partial.zarr", notes),
        ("p.nc", "p.nc.partial.zarr", foreign_store),
    ],
)
def test_what_chaoskit_did_not_write_is_left_alone(tmp_path, out, there, make, computed):
    result = flips()
    make(tmp_path / there)
    before = files_in(tmp_path)
    computed.clear()
    with pytest.raises(ValueError, match=f"{there}.*left alone"):
        flips(out=tmp_path / out, overwrite=True)
    if out == there:
        with pytest.raises(ValueError, match="left alone"):
            ck.save(result, tmp_path / out)
    assert (files_in(tmp_path), computed) == (before, [])


def test_returning_a_result_leaves_an_unrelated_folder_beside_it(tmp_path):
    result = flips(out=tmp_path / "p.nc")
    notes(tmp_path / "p.nc.partial.zarr")
    assert flips(out=tmp_path / "p.nc").identical(result)
    assert (tmp_path / "p.nc.partial.zarr/notes.txt").read_text() == "mine"


@SUFFIXES
def test_a_symbolic_link_is_written_through(tmp_path, suffix):
    (tmp_path / "scratch").mkdir()
    link, place = tmp_path / f"link{suffix}", tmp_path / f"scratch/data{suffix}"
    link.symlink_to(place)
    flips(1, out=link)
    assert flips(2, out=link, overwrite=True).identical(ck.load(place))
    ck.save(flips(3), link)
    assert link.is_symlink() and ck.load(place).t_max == 3
    assert sorted(tmp_path.glob("*")) == [link, place.parent]
    assert list(place.parent.iterdir()) == [place]


@SUFFIXES
def test_an_open_result_holds_no_file_open(tmp_path, suffix, either_size):
    """Windows cannot replace a file that is open."""
    result = flips(out=tmp_path / f"a{suffix}")
    assert result.flip_time.min() > 0
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]


@SUFFIXES
def test_a_small_result_outlives_its_file(tmp_path, suffix):
    first = flips(2, out=tmp_path / f"a{suffix}")
    flips(3, out=tmp_path / f"a{suffix}", overwrite=True)
    assert first.identical(flips(2))


def test_the_lock_never_has_two_holders(tmp_path):
    holders, crowds = [], []

    def contend():
        for _ in range(150):
            with suppress(OtherResult), locked(tmp_path / "a.nc"):
                holders.append(None)
                list(tmp_path.iterdir())  # lets another thread run
                crowds.append(len(holders))
                holders.pop()

    threads = [threading.Thread(target=contend) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert set(crowds) == {1}


def test_a_lock_on_a_file_that_was_deleted_meanwhile_does_not_count(tmp_path, monkeypatch):
    import filelock

    acquire, file, tries = filelock.FileLock.acquire, tmp_path / ".a.nc.lock", []

    def as_the_last_holder_leaves(lock, **options):
        acquire(lock, **options)
        if not tries:
            file.unlink()
        tries.append(None)

    monkeypatch.setattr(filelock.FileLock, "acquire", as_the_last_holder_leaves)
    with locked(tmp_path / "a.nc"), pytest.raises(ValueError, match="another run is writing"):
        ck.save(xr.Dataset(), tmp_path / "a.nc")
