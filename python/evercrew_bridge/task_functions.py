"""What the worker invokes for a task: its validation and guardrails, and at its end its callbacks and its file."""

from __future__ import annotations

import asyncio
import inspect
import json
from collections.abc import Callable, Mapping
from pathlib import Path

from crewai import Task, TaskOutput
from crewai.agents.parser import AgentFinish
from pydantic import BaseModel, ValidationError

from .messages import Json, JsonObject
from .worker import as_object


def get_output_model(task: Task) -> type[BaseModel] | None:
    return task.output_pydantic or task.output_json or getattr(task, "response_model", None)


def list_guardrails(task: Task) -> list[object]:
    return [*getattr(task, "_guardrails", ()), *filter(None, [task._guardrail])]


def get_guardrail_rule(guardrail: object) -> str | None:
    """Returns the sentence of a guardrail that a model checks."""
    return getattr(guardrail, "description", None) if type(guardrail).__name__ == "LLMGuardrail" else None


def build_task_output(task: Task, answer: Mapping[str, Json]) -> TaskOutput:
    if answer.get("skipped"):
        skipped: TaskOutput = getattr(task, "get_skipped_task_output")()  # noqa: B009
        return skipped
    model = get_output_model(task)
    parsed = model.model_validate_json(json.dumps(answer["output"])) if model else None
    return TaskOutput(
        name=task.name or task.description,
        description=task.description,
        expected_output=task.expected_output,
        raw=parsed.model_dump_json() if parsed else str(answer["raw"]),
        pydantic=parsed if task.output_pydantic else None,
        json_dict=parsed.model_dump() if parsed and task.output_json else None,
        agent=str(answer["agent"]),
        output_format=task._get_output_format(),
    )


def find_problems(model: type[BaseModel], args: JsonObject) -> Json:
    try:
        model.model_validate_json(json.dumps(args["value"]))
    except ValidationError as error:
        return [{"path": list(problem["loc"]), "message": problem["msg"]} for problem in error.errors()]
    return []


def run_guardrail(task: Task, guardrail: object, args: JsonObject) -> Json:
    output = build_task_output(task, as_object(args["output"]))
    raw, parsed = output.raw, _dump_parsed(output)
    assert callable(guardrail)
    is_valid, data = guardrail(output)
    if not is_valid:
        return {"valid": False, "reason": str(data)}
    if data is None:
        raise ValueError("A guardrail that accepts an answer must return (True, the answer), and not (True, None).")
    # As in CrewAI, a result that is neither a text nor a TaskOutput changes nothing.
    output = data if isinstance(data, TaskOutput) else output
    text = data if isinstance(data, str) else output.raw if _dump_parsed(output) == parsed else _dump_parsed(output)
    return {"valid": True} if text in (raw, None) else {"valid": True, "output": text}


def _dump_parsed(output: TaskOutput) -> str | None:
    if output.pydantic:
        return output.pydantic.model_dump_json()
    return json.dumps(output.json_dict, default=str) if output.json_dict else None


def close_task(task: Task, callbacks: list[Callable[[TaskOutput], object]], args: JsonObject) -> JsonObject | None:
    """Returns the file that the task wrote, if it has one."""
    task.output = output = build_task_output(task, as_object(args["output"]))
    if step_callback := getattr(task.agent, "step_callback", None):
        _run_to_end(step_callback(AgentFinish(thought="", output=output.raw, text=output.raw)))
    for callback in callbacks:
        _run_to_end(callback(output))
    if not task.output_file:
        return None
    task._save_file(output.json_dict or (output.pydantic.model_dump_json() if output.pydantic else output.raw))
    path = Path(task.output_file).expanduser().resolve()
    return {"path": str(path), "text": path.read_bytes().decode(errors="replace")}


def _run_to_end(result: object) -> None:
    if inspect.iscoroutine(result):
        asyncio.run(result)
