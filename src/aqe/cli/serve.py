"""`aqe serve`."""

import contextlib
import gc
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def serve(
    http: Annotated[bool, typer.Option("--http", help="Serve Streamable HTTP at /mcp, in place of stdio.")] = False,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback it needs AQE_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The port to listen on; 0 picks a free one.")] = 8000,
    allow_exec: Annotated[
        bool, typer.Option("--allow-exec", help="Offer the tools that run code over HTTP too. Needs AQE_TOKEN.")
    ] = False,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A host name by which clients reach the server. Needs AQE_TOKEN.")
    ] = None,
) -> None:
    """Run the MCP server."""
    # Importing the SDK makes many objects that all stay, and collecting among them is a fifth of the start-up.
    gc.disable()
    from aqe.app import App
    from aqe.handlers import operations
    from aqe.server.stdio import serve_stdio
    from aqe.settings import load_settings

    operations()
    gc.freeze()
    gc.enable()
    with contextlib.closing(App(load_settings(), reads_project=allow_exec or not http)) as app:
        if http:
            from aqe.server.http import serve_http

            serve_http(app, host, port, allow_host or ())
        else:
            serve_stdio(app)
