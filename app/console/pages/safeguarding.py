"""The safeguarding lead's pages. They are no engineer, and read the profile's language."""

from starlette.responses import Response

from griot.app.console.pages.listing import Paging
from griot.app.console.visit import Visit
from griot.app.http.problems import ProblemDocument
from griot.config.profile import fill
from griot.notifications.oncall import dead_letters, triage
from griot.notifications.oncall.triage import Change
from griot.notifications.reports import index
from griot.notifications.reports.kinds import POLICIES
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import STATES

_A_PAGE = 50


async def open_list(visit: Visit) -> Response:
    """The unresolved ones first. It has names and no words, so it is no reading."""
    if not visit.person.is_lead:
        return visit.go_to("?kind=distress")
    store, skip = visit.service.store, visit.query(Paging).skip
    ids = [id for state in STATES for id in await index.ids(store, "distress", state)]
    records = await visit.service.notifier.records.get_many(ids[skip : skip + _A_PAGE])
    return visit.render(
        "safeguarding/list", records=records, older=skip + _A_PAGE if ids[skip + _A_PAGE :] else None
    )


async def act(visit: Visit, record: Record, action: str, change: Change | None) -> tuple[str, str]:
    """Every button saves the note. Returns what to tell the lead, and the id to undo it by."""
    notifier, words, form = visit.service.notifier, visit.service.profile.page_words, visit.form
    told = [words.note_saved] if form.get("note", "").strip() else []
    if change and change.state != "open" and form.get("words") not in (None, str(record.report.last_number)):
        change, told = None, [words.further_words, *told]
    if change:
        await triage.change_one(notifier, record.id, change)
    else:
        await triage.add_note(notifier, record.id, visit.person, form.get("note", ""))
    if action == "undo":
        await triage.undo_change(notifier, form.get("undo", ""), visit.person)
    elif action == "replay":
        await dead_letters.replay(notifier, [record.id], visit.person)
    elif action == "dismiss":
        await dead_letters.dismiss(notifier, [record.id], visit.person, form.get("dead", "").split())

    if (change or action == "undo") and (after := await notifier.records.get(record.id, extent="head")):
        told.insert(0, fill(words.now_in_state, state=getattr(words, f"state_{after.state}")))
    # Undoing a reopening would close a report whose further words may not have been read.
    may_undo = change and change.state != "open" and change.applies_to(record)
    return " ".join(told), change.undo_id if change and may_undo else ""


def problem_page(visit: Visit, problem: ProblemDocument) -> Response:
    """With any note in a form, to send again."""
    words, is_button = visit.service.profile.page_words, visit.request.method == "POST"
    told = words.gone if problem.status == 404 else words.failed
    if any(fault.field == "note" for fault in problem.errors or ()):
        told = fill(words.note_too_long, count=POLICIES["distress"].max_note)
    here = visit.path.rpartition("/")[0] if is_button else visit.path
    return visit.render(
        "safeguarding/problem", problem.status, told=told, here=here, typed=visit.form.get("note", "")
    )
