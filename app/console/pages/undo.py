"""Taking back an action."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from griot.app.console.pages import figures, record_buttons
from griot.app.console.rendering import ENGLISH
from griot.app.console.visit import Visit
from griot.notifications.oncall.triage import STATE_CHANGE
from griot.notifications.storage.actions import UNDONE, Action, Result
from griot.voice_tools.conversations.pools import WITHDRAWAL

_BY_KIND: dict[str, Callable[[Visit, Action, Result], Awaitable[str]]] = {
    STATE_CHANGE: record_buttons.undo,
    WITHDRAWAL: figures.undo_withdrawal,
}
"""Each adds what it takes back to the first action's changes, so every Undo of it tells the same."""


async def press(visit: Visit, action: Action) -> Result:
    first = replace(action, id=visit.form.get("undo", ""))
    async with first.turn():
        if not ((result := await first.result()) and result.undo in _BY_KIND):
            return Result(text=(visit.service.profile.page_words if visit.is_only_lead else ENGLISH).too_late)
        told = await _BY_KIND[result.undo](visit, first, result)
        await first.save(result.model_copy(update={"undone": bool(await first.changes(UNDONE))}))
    return Result(text=told, about=result.about)
