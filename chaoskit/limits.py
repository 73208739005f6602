"""Refusing a size that cannot fit, before anything is allocated."""

from contextlib import suppress
from pathlib import Path

import psutil

from chaoskit.checks import size_text


def available_memory() -> float:
    free = float(psutil.virtual_memory().available)
    with suppress(OSError, ValueError):  # a container's limit
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


def check_memory(what: str, size: float, mend: str) -> None:
    """Raise if `what` would take more bytes than this process may use."""
    if size > (free := available_memory()):
        raise ValueError(
            f"{what} would take {size_text(size)} of memory, and {size_text(free)} is free: {mend}"
        )
