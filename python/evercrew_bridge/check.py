"""Reads the project's sources for `evercrew check`: its tools, what does not carry over, and what may act twice."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from .messages import Json, JsonObject
from .project import FOLDER, list_files
from .tool_names import is_known_read, to_tool_name
from .unsupported import CONSEQUENCES, explain

# Calls that usually change something outside the program.
_EFFECT = re.compile(
    r"(requests|httpx|session|client)\.(post|put|patch|delete)$|subprocess\.|os\.(system|remove|unlink|rename)$"
    r"|shutil\.(rmtree|move)$|smtplib\.|.*\.(unlink|sendmail|send_message|commit)$"
)
_UNRECORDED = re.compile(r"secrets\.|os\.urandom$|(np|numpy)\.random\.|uuid\.uuid1$|random\.(System)?Random$")
_SERVER = re.compile(r".*\.launch$|uvicorn\.run$")
_OWN_CLIENT = re.compile(r"(\w+\.)?(Async)?(OpenAI|Anthropic)$|litellm\.")
_NAMES = {
    "BaseEventListener": "a listener gets the events of crews and flows, but none of tasks, agents, tools or models.",
    "before_llm_call": "a kickoff fails while this hook is registered, because it does not carry over.",
    "after_llm_call": "a kickoff fails while this hook is registered, because it does not carry over.",
    "persist": "a replay of a flow that resumes by id loads the state that this run has saved since.",
}
_REPLAYED = "so it runs again when the program is replayed"
_UNFINISHED = "so it runs again if that is cut off, or if what it changed cannot be restored"


def check_project(entry: str) -> JsonObject:
    from .program import install_hooks

    install_hooks()
    report: dict[str, list[Json]] = {"warnings": [], "errors": []}
    for path in list_files("*.py"):
        name = path.relative_to(FOLDER).as_posix()
        try:
            tree = ast.parse(path.read_bytes(), name)
        except (SyntaxError, ValueError) as error:
            report["warnings"].append(f"{name}: it is not valid Python: {error}")
            continue
        report["warnings"] += [f"{name}:{line}: {text}" for line, text in _list_warnings(tree, "")]
    for path in list_files("*agents*.y*ml", "*tasks*.y*ml"):
        report["warnings"] += _list_yaml_warnings(path)
    if ":" in entry and not _has_module(entry.partition(":")[0]):
        report["errors"].append(f'The module of the entry {entry} is not in the project. Set "entry" in evercrew.yaml.')
    return dict(report)


def list_project_tools() -> list[Json]:
    tools: list[Json] = []
    for path in list_files("*.py"):
        with contextlib.suppress(SyntaxError, ValueError):
            tools += _list_tools(ast.parse(path.read_bytes()))
    return tools


def _has_module(module: str) -> bool:
    paths = [root.joinpath(*module.split(".")) for root in (FOLDER, FOLDER / "src")]
    return any(path.with_suffix(".py").exists() or path.is_dir() for path in paths)


def _get_name(node: ast.expr) -> str:
    return ast.unparse(node.func if isinstance(node, ast.Call) else node)


def _find_tool_title(node: ast.AST) -> str | None:
    """Returns the name of the tool that a class or a function defines."""
    if isinstance(node, ast.ClassDef) and any(_get_name(base).endswith("Tool") for base in node.bases):
        values = [
            line.value for line in node.body if isinstance(line, ast.AnnAssign) and _get_name(line.target) == "name"
        ]
        return str(values[0].value) if values and isinstance(values[0], ast.Constant) else node.name
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        for decorator in node.decorator_list:
            given = decorator.args[0] if isinstance(decorator, ast.Call) and decorator.args else None
            if _get_name(decorator).rpartition(".")[2] == "tool":
                return str(given.value) if isinstance(given, ast.Constant) else node.name
    return None


def _list_tools(tree: ast.Module) -> Iterator[Json]:
    for node in ast.walk(tree):
        if title := _find_tool_title(node):
            yield {"name": to_tool_name(title), "aliases": [title, getattr(node, "name", title)], "isRead": False}
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("crewai_tools"):
            for name in (alias.name for alias in node.names if alias.name.endswith("Tool")):
                yield {"name": name, "aliases": [], "isRead": is_known_read("crewai_tools", name)}


def _list_warnings(node: ast.AST, method: str) -> Iterator[tuple[int, str]]:
    """`method` is the flow method that the node is in. A tool's code is never replayed, so it is passed over."""
    if _find_tool_title(node):
        return
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        is_method = any(_get_name(decorator) in ("start", "listen", "router") for decorator in node.decorator_list)
        method = node.name if is_method else method
    if isinstance(node, ast.Name) and node.id in _NAMES:
        yield node.lineno, f"{node.id}: {_NAMES[node.id]}"
    if isinstance(node, ast.Call):
        yield from ((node.lineno, text) for text in _explain_call(node, method))
    for child in ast.iter_child_nodes(node):
        yield from _list_warnings(child, method)


def _explain_call(call: ast.Call, method: str) -> Iterator[str]:
    name = _get_name(call)
    for keyword in call.keywords:
        is_off = isinstance(keyword.value, ast.Constant) and not keyword.value.value
        if keyword.arg and keyword.arg in CONSEQUENCES.get(name, ()) and not is_off:
            yield explain(name, keyword.arg)
    modes = [ast.unparse(mode) for mode in [*call.args[1:2], *(k.value for k in call.keywords if k.arg == "mode")]]
    if _EFFECT.match(name) or (name == "open" and any(mode.startswith("'a") for mode in modes)):
        place = f"in the flow method {method}, {_UNFINISHED}" if method else f"outside a tool, {_REPLAYED}"
        yield f"{name}() is {place}. If it must happen once, move it into a tool and call the tool's run()."
    elif name.endswith(".func"):
        yield f"if {name}() is a tool's function, the call has no approval and no receipt. Call the tool's run()."
    elif _OWN_CLIENT.match(name):
        yield f"the calls of {name} are not recorded, so a replay pays for them again. Use CrewAI's LLM, or a tool."
    elif _UNRECORDED.match(name):
        yield f"{name}() is not recorded, so a replay stops if its value goes into a kickoff."
    elif _SERVER.match(name):
        yield f"{name}() starts a server, which a run cannot hold. Do not call it from the entry point."


def _list_yaml_warnings(path: Path) -> list[Json]:
    kind = "Agent" if "agents" in path.name else "Task"
    settings = [
        (number, re.match(r"\s{1,4}(\w+):\s*(?!\s|false|no\b|null)", line, re.IGNORECASE))
        for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1)
    ]
    return [
        f"{path.relative_to(FOLDER).as_posix()}:{number}: {explain(kind, setting[1])}"
        for number, setting in settings
        if setting and setting[1] in CONSEQUENCES[kind]
    ]
