"""The path that a run stores to: who may write it, and whether what it holds is the same call."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import filelock
import xarray as xr

from chaoskit.files import PathLike, remove, remove_drafts, writable
from chaoskit.results.schema import IDENTITY
from chaoskit.results.storage import NETCDF, ZARR, load, pieces, save


class OtherResult(ValueError):
    """The path holds, or is being given, something that this call did not make."""


class Target:
    """Holds the lock on `out` for the length of a run.

    A .zarr target is itself the `store`. For a .nc target, or a result that is a `summary` of its
    sweep, the store lies beside it until the result is whole.
    """

    def __init__(
        self, out: PathLike, attrs: Mapping[str, Any], overwrite: bool, summary: bool = False
    ) -> None:
        if Path(out).suffix not in (*NETCDF, ZARR):
            raise ValueError(f"out must end in .zarr or .nc, not {str(out)!r}")
        self.path, self.attrs, self.overwrite = writable(out), attrs, overwrite
        self.summary = summary
        direct = self.path.suffix == ZARR and not summary
        self.store = self.path if direct else Path(f"{self.path}.partial{ZARR}")
        self.lock = filelock.FileLock(self.path.with_name(f".{self.path.name}.lock"))
        self.finished = False

    def __enter__(self) -> Self:
        try:
            self.lock.acquire(timeout=0)
        except filelock.Timeout:
            raise OtherResult(
                f"another run is writing {self.path}: wait for it, or choose another path"
            ) from None
        try:
            self._inspect()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(OSError):
            Path(self.lock.lock_file).unlink()
        self.lock.release()

    def _inspect(self) -> None:
        for path in (self.path, self.store):
            remove_drafts(path)
        if self.overwrite:
            if self.store.is_dir() and not (self.store / "zarr.json").exists():
                raise OtherResult(f"{self.store} is a folder, not a Zarr store: it is left alone")
            remove(self.store)  # a finished file stays until its successor is whole
        elif self.path != self.store and self.path.exists():
            self.finished = True
            if not self._require_same_call(self.path):
                raise OtherResult(
                    f"{self.path} is a copy of an unfinished run: resume the original, or overwrite"
                )
        elif self.store.is_dir() and not any(self.store.iterdir()):
            self.store.rmdir()
        elif self.store.exists() and not self.summary:
            self.finished = self._require_same_call(self.store)

    def _require_same_call(self, path: Path) -> bool:
        """Raise unless `path` is from this call. Gives whether it is complete."""
        mend = "Choose another path, or pass overwrite=True (--overwrite)"
        try:
            stored = load(path)
        except ValueError as error:
            raise OtherResult(f"{error}. {mend}") from None
        with stored:
            found = differences(stored.attrs, self.attrs)
            sizes = json.loads(stored.attrs.get("start_sizes", "{}"))
            if not found and any(stored.sizes.get(dim) != size for dim, size in sizes.items()):
                found = ["it holds only a selection of the starts"]
            complete = not found and is_complete(stored)
            versions = stored.attrs["chaoskit_version"], self.attrs["chaoskit_version"]
        if not found and not complete and versions[0] != versions[1]:
            found = [f"chaoskit {versions[0]} began it, and this is {versions[1]}"]
        if found:
            raise OtherResult(f"{path} is from a different call: {'; '.join(found)}. {mend}")
        return complete

    def conclude(self, result: xr.Dataset | None = None) -> xr.Dataset:
        """Put the finished result at the path, and open it."""
        if self.store != self.path:
            if not self.path.exists() or self.overwrite:
                save(load(self.store) if result is None else result, self.path)
            remove(self.store)
        return load(self.path)


def is_complete(result: xr.Dataset) -> bool:
    return all((values >= 0).all() for _, values in pieces(result["status"].variable))


def differences(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> list[str]:
    """How two results' calls differ, in words."""

    def facts(attrs: Mapping[str, Any]) -> dict[str, Any]:
        system = json.loads(attrs["system_description"])
        equations = system["shape"] if system["built_in"] else attrs["system_fingerprint"]
        return (
            {name: attrs.get(name) for name in IDENTITY}
            | {"the system's definition": equations}
            | json.loads(attrs["arguments"])
            | json.loads(attrs["starts"])
            | {"the order of axes": list(json.loads(attrs.get("start_sizes", "{}")))}
        )

    def shown(value: Any) -> str:
        return "not given" if value is None else f"{value!s:.100}"

    there, here = facts(stored), facts(asked)
    names = [name for name in there | here if there.get(name) != here.get(name)]
    return [f"{n} is {shown(there.get(n))} there and {shown(here.get(n))} here" for n in names[:4]]
