"""Saving results as NetCDF, Zarr or CSV, and opening them again. Opening runs no code."""

import errno
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import xarray as xr

from chaoskit import tiles
from chaoskit.files import PathLike, atomically, writable
from chaoskit.tiles import Region
from chaoskit.version import FORMAT

NETCDF, ZARR, CSV = (".nc", ".nc4", ".h5"), ".zarr", ".csv"
PIECE = 2**21  # values that are copied at a time


def save(result: xr.Dataset, path: PathLike) -> Path:
    """Write a result to a .nc, .zarr or .csv path. What was there is replaced only on success.

    NetCDF and Zarr keep everything. CSV is an export, which `load` does not read.
    """
    if not isinstance(result, xr.Dataset):
        raise TypeError(
            f"save takes a result (a Dataset) and then a path, not {type(result).__name__}"
        )
    target = check_saveable(path)
    with atomically(target) as draft:
        if target.suffix == CSV:
            from chaoskit.results.export import write_csv

            write_csv(result, draft)
        else:
            (write_zarr if target.suffix == ZARR else _write_netcdf)(result, draft)
    return target


def check_saveable(path: PathLike) -> Path:
    """Raise now for a path that `save` would refuse later."""
    target = writable(path)
    if target.suffix not in (*NETCDF, ZARR, CSV):
        raise ValueError(f"cannot save {target}: the name must end in .nc, .zarr or .csv")
    if target.is_dir() and any(target.iterdir()) and not (target / "zarr.json").exists():
        raise ValueError(f"cannot save {target}: it is a folder, and not a Zarr store")
    return target


def load(path: PathLike) -> xr.Dataset:
    """Open a stored result, finished or not. Values are read from the disk when they are used."""
    source = Path(path).expanduser()
    unfinished = Path(f"{source}.partial{ZARR}")
    if not source.exists():
        hint = f"; its run is unfinished, and {unfinished} has the part done" * unfinished.exists()
        raise FileNotFoundError(errno.ENOENT, f"no such result{hint}", str(source))
    # With its default lock, xarray shares one open file for each path, and would go on showing a
    # file that has been replaced. h5py has a lock of its own.
    options: dict[str, Any] = {"engine": "h5netcdf", "lock": False}
    if source.is_dir():
        options = {"engine": "zarr", "consolidated": False}
    try:
        result = xr.open_dataset(source, decode_timedelta=False, **options)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"{source} is not a readable NetCDF file or Zarr store ({error})"
        ) from None
    version = result.attrs.get("chaoskit_format")
    if version is None or version > FORMAT:
        result.close()
        if version is None:
            raise ValueError(f"{source} is not a chaoskit result: it has no chaoskit_format")
        raise ValueError(f"{source} has format {version}, newer than {FORMAT}: upgrade chaoskit")

    # Undo what the containers change, so that either can be saved as the other.
    if source.is_dir():
        result = _renamed(result, unquote)
    for name, variable in list(result.variables.items()):
        variable.encoding = {}
        for key in {"flag_values", "flag_masks"} & set(variable.attrs):
            variable.attrs[key] = np.array(variable.attrs[key], variable.dtype)
        if variable.dtype.kind in "OT":
            text = np.array(variable.values.tolist(), str)
            result.coords[name] = xr.Variable(variable.dims, text, variable.attrs)
    result.attrs = {
        k: v.item() if isinstance(v, np.generic) else v for k, v in result.attrs.items()
    }
    return result


def pieces(variable: xr.Variable) -> Iterator[tuple[Region, np.ndarray]]:
    """A variable's values a region at a time, so that one on disk is never all in memory."""
    for region in tiles.slabs(variable.shape, (1,) * variable.ndim, PIECE):
        yield region, variable[region].values


def unstacked(data: xr.Dataset) -> xr.Dataset:
    """With the index of each stacked dimension turned into plain coordinates."""
    indexes = data.xindexes
    return data.reset_index([dim for dim in data.dims if dim in indexes and indexes.is_multi(dim)])


def _split(result: xr.Dataset) -> tuple[xr.Dataset, dict[Any, xr.Variable]]:
    """The part that xarray writes at once, and the large variables, which are copied in pieces."""
    large = {
        name: array.variable
        for name, array in result.data_vars.items()
        if array.size > PIECE and array.dtype.kind in "fib"
    }
    return unstacked(result.drop_vars(large)).drop_encoding(), large


class _ForgivingFile(io.FileIO):
    """HDF5 crashes the process after a failed write, so the failure waits until it has closed."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error
            return 0


def _write_netcdf(result: xr.Dataset, path: Path) -> None:
    import h5netcdf

    small, large = _split(result)
    with _ForgivingFile(path, "w+") as raw:
        try:
            with h5netcdf.File(raw, "w") as file:
                # Not `to_netcdf`, which takes its lock on the cluster if a Dask client is open.
                small.dump_to_store(xr.backends.H5NetCDFStore(file, mode="w", lock=False))
                for name, variable in large.items():
                    _copy_to_netcdf(file, name, variable)
        finally:
            if raw.failure:
                folder, why = path.absolute().parent, raw.failure.strerror
                raise OSError(raw.failure.errno, f"cannot write NetCDF in {folder}: {why}")


def _copy_to_netcdf(file: Any, name: str, variable: xr.Variable) -> None:
    for dim, size in variable.sizes.items():
        if dim not in file.dimensions:
            file.dimensions[dim] = size
    is_bool = variable.dtype == bool  # NetCDF has none; this is xarray's convention
    stored = file.create_variable(name, variable.dims, np.int8 if is_bool else variable.dtype)
    stored.attrs.update(variable.attrs | ({"dtype": "bool"} if is_bool else {}))
    for region, values in pieces(variable):
        stored[region] = values.astype(stored.dtype, copy=False)


def zarr_name(name: str) -> str:
    """Zarr reads a backslash, which LaTeX names have, as a folder."""
    return name.replace("%", "%25").replace("\\", "%5C")


def _renamed(result: xr.Dataset, rule: Callable[[str], str]) -> xr.Dataset:
    names = map(str, {*result.variables, *result.dims})
    changes = {name: rule(name) for name in names if rule(name) != name}
    return result.rename(changes) if changes else result


def write_zarr(result: xr.Dataset, path: Path) -> None:
    import zarr

    small, large = _split(_renamed(result, zarr_name))
    # Zarr's standard has text of variable length only.
    text = {
        name: v.astype(object) for name, v in small.coords.variables.items() if v.dtype.kind == "U"
    }
    small.assign_coords(text).to_zarr(path, mode="w-", zarr_format=3, consolidated=False)
    for name, variable in large.items():
        stored = zarr.open_group(path, mode="r+").create_array(
            name,
            shape=variable.shape,
            chunks=tiles.tile_shape(variable.shape, PIECE),
            dtype=variable.dtype,
            dimension_names=list(map(str, variable.dims)),
            attributes={key: np.asarray(value).tolist() for key, value in variable.attrs.items()},
        )
        for region, values in pieces(variable):
            stored[region] = values
