"""Serving many clients over Streamable HTTP."""

from collections.abc import Sequence

from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from aqe import web
from aqe.app import App
from aqe.errors import AqeError, InputError
from aqe.server.tools import build_server, warm_up_soon

MAX_BODY = 4 * 2**20


def http_app(app: App, host: str, allowed_hosts: Sequence[str] = ()) -> ASGIApp:
    token = app.settings.token.get_secret_value() if app.settings.token else None
    exposed = not web.is_loopback(host)
    if token is None and (exposed or allowed_hosts or app.reads_project):
        reason = "--allow-exec lets callers run code" if app.reads_project else "Other machines could reach the server"
        raise InputError(f"{reason}, so it needs a token.", "Set AQE_TOKEN to a long random string.")

    def health(request: Request) -> Response:
        try:
            if app.database.exists():
                with app.database.read() as connection:
                    connection.exec_driver_sql("SELECT 1")
        except AqeError:
            return JSONResponse({"status": "the database is unavailable"}, 503)
        return JSONResponse({"status": "ok"})

    mcp = build_server(app).streamable_http_app(
        # Sessions only carry cancellation, which only long work needs. Without them any server can answer any call.
        stateless_http=not app.reads_project,
        max_request_body_size=MAX_BODY,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),  # The guard does this.
        custom_starlette_routes=[Route(web.HEALTH_PATH, health)],
    )
    hosts = None if exposed and not allowed_hosts else frozenset(name.lower() for name in allowed_hosts)
    return web.Guard(mcp, token=token, hosts=hosts, rate=app.settings.rate_limit)


def serve_http(app: App, host: str, port: int, allowed_hosts: Sequence[str] = ()) -> None:
    guarded = http_app(app, host, allowed_hosts)
    listener, url = web.listen(host, port)
    print(f"Serving MCP at {url}/mcp", flush=True)
    warm_up_soon(app)
    web.serve(guarded, listener)
