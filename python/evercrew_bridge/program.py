"""Runs the project's entry point once, in a process of its own, and reports how it ended."""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import gc
import inspect
import io
import shlex
import sys
import threading
from typing import NoReturn

from crewai import CrewOutput, TaskOutput
from crewai.lite_agent import LiteAgentOutput  # type: ignore[attr-defined]

from . import direct_tool_calls, flows, kickoffs, models, printing, questions, traffic
from .branches import follow_threads, is_called_by_project
from .clock import record_clock
from .deletions import keep_earlier_output
from .errors import describe_error
from .messages import Channel, Json, Settings, to_json
from .patching import Function, wrap
from .project import run_entry
from .randomness import derive_randomness
from .worker import Worker, block_forever, connect


def install_hooks() -> None:
    for module in (models, kickoffs, flows, direct_tool_calls, questions, traffic):
        module.install()
    _silence_console()


def _silence_console() -> None:
    """CrewAI draws panels for what the run's own progress already shows."""
    listener = sys.modules.get("crewai.events.event_listener") or sys.modules["crewai.utilities.events.event_listener"]
    listener.event_listener.formatter.console.quiet = True


def run_program(port: int, token: str, settings: Settings) -> NoReturn:
    worker = connect(Channel(port, token), settings)
    printing.redirect_output()
    follow_threads()
    keep_earlier_output(worker)
    record_clock(worker.clock)
    derive_randomness(worker.seed)
    ending: dict[str, Json]
    try:
        ending = {"output": _run_to_end(worker, settings["entry"])}
    except BaseException as error:
        ending = {"error": describe_error(error)}
    printing.finish_line()
    _flush_open_files()
    worker.send(type="end", **ending)
    # After an error, other calls may still be winding down, and need their tools.
    block_forever()


def _run_to_end(worker: Worker, entry: str) -> Json:
    given = worker.input.get("argv") or []
    sys.argv = [entry, *(map(str, given) if isinstance(given, list) else shlex.split(str(given)))]
    exit_handlers = _collect_exit_handlers()
    result = None
    try:
        result = run_entry(entry)
        result = asyncio.run(result) if inspect.iscoroutine(result) else result
    except SystemExit as exit:
        if exit.code not in (None, 0):
            raise
    for thread in threading.enumerate():
        is_pooled = thread.name.startswith(("ThreadPoolExecutor", "asyncio", "CrewAI"))
        if not thread.daemon and not is_pooled and thread is not threading.current_thread():
            thread.join()
    worker.await_open_calls()
    exit_handlers.close()
    if not worker.has_called:
        worker.warn(f'{entry} ended without a kickoff. If it is not the entry point, set "entry" in evercrew.yaml.')
    return _to_output(worker.last_result if result is None else result)


def _collect_exit_handlers() -> contextlib.ExitStack:
    """The process is killed and does not exit, so the project's own handlers are run when the program ends."""
    stack = contextlib.ExitStack()

    @wrap(atexit, "register")
    def register(original: Function, handler: Function, /, *args: object, **kwargs: object) -> object:
        if is_called_by_project():
            return stack.callback(handler, *args, **kwargs)
        return original(handler, *args, **kwargs)

    return stack


def _flush_open_files() -> None:
    for value in gc.get_objects():
        if type(value) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(OSError, ValueError):
                value.flush()


def _to_output(result: object) -> Json:
    if isinstance(result, CrewOutput | TaskOutput | LiteAgentOutput):
        result = result.pydantic or getattr(result, "json_dict", None) or result.raw
    try:
        return to_json(result)
    except ValueError:
        return str(result)
