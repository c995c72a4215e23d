"""Shows the project's objects as a graph, so that what a method, a callback or a tool changed can be found."""

from __future__ import annotations

import contextlib
import dis
import functools
from collections import deque
from collections.abc import MutableMapping
from types import BuiltinMethodType, CellType, FunctionType, MethodType, ModuleType, SimpleNamespace

from crewai import Agent, Crew, CrewOutput, Flow, Task, TaskOutput
from crewai.tools.base_tool import Tool

from .project import is_project_class, is_project_file, is_project_module

PRIMITIVES = (type(None), bool, int, float, complex, str, bytes)
_ATTRIBUTE_STORES = ("__dict__", "__pydantic_extra__", "__pydantic_private__")
# The fields of CrewAI's objects that a program may change, or read after a kickoff. The rest is CrewAI's bookkeeping.
_CREWAI_FIELDS: dict[type, tuple[str, ...]] = {
    Task: ("description", "expected_output", "output", "output_file", "agent", "tools", "context"),
    Crew: ("tasks", "usage_metrics"),
    Agent: ("role", "goal", "backstory", "tools"),
    Tool: ("func",),
}


def list_children(value: object) -> dict[object, object] | None:
    """Returns what the value holds, by key, or None if it is a library's object whose inside is unknown."""
    if isinstance(value, dict):
        return dict(value)
    if isinstance(value, list | tuple | deque):
        return dict(enumerate(list(value)))
    if isinstance(value, set | frozenset):
        return dict.fromkeys(list(value))
    if isinstance(value, CellType):
        with contextlib.suppress(ValueError):
            return {"cell_contents": value.cell_contents}
        return {}
    if isinstance(value, FunctionType):
        if not is_project_file(value.__code__.co_filename):
            return {"wrapped": getattr(value, "__wrapped__", None)}
        cells: dict[object, object] = dict(enumerate(value.__closure__ or ()))
        return cells | {"defaults": value.__defaults__, "attributes": vars(value)}
    if isinstance(value, MethodType | BuiltinMethodType):
        return {"self": value.__self__, "function": getattr(value, "__func__", None)}
    if isinstance(value, functools.partial):
        return {"function": value.func, "args": value.args, "keywords": value.keywords}
    if isinstance(value, ModuleType | type):
        is_own = is_project_class(value) if isinstance(value, type) else is_project_module(value)
        names = dict(vars(value)) if is_own else {}
        return {name: held for name, held in names.items() if not _is_bookkeeping(name, held)}
    return _list_attributes(value)


def _is_bookkeeping(name: str, value: object) -> bool:
    return name.startswith(("__", "_abc_")) or isinstance(value, ModuleType)


def _list_attributes(value: object) -> dict[object, object] | None:
    cls = type(value)
    is_own = is_project_class(cls) and hasattr(value, "__dict__")
    fields = next((names for base, names in _CREWAI_FIELDS.items() if base in cls.__mro__), None)
    if not is_own and cls not in (SimpleNamespace, TaskOutput, CrewOutput):
        if fields:
            return {("__dict__", name): vars(value).get(name) for name in fields}
        if not cls.__module__.startswith("crewai.flow") or not cls.__name__.startswith("State"):
            return {} if cls.__module__.startswith(("crewai", __package__)) else None
    return {
        (store, name): held
        for store in _ATTRIBUTE_STORES
        for name, held in dict(getattr(value, store, None) or {}).items()
        if not (Flow in cls.__mro__ and _belongs_to_flow_engine(name, held))
    }


def _belongs_to_flow_engine(name: str, value: object) -> bool:
    """The engine runs again in a replay, and keeps its own attributes up to date."""
    is_users = name == "_state" or (not name.startswith("_") and isinstance(value, PRIMITIVES[1:]))
    return not is_users and name in list_flow_engine_attributes()


@functools.cache
def list_flow_engine_attributes() -> frozenset[str]:
    names = {*getattr(Flow, "model_fields", ()), *getattr(Flow, "__private_attributes__", ())}
    functions = [held for base in Flow.__mro__ for held in vars(base).values() if isinstance(held, FunctionType)]
    for function in functions:
        code = getattr(function, "__wrapped__", function).__code__
        names |= {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_ATTR"}
    return frozenset(names)


def is_sequence(value: object) -> bool:
    return isinstance(value, list | deque)


def replace_tail(value: object, start: int, children: dict[object, object]) -> None:
    if isinstance(value, dict):
        update_children(value, {}, list(value)[start:])
        update_children(value, children, [])
        return
    assert isinstance(value, list | deque)
    while len(value) > start:
        value.pop()
    value.extend(children.values())


def update_children(value: object, changed: dict[object, object], removed: list[object]) -> None:
    if isinstance(value, set):
        value.difference_update(removed)
        value.update(changed)
        return
    for key in [*removed, *changed]:
        if isinstance(value, dict):
            _update_entry(value, key, key, changed)
        elif isinstance(key, tuple):
            store, name = key
            _update_entry(getattr(value, store), name, key, changed)
            getattr(value, "__pydantic_fields_set__", set()).update([name] if store == "__dict__" else [])
        elif key in changed:
            setattr(value, str(key), changed[key])
        else:
            delattr(value, str(key))


def _update_entry(
    store: MutableMapping[object, object], name: object, key: object, changed: dict[object, object]
) -> None:
    if key in changed:
        store[name] = changed[key]
    else:
        store.pop(name, None)
