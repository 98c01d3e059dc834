"""What every button passes through. Its action is done once, and its result can be opened again."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import replace
from urllib.parse import urlencode

from starlette.responses import Response

from griot.app.console.visit import Visit
from griot.notifications.oncall import triage
from griot.notifications.reports.record import Record
from griot.notifications.storage.actions import Action, Result
from griot.notifications.storage.keys import digest

Act = Callable[..., Awaitable[Result]]
"""Given the visit, the action and the path's parameters. If it is cut off, it is run again."""


async def perform(act: Act, visit: Visit, then: str | None = None, /, **parameters: str) -> Response:
    """The result is shown at `then`, or else on the button's own page."""
    # One form has many buttons, and each is an action. A note that is edited between two taps makes no other.
    pressed = {"form_id": secrets.token_hex(16)} | visit.form | {"csrf": "", "note": ""}
    id = digest(visit.owner, visit.page_address, urlencode(sorted(pressed.items())))
    action, note = Action(visit.service.store, visit.owner, id), visit.form.get("note", "").strip()
    async with action.turn():
        record = await _record_to_note(visit, note)
        result = await action.result() or Result()
        if is_first := not (result.text or result.undone):
            result = await act(replace(visit, form=visit.given | visit.form), action, **parameters)
        if note and digest(id, note) not in result.notes:
            await _save_note(visit, action, record, note, result, is_first=is_first)
            result.notes.append(digest(id, note))
        await action.save(result)
    return visit.go_to(result.then or then or visit.back, done=id)


async def _record_to_note(visit: Visit, note: str) -> Record | None:
    """Whichever button is pressed on a record's page saves its note. One that is refused stops the action."""
    id = visit.record_id or visit.form.get("about", "")
    if record := await visit.service.notifier.records.get(id) if note else None:
        visit.person.must_handle(record.policy)
        triage.checked_note(record, note)
    return record


async def _save_note(
    visit: Visit, action: Action, record: Record | None, note: str, result: Result, *, is_first: bool
) -> None:
    notifier, changed = visit.service.notifier, await action.changes(triage.STATE_CHANGE)
    if not is_first:  # The first time, a report gets the note along with its change.
        for id in changed:
            await triage.add_note(notifier, id, visit.person, note)
    if record:
        is_saved = await triage.add_note(notifier, record.id, visit.person, note, alone=bool(changed))
        if is_saved and not result.notes:
            result.text += f" {visit.words_about(record).note_saved}"
