"""A branch is a part of the program that runs in order: the entry point, a thread, a flow, a method or a callback.

Threads interleave differently in a replay, so calls, clock readings and random numbers are counted per branch. A
branch's id is its path from the entry point, and is the same in every replay. The worker's log holds these ids.
"""

from __future__ import annotations

import contextlib
import hashlib
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field

from .patching import Function, wrap
from .project import is_project_file, list_frames

# These modules only pass a request on, so it is their caller that asks for the time, a random value or a thread.
_PASSING_MODULES = (__package__, "random", "uuid", "pydantic", "dataclasses", "threading", "concurrent", "contextlib")


@dataclass(eq=False)
class Branch:
    id: str
    # Whether the entry point's own code runs here, as opposed to a flow's or a callback's.
    is_top_level: bool = False
    # Set within a tool. A tool is never replayed, so nothing in it is recorded.
    tool: str | None = None
    _counts: Counter[str] = field(default_factory=Counter)
    _lock: threading.RLock = field(default_factory=threading.RLock)

    def count(self, name: str) -> int:
        """Returns how often this name has come up in the branch, this time included."""
        with self._lock:
            self._counts[name] += 1
            return self._counts[name]

    def create_child(self, name: str, *, is_top_level: bool = False) -> Branch:
        return Branch(f"{self.id}/{name}#{self.count(name)}", is_top_level, self.tool)


_current = ContextVar("evercrew_branch", default=Branch("main", is_top_level=True))  # noqa: B039
_unfinished_threads: set[str] = set()


def has_unfinished_threads(branch: Branch) -> bool:
    """A method or a callback whose thread goes on has not made all of its changes yet."""
    return any(is_within(thread, branch.id) for thread in _unfinished_threads.copy())


def get_branch() -> Branch:
    return _current.get()


@contextlib.contextmanager
def enter_branch(branch: Branch) -> Iterator[None]:
    token = _current.set(branch)
    try:
        yield
    finally:
        _current.reset(token)


def is_within(branch_id: str, ancestor_id: str) -> bool:
    return f"{branch_id}/".startswith(f"{ancestor_id}/")


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode("utf-8", "surrogatepass")).hexdigest()


def is_called_by_project() -> bool:
    """Libraries read the clock and start threads at moments of their own, which no replay would repeat."""
    for frame in list_frames(sys._getframe(1)):
        if is_project_file(frame.f_code.co_filename):
            return True
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _PASSING_MODULES:
            return False
    return False


def follow_threads() -> None:
    """Gives each of the project's threads a branch, and lets a library's thread work in the branch that started it."""

    def bind(function: Function) -> Function:
        branch = get_branch()
        if is_called_by_project():
            branch = branch.create_child("thread", is_top_level=branch.is_top_level)
            _unfinished_threads.add(branch.id)
        own_id = branch.id if branch is not get_branch() else ""

        def run(*args: object, **kwargs: object) -> object:
            try:
                with enter_branch(branch):
                    return function(*args, **kwargs)
            finally:
                _unfinished_threads.discard(own_id)

        return run

    @wrap(ThreadPoolExecutor, "submit")
    def submit(original: Function, pool: object, function: Function, /, *args: object, **kwargs: object) -> object:
        return original(pool, bind(function), *args, **kwargs)

    @wrap(threading.Thread, "start")
    def start(original: Function, thread: threading.Thread) -> object:
        # A pool starts as many threads as timing calls for, and `submit` has already bound their work.
        if getattr(getattr(thread, "_target", None), "__module__", None) != ThreadPoolExecutor.__module__:
            vars(thread)["run"] = bind(getattr(thread, "run"))  # noqa: B009
        return original(thread)
