"""The page's static files, and the few operations that it calls."""

import json
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from aqe import web
from aqe.app import App
from aqe.errors import AqeError
from aqe.handlers import learning, memory, overview
from aqe.handlers.operation import Operation

STATIC = Path(__file__).with_name("static")
MAX_BODY = 2**18

_OFFERED: tuple[Operation[Any, Any], ...] = (
    overview.overview,
    learning.status,
    learning.policy,
    memory.list_patterns,
    memory.show_pattern,
    memory.retrieve,
    memory.forget,
)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def site(app: App, token: str) -> ASGIApp:
    def api(operation: Operation[Any, Any]) -> Route:
        async def call(request: Request) -> Response:
            body = b""
            async for chunk in request.stream():
                if len(body := body + chunk) > MAX_BODY:
                    return JSONResponse({"error": "The request is too large."}, 413)
            try:
                arguments = json.loads(body)
            except (ValueError, RecursionError):
                return JSONResponse({"error": "The request is not JSON."}, 400)
            try:
                result = await run_in_threadpool(operation.call, app, arguments)
            except AqeError as error:
                return JSONResponse({"error": str(error)}, 400)
            return Response(result.model_dump_json(), media_type="application/json")

        return Route(f"/api/{operation.name}", call, methods=["POST"])

    def static(path: Path) -> Route:
        address = "/" if path.name == "index.html" else f"/{path.name}"
        return Route(address, lambda request: FileResponse(path, headers=_HEADERS))

    routes = [*map(api, _OFFERED), *map(static, STATIC.iterdir())]
    rate = app.settings.rate_limit
    return web.Guard(Starlette(routes=routes), token=token, hosts=frozenset(), rate=rate, protected="/api/")


def serve_dashboard(app: App, port: int, announce: Callable[[str], None]) -> None:
    """Other users and pages on this machine can reach loopback too, so the address carries a token for this run."""
    token = secrets.token_urlsafe(16)
    listener, url = web.listen("127.0.0.1", port)
    announce(f"{url}/#{token}")
    web.serve(site(app, token), listener)
