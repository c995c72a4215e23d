"""Turns the ways in which a program asks a person into requests of the run."""

from __future__ import annotations

import builtins
import contextlib
import getpass
import importlib
from collections.abc import Sequence

from crewai import Flow

from .branches import get_branch
from .patching import Function, UnsupportedError, wrap
from .printing import take_recent_output
from .worker import get_worker


def ask(message: str, options: Sequence[str] = ()) -> str:
    """Returns one of the options, a person's own words, or an empty text."""
    if get_branch().tool is not None:
        raise UnsupportedError("A tool cannot wait for input. Give it an approval in evercrew.yaml, or ask outside it.")
    # What was printed before a prompt is often the menu or the draft that it asks about.
    text = "\n".join(filter(None, [take_recent_output(), message.strip()])) or "The program asks for input."
    return str(get_worker().call({"kind": "question", "name": "input", "message": text, "options": options}, message))


def install() -> None:
    @wrap(builtins, "input")
    def read_input(_: Function, prompt: object = "") -> str:
        return ask(str(prompt))

    @wrap(getpass, "getpass")
    def read_password(*_: object, **__: object) -> str:
        raise UnsupportedError(
            "getpass has no terminal, and a run would store the answer. Use an environment variable."
        )

    with contextlib.suppress(ImportError):
        # click took its own reference to `input` when it was imported.
        vars(importlib.import_module("click.termui"))["visible_prompt_func"] = builtins.input

    @wrap(Flow, "_request_human_feedback", optional=not hasattr(Flow, "_collapse_to_outcome"))
    def request_feedback(
        _: Function,
        flow: object,
        message: str,
        output: object,
        metadata: object = None,
        emit: Sequence[str] | None = None,
        **__: object,
    ) -> str:
        return ask(f"{output}\n\n{message}", list(emit or ()))

    @wrap(Flow, "_collapse_to_outcome", optional=True)
    def choose_outcome(original: Function, flow: object, feedback: str, outcomes: Sequence[str], llm: object) -> object:
        """A person who has picked an outcome is not second-guessed by a model."""
        picked = feedback.partition("\n")[0]
        return picked if picked in outcomes else original(flow, feedback, outcomes, llm)
