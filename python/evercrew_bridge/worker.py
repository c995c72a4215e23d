"""The program's side of its conversation with the worker.

A call blocks its thread until the worker answers, and the worker may meanwhile invoke the call's functions, such as the
tools of a crew. The program never knows whether an answer is new or recorded. Nothing is raised through it to suspend
it: the worker closes the connection, and the process exits.
"""

from __future__ import annotations

import contextvars
import json
import os
import signal
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NoReturn, Protocol

from . import snapshot
from .branches import Branch, digest, enter_branch, get_branch, has_unfinished_threads, is_within
from .clock import Clock
from .errors import NoEffectError, describe_error, format_traceback, to_exception
from .messages import Channel, Json, JsonObject, Settings, WorkerMessage
from .project import find_call_site, is_project_file, list_frames
from .traffic import watch_traffic

# A thread whose innermost frame is in one of these modules waits for another thread.
_WAITING_MODULES = {"threading", "selectors", "queue", "asyncio.windows_events"}


@dataclass
class Invokable:
    """A function that the worker can invoke. A replay restores what it has changed in `subject`."""

    run: Callable[[JsonObject], Json]
    subject: object = None
    tool: str | None = None


class CallFunctions(Protocol):
    def find_function(self, name: str) -> Invokable | None: ...


@dataclass
class _OpenCall:
    branch: Branch
    functions: CallFunctions | None
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    answer: Future[WorkerMessage] = field(default_factory=Future)


class Worker:
    def __init__(self, channel: Channel, settings: Settings) -> None:
        self.settings = settings
        self.clock = Clock()
        # The branches of the methods that a replay skips, and for each flow what they changed, oldest first.
        self.recorded_methods: set[str] = set()
        self.unapplied_changes: defaultdict[str, deque[str]] = defaultdict(deque)
        # The branches of the methods and invocations that are running.
        self.running: set[str] = set()
        # The result of the entry point's latest kickoff.
        self.last_result: object = None
        self.has_called = False
        self._channel = channel
        self._send_lock = threading.RLock()
        self._calls: dict[str, _OpenCall] = {}
        self._requests: dict[str, Future[WorkerMessage]] = {}
        self._messages = channel.receive()
        start = next(self._messages)
        self.seed, self.input = start["seed"], start["input"]
        # Set in a replay until it reaches recorded work. An earlier process has run all the code up to there.
        self.is_before_recorded_call = start["hasCalls"]
        self._add_recordings(start)
        threading.Thread(target=self._serve, name="evercrew", daemon=True).start()

    def call(self, description: JsonObject, identity: Json, functions: CallFunctions | None = None) -> Json:
        """Makes a durable call. A replay finds it by its branch, its `identity` and its number among equal calls."""
        branch = get_branch()
        call_digest = digest(self.seed, branch.id, json.dumps([description["kind"], identity], sort_keys=True))[:24]
        call_id = f"{call_digest}-{branch.count(call_digest)}"
        self._calls[call_id] = opened = _OpenCall(branch, functions)
        self.has_called, self.is_before_recorded_call = True, False
        try:
            self.send(type="call", id=call_id, branch=branch.id, site=find_call_site(), description=description)
            return _to_result(opened.answer.result(), call_id)
        finally:
            self._calls.pop(call_id, None)

    def request(self, **message: Json) -> Json:
        """Sends a message that the worker answers by itself."""
        request_id = os.urandom(8).hex()
        answer = self._requests[request_id] = Future[WorkerMessage]()
        self.send(id=request_id, **message)
        return _to_result(answer.result(), "")

    def send(self, **message: Json) -> None:
        """Whatever the worker records may depend on the times read so far, so those go first."""
        with self._send_lock:
            if readings := self.clock.take_unsent():
                self._channel.send({"type": "clock", "clock": readings})
            self._channel.send(message)

    def print(self, text: str) -> None:
        """The id lets the worker drop a line that a replay prints again."""
        branch = get_branch()
        self._channel.send({"type": "print", "id": f"{branch.id}:{branch.count('print')}", "text": text})

    def warn(self, text: str) -> None:
        self._channel.send({"type": "warning", "id": text, "text": text})

    def await_open_calls(self) -> None:
        while self._calls:
            time.sleep(0.05)

    def stop_replay(self, subject: str, error: Exception) -> NoReturn:
        self.send(type="diverged", text=f"what {subject} had changed could not be restored ({error!r})")
        block_forever()

    def _serve(self) -> None:
        try:
            for message in self._messages:
                self._handle(message)
        except ConnectionError:
            pass
        except BaseException as error:
            print(format_traceback(error), file=sys.__stderr__, flush=True)
        # The worker has died or let go of the program. The program's own children must not go on without it.
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    def _handle(self, message: WorkerMessage) -> None:
        match message["type"]:
            case "recordings":
                self._add_recordings(message)
            case "answer":
                opened = self._calls.pop(message["id"], None)
                (opened.answer if opened else self._requests.pop(message["id"])).set_result(message)
            case "probe":
                self.send(type="reply", id=message["id"], result=self._is_idle())
            case "invoke" | "restore":
                opened = self._calls.get(message["call"])
                context = opened.context.copy() if opened else contextvars.Context()
                threading.Thread(target=context.run, args=(self._reply, message, opened), daemon=True).start()

    def _add_recordings(self, message: WorkerMessage) -> None:
        self.clock.add_recorded(message["recordings"]["clock"])
        for record in message["recordings"]["methods"]:
            self.recorded_methods.update(record["branches"])
            self.unapplied_changes[record["branches"][0].rpartition("/")[0]].append(record["changes"])

    def _reply(self, message: WorkerMessage, opened: _OpenCall | None) -> None:
        try:
            function = opened.functions.find_function(message["function"]) if opened and opened.functions else None
            if not opened or not function:
                raise NoEffectError(f"The program no longer has the function {message['function']}.")
            if message["type"] == "restore":
                snapshot.restore(message["changes"], function.subject)
                self.send(type="reply", id=message["id"])
            else:
                self._invoke(message, function, opened.branch)
        except BaseException as error:
            self.send(type="reply", id=message["id"], error=describe_error(error))

    def _invoke(self, message: WorkerMessage, function: Invokable, parent: Branch) -> None:
        """Only a `callback` can run again in a replay. A `tool` cannot, and a `query` changes nothing."""
        is_callback = message["kind"] == "callback"
        branch = Branch(f"{parent.id}/{message['id']}", tool=None if is_callback else function.tool or "")
        before = None if message["kind"] == "query" else snapshot.Snapshot(function.subject, is_strict=is_callback)
        reply: JsonObject = {"type": "reply", "id": message["id"]}
        self.running.add(branch.id)
        with enter_branch(branch), watch_traffic() as exchanges:
            try:
                reply["result"] = function.run(message["args"])
            # A tool may call `sys.exit`, and the worker must still hear of it.
            except BaseException as error:
                reply |= {"exchanges": exchanges, "error": describe_error(error)}
                if message["kind"] == "tool" and not isinstance(error, NoEffectError):
                    print(format_traceback(error), file=sys.stderr)
            sys.stdout.flush()
            # Parallel tools may change the same object, so their records must be sent in the order of their making.
            with self._send_lock:
                self.running.discard(branch.id)
                if before and not (is_callback and has_unfinished_threads(branch)):
                    reply["changes"] = before.record()
                if before and before.has_left_out:
                    self.warn(f'The tool "{function.tool}" keeps a value in memory that a replay cannot restore.')
                self.send(**reply)

    def _is_idle(self) -> bool:
        """Whether all of the program waits for calls. A suspended coroutine has no frame, so branches count too."""
        waiting = [opened.branch.id for opened in self._calls.copy().values()]
        if not all(any(is_within(branch, running) for branch in waiting) for running in self.running.copy()):
            return False
        return bool(waiting) and not any(
            top.f_globals.get("__name__") not in _WAITING_MODULES
            and any(is_project_file(frame.f_code.co_filename) for frame in list_frames(top))
            for top in sys._current_frames().values()
        )


def _to_result(answer: WorkerMessage, call_id: str) -> Json:
    if "failure" in answer:
        raise to_exception(answer["failure"], call_id)
    return answer.get("result")


def block_forever() -> NoReturn:
    while True:
        threading.Event().wait()


_connected: list[Worker] = []


def connect(channel: Channel, settings: Settings) -> Worker:
    _connected.append(Worker(channel, settings))
    return get_worker()


def get_worker() -> Worker:
    return _connected[0]


def as_object(value: Json) -> Mapping[str, Json]:
    assert isinstance(value, Mapping)
    return value
