"""`griot trial`: how a trial of a prompt is doing, and stopping it."""

import typer

from griot.app.cli.common import at_keyboard, with_service
from griot.app.cli.pool import Agent
from griot.voice_tools.conversations.trials import Side

app = typer.Typer(help="Show the trials of prompts, or stop one without a deploy.")


@app.callback(invoke_without_command=True)
def show(context: typer.Context) -> None:
    if context.invoked_subcommand:
        return
    if not (trials := with_service(lambda service: service.trials.show())):
        typer.echo("No agent has a trial. Add [agents.NAME.trial] to the profile.")
    for trial in trials:
        stop = trial.stopped
        state = f"stopped by {stop.by} at {stop.at:%Y-%m-%d %H:%M}Z" if stop else "running"
        typer.echo(f"{trial.agent}: {trial.share:g}% of new conversations, {state}")
        for each in trial.comparisons:
            typer.echo(f"  {each.channel} trial {_figures(each.trial)}")
            typer.echo(f"  {each.channel} usual {_figures(each.usual)}")


@app.command()
def stop(agent: Agent) -> None:
    """Give no conversation the trial's prompt. Chats leave it at their next turn."""
    changed = with_service(lambda service: service.trials.set_stopped(agent, True, at_keyboard().name))
    typer.echo("The trial is stopped." if changed else "The trial was stopped already.")


@app.command()
def resume(agent: Agent) -> None:
    """Give new conversations the trial's prompt again."""
    changed = with_service(lambda service: service.trials.set_stopped(agent, False, at_keyboard().name))
    typer.echo("The trial is running again." if changed else "The trial was running already.")


def _figures(side: Side) -> str:
    text = f"{side.prompt_version}  reports {side.reports}, conversations {side.conversations}"
    rate = side.per_thousand
    return f"{text}, per 1,000 {rate.value:.1f} ({rate.low:.1f}–{rate.high:.1f})" if rate else text
