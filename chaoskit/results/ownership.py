"""Who may write a result's path, and what may be deleted there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from chaoskit.files import hidden, real, recover


class OtherResult(ValueError):
    """The path holds, or is being given, something that this call did not make."""


class OtherVersion(OtherResult):
    """The path holds this call's unfinished work, which another version of chaoskit began."""


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only writer of `path`, with what a dead one left cleared up."""
    import filelock

    file = hidden(real(path), "lock")
    lock = filelock.FileLock(file)
    # The holder deletes the file, and a lock on a deleted file keeps nobody out. So a lock counts
    # only if the name led to one and the same file before and after it was taken.
    while not lock.is_locked:
        with file.open("ab") as before:
            try:
                lock.acquire(timeout=0)
            except filelock.Timeout:
                raise OtherResult(
                    f"another run is writing {path}: wait for it, or choose another path"
                ) from None
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(before.fileno()), file.stat()):
                    break
            lock.release()
    try:
        recover(real(path))
        yield
    finally:
        with suppress(OSError):  # Windows refuses, and there filelock deletes it
            file.unlink()
        lock.release()


def is_vacant(path: Path) -> bool:
    """Whether there is nothing at `path`, or only an empty file or folder."""
    if path.is_dir():
        return not any(path.iterdir())
    return not path.exists() or (path.is_file() and not path.stat().st_size)


def is_ours(path: Path) -> bool:
    if path.is_dir():
        from chaoskit.results import inventory

        return inventory.is_ours(path)
    from chaoskit.results import netcdf

    return path.is_file() and netcdf.is_ours(path)


def check_replaceable(path: Path) -> None:
    """Raise unless chaoskit wrote all that is at `path`."""
    if is_vacant(path):
        return
    if not is_ours(path):
        kind = "a folder, and not a Zarr store" if path.is_dir() else "not recognisable as a file"
        raise OtherResult(
            f"{path} is {kind} that chaoskit wrote, so it is left alone, even with overwrite: "
            "choose another path, or delete it yourself"
        )
    if path.is_dir():
        from chaoskit.results.inventory import strangers

        if stranger := next(strangers(path), None):
            raise OtherResult(
                f"{path} holds {stranger}, which chaoskit did not write, so it is left alone, even "
                "with overwrite: move that out, or choose another path"
            )
