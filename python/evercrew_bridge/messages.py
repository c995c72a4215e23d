"""The messages between a program and its worker, one JSON object a line. `python-messages.ts` is the other side."""

from __future__ import annotations

import json
import os
import socket
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias, TypedDict

from .patching import UnsupportedError

_MAX_MESSAGE_BYTES = 16 * 1024 * 1024

Json: TypeAlias = "Mapping[str, Json] | Sequence[Json] | str | int | float | bool | None"
JsonObject: TypeAlias = dict[str, "Json"]


class Settings(TypedDict, total=False):
    entry: str
    # The tools whose policy only the worker can enforce.
    guardedTools: list[str]


class Failure(TypedDict):
    code: str
    message: str


class MethodsRecord(TypedDict):
    branches: list[str]
    changes: str


class Recordings(TypedDict):
    # For each branch, pairs of a time in milliseconds and how often in a row it was read.
    clock: dict[str, list[list[int]]]
    methods: list[MethodsRecord]


class WorkerMessage(TypedDict, total=False):
    type: str
    id: str
    seed: str
    hasCalls: bool
    input: JsonObject
    recordings: Recordings
    result: Json
    failure: Failure
    call: str
    function: str
    kind: str
    args: JsonObject
    changes: str


class Channel:
    def __init__(self, port: int, token: str) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._lock = threading.RLock()
        self._socket.sendall(f"{token} {os.getpid()}\n".encode())

    def send(self, message: Mapping[str, Json]) -> None:
        # The space tells a whole line from one that a kill has cut short.
        line = json.dumps(message, allow_nan=False).encode() + b" \n"
        if len(line) > _MAX_MESSAGE_BYTES:
            raise UnsupportedError("A call or a result is over the limit of 16 MB. Pass a path instead.")
        with self._lock:
            self._socket.sendall(line)

    def receive(self) -> Iterator[WorkerMessage]:
        for line in self._socket.makefile("rb"):
            yield json.loads(line)


def to_json(value: object) -> Json:
    """Converts any value, with its text in place of whatever JSON cannot hold."""
    from pydantic_core import to_json as serialize

    parsed: Json = json.loads(serialize(value, fallback=str), parse_constant=str)
    return parsed
