"""Imports CrewAI once, which takes seconds, and forks a process for each program that the worker asks for.

The worker writes one line to stdin for each program. Where forking is not safe, this process becomes the program, and
the worker starts another launcher for the next.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import importlib.metadata
import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import TextIO

from .messages import Json, Settings
from .project import list_files


def serve(settings: Settings, reply: Callable[[Json], None], requests: TextIO) -> None:
    from .program import install_hooks, run_program

    install_hooks()
    _preload_tools()
    # A forked child has none of its parent's other threads. On macOS, system libraries do not survive a fork at all.
    forks = sys.platform == "linux" and threading.active_count() == 1
    if forks:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    gc.freeze()
    reply({"forks": forks})
    for line in requests:
        request = json.loads(line)
        if forks and os.fork():
            continue
        if forks:
            os.setsid()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        requests.close()
        try:
            run_program(request["port"], request["token"], settings)
        finally:
            os._exit(1)


def _preload_tools() -> None:
    """Before version 1, importing the tools starts a thread."""
    is_used = any(b"crewai_tools" in path.read_bytes() for path in list_files("*.py"))
    if is_used and not importlib.metadata.version("crewai").startswith("0."):
        # The project's own import reports any error, with its traceback.
        with contextlib.suppress(Exception):
            importlib.import_module("crewai_tools")
