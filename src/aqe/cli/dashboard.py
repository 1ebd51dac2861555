"""`aqe dashboard`."""

import sys
from typing import Annotated

import typer

from aqe.cli.frame import open_app

commands = typer.Typer()


@commands.command()
def dashboard(
    port: Annotated[int, typer.Option(help="The port on 127.0.0.1; 0 picks a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Serve a local page of learning curves, tasks and memories."""
    from aqe.dashboard.site import serve_dashboard

    def announce(url: str) -> None:
        print(f"The dashboard is at {url}\nPress Ctrl-C to stop it.", flush=True)
        if browser and sys.stdout.isatty():
            typer.launch(url)

    with open_app() as app:
        serve_dashboard(app, port, announce)
