"""The commands of `main.py`. Each answers with one line of JSON, and only `serve` runs any of the project's code."""

from __future__ import annotations

import importlib.metadata
import json
import os
import re
import sys
import traceback

_OLDEST_CREWAI = (0, 130)


def main() -> None:
    # A library may read stdin or print as it is imported, so the worker's pipes are moved out of its way first.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def reply(message: object) -> None:
        with replies:
            print("\n" + json.dumps({"evercrew": message}), file=replies)

    if sys.version_info < (3, 10):  # noqa: UP036
        return reply({"error": f"It is Python {sys.version.split()[0]}, and CrewAI needs 3.10 or later."})

    from .patching import UnsupportedError
    from .project import find_entry, read_manifest

    command, settings = sys.argv[1], json.loads(sys.argv[2])
    version = None
    try:
        version = _find_crewai_version()
        if command == "inspect":
            from .check import list_project_tools

            entry = find_entry(settings.get("entry"))
            reply({"name": read_manifest()[0], "entry": entry, "crewai": version, "tools": list_project_tools()})
        elif command == "check":
            from .check import check_project

            reply(check_project(settings["entry"]))
        else:
            from .launcher import serve

            serve(settings, reply, requests)
    except UnsupportedError as error:
        reply(
            {"error": f"CrewAI {version} is not supported. {error}" if version and command != "inspect" else str(error)}
        )
    except Exception:
        reply({"error": f"CrewAI {version} could not be loaded:\n{traceback.format_exc()[-2000:]}"})
    return None


def _find_crewai_version() -> str:
    from .patching import UnsupportedError

    try:
        version = importlib.metadata.version("crewai")
    except importlib.metadata.PackageNotFoundError:
        raise UnsupportedError("CrewAI is not installed there. Give --python the project's own interpreter.") from None
    numbers = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if not _OLDEST_CREWAI <= numbers < (2,):
        raise UnsupportedError(f"It has CrewAI {version}, and Evercrew supports 0.130 to 1.x.")
    return version
