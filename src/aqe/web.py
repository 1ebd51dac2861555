"""What the two HTTP servers, MCP and the dashboard, share: who may connect, and how they listen."""

import hmac
import ipaddress
import signal
import socket
import sys
import time
from collections import OrderedDict
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from aqe.errors import InputError

HEALTH_PATH = "/health"
_REMEMBERED_CLIENTS = 10_000


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class RateLimit:
    """A token bucket for each client address, holding two seconds of requests."""

    def __init__(self, per_second: float) -> None:
        self._rate = per_second
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def allows(self, client: str, now: float) -> bool:
        tokens, then = self._buckets.pop(client, (2 * self._rate, now))
        tokens = min(2 * self._rate, tokens + (now - then) * self._rate)
        allowed = tokens >= 1
        self._buckets[client] = (tokens - allowed, now)
        if len(self._buckets) > _REMEMBERED_CLIENTS:
            self._buckets.popitem(last=False)
        return allowed


class Guard:
    """ASGI middleware that checks rate, Host, Origin and token, in that order.

    `hosts` are the names, besides loopback's, by which the server may be reached. None allows any, which is safe only
    with a token: a page that rebinds its own name to our address still does not have that.
    """

    def __init__(
        self, app: ASGIApp, *, token: str | None, hosts: frozenset[str] | None, rate: float, protected: str = "/"
    ) -> None:
        self._app = app
        self._token = token
        self._hosts = hosts
        self._limit = RateLimit(rate)
        self._protected = protected

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        client, _ = scope.get("client") or ("", 0)
        if not self._limit.allows(client, time.monotonic()):
            return _refuse(429, "Too many requests. Slow down, or raise AQE_RATE_LIMIT.", {"Retry-After": "1"})
        if scope["path"] == HEALTH_PATH:
            return None
        host = _hostname(f"//{headers.get('host', '')}")
        if not (is_loopback(host) or self._hosts is None or host in self._hosts):
            return _refuse(421, "This server does not answer to that Host. Add the name with --allow-host.")
        if origin := headers.get("origin"):
            source = _hostname(origin)
            if not ((is_loopback(source) and is_loopback(host)) or source in (self._hosts or ())):
                return _refuse(403, "Pages from that Origin may not call this server.")
        if self._token and scope["path"].startswith(self._protected):
            scheme, _, offered = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(offered.encode("latin-1"), self._token.encode()):
                return _refuse(401, "Send the token as `Authorization: Bearer ...`.", {"WWW-Authenticate": "Bearer"})
        return None


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Bind before serving, so that a busy port is a plain error and port 0 can be reported. Returns the URL too."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host} port {port}: {error}.", "Choose another address or port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def serve(app: ASGIApp, listener: socket.socket) -> None:
    # uvicorn raises the signal again once it has drained. As an exit, that lets the caller close the store.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3, timeout_keep_alive=75, ws="none")
    uvicorn.Server(config).run(sockets=[listener])


def _hostname(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


def _refuse(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)
