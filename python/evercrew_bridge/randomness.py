"""Derives the project's random numbers and uuids from the run's recorded seed, with a sequence for each branch."""

from __future__ import annotations

import contextlib
import os
import random
import uuid
from collections.abc import Iterator
from contextvars import ContextVar
from types import SimpleNamespace
from weakref import WeakKeyDictionary

from .branches import Branch, digest, get_branch, is_called_by_project
from .patching import Function, wrap

# What the project last gave `random.seed`. A replay restores it with the project's own variables.
chosen_seed: dict[str, str] = {}
_is_forced = ContextVar("evercrew_derives_uuids", default=False)


@contextlib.contextmanager
def derive_library_uuids() -> Iterator[None]:
    """For library code that makes an id which the project can read."""
    token = _is_forced.set(True)
    try:
        yield
    finally:
        _is_forced.reset(token)


def derive_randomness(seed: str) -> None:
    generators: WeakKeyDictionary[Branch, random.Random] = WeakKeyDictionary()

    def is_derived() -> bool:
        return get_branch().tool is None and (_is_forced.get() or is_called_by_project())

    def redirect(name: str) -> None:
        @wrap(random, name)
        def call(original: Function, /, *args: object, **kwargs: object) -> object:
            if not is_derived():
                return original(*args, **kwargs)
            branch = get_branch()
            if name == "seed":
                given = next(iter([*args, *kwargs.values()]), None)
                if given is None:
                    return None
                chosen_seed["seed"] = repr(given)
            if branch not in generators:
                generators[branch] = random.Random(digest(chosen_seed.get("seed", seed), branch.id))
            return getattr(generators[branch], name)(*args, **kwargs)

    for name in random.__all__:
        if isinstance(getattr(getattr(random, name), "__self__", None), random.Random):
            redirect(name)

    def read_random_bytes(size: int) -> bytes:
        if not is_derived():
            return os.urandom(size)
        branch = get_branch()
        return bytes.fromhex(digest(seed, "uuid", branch.id, str(branch.count("uuid"))))[:size]

    # CrewAI has imported `uuid4` by name, so the function stays, and its source of bytes is replaced.
    vars(uuid)["os"] = SimpleNamespace(**{**vars(os), "urandom": read_random_bytes})
