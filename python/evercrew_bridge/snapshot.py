"""Records what a method, a callback or a tool changed in the program's memory, so that a replay need not run it again.

A snapshot holds a shallow copy of each object that can be reached from the project's modules and from one subject. The
changes are pickled, with a path in place of every object that the snapshot had, which keeps shared objects shared. Only
data and the project's own classes are pickled or loaded, so a record cannot name a function to call.
"""

from __future__ import annotations

import base64
import contextlib
import functools
import hashlib
import importlib
import io
import os
import pickle
import queue
import sys
from collections import deque
from collections.abc import Callable
from enum import Enum
from types import BuiltinFunctionType, FunctionType, GeneratorType
from typing import NamedTuple

from .object_graph import PRIMITIVES, is_sequence, list_children, replace_tail, update_children
from .project import is_project_module
from .randomness import chosen_seed

_MAX_OBJECTS = 200_000
_MAX_BYTES = 8_000_000
_DATA_CLASSES = {
    "builtins": {"bool", "bytearray", "complex", "dict", "float", "frozenset", "int", "list", "range", "set", "str"},
    "collections": {"Counter", "OrderedDict", "defaultdict", "deque"},
    "datetime": {"date", "datetime", "time", "timedelta", "timezone"},
    "decimal": {"Decimal"},
    "pathlib": {"Path", "PosixPath", "WindowsPath"},
    "pydantic_core": {"TzInfo"},
    "types": {"SimpleNamespace"},
    "uuid": {"UUID"},
    "crewai": {"CrewOutput", "TaskOutput", "LiteAgentOutput", "OutputFormat", "UsageMetrics"},
}

Path = tuple[object, ...]


class _Node(NamedTuple):
    value: object
    path: Path
    children: dict[object, object] | None


class _Change(NamedTuple):
    target: object
    # For a sequence or a reordered dictionary, the index from which `changed` replaces its items.
    start: int | None
    changed: dict[object, object]
    removed: list[object]


class Snapshot:
    """With `is_strict`, a change that cannot be recorded makes the whole record fail. Otherwise it is left out."""

    def __init__(self, subject: object, *, is_strict: bool) -> None:
        self._is_strict = is_strict
        # Whether the latest record lacks a change.
        self.has_left_out = False
        self._modules = _list_project_modules()
        self._nodes: dict[int, _Node] = {}
        waiting = deque[tuple[object, Path]]((root, (name,)) for name, root in _list_roots(subject).items())
        while waiting and len(self._nodes) < _MAX_OBJECTS:
            value, path = waiting.popleft()
            if type(value) not in PRIMITIVES and id(value) not in self._nodes:
                children = list_children(value)
                self._nodes[id(value)] = _Node(value, path, children)
                waiting += [
                    (held, (*path, key)) for key, held in (children or {}).items() if type(held) not in PRIMITIVES
                ]
        self._is_complete = not waiting
        self._fingerprints = self._take_fingerprints()

    def record(self, result: object = None) -> str | None:
        """Returns the changes since the snapshot together with `result`, or None if a replay could not restore them."""
        changes = self._list_changes()
        if self._is_strict:
            is_known = self._is_complete and self._modules == _list_project_modules()
            return (
                self._pickle(changes, result) if is_known and self._fingerprints == self._take_fingerprints() else None
            )
        singles = [single for change in changes for single in _split(change)]
        kept = [single for single in singles if self._pickle([single], None)]
        record = self._pickle(kept, result) if kept else None
        self.has_left_out = bool(singles) and (record is None or len(kept) < len(singles))
        return record

    def has_changes(self) -> bool:
        return bool(self._list_changes())

    def _list_changes(self) -> list[_Change]:
        changes = []
        for value, _, before in self._nodes.values():
            after = (before is not None and list_children(value)) or {}
            changed = {key: held for key, held in after.items() if before is None or not _holds(before, key, held)}
            removed = [key for key in before or {} if key not in after]
            if is_sequence(value) and (changed or removed):
                start = min(index for index in [*changed, *removed] if isinstance(index, int))
                changes.append(_Change(value, start, dict(list(after.items())[start:]), []))
            elif isinstance(value, dict) and _is_reordered(before or {}, after):
                changes.append(_Change(value, 0, after, []))
            elif changed or removed:
                changes.append(_Change(value, None, changed, removed))
        return changes

    def _take_fingerprints(self) -> list[object]:
        """Changes to a library's objects, the environment or the working directory can be seen, but not restored."""
        if not self._is_strict:
            return []
        unknown = [node.value for node in self._nodes.values() if node.children is None]
        return [dict(os.environ), os.getcwd(), *map(_take_fingerprint, unknown)]

    def _pickle(self, changes: list[_Change], result: object) -> str | None:
        indexes: dict[int, int] = {}

        # Pickle asks at every occurrence of an object.
        @functools.cache
        def needs_path(known: int) -> bool:
            return not _is_constant(self._nodes[known].value)

        def find_index(value: object) -> int | None:
            known = id(value)
            return indexes.setdefault(known, len(indexes)) if known in self._nodes and needs_path(known) else None

        # Pickling runs the project's own `__reduce__` and `__getstate__`, which may raise anything.
        with contextlib.suppress(Exception):
            body = _dump(([tuple(change) for change in changes], result), find_index)
            return pickle_value(([self._nodes[known].path for known in indexes], body))
        return None


def restore(record: str, subject: object) -> object:
    """Applies the recorded changes, and returns the recorded result. Raises if an object cannot be found."""
    paths, body = _Unpickler(base64.b64decode(record), []).load()
    roots = _list_roots(subject)
    # Many paths begin alike, and listing a long list's items for each of them would take quadratic time.
    listed: dict[int, dict[object, object]] = {}

    def follow(value: object, key: object) -> object:
        if id(value) not in listed:
            listed[id(value)] = list_children(value) or {}
        return listed[id(value)][key]

    objects = [
        functools.reduce(follow, keys, roots[root] if root in roots else importlib.import_module(root))
        for root, *keys in paths
    ]
    changes, result = _Unpickler(body, objects).load()
    for target, start, changed, removed in changes:
        if start is None:
            update_children(target, changed, removed)
        else:
            replace_tail(target, start, changed)
    return result


def pickle_value(value: object) -> str | None:
    """Returns None if the value is not data."""
    with contextlib.suppress(Exception):
        return base64.b64encode(_dump(value, lambda _: None)).decode()
    return None


def unpickle_value(pickled: str) -> object:
    return _Unpickler(base64.b64decode(pickled), []).load()


def _list_project_modules() -> list[str]:
    return sorted(name for name, module in sys.modules.copy().items() if is_project_module(module))


def _list_roots(subject: object) -> dict[str, object]:
    return {
        "<subject>": subject,
        "<seed>": chosen_seed,
        **{name: sys.modules[name] for name in _list_project_modules()},
    }


def _is_constant(value: object) -> bool:
    """Unrelated objects share a constant, so its path may lead through one that a replay has not restored yet."""
    if isinstance(value, Enum) and (pickled := pickle_value(value)):
        with contextlib.suppress(Exception):
            return unpickle_value(pickled) is value
    return type(value) is tuple and not value


def _holds(children: dict[object, object], key: object, value: object) -> bool:
    if key not in children:
        return False
    held = children[key]
    return held is value or (type(held) is type(value) and type(value) in PRIMITIVES and held == value)


def _is_reordered(before: dict[object, object], after: dict[object, object]) -> bool:
    kept = [key for key in before if key in after]
    return list(after)[: len(kept)] != kept


def _split(change: _Change) -> list[_Change]:
    if change.start is not None:
        return [change]
    singles = [change._replace(changed={key: value}, removed=[]) for key, value in change.changed.items()]
    return [*singles, change._replace(changed={})] if change.removed else singles


class _LimitedBuffer(io.BytesIO):
    def write(self, data: object) -> int:
        written = super().write(memoryview(data))  # type: ignore[arg-type]
        if self.tell() > _MAX_BYTES:
            raise OverflowError
        return written


def _take_fingerprint(value: object) -> object:
    """What cannot be pickled, such as a client or a lock, is taken to hold no data. A new `object` equals nothing."""
    if isinstance(value, queue.Queue):
        return value.qsize(), value.unfinished_tasks
    if isinstance(value, GeneratorType):
        return object()
    if isinstance(value, io.TextIOWrapper | io.BufferedReader | io.BufferedWriter | io.BufferedRandom):
        return _find_position(value)
    buffer = _LimitedBuffer()
    try:
        pickle.dump(value, buffer, protocol=4)
    except OverflowError:
        return object()
    except Exception:
        return None
    return hashlib.sha256(buffer.getbuffer()).digest()


def _find_position(file: io.IOBase) -> object:
    """A replay opens the file anew, so it must read and write again. What was appended is still there."""
    if file.closed or not file.seekable() or "a" in str(getattr(file, "mode", "")):
        return None
    try:
        return file.tell()
    except OSError:
        return object()


def _require_data_class(found: object) -> type:
    if isinstance(found, type):
        is_listed = found.__name__ in _DATA_CLASSES.get(found.__module__.partition(".")[0], ())
        if is_listed or is_project_module(sys.modules.get(found.__module__)):
            return found
    raise pickle.PickleError(f"{found!r} is neither data nor a class of the project.")


def _dump(value: object, find_index: Callable[[object], int | None]) -> bytes:
    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            # Pickle insists on the class itself when it rebuilds an instance.
            return None if isinstance(value, type) else find_index(value)

        def reducer_override(self, value: object) -> object:  # type: ignore[override]
            if isinstance(value, type | FunctionType | BuiltinFunctionType):
                _require_data_class(value)
            # Early releases of Python 3.11 pickle a member as a call of `getattr`, which a record may not name.
            return (type(value), (value._value_,)) if isinstance(value, Enum) else NotImplemented

    buffer = _LimitedBuffer()
    Pickler(buffer, protocol=4).dump(value)
    return buffer.getvalue()


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, objects: list[object]) -> None:
        super().__init__(io.BytesIO(data))
        self._objects = objects

    def persistent_load(self, index: int) -> object:
        return self._objects[index]

    def find_class(self, module: str, name: str) -> type:
        if module not in sys.modules:
            raise pickle.PickleError(f"The module {module} has not been imported.")
        return _require_data_class(super().find_class(module, name))
