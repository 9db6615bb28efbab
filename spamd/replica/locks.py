"""A lock that a busy thread cannot keep from the event loop."""

import threading


class FairLock:
    """With a plain lock, a thread that lets go and asks again at once gets in before the one that waited."""

    def __init__(self) -> None:
        self._lock, self._next_in_line = threading.Lock(), threading.Lock()

    def __enter__(self) -> None:
        with self._next_in_line:
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()
