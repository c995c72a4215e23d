"""Converts exceptions for the worker, and the worker's failures to exceptions."""

from __future__ import annotations

import builtins
import contextlib
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from .messages import Failure, Json, JsonObject
from .patching import UnsupportedError
from .project import is_project_module

_OWN_FOLDER = str(Path(__file__).resolve().parent.parent)
_MAX_CAUSES = 10
_MAX_TRACEBACK_LENGTH = 4000
# These say that no connection was made, whatever their causes say. They come from requests, urllib3, httpx and Python.
_NEVER_SENT = {
    *("ConnectTimeout", "ConnectTimeoutError", "ConnectError", "NewConnectionError", "PoolTimeout"),
    *("ConnectionRefusedError", "gaierror", "SSLCertVerificationError"),
}


class CallError(RuntimeError):
    """A kickoff, a tool call or a question failed. `code` is Evercrew's code for the failure."""

    code = "error"


class NoEffectError(ValueError):
    """A tool was not run."""

    no_effect = True


def to_exception(failure: Failure, call_id: str) -> Exception:
    """Uses the class that a callback or a tool raised, where it can, so that the program's `except` clauses match."""
    code, message = failure["code"], failure["message"]
    error: Exception = CallError(message)
    for module in [builtins, *filter(is_project_module, sys.modules.copy().values())]:
        cls = vars(module).get(code)
        if isinstance(cls, type) and issubclass(cls, Exception):
            with contextlib.suppress(Exception):
                error = cls(message)
    vars(error).update(evercrew_call=call_id, code=code)
    return error


def list_causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_MAX_CAUSES):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def describe_error(error: BaseException) -> JsonObject:
    """`chain` holds the error and its causes, with the fields by which the worker classifies a JavaScript error."""
    chain: list[Json] = []
    for cause in list_causes(error):
        is_never_sent = any(base.__name__ in _NEVER_SENT for base in type(cause).__mro__)
        status = getattr(getattr(cause, "response", None), "status_code", getattr(cause, "status_code", None))
        smtp_code, exit_code = getattr(cause, "smtp_code", None), getattr(cause, "returncode", None)
        chain.append(
            {
                "name": type(cause).__name__,
                "message": _get_message(cause),
                "code": cause.code if isinstance(cause, CallError | UnsupportedError) else None,
                "status": status if isinstance(status, int) else None,
                "smtpCode": smtp_code if isinstance(smtp_code, int) else None,
                "wasKilled": isinstance(exit_code, int) and exit_code < 0,
                "isNeverSent": is_never_sent,
            }
        )
    failed_calls = [vars(cause).get("evercrew_call") for cause in list_causes(error)]
    return {
        "chain": chain,
        "traceback": format_traceback(error),
        "noEffect": getattr(error, "no_effect", False) is True,
        "failedCall": next(filter(None, failed_calls), None),
    }


def _get_message(error: BaseException) -> str:
    try:
        return str(error)[:4000] or type(error).__name__
    except Exception:
        return type(error).__name__


def format_traceback(error: BaseException) -> str:
    """Leaves out the frames of this package, and keeps the end of a long traceback, where the cause is."""
    entries = traceback.format_exception(error)
    hidden = (f'  File "{_OWN_FOLDER}', '  File "<frozen ')
    return "".join(entry for entry in entries if not entry.startswith(hidden)).rstrip()[-_MAX_TRACEBACK_LENGTH:]
