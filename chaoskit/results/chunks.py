"""The chunk files of one Zarr array, read and written directly.

Zarr takes over a millisecond for each chunk, which would be a third of the cost of a flip map.
"""

import errno
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numcodecs import Zstd
from xarray.core import indexing

from chaoskit import tiles
from chaoskit.tiles import Region

CODEC = Zstd(level=1)
COMPRESSOR = {"name": "zstd", "configuration": {"level": 1, "checksum": False}}
UNFINISHED = ".partial"


class ChunkFiles(xr.backends.BackendArray):
    """For an array made with `COMPRESSOR`: each file is a whole chunk in C order, compressed."""

    def __init__(self, folder: Path, array: Any) -> None:
        self.folder, self.shape, self.chunk = folder, array.shape, array.chunks
        self.dtype, self.fill = np.dtype(array.dtype).newbyteorder("<"), array.fill_value

    def _pieces(self, region: Region) -> list[tuple[Path, Region, Region]]:
        """Each chunk's file, and their overlap as the chunk and as the region count it."""
        region += tiles.whole(self.shape)[len(region) :]
        aligned = tuple(
            slice(part.start - part.start % size, part.stop)
            for part, size in zip(region, self.chunk, strict=True)
        )
        pieces = []
        for cell in tiles.regions(aligned, self.chunk):
            index = (str(part.start // size) for part, size in zip(cell, self.chunk, strict=True))
            pairs = zip(cell, region, strict=True)
            overlap = tuple(slice(max(a.start, b.start), a.stop) for a, b in pairs)
            file = self.folder.joinpath("c", *index)
            pieces.append((file, tiles.relative(overlap, cell), tiles.relative(overlap, region)))
        return pieces

    def write(self, region: Region, values: np.ndarray) -> None:
        """Write whole chunks. Each appears under its name only when it is complete."""
        for file, in_chunk, in_region in self._pieces(region):
            chunk = np.full(self.chunk, self.fill, self.dtype)
            chunk[in_chunk] = values[in_region]
            file.parent.mkdir(parents=True, exist_ok=True)
            draft = file.with_suffix(UNFINISHED)
            draft.write_bytes(CODEC.encode(chunk.tobytes()))
            draft.replace(file)

    def read(self, region: Region) -> np.ndarray:
        sizes = [part.stop - part.start for part in region]
        values = np.full([*sizes, *self.shape[len(region) :]], self.fill, self.dtype)
        for file, in_chunk, in_region in self._pieces(region):
            if file.exists():
                try:
                    chunk = np.frombuffer(CODEC.decode(file.read_bytes()), self.dtype)
                    values[in_region] = chunk.reshape(self.chunk)[in_chunk]
                except (RuntimeError, ValueError) as error:
                    raise OSError(errno.EIO, f"the chunk {file} is damaged") from error
        return values

    def __getitem__(self, key: Any) -> np.ndarray:
        """For xarray, which asks here for plain slices alone."""
        return self.read(
            tuple(
                slice(*part.indices(n)[:2]) for part, n in zip(key.tuple, self.shape, strict=True)
            )
        )

    def lazily(self) -> Any:
        return indexing.LazilyIndexedArray(self)
