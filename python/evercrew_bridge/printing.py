"""Sends what the program prints to the worker, which makes each line an event of the run."""

from __future__ import annotations

import io
import sys
import threading
from collections import deque
from weakref import WeakKeyDictionary

from .branches import Branch, get_branch
from .worker import get_worker

_MAX_LINES = 10_000
_MAX_LINE_LENGTH = 4000
_RECENT_LINES = 50


class _LineSender(io.RawIOBase):
    name = "<stdout>"

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._unfinished: WeakKeyDictionary[Branch, bytes] = WeakKeyDictionary()
        self._recent: WeakKeyDictionary[Branch, deque[str]] = WeakKeyDictionary()
        self._line_count = 0

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        """The worker keeps the end of what a subprocess writes there, for the message after a crash."""
        return 2

    def write(self, data: object) -> int:
        written = bytes(data)  # type: ignore[call-overload]
        with self._lock:
            *lines, rest = (self._unfinished.get(get_branch(), b"") + written).split(b"\n")
            self._unfinished[get_branch()] = rest[-_MAX_LINE_LENGTH:]
            for line in lines:
                self._send(line.decode(errors="replace").rstrip()[:_MAX_LINE_LENGTH])
        return len(written)

    def finish_line(self) -> None:
        if self._unfinished.get(get_branch()):
            self.write(b"\n")

    def take_recent(self) -> str:
        self.finish_line()
        return "\n".join(self._recent.pop(get_branch(), ()))

    def _send(self, line: str) -> None:
        if not line:
            return
        self._recent.setdefault(get_branch(), deque(maxlen=_RECENT_LINES)).append(line)
        self._line_count += 1
        if self._line_count <= _MAX_LINES:
            get_worker().print(line)
        elif self._line_count == _MAX_LINES + 1:
            get_worker().warn(f"The program has printed {_MAX_LINES:,} lines. Further lines are not shown.")


_sender = _LineSender()
finish_line = _sender.finish_line
take_recent_output = _sender.take_recent


def redirect_output() -> None:
    stream = io.TextIOWrapper(_sender, encoding="utf-8", errors="replace", write_through=True)
    sys.stdout = sys.stderr = stream
