"""Sends the work of crews, agents and models to the worker.

CrewAI's own `kickoff` still runs around a crew's tasks, with its callbacks, placeholders and events. Within a tool, all
of CrewAI runs as it is, because the work there is part of that tool's call.
"""

from __future__ import annotations

import asyncio
import importlib.metadata
import sys
from collections.abc import Mapping

from crewai import Agent, Crew, Task, TaskOutput
from crewai.lite_agent import LiteAgentOutput  # type: ignore[attr-defined]
from pydantic import BaseModel

from .branches import get_branch
from .crew_call import CrewCall, refuse_model_hooks
from .flows import add_run_inputs
from .messages import Json, JsonObject
from .models import WorkerLLM, describe_connection, describe_llm, read_messages
from .patching import Function, UnsupportedError, wrap
from .worker import get_worker

_ANY_ANSWER = "A complete answer."
# CrewAI would open a vector database for these as the object is made, and the worker has its own.
_DEFERRED_OPTIONS: dict[type, tuple[str, ...]] = {Crew: ("memory", "knowledge_sources"), Agent: ("memory",)}


def _replace(owner: type, name: str, replacement: object, *, optional: bool = False, in_thread: bool = False) -> None:
    """Uses `replacement` outside tools. With `in_thread`, the original is async, and the event loop must not block."""
    assert callable(replacement)

    @wrap(owner, name, optional=optional)
    def choose(original: Function, /, *args: object, **kwargs: object) -> object:
        if get_branch().tool is not None:
            return original(*args, **kwargs)
        return asyncio.to_thread(replacement, *args, **kwargs) if in_thread else replacement(*args, **kwargs)


def install() -> None:
    for process in ("sequential", "hierarchical"):
        _replace(Crew, f"_run_{process}_process", _run_tasks)
        _replace(Crew, f"_arun_{process}_process", _run_tasks, optional=not hasattr(Crew, "akickoff"), in_thread=True)
    for name in ("kickoff", "akickoff"):
        wrap(Crew, name, optional=name == "akickoff")(_kickoff_crew)
    _replace(Crew, "calculate_usage_metrics", lambda crew: crew.usage_metrics)
    for owner, name in ((Crew, "_handle_crew_planning"), (Agent, "set_knowledge"), (Agent, "create_agent_executor")):
        _replace(owner, name, lambda *_, **__: None)
    _replace(Agent, "_validate_docker_installation", lambda _: None, optional=True)
    for cls in _DEFERRED_OPTIONS:
        wrap(cls, "__init__")(_construct)

    _replace(Agent, "kickoff", _kickoff_agent_as_crewai_would)
    _replace(Agent, "kickoff_async", _kickoff_agent, in_thread=True)
    _replace(Agent, "execute_task", _execute_task)
    _replace(Agent, "aexecute_task", _execute_task, optional=True, in_thread=True)
    wrap(WorkerLLM, "call")(_call_model)
    wrap(WorkerLLM, "acall")(lambda *args, **kwargs: asyncio.to_thread(_call_model, *args, **kwargs))


def _construct(original: Function, definition: BaseModel, /, **options: object) -> None:
    names = next(names for owner, names in _DEFERRED_OPTIONS.items() if isinstance(definition, owner))
    config = options.get("config")
    from_config = {name: config[name] for name in names if name in config} if isinstance(config, dict) else {}
    if isinstance(config, dict) and from_config:
        options["config"] = {name: value for name, value in config.items() if name not in names}
    deferred = from_config | {name: options.pop(name) for name in names if name in options}
    original(definition, **options)
    if get_branch().tool is None:
        vars(definition).update({name: value for name, value in deferred.items() if value and name in vars(definition)})
    elif any(deferred.values()):
        get_worker().warn("A crew or an agent that a tool makes has no memory, and such a crew has no knowledge.")


def _kickoff_crew(
    original: Function, crew: Crew, inputs: Mapping[str, object] | None = None, *args: object, **kwargs: object
) -> object:
    if (args and args[0]) or kwargs.get("input_files"):
        raise UnsupportedError("The input_files of a kickoff do not carry over. Give them to its tasks.")
    return original(crew, add_run_inputs(inputs), *args, **kwargs)


def _run_tasks(crew: Crew) -> object:
    refuse_model_hooks()
    tasks = crew.tasks
    outputs: list[TaskOutput] = []
    crew.usage_metrics = None
    # A callback may append tasks, which then run as a further call.
    while len(outputs) < len(tasks):
        call = CrewCall(crew.name or "crew", crew, tasks, len(outputs))
        outputs += call.run()
        if crew.usage_metrics:
            call.usage.add_usage_metrics(crew.usage_metrics)
        crew.usage_metrics = call.usage
    return _note_result(crew._create_crew_output(outputs))


def _note_result(result: object) -> object:
    if get_branch().is_top_level:
        get_worker().last_result = result
    return result


def _run_alone(name: str, task: Task, **extras: Json) -> tuple[str, BaseModel | None, CrewCall]:
    refuse_model_hooks()
    call = CrewCall(name, None, [task], extras=extras)
    [output] = call.run()
    return output.raw, output.pydantic, call


def _kickoff_agent_as_crewai_would(agent: Agent, /, *args: object, **kwargs: object) -> object:
    """In an event loop, some versions of CrewAI return a coroutine."""
    is_inside_event_loop = getattr(sys.modules[Agent.__module__], "is_inside_event_loop", None)
    if is_inside_event_loop and is_inside_event_loop():
        return getattr(agent, "kickoff_async")(*args, **kwargs)  # noqa: B009
    return _kickoff_agent(agent, *args, **kwargs)  # type: ignore[arg-type]


def _kickoff_agent(
    agent: Agent,
    messages: object,
    response_format: type[BaseModel] | None = None,
    input_files: object = None,
    **_: object,
) -> object:
    *history, last = read_messages(messages)
    task = Task(
        name="answer",
        description=last["content"],
        expected_output=_ANY_ANSWER,
        agent=agent,
        output_pydantic=response_format,
        guardrail=agent.guardrail,
    )
    vars(task).update(input_files=input_files, guardrail_max_retries=agent.guardrail_max_retries)
    raw, parsed, call = _run_alone(agent.role, task, history=history)
    usage = call.usage.model_dump()
    return _note_result(LiteAgentOutput(raw=raw, pydantic=parsed, agent_role=agent.role, usage_metrics=usage))


def _execute_task(agent: Agent, task: Task, context: str | None = None, tools: object = None) -> str:
    """For a task that the program executes outside a kickoff. CrewAI runs its guardrails and callbacks itself."""
    alone = Task(
        name=task.name,
        description="\n\n".join(filter(None, [task.description, context])),
        expected_output=task.expected_output,
        agent=agent,
        output_pydantic=task.output_pydantic or task.output_json,
        human_input=task.human_input,
    )
    vars(alone)["tools"] = tools or task.tools
    return _run_alone(agent.role, alone)[0]


def _call_model(
    _: Function, llm: WorkerLLM, messages: object, tools: object = None, *__: object, **options: object
) -> object:
    if tools:
        raise UnsupportedError("The tools of LLM.call do not carry over. Give them to an agent, and use its kickoff.")
    refuse_model_hooks()
    wanted = options.get("response_model") or vars(llm)["response_format"]
    model = wanted if isinstance(wanted, type) and issubclass(wanted, BaseModel) else None
    listed = read_messages(messages)
    if get_branch().tool is not None:
        request: JsonObject = {"llm": describe_llm(llm, ""), "connection": describe_connection(llm), "messages": listed}
        schema = model.model_json_schema() if model else None
        raw = str(get_worker().request(type="model", branch=get_branch().id, schema=schema, **request))
        parsed = model.model_validate_json(raw) if model else None
    else:
        agent = Agent(role="Model", goal="Reply.", backstory="It is called directly.", llm=llm)
        task = Task(
            name="reply",
            description=listed[-1]["content"],
            expected_output=_ANY_ANSWER,
            agent=agent,
            output_pydantic=model,
        )
        raw, parsed, _call = _run_alone("llm", task, history=listed[:-1], isBare=True)
    # Before version 1, CrewAI returns the JSON as text.
    return parsed if parsed and not importlib.metadata.version("crewai").startswith("0.") else raw
