"""Flows run on CrewAI's own engine. Each method is a branch, and a replay skips one whose changes it can restore.

Methods of one flow that overlap may write the same state, so they are recorded together, when the last of them ends.
"""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import json
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import cast

from crewai import Flow

from .branches import Branch, digest, enter_branch, get_branch, has_unfinished_threads, is_within
from .object_graph import list_flow_engine_attributes
from .patching import Function, wrap
from .randomness import derive_library_uuids
from .snapshot import Snapshot, restore
from .worker import get_worker


@dataclass
class _MethodGroup:
    """The methods of one flow that overlap in time."""

    snapshot: Snapshot
    running: set[str] = field(default_factory=set)
    results: dict[str, object] = field(default_factory=dict)
    # False once a method has raised, or another flow has run beside it, whose changes cannot be told from its own.
    is_recordable: bool = True


_lock = threading.RLock()
_groups_by_flow: dict[str, _MethodGroup] = {}
_restored_results: dict[str, object] = {}


def install() -> None:
    # The engine would otherwise open a vector database for every flow, which takes seconds.
    type.__setattr__(Flow, "_skip_auto_memory", True)
    list_flow_engine_attributes()

    @wrap(Flow, "_create_initial_state")
    def create_initial_state(original: Function, flow: object) -> object:
        with derive_library_uuids() if _is_recorded(flow) else contextlib.nullcontext():
            return original(flow)

    @wrap(Flow, "kickoff_async")
    async def kickoff(
        original: Function, flow: object, inputs: Mapping[str, object] | None = None, *args: object, **kwargs: object
    ) -> object:
        parent = get_branch()
        if not _is_recorded(flow):
            return await _resolve(original(flow, inputs, *args, **kwargs))
        inputs = add_run_inputs(inputs)
        # Flows that start in parallel are told apart by their inputs. An object's text may hold its address.
        known = json.dumps(inputs and {str(name): value for name, value in inputs.items()}, default=lambda _: None)
        with enter_branch(parent.create_child(f"{type(flow).__name__}-{digest(get_worker().seed, known)[:8]}")):
            result = _record_result(flow, await _resolve(original(flow, inputs, *args, **kwargs)))
        if parent.is_top_level:
            get_worker().last_result = result
        return result

    @wrap(Flow, "_execute_method")
    def execute_method(
        original: Function, flow: object, name: str, method: Function, /, *args: object, **kwargs: object
    ) -> object:
        bound = _bind_method(flow, name, method) if _is_recorded(flow) else method
        return original(flow, name, bound, *args, **kwargs)


def add_run_inputs(inputs: Mapping[str, object] | None) -> Mapping[str, object] | None:
    """The run's input goes into each kickoff that the entry point makes itself, and wins over the program's values."""
    given = {name: value for name, value in get_worker().input.items() if name != "argv"}
    return {**(inputs or {}), **given} if given and get_branch().is_top_level else inputs


def _is_recorded(flow: object) -> bool:
    """CrewAI runs its own agents and memory as flows too."""
    return get_branch().tool is None and not type(flow).__module__.startswith("crewai.")


async def _resolve(result: object) -> object:
    return await result if inspect.isawaitable(result) else result


def _record_result(flow: object, result: object) -> object:
    """A flow returns the result of the method that ends last, and restored methods may end in another order."""
    flow_id = get_branch().id
    branch = get_branch().create_child("<result>")
    if branch.id in get_worker().recorded_methods:
        return _restore_method(flow, flow_id, branch)
    if changes := Snapshot(flow, is_strict=True).record({branch.id: result}):
        get_worker().request(type="methods", branches=[branch.id], changes=changes)
    return result


def _bind_method(flow: object, name: str, method: Function) -> Function:
    flow_id = get_branch().id
    branch = get_branch().create_child(name)

    def run(*args: object, **kwargs: object) -> object:
        if branch.id in get_worker().recorded_methods:
            return _restore_method(flow, flow_id, branch)
        with _record_method(flow, flow_id, branch) as results:
            results[branch.id] = method(*args, **kwargs)
        return results[branch.id]

    async def run_async(*args: object, **kwargs: object) -> object:
        if branch.id in get_worker().recorded_methods:
            return _restore_method(flow, flow_id, branch)
        with _record_method(flow, flow_id, branch) as results:
            results[branch.id] = await _resolve(method(*args, **kwargs))
        return results[branch.id]

    # This is the engine's own test. It also knows the objects in which CrewAI wraps a method.
    return run_async if asyncio.iscoroutinefunction(method) else run


def _restore_method(flow: object, flow_id: str, branch: Branch) -> object:
    """Parallel methods may start in another order in a replay, so a flow's records are applied in their own order."""
    worker = get_worker()
    worker.has_called, worker.is_before_recorded_call = True, False
    with _lock:
        while branch.id not in _restored_results:
            try:
                results = restore(worker.unapplied_changes[flow_id].popleft(), flow)
            except Exception as error:
                worker.stop_replay(f"the method {branch.id.rpartition('/')[2].partition('#')[0]}", error)
            _restored_results.update(cast(dict[str, object], results))
        return _restored_results.pop(branch.id)


@contextlib.contextmanager
def _record_method(flow: object, flow_id: str, branch: Branch) -> Iterator[dict[str, object]]:
    worker = get_worker()
    with _lock:
        group = _groups_by_flow.get(flow_id) or _MethodGroup(Snapshot(flow, is_strict=True))
        _groups_by_flow[flow_id] = group
        group.running.add(branch.id)
        _note_overlaps()
    worker.has_called = True
    worker.running.add(branch.id)
    try:
        with enter_branch(branch):
            yield group.results
    except BaseException:
        group.is_recordable = False
        raise
    finally:
        with _lock:
            _finish_method(group, flow_id, branch)
        worker.running.discard(branch.id)


def _note_overlaps() -> None:
    """A group overlaps with any running method but its own, those around its flow and those within it."""
    running = [branch for group in _groups_by_flow.values() for branch in group.running]
    for flow_id, group in _groups_by_flow.items():
        if not all(is_within(other, flow_id) or is_within(flow_id, other) for other in running):
            group.is_recordable = False


def _finish_method(group: _MethodGroup, flow_id: str, branch: Branch) -> None:
    group.running.remove(branch.id)
    group.is_recordable &= not has_unfinished_threads(branch)
    if not group.running:
        del _groups_by_flow[flow_id]
    if not group.is_recordable or (group.running and group.snapshot.has_changes()):
        return
    results = {branch.id: group.results[branch.id]} if group.running else group.results
    if changes := group.snapshot.record(results):
        # The next method may act on this one's result, so it waits until the record is stored.
        get_worker().request(type="methods", branches=list(results), changes=changes)
