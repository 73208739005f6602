"""A Zarr store that takes a job's tiles as they finish."""

import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import xarray as xr
import zarr

from chaoskit.files import atomically, remove
from chaoskit.results import checkpoints
from chaoskit.results.chunks import COMPRESSOR, UNFINISHED, ChunkFiles
from chaoskit.results.schema import Output
from chaoskit.results.storage import write_zarr, zarr_name
from chaoskit.tiles import Region, Shape


class Store:
    """One Zarr chunk for each tile and variable.

    A chunk's file appears whole or not at all, and `status` is written last, so a tile whose
    status is no longer "missing" is complete whenever the process dies.
    """

    def __init__(
        self,
        path: Path,
        outputs: Mapping[str, Output],
        sizes: Mapping[str, int],
        skeleton: xr.Dataset,
        choose_tile: Callable[[], Shape],
    ) -> None:
        if not path.exists():
            with atomically(path) as draft:
                _create(draft, outputs, sizes, skeleton, choose_tile())
        for leftover in path.rglob("*" + UNFINISHED):  # of a write that was killed
            leftover.unlink()
        group = zarr.open_group(path, mode="r+")
        self.path, self.lock, self.closed = path, threading.Lock(), False
        stored: dict[str, Any] = {name: group[zarr_name(name)] for name in outputs}
        self.arrays = {name: ChunkFiles(path / zarr_name(name), a) for name, a in stored.items()}
        self.tile: Shape = self.arrays["status"].chunk
        for name, array in stored.items():
            codecs = [codec.to_dict() for codec in array.compressors]
            if codecs != [COMPRESSOR] or array.chunks != _chunk(self.tile, outputs[name]):
                raise ValueError(f"{path} is a copy of an unfinished run: resume the original")
        self.running = path / "status" / "running"  # where Zarr does not look

    def write(self, region: Region, arrays: Mapping[str, np.ndarray]) -> None:
        with self.lock:
            if self.closed:
                return
            try:
                for name, stored in self.arrays.items():
                    stored.write(region, arrays[name])
                checkpoints.discard(self.running, region)
            except OSError as error:
                raise OSError(
                    error.errno,
                    f"cannot write to {self.path}: {error.strerror or error}. What is finished is "
                    "kept; repeat the call to resume",
                ) from error

    def read(self, name: str, region: Region) -> np.ndarray:
        return self.arrays[name].read(region)

    def checkpointers(self, region: Region) -> Iterator[checkpoints.Checkpoint]:
        return checkpoints.checkpoints_of(self.running, region)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            self.closed = True
        if exception[0] is None:
            remove(self.running)


def _chunk(tile: Shape, output: Output) -> Shape:
    return tile + tuple(max(1, size) for size in output.sizes.values())


def _create(
    path: Path,
    outputs: Mapping[str, Output],
    sizes: Mapping[str, int],
    skeleton: xr.Dataset,
    tile: Shape,
) -> None:
    write_zarr(skeleton, path)
    group = zarr.open_group(path, mode="r+")
    for name, output in outputs.items():
        own = tuple(output.sizes.values())
        group.create_array(
            zarr_name(name),
            shape=(*sizes.values(), *own),
            chunks=_chunk(tile, output),
            compressors=[COMPRESSOR],  # type: ignore[list-item]
            dtype=output.dtype,
            fill_value=output.blank,
            dimension_names=[zarr_name(dim) for dim in (*sizes, *output.sizes)],
            attributes={key: np.asarray(value).tolist() for key, value in output.attrs.items()},
        )
