"""Replaces functions of CrewAI and of the standard library."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Protocol, TypeVar, cast

Replacement = TypeVar("Replacement", bound=object)


class Function(Protocol):
    def __call__(self, /, *args: object, **kwargs: object) -> object: ...


class UnsupportedError(RuntimeError):
    """The program uses something that cannot be made durable, and that would be wrong to leave out."""

    code = "python_unsupported"


def wrap(owner: object, name: str, *, optional: bool = False) -> Callable[[Replacement], Replacement]:
    """Decorates a function that takes the place of `owner.name`, and gets the original as its first argument."""

    def install(replacement: Replacement) -> Replacement:
        original: Function | None = getattr(owner, name, None)
        if original is None and optional:
            return replacement
        if original is None:
            raise UnsupportedError(f"It has no {getattr(owner, '__name__', owner)}.{name}, which Evercrew needs.")

        @functools.wraps(original)
        def call(*args: object, **kwargs: object) -> object:
            return cast(Function, replacement)(original, *args, **kwargs)

        @functools.wraps(original)
        async def call_async(*args: object, **kwargs: object) -> object:
            result = call(*args, **kwargs)
            return await result if inspect.isawaitable(result) else result

        setattr(owner, name, call_async if inspect.iscoroutinefunction(original) else call)
        return replacement

    return install
