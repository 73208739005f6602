"""The share of a run that is done, shown to whoever is watching."""

import sys
import threading
import warnings
from collections.abc import Callable, Hashable
from typing import Any, Self

BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"


def someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class Progress:
    """Adds up the work of several threads, in units of which there are `total`."""

    def __init__(
        self, label: str, total: float, show: bool | Callable[[float], None] | None
    ) -> None:
        self.total, self.finished = total, 0.0
        self.partial: dict[Hashable, float] = {}
        self.lock = threading.Lock()
        self.listener = show if callable(show) else None
        self.bar: Any = None
        if total and (show is True or (show is None and someone_is_watching())):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # without ipywidgets, a notebook gets a text bar
                from tqdm.auto import tqdm
            self.bar = tqdm(
                desc=label, total=1.0, bar_format=BAR, smoothing=0, miniters=0,
                delay=0 if show else 0.5, leave=bool(show),
            )  # fmt: skip

    def update(self, key: Hashable, done: float, finished: bool = False) -> None:
        """Note how much of one piece of work is done."""
        with self.lock:
            self.partial[key] = done
            if finished:
                self.finished += self.partial.pop(key)
            share = min(1.0, (self.finished + sum(self.partial.values())) / self.total)
            if self.bar is not None:
                self.bar.update(max(0.0, min(share, 1 - 1e-12) - self.bar.n))
            if self.listener:
                self.listener(share)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.bar is not None:
            self.bar.close()
