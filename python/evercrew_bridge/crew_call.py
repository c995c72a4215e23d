"""One kickoff as a call: the description of the crew that the worker runs, and the functions that it invokes here.

CrewAI has already filled the placeholders. `python-calls.ts` has the type of a description.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping, Sequence
from typing import cast

from crewai import Crew, Task, TaskOutput
from crewai.agents.agent_builder.base_agent import BaseAgent
from crewai.tools import BaseTool
from crewai.types.usage_metrics import UsageMetrics
from crewai.utilities.llm_utils import create_llm

from . import task_functions
from .config_texts import identify_text
from .messages import Json, JsonObject, to_json
from .models import create_llm_function, describe_llm
from .patching import UnsupportedError
from .tools import create_tool_function, describe_tool
from .unsupported import list_unsupported
from .worker import Invokable, as_object, get_worker

_AGENT_OPTIONS = (
    *("allow_delegation", "max_iter", "max_rpm", "max_retry_limit"),
    *("max_execution_time", "max_tokens", "respect_context_window", "inject_date"),
)


class CrewCall:
    """Runs the tasks of `tasks` from `start` on. Without a crew, it runs the one task of an agent or a model alone."""

    def __init__(
        self, name: str, crew: Crew | None, tasks: list[Task], start: int = 0, extras: JsonObject | None = None
    ) -> None:
        self._name, self._crew, self._extras = name, crew, extras or {}
        # A callback may change this list, as it is the crew's own.
        self._live_tasks = tasks
        self._earlier, self._tasks = tasks[:start], tasks[start:]
        self._functions: dict[str, Invokable] = {}
        self._description: JsonObject = {}
        self.usage = UsageMetrics()

    def run(self) -> list[TaskOutput]:
        self._description = self._describe()
        outputs_before = [task.output for task in self._tasks]
        answer = as_object(get_worker().call(self._description, self._identify(), self))
        usage = cast(dict[str, int], answer["usage"])
        self.usage = UsageMetrics(
            total_tokens=usage["inputTokens"] + usage["outputTokens"],
            prompt_tokens=usage["inputTokens"],
            completion_tokens=usage["outputTokens"],
            successful_requests=usage["modelCalls"],
        )
        answers = cast(list[Mapping[str, Json]], answer["tasks"])
        return [
            task.output if task.output and task.output is not before else task_functions.build_task_output(task, answer)
            for task, before, answer in zip(self._tasks, outputs_before, answers, strict=True)
        ]

    def find_function(self, name: str) -> Invokable | None:
        if name not in self._functions:
            # A callback that a replay has restored may have given a task another tool.
            self._describe()
        return self._functions.get(name)

    def _list_agents(self) -> list[BaseAgent]:
        named = [*(self._crew.agents if self._crew else ()), *(task.agent for task in self._tasks)]
        return list({id(agent): agent for agent in named if agent and agent is not self._get_manager()}.values())

    def _get_manager(self) -> BaseAgent | None:
        return self._crew.manager_agent if self._crew and self._crew.process == "hierarchical" else None

    def _identify(self) -> Json:
        """Models, limits and tools are left out, so that a deploy may change them."""
        texts = [identify_text(task, field) for task in self._tasks for field in ("description", "expected_output")]
        texts += [
            identify_text(agent, field) for agent in self._list_agents() for field in ("role", "goal", "backstory")
        ]
        earlier = [as_object(task)["earlier"] for task in cast(list[Json], self._description["tasks"])]
        return [texts, earlier, self._description["inputs"], self._extras]

    def _describe(self) -> JsonObject:
        crew, agents, manager = self._crew, self._list_agents(), self._get_manager()
        description: JsonObject = {
            "kind": "crew",
            "name": self._name,
            "inputs": to_json(getattr(crew, "_inputs", None) or {}),
            "agents": [self._describe_agent(agent, f"agent/{index}") for index, agent in enumerate(agents)],
            "tasks": [self._describe_task(task, f"task/{index}", agents) for index, task in enumerate(self._tasks)],
            **self._extras,
        }
        if not crew:
            return description
        _warn(f'The crew "{self._name}"', list_unsupported("Crew", crew))
        is_hierarchical = crew.process == "hierarchical"
        return {
            **description,
            "isHierarchical": is_hierarchical,
            "manager": self._describe_agent(manager, "manager") if manager else None,
            "managerLlm": self._describe_llm(crew.manager_llm, "manager") if is_hierarchical and not manager else None,
            "planning": bool(crew.planning),
            "planningLlm": self._describe_llm(crew.planning_llm, "planner") if crew.planning_llm else None,
            "maxRpm": crew.max_rpm,
            "memory": bool(crew.memory),
            "knowledge": _describe_knowledge(crew),
        }

    def _describe_llm(self, llm: object, owner: str) -> JsonObject:
        model = create_llm(llm)
        self._functions[f"{owner}/llm"] = create_llm_function(model)
        return describe_llm(model, f"{owner}/llm")

    def _describe_tools(self, tools: Sequence[BaseTool] | None, owner: str, agent: object, task: object) -> Json:
        described: list[JsonObject] = []
        for tool in {id(tool): tool for tool in tools or ()}.values():
            function = f"{owner}/tool/{tool.name}"
            repeats = sum(str(other["function"]).startswith(function) for other in described)
            function += f"/{repeats}" if repeats else ""
            self._functions[function] = create_tool_function(tool, agent, task, self._crew)
            described.append(describe_tool(tool, function))
        return described

    def _describe_agent(self, agent: BaseAgent, owner: str) -> JsonObject:
        subject = f'The agent "{agent.role.strip()}"'
        if not type(agent).execute_task.__module__.startswith("crewai.agent") or getattr(agent, "adapted_agent", False):
            raise UnsupportedError(f"{subject} has its own execute_task, and Evercrew runs its own agent loop.")
        _warn(subject, list_unsupported("Agent", agent))
        return {
            "role": agent.role,
            "goal": agent.goal,
            "backstory": agent.backstory,
            "llm": self._describe_llm(agent.llm, owner),
            "tools": self._describe_tools(agent.tools, owner, agent, None),
            "memory": bool(getattr(agent, "memory", False)),
            "knowledge": _describe_knowledge(agent),
            "options": {name: getattr(agent, name, None) for name in _AGENT_OPTIONS},
        }

    def _describe_task(self, task: Task, owner: str, agents: list[BaseAgent]) -> JsonObject:
        _warn(f'The task "{task.name or task.description.strip()[:40]}"', list_unsupported("Task", task))
        subject = (task, task.callback, self._crew, getattr(self._crew, "task_callback", None))
        model, guardrails = task_functions.get_output_model(task), task_functions.list_guardrails(task)
        condition = getattr(task, "condition", None)
        if model:
            self._functions[f"{owner}/validate"] = Invokable(functools.partial(task_functions.find_problems, model))
        for index, guardrail in enumerate(guardrails):
            check = functools.partial(task_functions.run_guardrail, task, guardrail)
            self._functions[f"{owner}/guardrail/{index}"] = Invokable(check, (guardrail, subject))
        self._functions[f"{owner}/condition"] = Invokable(functools.partial(self._check, task), (condition, subject))
        step_callback = getattr(task.agent, "step_callback", None)
        self._functions[f"{owner}/close"] = Invokable(functools.partial(self._close, task), (step_callback, subject))

        # Unless a task lists its context, it has the outputs of all earlier tasks. `None` gives it none.
        listed = task.context if isinstance(task.context, list) else None if task.context else []
        outside = self._earlier if listed is None else [other for other in listed if _find(self._tasks, other) is None]
        positions = [_find(self._tasks, other) for other in listed or ()]
        retries = getattr(task, "guardrail_max_retries", task.max_retries)
        return {
            "name": task.name,
            "function": owner,
            "description": task.description,
            "expectedOutput": task.expected_output,
            "agent": _find(agents, task.agent),
            "context": None if listed is None else [position for position in positions if position is not None],
            "earlier": [{"name": other.name, "text": other.output.raw} for other in outside if other.output],
            "tools": self._describe_tools(task.tools, owner, task.agent, task),
            "schema": to_json(model.model_json_schema()) if model else None,
            "guardrails": [task_functions.get_guardrail_rule(guardrail) for guardrail in guardrails],
            "guardrailMaxRetries": retries,
            "isAsync": bool(task.async_execution),
            "isConditional": condition is not None,
            "humanInput": bool(task.human_input),
            "markdown": bool(getattr(task, "markdown", False)),
            "inputFiles": [_get_file_source(file) for file in (getattr(task, "input_files", None) or {}).values()],
        }

    def _check(self, task: Task, args: JsonObject) -> Json:
        previous = self._tasks[(_find(self._tasks, task) or 0) - 1]
        answer = as_object(args["output"])
        output = (not answer.get("skipped") and previous.output) or task_functions.build_task_output(previous, answer)
        return bool(getattr(task, "should_execute")(output))  # noqa: B009

    def _close(self, task: Task, args: JsonObject) -> Json:
        """A callback may reword the tasks that follow, and the worker then goes on with the new description."""
        if not self._crew:
            return {}
        shared = self._crew.task_callback
        callbacks = [callback for callback in (task.callback, shared != task.callback and shared) if callback]
        file = task_functions.close_task(task, callbacks, args)
        if not callbacks:
            return {"file": file}
        known = [*self._earlier, *self._tasks]
        if [id(task) for task in self._live_tasks[: len(known)]] != [id(task) for task in known]:
            raise UnsupportedError(
                "A callback inserted, removed or reordered the crew's tasks. It may only append tasks."
            )
        before, self._description = self._description, self._describe()
        if _get_structure(before) != _get_structure(self._description):
            raise UnsupportedError("A callback changed the context, the guardrails or the kind of a task of its crew.")
        return {"file": file, "revision": None if before == self._description else self._description}


def refuse_model_hooks() -> None:
    """Such a hook often redacts or blocks what is sent, so running without it could do harm."""
    try:
        hooks = importlib.import_module("crewai.hooks.llm_hooks")
    except ImportError:
        return
    if hooks.get_before_llm_call_hooks() or hooks.get_after_llm_call_hooks():
        raise UnsupportedError(
            "before_llm_call and after_llm_call hooks do not carry over. Use a guardrail, or remove them."
        )


def _get_structure(description: JsonObject) -> list[Json]:
    """What the run's plan has frozen."""
    fields = ("context", "guardrails", "isAsync", "isConditional", "humanInput")
    return [[as_object(task)[field] for field in fields] for task in cast(list[Json], description["tasks"])]


def _find(items: Sequence[object], wanted: object) -> int | None:
    """Pydantic's `==` would compare whole crews, field by field."""
    return next((index for index, item in enumerate(items) if item is wanted), None)


def _warn(subject: str, problems: list[str]) -> None:
    for problem in problems:
        get_worker().warn(f"{subject}: {problem}")


def _describe_knowledge(owner: object) -> Json:
    """A source has read its files when it was made. The worker indexes their text."""
    documents: list[Json] = []
    for source in getattr(owner, "knowledge_sources", None) or getattr(
        getattr(owner, "knowledge", None), "sources", ()
    ):
        content = getattr(source, "content", None)
        if isinstance(content, str):
            content = {"text": content}
        elif isinstance(content, list):
            content = {str(index): document.export_to_markdown() for index, document in enumerate(content)}
        if not isinstance(content, Mapping):
            raise UnsupportedError(
                f"The knowledge source {type(source).__name__} has no content that Evercrew can index."
            )
        documents += [{"name": getattr(name, "name", name), "text": str(text)} for name, text in content.items()]
    return documents


def _get_file_source(file: object) -> str:
    source = getattr(file, "source", file)
    place = getattr(source, "path", None) or getattr(source, "url", None) or source
    if not isinstance(place, str) and not hasattr(place, "as_posix"):
        raise UnsupportedError("A task's input file needs a path or a URL.")
    return str(place)
