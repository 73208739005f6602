"""Work on background threads, where only the latest request matters."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

Task = Callable[[Callable[[float], None]], Iterator[Any]]


@dataclass
class _Request:
    news: deque[Any] = field(default_factory=deque)
    cancelled: threading.Event = field(default_factory=threading.Event)
    share: float = 0.0
    finished: bool = False

    def report(self, share: float) -> None:
        if self.cancelled.is_set():
            raise CancelledError
        self.share = share

    def run(self, task: Task) -> None:
        try:
            self.report(0.0)
            for item in task(self.report):
                self.news.append(item)
                self.report(0.0)
        except Exception as error:  # for the window to show: a thread has nobody to raise to
            self.news.append(error)
        finally:
            self.finished = True


class Worker:
    """Runs generators that take a progress function. Starting one cancels the one before."""

    def __init__(self) -> None:
        # More than one, as a cancelled task that is compiling cannot stop until it has finished.
        self._threads = ThreadPoolExecutor(3, "chaoskit-explore")
        self._request = _Request(finished=True)

    def start(self, task: Task) -> None:
        self._request.cancelled.set()
        self._request = _Request()
        self._threads.submit(self._request.run, task)

    def news(self) -> list[Any]:
        """What the latest task has yielded or raised since the last call."""
        waiting = self._request.news
        return [waiting.popleft() for _ in range(len(waiting))]

    @property
    def busy(self) -> bool:
        return not self._request.finished or bool(self._request.news)

    @property
    def share(self) -> float:
        """How much of the next item is done."""
        return self._request.share

    def close(self) -> None:
        self._request.cancelled.set()
        self._threads.shutdown(cancel_futures=True)
