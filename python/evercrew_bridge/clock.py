"""Records the times that the project's own code reads. A replay reads the same ones, and does not sleep again."""

from __future__ import annotations

import ctypes
import datetime
import gc
import threading
import time
from collections import Counter, deque

from .branches import get_branch, is_called_by_project
from .messages import JsonObject
from .patching import Function, wrap

_read_real_time = time.time


class Clock:
    """Times are whole milliseconds, and equal readings in a row are counted, so a busy loop records little."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._recorded: dict[str, deque[list[int]]] = {}
        self._unsent: dict[str, list[list[int]]] = {}
        self._known_counts: Counter[str] = Counter()

    def add_recorded(self, readings_by_branch: dict[str, list[list[int]]]) -> None:
        with self._lock:
            for branch, readings in readings_by_branch.items():
                self._recorded.setdefault(branch, deque()).extend(readings)
                # Readings of its own put this process at odds with the log, which the worker sees from the count.
                if branch not in self._unsent:
                    self._known_counts[branch] += len(readings)

    def take_unsent(self) -> JsonObject:
        with self._lock:
            taken: JsonObject = {}
            for branch, readings in self._unsent.items():
                taken[branch] = {"from": self._known_counts[branch], "readings": readings}
                self._known_counts[branch] += len(readings)
            self._unsent = {}
            return taken

    def is_replaying(self) -> bool:
        return bool(self._recorded.get(get_branch().id))

    def read(self) -> float:
        branch = get_branch().id
        with self._lock:
            if recorded := self._recorded.get(branch):
                recorded[0][1] -= 1
                return (recorded[0] if recorded[0][1] else recorded.popleft())[0] / 1000
            now = int(_read_real_time() * 1000)
            unsent = self._unsent.setdefault(branch, [])
            if not unsent or unsent[-1][0] != now:
                unsent.append([now, 0])
            unsent[-1][1] += 1
            return now / 1000


def _is_recorded() -> bool:
    return get_branch().tool is None and is_called_by_project()


def record_clock(clock: Clock) -> None:
    def read() -> float:
        return clock.read() if _is_recorded() else _read_real_time()

    @wrap(time, "time")
    def read_seconds(_: Function) -> float:
        return read()

    @wrap(time, "time_ns")
    def read_nanoseconds(original: Function) -> object:
        return round(clock.read() * 1000) * 1_000_000 if _is_recorded() else original()

    @wrap(time, "sleep")
    def sleep(original: Function, seconds: float) -> None:
        is_recorded = _is_recorded()
        if not (is_recorded and clock.is_replaying()):
            original(seconds)
        if is_recorded:
            clock.read()

    @wrap(time, "strftime")
    def format_time(original: Function, pattern: str, moment: object = None) -> object:
        return original(pattern, moment or time.localtime())

    def convert_time(original: Function, seconds: float | None = None) -> object:
        return original(read() if seconds is None else seconds)

    for name in ("localtime", "gmtime", "ctime"):
        wrap(time, name)(convert_time)

    def now(cls: type[datetime.datetime], tz: datetime.tzinfo | None = None) -> datetime.datetime:
        return cls.fromtimestamp(read(), tz)

    def utcnow(cls: type[datetime.datetime]) -> datetime.datetime:
        return now(cls, datetime.timezone.utc).replace(tzinfo=None)

    def today(cls: type[datetime.date]) -> datetime.date:
        return cls.fromtimestamp(read())

    _set_on_builtin_type(datetime.datetime, now=classmethod(now), utcnow=classmethod(utcnow))
    _set_on_builtin_type(datetime.date, today=classmethod(today))


def _set_on_builtin_type(cls: type, **methods: object) -> None:
    """A subclass of `datetime` would break Pydantic's schemas and `isinstance`, so the type itself is changed."""
    gc.get_referents(vars(cls))[0].update(methods)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(cls))
