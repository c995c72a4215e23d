"""`LLM(...)` gives an object that only holds its options. The worker makes the calls, with no SDK in Python."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from crewai import LLM
from crewai.llms.base_llm import BaseLLM
from pydantic import BaseModel

from .messages import Json, JsonObject, to_json
from .patching import Function, UnsupportedError
from .worker import Invokable, get_worker

_SETTINGS = (
    *("temperature", "top_p", "max_tokens", "max_completion_tokens"),
    *("stop", "seed", "presence_penalty", "frequency_penalty"),
)
_CONNECTION = ("base_url", "api_base", "endpoint", "api_key", "api_version")
_HANDLED = {*_SETTINGS, *_CONNECTION, "provider", "response_format", "stream", "is_litellm", "timeout"}


class WorkerLLM(BaseLLM):  # type: ignore[explicit-any]
    """`kickoffs.py` gives it its `call`."""

    def __init__(self, model: str, **options: object) -> None:
        super().__init__(model=model)
        given = {name: value for name, value in options.items() if value is not None and value != []}
        vars(self).update({**dict.fromkeys(_HANDLED - vars(self).keys()), **given, "evercrew_options": given})

    def call(self, *args: object, **kwargs: object) -> str:
        raise NotImplementedError

    async def acall(self, *args: object, **kwargs: object) -> str:
        raise NotImplementedError

    def supports_function_calling(self) -> bool:
        """Only CrewAI's own agent loop asks, and that runs only within a tool."""
        return False


def install() -> None:
    original: Function = getattr(LLM, "__new__")  # noqa: B009

    def create(cls: type, *args: object, **options: object) -> object:
        if cls is not LLM:
            return object.__new__(cls) if original is object.__new__ else original(cls, *args, **options)
        model = args[0] if args else options.pop("model", None)
        if not isinstance(model, str) or not model.strip():
            raise ValueError("LLM needs the name of a model.")
        return WorkerLLM(model, **options)

    type.__setattr__(LLM, "__new__", staticmethod(create))


def describe_llm(llm: object, function: str) -> JsonObject:
    """Keys and addresses are left out, because a description is stored. The worker asks `function` for them."""
    if not isinstance(llm, WorkerLLM):
        return {"model": str(getattr(llm, "model", None) or type(llm).__name__), "function": function, "isCustom": True}
    given = vars(llm)["evercrew_options"]
    if ignored := sorted(given.keys() - _HANDLED):
        get_worker().warn(f"The model {llm.model}: {', '.join(ignored)} does not carry over.")
    provider = given.get("provider")
    model = f"{provider}/{llm.model}" if provider and not llm.model.startswith(f"{provider}/") else llm.model
    settings = {name: to_json(vars(llm)[name]) for name in _SETTINGS if vars(llm)[name] not in (None, [])}
    return {"model": model, "function": function, "settings": settings}


def describe_connection(llm: WorkerLLM) -> JsonObject:
    return {"variables": dict(os.environ), "options": {name: to_json(vars(llm)[name]) for name in _CONNECTION}}


def create_llm_function(llm: object) -> Invokable:
    """Gives the connection of a model that the worker calls, or the reply of the project's own model class."""
    if isinstance(llm, WorkerLLM):
        return Invokable(lambda _: describe_connection(llm))

    def call(args: JsonObject) -> Json:
        reply = getattr(llm, "call")(args["messages"])  # noqa: B009
        return reply.model_dump_json() if isinstance(reply, BaseModel) else str(reply)

    return Invokable(call)


def read_messages(messages: object) -> list[dict[str, str]]:
    listed = messages if isinstance(messages, Sequence) and not isinstance(messages, str) else [messages]
    return [_read_message(message if isinstance(message, Mapping) else {"content": message}) for message in listed]


def _read_message(message: Mapping[str, object]) -> dict[str, str]:
    content, role = message.get("content") or "", str(message.get("role", "user"))
    parts = content if isinstance(content, list) else [{"text": content}]
    if message.get("files") or not all(isinstance(part, Mapping) and "text" in part for part in parts):
        raise UnsupportedError(
            "Only text carries over in the messages of a model or an agent. Give a task input_files."
        )
    return {
        "role": "system" if role == "developer" else role,
        "content": "\n".join(str(part["text"]) for part in parts),
    }
