"""`griot users`: one user's data."""

from typing import Annotated

import typer

from griot.app.cli.common import Safeguarding, at_keyboard, fail, print_json, with_service
from griot.voice_tools.conversations.erasure import NOBODY

app = typer.Typer(help="Export or erase one user's data.", no_args_is_help=True)

Who = Annotated[str, typer.Argument(help="Their id, or their telephone number.")]


@app.command()
def export(user: Who, safeguarding: Safeguarding = False) -> None:
    """Print all that is held about a user, as JSON."""
    print_json(
        with_service(lambda service: service.export_user(user, at_keyboard(safeguarding))) or fail(NOBODY)
    )


@app.command()
def erase(
    user: Who,
    ultravox: Annotated[
        bool, typer.Option("--ultravox", help="Erase nothing unless ULTRAVOX_API_KEY is set.")
    ] = False,
) -> None:
    """Erase a user's reports, calls and chats, at Ultravox too. An unresolved safeguarding report is held."""
    erased = with_service(lambda service: service.erase_user(user, at_keyboard(), needs_ultravox=ultravox))
    print_json(erased)
    if erased.ultravox_failed:
        raise typer.Exit(1)
