"""The figures, and the buttons that withdraw a model or release the prompts."""

from typing import Literal

from pydantic import BaseModel
from starlette.responses import Response

from griot.app.console.visit import Visit
from griot.app.http.problems import Problem, checked
from griot.app.routes.operator import Days, read_figures
from griot.config.context import Mode
from griot.config.log import log
from griot.config.profile import WrongField
from griot.voice_tools.conversations.pins import release_prompts


class _PoolForm(BaseModel):
    action: Literal["withdraw", "move", "undo"]
    agent: str
    channel: Mode
    model: str = ""


async def open_page(visit: Visit) -> Response:
    period = visit.query(Days)
    return await visit.page(
        "figures", figures=await read_figures(visit.service.store, period), days=period.days
    )


async def change_pool(visit: Visit, action: str) -> Response:
    pools = visit.service.pools
    form = checked(_PoolForm, visit.form | {"action": action})
    try:
        if form.action == "undo":
            pool = await pools.undo(form.agent, form.channel, by=visit.person.name)
        else:
            pool = await pools.withdraw(
                form.agent, form.channel, form.model, by=visit.person.name, at_once=action == "move"
            )
    except WrongField as error:
        raise Problem(409, f"Nothing was changed. The {error.field} {error.cause}.") from None
    in_force = pool.pool if pool.overridden_at else "the deployed one"
    told = {
        "withdraw": f"{form.model} gets no new conversations. Those under way keep it.",
        "move": f"{form.model} is withdrawn. Chats leave it at their next turn. A call keeps it to its end.",
        "undo": f"The {form.channel} pool of {form.agent} is {in_force} again.",
    }
    warning = pool.out_of_reach if pool.overridden_at else ""
    undo_id = "" if form.action == "undo" else f"{form.agent} {form.channel}"
    return visit.go_to(visit.back or "/figures", f"{told[form.action]} {warning}".strip(), undo_id)


async def release(visit: Visit) -> Response:
    count = await release_prompts(visit.service.store)
    log.info("console.action", extra={"action": "release_prompts", "versions": count})
    return visit.go_to("/figures", "Every conversation gets the deployed prompt at its next turn.")
