"""Keeps a replay from emptying an output folder again.

Many programs delete their last output before their first call. The first process has done that already, so whatever a
replay finds there is this run's own work, and the tools that wrote it do not run again.
"""

from __future__ import annotations

import os
import shutil
import time
from pathlib import Path

from .branches import is_called_by_project
from .patching import Function, wrap
from .worker import Worker

# A file's time comes from a coarser clock, which may lag by this much.
_FILE_CLOCK_LAG_SECONDS = 0.01


def keep_earlier_output(worker: Worker) -> None:
    if not worker.is_before_recorded_call:
        return
    started_at = time.time() - _FILE_CLOCK_LAG_SECONDS
    kept_folders: set[str] = set()

    def is_kept(path: object) -> bool:
        """What this process has written itself, such as a temporary file, is deleted as usual."""
        if not (worker.is_before_recorded_call and isinstance(path, str | Path) and is_called_by_project()):
            return False
        return os.path.lexists(path) and os.lstat(path).st_mtime < started_at

    def delete_file(original: Function, path: object, *args: object, **kwargs: object) -> None:
        if not is_kept(path):
            original(path, *args, **kwargs)

    def delete_folder(original: Function, path: object, *args: object, **kwargs: object) -> None:
        if not (isinstance(path, str | Path) and os.path.isdir(path)):
            original(path, *args, **kwargs)
            return
        contents = [Path(path), *Path(path).rglob("*")] if worker.is_before_recorded_call else []
        if any(is_kept(entry) for entry in contents):
            kept_folders.update(os.path.abspath(entry) for entry in contents if entry.is_dir())
        else:
            original(path, *args, **kwargs)

    def make_folder(original: Function, path: object, *args: object, **kwargs: object) -> None:
        """The program believes that a kept folder is gone, and may make it again."""
        if isinstance(path, str | Path) and os.path.abspath(path) in kept_folders and os.path.isdir(path):
            kept_folders.discard(os.path.abspath(path))
        else:
            original(path, *args, **kwargs)

    for owner, name in ((os, "remove"), (os, "unlink"), (Path, "unlink")):
        wrap(owner, name)(delete_file)
    for owner, name in ((shutil, "rmtree"), (os, "rmdir"), (Path, "rmdir")):
        wrap(owner, name)(delete_folder)
    for owner, name in ((os, "mkdir"), (Path, "mkdir")):
        wrap(owner, name)(make_folder)
