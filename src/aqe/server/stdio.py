"""Serving one client over standard input and output."""

import signal

import anyio
from mcp.server.stdio import stdio_server

from aqe.app import App
from aqe.server.tools import build_server, warm_up_soon


def serve_stdio(app: App) -> None:
    """Serve until the client closes our input. Meanwhile the SDK sends any stray output to standard error."""
    server = build_server(app)

    async def serve() -> None:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    # The SDK's reading thread cannot be interrupted, so Ctrl-C ends the process outright. That is safe: every
    # acknowledged write is committed, and child processes have watchdogs.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    warm_up = warm_up_soon(app)
    try:
        anyio.run(serve)
    finally:
        warm_up.cancel()
