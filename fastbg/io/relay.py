"""Waiting for the network in another thread, since FFmpeg heeds no signal while it waits."""

import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing

#: Seconds between two looks at whether to stop.
POLL = 0.1


class Relay[T]:
    """Runs a generator in a thread that never keeps the program from ending.

    The generator waits while `capacity` items do. Items that become stale are dropped.
    """

    def __init__(
        self, items: Generator[T], capacity: int, is_stale: Callable[[T], bool] = lambda _: False
    ) -> None:
        self._capacity, self._is_stale = capacity, is_stale
        self._waiting: deque[T] = deque()
        self._changed = threading.Condition()
        self._ended = self._closed = False
        self._error: Exception | None = None
        threading.Thread(target=self._pump, args=[items], name="fastbg-net", daemon=True).start()

    def _pump(self, items: Generator[T]) -> None:
        try:
            with closing(items):
                for item in items:
                    with self._changed:
                        while not (self._closed or self._has_room()):
                            self._changed.wait(POLL)
                        if self._closed:
                            return
                        self._waiting.append(item)
                        self._changed.notify_all()
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    def _has_room(self) -> bool:
        while self._waiting and self._is_stale(self._waiting[0]):
            self._waiting.popleft()
        return len(self._waiting) < self._capacity

    def waiting(self) -> list[T]:
        """Return the items that have come, and leave them to be taken."""
        with self._changed:
            return list(self._waiting)

    def until(self, stopped: Callable[[], bool] = lambda: False) -> Generator[T]:
        """Yield the items, or raise the generator's error. `stopped` is asked while none comes."""
        try:
            while not stopped():
                with self._changed:
                    if not self._changed.wait_for(lambda: self._waiting or self._ended, POLL):
                        continue
                    if not self._waiting:
                        break
                    item = self._waiting.popleft()
                    self._changed.notify_all()
                yield item
            if self._error:
                raise self._error
        finally:
            self._closed = True
