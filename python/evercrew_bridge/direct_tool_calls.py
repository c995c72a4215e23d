"""A tool that the program calls itself is a durable call too, with the tool's approval and receipt."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable
from types import FunctionType, SimpleNamespace

from crewai.tools import BaseTool
from crewai.tools.base_tool import Tool
from crewai.tools.structured_tool import CrewStructuredTool

from .branches import get_branch
from .messages import Json, JsonObject, to_json
from .patching import Function, UnsupportedError, wrap
from .snapshot import pickle_value, unpickle_value
from .tool_names import to_tool_name
from .tools import describe_tool, is_guarded
from .worker import Invokable, as_object, get_worker


def install() -> None:
    @wrap(CrewStructuredTool, "invoke")
    def invoke(original: Function, tool: CrewStructuredTool, /, *args: object, **kwargs: object) -> object:
        _require_unguarded(tool)
        return original(tool, *args, **kwargs)

    _wrap_methods(BaseTool)
    _wrap_methods(Tool)
    type.__setattr__(BaseTool, "__pydantic_init_subclass__", classmethod(_wrap_methods))


def _wrap_methods(cls: type, /, **_: object) -> None:
    """Programs often call a tool's `_run`, although CrewAI means them to call `run`."""
    for name in ("run", "arun", "_run", "_arun"):
        owner = next((base for base in cls.__mro__ if name in vars(base)), cls)
        method = vars(owner).get(name)
        # What the class inherits from another tool has been wrapped there.
        if isinstance(method, FunctionType) and (owner is cls or not issubclass(owner, BaseTool)):
            wrap(cls, name)(_run_async if inspect.iscoroutinefunction(method) else _run)


def _require_unguarded(tool: BaseTool | CrewStructuredTool) -> None:
    if get_branch().tool != to_tool_name(tool.name) and is_guarded(tool):
        raise UnsupportedError(
            f'The tool "{tool.name}" was called where its approval or its taint cannot be enforced. '
            "Give it to an agent, or call its run() outside any other tool."
        )


def _run(original: Function, tool: BaseTool, /, *args: object, **kwargs: object) -> object:
    if get_branch().tool is None:
        return _call_tool(tool, args, kwargs, lambda: original(tool, *args, **kwargs))
    _require_unguarded(tool)
    return original(tool, *args, **kwargs)


def _run_async(original: Function, tool: BaseTool, /, *args: object, **kwargs: object) -> object:
    def run_to_end(*args: object, **kwargs: object) -> object:
        pending = original(*args, **kwargs)
        return asyncio.run(pending) if inspect.iscoroutine(pending) else pending

    if get_branch().tool is None:
        return asyncio.to_thread(_run, run_to_end, tool, *args, **kwargs)
    return _run(original, tool, *args, **kwargs)


def _call_tool(
    tool: BaseTool, args: tuple[object, ...], kwargs: dict[str, object], run: Callable[[], object]
) -> object:
    def run_and_keep(_: JsonObject) -> Json:
        result = run()
        pickled = None if isinstance(result, str) else pickle_value(result)
        if pickled is None and not isinstance(result, str):
            get_worker().warn(f'The result of the tool "{tool.name}" cannot be stored, so the program gets its text.')
        return {"text": str(result), "pickled": pickled}

    names = [*inspect.signature(getattr(tool, "func", None) or tool._run).parameters, *map(str, range(len(args)))]
    given = to_json({**dict(zip(names, args, strict=False)), **kwargs})
    described = describe_tool(tool, "run")
    function = Invokable(run_and_keep, subject=tool, tool=to_tool_name(tool.name))
    description: JsonObject = {"kind": "tool", "name": described["name"], "tool": described, "inputs": given}
    answer = get_worker().call(
        description, [described["name"], given], SimpleNamespace(find_function={"run": function}.get)
    )
    # A person who says that a cut-off call took effect gives a plain result, or none.
    if not isinstance(answer, dict) or "pickled" not in answer:
        return answer
    pickled = as_object(answer)["pickled"]
    return unpickle_value(pickled) if isinstance(pickled, str) else answer["text"]
