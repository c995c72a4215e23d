"""Tells the texts of `agents.yaml` and `tasks.yaml` from texts that the program computes.

A call is identified by the place of such a text and not by its wording, so a reworded prompt can be deployed while runs
are open. A computed text holds the program's data, so it counts in full.
"""

from __future__ import annotations

import contextlib
import functools

import yaml

from .project import FOLDER, list_files


def identify_text(definition: object, field: str) -> str:
    text = str(getattr(definition, field))
    template = getattr(definition, f"_original_{field}", None) or text
    return _read_config_texts().get(template.strip(), text)


@functools.cache
def _read_config_texts() -> dict[str, str]:
    places = {}
    for path in list_files("*agents*.y*ml", "*tasks*.y*ml"):
        # A file that is not a mapping of mappings is none of CrewAI's.
        with contextlib.suppress(OSError, yaml.YAMLError, AttributeError):
            for name, fields in yaml.safe_load(path.read_bytes()).items():
                for field, text in fields.items():
                    places[str(text).strip()] = f"{path.relative_to(FOLDER).as_posix()}:{name}.{field}"
    return places
