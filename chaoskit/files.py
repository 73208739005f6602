"""Writing files so that a reader sees either the old one or the whole new one."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def writable(path: PathLike) -> Path:
    """`path` as a Path, once it is certain that a file can be made beside it."""
    target = Path(path).expanduser()
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {target}: the folder {target.parent} does not exist")
    try:
        with tempfile.TemporaryFile(dir=target.parent):
            pass
    except OSError as error:
        raise ValueError(
            f"cannot write {target}: the folder {target.parent} is not writable ({error.strerror})"
        ) from None
    if target.is_dir() and target.suffix not in (".zarr", ""):
        raise ValueError(f"cannot write {target}: it is a folder")
    return target


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Give a draft path with the same suffix, and move the draft to `path` on success."""
    draft = path.with_name(f".{path.name}.draft-{uuid.uuid4().hex[:8]}{path.suffix}")
    replaced = draft.with_suffix(".old")
    try:
        yield draft
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        elif path.is_dir():  # a rename cannot replace a folder that has content
            path.rename(replaced)
        draft.replace(path)
        remove(replaced)
    finally:
        remove(draft)


def remove_drafts(path: Path) -> None:
    """Delete the drafts of `path` that a killed process left. Hold its lock to call this."""
    for entry in path.parent.iterdir():
        if entry.name.startswith(f".{path.name}.draft-"):
            remove(entry)
