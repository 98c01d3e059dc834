"""The top-level commands of `griot`, and its groups of commands."""

import asyncio
from typing import Annotated, Literal

import typer
import uvloop

from griot.app import __version__, logs, processes, traces
from griot.app.cli import calls, evals, pool, profile, reports, trial, ultravox, users
from griot.app.doctor import run_checks
from griot.config.env import Env
from griot.notifications import signing

app = typer.Typer(
    help="Tool server and webhook gateway for voice agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(reports.app, name="reports")
app.add_typer(calls.app, name="calls")
app.add_typer(pool.app, name="pool")
app.add_typer(trial.app, name="trial")
app.add_typer(users.app, name="users")
app.add_typer(profile.app, name="profile")
app.add_typer(ultravox.app, name="ultravox")
app.add_typer(evals.app, name="eval")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"griot {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


@app.command()
def dev(
    once: Annotated[bool, typer.Option("--once", help="Exit after the sample call.")] = False,
    play: Annotated[
        Literal["report", "phone", "transfer", "outbound", "incident"],
        typer.Option(help="The scene that it begins with."),
    ] = "report",
) -> None:
    """Run the service with a local sandbox: no account, no settings. Places one sample call."""
    from griot.app.sandbox.dev import run_sandbox

    async def run() -> bool:
        logs.configure_for_author()
        traces.configure(env := Env.load())
        return await run_sandbox(env, play, None if once else processes.stop_signal())

    if not uvloop.run(run()):
        raise typer.Exit(1)


@app.command()
def serve(worker: Annotated[bool, typer.Option(help="Deliver alerts from this process too.")] = True) -> None:
    """Run the service in production."""
    processes.serve(worker=worker)


app.command()(processes.worker)


@app.command()
def doctor(
    offline: Annotated[
        bool, typer.Option("--offline", help="Check only the settings and the profile.")
    ] = False,
    send: Annotated[bool, typer.Option("--send", help="Send a test alert and wait for its receipt.")] = False,
    wait: Annotated[float, typer.Option(help="Seconds to wait for that receipt.")] = 60,
) -> None:
    """Check the settings, the profile, Redis and the providers, and say how to fix each fault."""
    if offline and send:
        raise typer.BadParameter("--send needs the network, which --offline forbids")

    async def run() -> bool:
        sound = True
        async for finding in run_checks(Env.load(), offline=offline, receipt_seconds=wait if send else None):
            typer.echo(f"{finding.level:5} {finding.subject}: {finding.detail}")
            if finding.fix:
                typer.echo(f"      Fix: {finding.fix}")
            sound &= finding.level != "FAIL"
        return sound

    if not asyncio.run(run()):
        raise typer.Exit(1)


@app.command()
def webhook_secret() -> None:
    """Print a secret for a subscriber or GRIOT_FORWARD_SECRET, as Standard Webhooks libraries expect it."""
    typer.echo(signing.webhook_secret())
