"""Describes a tool to the worker, and runs it when an agent calls it."""

from __future__ import annotations

import importlib
import json
from collections.abc import Callable

from crewai.agents.parser import AgentAction
from crewai.tools import BaseTool
from crewai.tools.base_tool import Tool
from pydantic import BaseModel, ValidationError

from .errors import NoEffectError, format_traceback
from .messages import Json, JsonObject, to_json
from .patching import UnsupportedError
from .tool_names import is_known_read, to_tool_name
from .worker import Invokable, get_worker

_HOOKS_MODULE = "crewai.hooks.tool_hooks"


def describe_tool(tool: BaseTool, function: str) -> JsonObject:
    cls = type(tool)
    return {
        "name": to_tool_name(tool.name),
        "aliases": _list_aliases(tool),
        "function": function,
        # Most versions of CrewAI put the name and the arguments before the description.
        "description": tool.description.rpartition("Tool Description: ")[2].strip() or tool.name,
        "schema": to_json(_get_schema(tool).model_json_schema()),
        "isRead": is_known_read(cls.__module__, cls.__name__),
        "resultAsAnswer": tool.result_as_answer,
        "maxUsageCount": tool.max_usage_count,
    }


def _list_aliases(tool: object) -> list[str]:
    """Its name as written, its function, and its classes."""
    classes = [cls.__name__ for cls in type(tool).__mro__ if issubclass(cls, BaseTool) and cls not in (BaseTool, Tool)]
    return [*filter(None, [getattr(tool, "name", ""), getattr(getattr(tool, "func", None), "__name__", "")]), *classes]


def _get_schema(tool: BaseTool) -> type[BaseModel]:
    schema: type[BaseModel] | None = tool.to_structured_tool().args_schema
    if schema is None:
        raise UnsupportedError(f'The tool "{tool.name}" has no args_schema.')
    return schema


def create_tool_function(tool: BaseTool, agent: object, task: object, crew: object) -> Invokable:
    def run(args: JsonObject) -> Json:
        structured = tool.to_structured_tool()
        hooks = _ToolHooks(tool_name=name, tool_input=args, tool=structured, agent=agent, task=task, crew=crew)
        hooks.run_before()
        try:
            _get_schema(tool).model_validate(args)
        except ValidationError as error:
            raise NoEffectError(f"The arguments are not valid: {error}") from None
        result = structured.invoke(dict(args))
        text = hooks.run_after(getattr(structured, "format_output_for_agent", str)(result))
        _report_step(agent, name, args, text)
        return text

    name = to_tool_name(tool.name)
    return Invokable(run, subject=(tool, getattr(agent, "step_callback", None)), tool=name)


class _ToolHooks:
    """CrewAI's `before_tool_call` and `after_tool_call` hooks, in the versions that have them."""

    def __init__(self, **fields: object) -> None:
        self._fields = fields
        try:
            self._module = importlib.import_module(_HOOKS_MODULE)
        except ImportError:
            self._module = importlib.import_module("builtins")

    def _list(self, moment: str) -> list[Callable[[object], object]]:
        hooks: list[Callable[[object], object]] = getattr(self._module, f"get_{moment}_tool_call_hooks", list)()
        return hooks

    def run_before(self) -> None:
        given = json.dumps(self._fields["tool_input"], default=str)
        try:
            is_blocked = any(
                hook(self._module.ToolCallHookContext(**self._fields)) is False for hook in self._list("before")
            )
        except Exception as error:
            raise NoEffectError(f"A before_tool_call hook stopped the call: {error}") from None
        if is_blocked:
            raise NoEffectError("A before_tool_call hook stopped the call.")
        is_changed = json.dumps(self._fields["tool_input"], default=str) != given
        if is_changed and is_guarded(self._fields["tool"]):
            raise NoEffectError("A before_tool_call hook changed arguments that a person may have approved.")

    def run_after(self, text: str) -> str:
        """The tool has run, so an error here must not look like a failed call, nor let the unchecked result through."""
        try:
            for hook in self._list("after"):
                changed = hook(self._module.ToolCallHookContext(**self._fields, tool_result=text))
                text = changed if isinstance(changed, str) else text
        except Exception as error:
            return f"The call was made, and an after_tool_call hook withheld its result: {error}"
        return text


def _report_step(agent: object, name: str, args: JsonObject, result: str) -> None:
    action = AgentAction(thought="", tool=name, tool_input=json.dumps(args, default=str), text=result)
    action.result = result
    try:
        (getattr(agent, "step_callback", None) or str)(action)
    except Exception as error:
        print(format_traceback(error))


def is_guarded(tool: object) -> bool:
    tool = getattr(getattr(tool, "func", None), "__self__", tool)
    names = {"".join(filter(str.isalnum, alias.lower())) for alias in _list_aliases(tool)}
    return not names.isdisjoint(get_worker().settings.get("guardedTools", ()))
