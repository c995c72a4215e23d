"""Notes the HTTP requests of a tool, from which the worker decides whether a call that raised may have had its effect.

`http.client` carries the requests of `requests`, `urllib3`, `urllib` and `botocore`. `httpx` has transports of its own.
"""

from __future__ import annotations

import http.client
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx

from .branches import get_branch, is_within
from .messages import JsonObject
from .patching import Function, wrap

_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError, httpx.UnsupportedProtocol)
_exchanges_by_branch: dict[str, list[JsonObject]] = {}


@contextmanager
def watch_traffic() -> Iterator[list[JsonObject]]:
    branch = get_branch().id
    try:
        yield _exchanges_by_branch.setdefault(branch, [])
    finally:
        del _exchanges_by_branch[branch]


def _begin_exchange(method: str, host: str, url: str, *, sent: bool) -> JsonObject:
    exchange: JsonObject = {"method": method, "host": host, "path": urlsplit(url).path, "sent": sent, "complete": True}
    for branch, exchanges in _exchanges_by_branch.copy().items():
        if is_within(get_branch().id, branch):
            exchanges.append(exchange)
    return exchange


def install() -> None:
    connection_class = http.client.HTTPConnection

    @wrap(connection_class, "putrequest")
    def put_request(
        original: Function,
        connection: http.client.HTTPConnection,
        method: str,
        url: str,
        *args: object,
        **kwargs: object,
    ) -> object:
        vars(connection)["evercrew_exchange"] = _begin_exchange(method, connection.host, url, sent=False)
        return original(connection, method, url, *args, **kwargs)

    @wrap(connection_class, "send")
    def send(original: Function, connection: http.client.HTTPConnection, data: object) -> object:
        if connection.sock is None and connection.auto_open:
            connection.connect()
        vars(connection).get("evercrew_exchange", {})["sent"] = True
        return original(connection, data)

    @wrap(connection_class, "getresponse")
    def get_response(original: Function, connection: http.client.HTTPConnection) -> object:
        response = original(connection)
        vars(connection).pop("evercrew_exchange", {})["status"] = getattr(response, "status", None)
        return response

    @contextmanager
    def watch_request(request: httpx.Request) -> Iterator[JsonObject]:
        exchange = _begin_exchange(request.method, request.url.host, str(request.url), sent=True)
        try:
            yield exchange
        except _NOT_SENT:
            exchange["sent"] = False
            raise

    @wrap(httpx.HTTPTransport, "handle_request")
    def handle_request(original: Function, transport: object, request: httpx.Request) -> object:
        with watch_request(request) as exchange:
            response = original(transport, request)
            exchange["status"] = getattr(response, "status_code", None)
            return response

    @wrap(httpx.AsyncHTTPTransport, "handle_async_request")
    async def handle_async_request(original: Function, transport: object, request: httpx.Request) -> object:
        with watch_request(request) as exchange:
            pending = original(transport, request)
            response = await pending if inspect.isawaitable(pending) else pending
            exchange["status"] = getattr(response, "status_code", None)
            return response
