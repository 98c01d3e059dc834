"""`griot ultravox`: the Ultravox account."""

import asyncio
from typing import Annotated

import typer

from griot.app.cli.common import fail
from griot.app.configuration import read_agents
from griot.config.env import Env
from griot.notifications.http import new_client
from griot.notifications.retry import SendError
from griot.voice_tools.ultravox.client import Ultravox
from griot.voice_tools.ultravox.sync import Sync

app = typer.Typer(help="The Ultravox account.", no_args_is_help=True)


@app.command()
def sync(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the changes, and make none.")] = False,
    name: Annotated[
        str | None,
        typer.Option(help="Tells deployments that share an account apart. Default: the profile's."),
    ] = None,
    move: Annotated[bool, typer.Option("--move", help="GRIOT_PUBLIC_URL has changed: follow it.")] = False,
    drop_tools: Annotated[
        bool, typer.Option("--drop-tools", help="Remove the tools that these settings turn off.")
    ] = False,
) -> None:
    """Create or update the durable tools, an agent for each of the profile's, and the account webhook."""
    agents, settings = read_agents(env := Env.load())
    for warning in dict.fromkeys(env.warnings + env.guessable):
        typer.echo(f"Warning: {warning}", err=True)

    async def run() -> None:
        async with new_client() as http:
            deployment = name or agents.profile.name[:20]
            work, changes = Sync(agents, settings, Ultravox(settings, http), deployment, dry_run=dry_run), 0
            async for change in work.run(move=move, drop_tools=drop_tools):
                typer.echo(f"would {change}" if dry_run else change)
                changes += 1
        if not changes:
            typer.echo("Nothing to change.")
        for note in work.notes:
            typer.echo(f"Note: {note}.")
        for agent, id in work.agent_ids.items():
            if id:
                typer.echo(f"The id of {agent} is {id}")

    try:
        asyncio.run(run())
    except SendError as error:
        fail(f"Stopped: {error}. Mend that and run it again.")
