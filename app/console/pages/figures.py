"""The figures, and the buttons that withdraw a model, stop a trial or release the prompts."""

from collections.abc import Awaitable
from datetime import datetime
from typing import Literal, TypeVar

from pydantic import BaseModel
from starlette.responses import Response

from griot.app.console.visit import Visit
from griot.app.http.problems import Problem, checked
from griot.app.routes.operator import Days, read_figures
from griot.config.context import Mode
from griot.config.log import log
from griot.config.profile import WrongField
from griot.notifications.storage.actions import UNDONE, Action, Result
from griot.voice_tools.conversations.pins import release_prompts
from griot.voice_tools.conversations.pools import WITHDRAWAL, PoolView

T = TypeVar("T")


class _PoolForm(BaseModel):
    button: Literal["withdraw", "move", "undo"]
    agent: str
    channel: Mode
    model: str = ""
    made_at: datetime | None = None
    """Of the override that the page offered to undo."""


async def open_page(visit: Visit) -> Response:
    service, period = visit.service, visit.query(Days)
    return await visit.page(
        "figures",
        figures=await read_figures(service.store, period),
        days=period.days,
        trials=await service.trials.show(),
        old_prompts=await service.pinning.old_prompts(),
    )


async def change_trial(visit: Visit, action: Action, *, stops: bool) -> Result:
    agent, version = visit.form.get("agent", ""), visit.form.get("version")
    if not await _or_409(visit.service.trials.set_stopped(agent, stops, visit.person.name, version)):
        return Result(text=f"The trial of {agent} was {'stopped' if stops else 'running'} already.")
    told = (
        "is stopped. Chats leave it at their next turn."
        if stops
        else "is running again, for new conversations."
    )
    return Result(text=f"The trial of {agent} {told}")


async def change_pool(visit: Visit, action: Action, button: str) -> Result:
    form = checked(_PoolForm, visit.form | {"button": button})
    pools, by = visit.service.pools, visit.person.name
    if button == "undo":
        undoing = pools.undo(form.agent, form.channel, by, form.made_at, action)
        return Result(text=await _undone(action, undoing))
    pool = await _or_409(
        pools.withdraw(form.agent, form.channel, form.model, by, at_once=button == "move", action=action)
    )
    if not await action.changes(WITHDRAWAL):
        return Result(text=f"{form.model} had been withdrawn already, so nothing was changed.")
    told = {
        "withdraw": f"{form.model} gets no new conversations. Those under way keep it.",
        "move": f"{form.model} is withdrawn. Chats leave it at their next turn. A call keeps it to its end.",
    }
    return Result(text=f"{told[button]} {pool.out_of_reach}".strip(), undo=WITHDRAWAL)


async def undo_withdrawal(visit: Visit, action: Action, result: Result) -> str:
    return await _undone(action, visit.service.pools.take_back(action, visit.person.name))


async def _undone(action: Action, undoing: Awaitable[PoolView]) -> str:
    pool = await _or_409(undoing)
    told = "Undone." if await action.changes(UNDONE) else "Nothing was undone: it has been changed again."
    return f"{told} The {pool.channel} pool of {pool.agent} is {pool.pool.replace(',', ', ')}."


async def _or_409(change: Awaitable[T]) -> T:
    try:
        return await change
    except WrongField as error:
        raise Problem(409, f"Nothing was changed. The {error.field} {error.cause}.") from None


async def release(visit: Visit, action: Action) -> Result:
    count = await release_prompts(visit.service.store)
    log.info("console.action", extra={"action": "release_prompts", "versions": count})
    return Result(text="Every conversation gets the deployed prompt at its next turn.")
