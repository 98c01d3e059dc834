"""`griot pool`: overriding an agent's pool of models while the service runs."""

from typing import Annotated

import typer

from griot.app.cli.common import at_keyboard, with_service
from griot.config.context import Mode
from griot.config.pool import Pool
from griot.voice_tools.conversations.pools import PoolView

app = typer.Typer(help="Show the pools of models, or override one without a restart.")

Agent = Annotated[str, typer.Argument(metavar="AGENT")]
Channel = Annotated[Mode, typer.Argument(case_sensitive=False)]


@app.callback(invoke_without_command=True)
def show_by_default(context: typer.Context) -> None:
    if not context.invoked_subcommand:
        show()


@app.command()
def show() -> None:
    """Print each agent's pools."""
    for pool in with_service(lambda service: service.pools.show()):
        _print(pool)


@app.command()
def withdraw(
    agent: Agent,
    channel: Channel,
    model: str,
    now: Annotated[
        bool, typer.Option("--now", help="Also move its conversations, at their next turn.")
    ] = False,
) -> None:
    """Give a model no new conversations."""
    model = model.strip()
    pool = with_service(
        lambda service: service.pools.withdraw(agent, channel, model, at_keyboard().name, at_once=now)
    )
    _print(pool)


@app.command("set")
def set_pool(
    agent: Agent, channel: Channel, pool: Annotated[str, typer.Argument(help="Such as a:80,b:20.")]
) -> None:
    """Use a pool in place of the deployed one."""
    _print(view := with_service(lambda service: service.pools.set(agent, channel, pool, at_keyboard().name)))
    if new := [name for name in view.parsed.models if name not in Pool.parse(view.deployed).models]:
        typer.echo(f"Not in the deployed pool: {', '.join(new)}. griot doctor checks the names.", err=True)


@app.command()
def undo(agent: Agent, channel: Channel) -> None:
    """Take back the latest withdrawal, or else go back to the deployed pool."""
    _print(with_service(lambda service: service.pools.undo(agent, channel, at_keyboard().name)))


def _print(pool: PoolView) -> None:
    typer.echo(f"{pool.agent} {pool.channel}: {pool.pool}")
    if pool.overridden_at:
        when = f"{pool.overridden_at:%Y-%m-%d %H:%M}Z"
        typer.echo(f"  an override, by {pool.overridden_by} at {when}, of {pool.deployed}")
        if pool.out_of_reach:
            typer.echo(pool.out_of_reach, err=True)
