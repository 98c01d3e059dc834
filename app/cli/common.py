"""What the commands share."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Annotated, Any, NoReturn, TypeVar

import typer
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from griot.app.configuration import read_configuration
from griot.app.service import Service
from griot.config.env import Env
from griot.config.files import faults
from griot.config.profile import WrongField
from griot.notifications.oncall.triage import UnreadableRecord
from griot.notifications.reports.people import NotAllowed, Person
from griot.notifications.reports.period import Period
from griot.notifications.storage.store import RedisRefused, StoreError
from griot.voice_tools.conversations.agents import Agents, NotConfigured
from griot.voice_tools.conversations.users import UnclearUser
from griot.voice_tools.review.on_demand import NotRead

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

Time = Annotated[str | None, typer.Option(help="A year, or an ISO date or time; UTC if it has no zone.")]
Until = Annotated[str | None, typer.Option(help="Not included, unless it is the same as --since.")]
Cursor = Annotated[str | None, typer.Option(help="Where the last page said to go on.")]
Safeguarding = Annotated[
    bool, typer.Option("--safeguarding", help="Take the safeguarding role, which shows words of distress.")
]


def put_on_trial(agents: Agents, agent: str) -> None:
    """For `--trial`."""
    if not (trial := agents.trials.get(agent)):
        fail(f"--trial: the agent {agent} has none. Add [agents.{agent}.trial] to the profile.")
    agents.prompts |= {(agent, mode): prompt for mode, prompt in trial.prompts.items()}


def at_keyboard(safeguarding: bool = False) -> Person:
    """Whoever can run a command has the settings, so they may take either role."""
    account = os.environ.get("SUDO_USER") or os.environ.get("USER")
    return Person(
        f"{account} (command line)" if account else "command line", is_team=True, is_lead=safeguarding
    )


def fail(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(1)


def none_found(things: str, period: Period) -> str:
    return f"No {things}: --since is after --until." if period.is_backwards else f"No {things}."


def print_json(value: object) -> None:
    typer.echo(to_json(value, indent=2).decode())


def options_as(model: type[M], options: dict[str, Any]) -> M:
    """For a command whose options have the names of the model's fields."""
    try:
        return model.model_validate(options)
    except ValidationError as error:
        fail("\n".join(f"--{option.replace('_', '-')}: {cause}" for option, cause in faults(error)))


def with_service(work: Callable[[Service], Awaitable[T]]) -> T:
    """Run against the Redis of the settings, as an operator."""

    async def run() -> T:
        async with aclosing(Service(read_configuration(Env.load(), delivers=False))) as service:
            return await work(service)

    try:
        return asyncio.run(run())
    except RedisRefused as error:
        fail(f"Redis at REDIS_URL refused a command. {error}")
    except StoreError as error:
        fail(f"Redis at REDIS_URL is unavailable. {error}")
    except NotAllowed as error:
        fail(f"{error} Add --safeguarding.")
    except (NotConfigured, NotRead, UnclearUser, UnreadableRecord, WrongField) as error:
        fail(str(error))
