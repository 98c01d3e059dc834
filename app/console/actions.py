"""What every button passes through. Its action is done once, and its result can be opened again."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import replace
from urllib.parse import urlencode

from starlette.responses import Response

from griot.app.console.visit import Visit
from griot.notifications.oncall import triage
from griot.notifications.storage.actions import Action, Result
from griot.notifications.storage.keys import digest

Act = Callable[..., Awaitable[Result]]
"""Given the visit, the action and the path's parameters. If it is cut off, it is run again."""


async def perform(act: Act, visit: Visit, then: str | None = None, /, **parameters: str) -> Response:
    """The result is shown at `then`, or else on the button's own page."""
    # One form has many buttons, and its note may be edited between two taps. Each of those is another action.
    pressed = {"form_id": secrets.token_hex(16)} | visit.form | {"csrf": ""}
    id = digest(visit.owner, visit.page_address, urlencode(sorted(pressed.items())))
    action = Action(visit.service.store, visit.owner, id)
    async with action.turn():
        result = await action.result()
        if not (result and (result.text or result.undone)):
            with_query = replace(visit, form=visit.given | visit.form)
            await action.save(result := await _with_note(act, with_query, action, parameters))
    return visit.go_to(result.then or then or visit.back, done=id)


async def _with_note(act: Act, visit: Visit, action: Action, parameters: dict[str, str]) -> Result:
    """Whichever button is pressed on a record's page saves its note. One that is refused stops the action."""
    notifier, note = visit.service.notifier, visit.form.get("note", "").strip()
    record = await notifier.records.get(visit.record_id or visit.form.get("about", "")) if note else None
    if record:
        visit.person.must_handle(record.policy)
        triage.checked_note(record, note)
    result = await act(visit, action, **parameters)
    if record and await triage.add_note(notifier, record.id, visit.person, note):
        result.text += f" {visit.words_about(record).note_saved}"
    return result
