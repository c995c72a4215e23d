"""The user's project: its files, and its entry point. The working directory at the start is the project's folder."""

from __future__ import annotations

import ast
import functools
import importlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType, ModuleType

from .patching import UnsupportedError

FOLDER = Path.cwd()
_OWN_FOLDER = Path(__file__).resolve().parent.parent
_SKIPPED_FOLDER = re.compile(r"\.|(node_modules|__pycache__|output|tests?)$")
_MAX_DEPTH = 6
# `crewai run` starts the first two.
_SCRIPT_NAMES = ("run_crew", "kickoff", "run-crew", "run_flow")


@functools.cache
def is_project_file(file: str) -> bool:
    path = Path(file).resolve()
    is_installed = {"site-packages", "dist-packages"} & set(path.parts) or path.is_relative_to(_OWN_FOLDER)
    is_standard = path.is_relative_to(Path(os.__file__).resolve().parent)
    return file.endswith(".py") and path.is_relative_to(FOLDER) and not is_installed and not is_standard


def is_project_module(module: object) -> bool:
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return isinstance(file, str) and is_project_file(file)


def is_project_class(cls: type) -> bool:
    return any(is_project_module(sys.modules.get(base.__module__)) for base in cls.__mro__)


def list_frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def find_call_site() -> str:
    """Returns the innermost line of the project on this thread's stack, or an empty text."""
    for frame in list_frames(sys._getframe()):
        if is_project_file(frame.f_code.co_filename):
            return f"{Path(frame.f_code.co_filename).resolve().relative_to(FOLDER).as_posix()}:{frame.f_lineno}"
    return ""


def list_files(*patterns: str) -> list[Path]:
    files: list[Path] = []
    for folder, subfolders, names in os.walk(FOLDER):
        is_deep = len(Path(folder).relative_to(FOLDER).parts) >= _MAX_DEPTH
        subfolders[:] = [
            name
            for name in subfolders
            if not (is_deep or _SKIPPED_FOLDER.match(name) or Path(folder, name, "pyvenv.cfg").exists())
        ]
        files += [Path(folder, name) for name in names if any(Path(name).match(pattern) for pattern in patterns)]
    return sorted(files)


def read_manifest() -> tuple[str | None, dict[str, str]]:
    """Returns the name and the scripts in `pyproject.toml`."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    path = FOLDER / "pyproject.toml"
    try:
        manifest = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise UnsupportedError(f"Cannot read pyproject.toml: {error}") from None
    section = manifest.get("project") or manifest.get("tool", {}).get("poetry", {})
    return section.get("name"), section.get("scripts", {})


def find_entry(chosen: str | None) -> str:
    """Returns `module:function`, or the path of a script or a `crew.jsonc` from the project's folder."""
    _, scripts = read_manifest()
    if chosen:
        if chosen not in scripts and ":" not in chosen and not (FOLDER / chosen).is_file():
            raise UnsupportedError(f'The entry "{chosen}" is no file, module:function or script of pyproject.toml.')
        return scripts.get(chosen, chosen)
    if scripts:
        return next((scripts[name] for name in _SCRIPT_NAMES if name in scripts), next(iter(scripts.values())))
    for pattern in ("main.py", "src/main.py", "src/*/main.py", "*/main.py", "crew.jsonc", "crew.json", "*.py"):
        found = [path.relative_to(FOLDER).as_posix() for path in sorted(FOLDER.glob(pattern))]
        if len(found) == 1:
            return found[0]
    raise UnsupportedError('It has no script in pyproject.toml and no single main.py. Set "entry" in evercrew.yaml.')


def run_entry(entry: str) -> object:
    sys.path[:1] = [str(FOLDER / "src"), str(FOLDER)]
    if entry.endswith((".jsonc", ".json")):
        crew, inputs = importlib.import_module("crewai.project.crew_loader").load_crew(FOLDER / entry)
        return crew.kickoff(inputs=inputs)
    if entry.endswith(".py"):
        return _run_script(FOLDER / entry)
    module, _, names = entry.partition(":")
    function = functools.reduce(getattr, names.split("."), importlib.import_module(module))
    if not callable(function):
        raise UnsupportedError(f"The entry {entry} is not a function.")
    return function()


def _run_script(path: Path) -> object:
    """Runs the file as `__main__`. A file that only defines `run`, `kickoff` or `main` has that function called."""
    sys.path.insert(0, str(path.parent))
    tree = ast.parse(path.read_bytes(), str(path))
    # `runpy` would take the module away again when the file ends, and a snapshot could no longer find its variables.
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = sys.argv[0] = str(path)
    if any(isinstance(node, ast.ImportFrom) and node.level for node in ast.walk(tree)):
        root = FOLDER / "src" if path.is_relative_to(FOLDER / "src") else FOLDER
        module.__package__ = ".".join(path.relative_to(root).parent.parts)
    names = vars(module)
    exec(compile(tree, str(path), "exec", dont_inherit=True), names)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    uncalled = [name for name in ("run", "kickoff", "main") if name in defined - used]
    return names[uncalled[0]]() if uncalled and "__name__" not in used else None
