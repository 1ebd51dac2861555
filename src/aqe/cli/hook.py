"""`aqe hook`: one hook event, for clients that run hooks as commands."""

import logging
import sys

import typer

from aqe.cli.frame import open_app

log = logging.getLogger(__name__)

commands = typer.Typer()

_LONGEST_EVENT = 4 * 2**20
_MODEL_SECONDS = 3.0


# Claude Code takes exit code 2, which a usage error would give, as an order to block the user's prompt.
@commands.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def hook() -> None:
    """Answer the Claude Code hook event on standard input. It always exits with 0."""
    from aqe.handlers.hooks import answer
    from aqe.models.hooks import HookEvent

    try:
        event = HookEvent.model_validate_json(sys.stdin.buffer.read(_LONGEST_EVENT).decode("utf-8-sig", "replace"))
        with open_app() as app:
            print(answer(app, event, model_wait=_MODEL_SECONDS).as_hook_output(), flush=True)
    except Exception as error:
        log.warning("The hook event was passed over: %s", str(error).partition("\n")[0])
