"""What the buttons of a report, a summary or an event do."""

from dataclasses import replace

from starlette.responses import Response

from griot.app.console.actions import perform
from griot.app.console.pages import dead_letters
from griot.app.console.pages.record import GONE
from griot.app.console.rendering import counted
from griot.app.console.visit import Visit
from griot.app.http.problems import Problem
from griot.config.log import log
from griot.config.profile import fill
from griot.notifications.oncall import triage
from griot.notifications.oncall.triage import STATE_CHANGE, Change
from griot.notifications.reports import summaries
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import STATES, State, reference
from griot.notifications.storage.actions import UNDONE, Action, Result

NEW_STATES: dict[str, State] = {"ack": "acknowledged", "resolve": "resolved", "reopen": "open"}
"""By button."""
_ON_DEAD_LETTERS = {"replay": dead_letters.replay, "dismiss": dead_letters.dismiss}


async def press(visit: Visit, id: str, button: str) -> Response:
    visit.record_id = reference(id)
    return await perform(_delete, visit) if button == "delete" else await perform(act, visit, button=button)


async def _delete(visit: Visit, action: Action) -> Result:
    if not await triage.erase_report(visit.service.notifier, visit.record_id, visit.person):
        raise Problem(404, GONE)
    if visit.is_only_lead:
        return Result(text=visit.service.profile.page_words.deleted, then="/safeguarding")
    return Result(text=f"{visit.record_id} was deleted.", then="?")


async def act(visit: Visit, action: Action, button: str) -> Result:
    """What a link from an alert may do too."""
    if button not in ("replay", "notes", *NEW_STATES, *["dismiss"] * visit.is_operator):
        raise Problem(404, "There is no such action.")
    record = await visit.service.notifier.records.get(visit.record_id)
    if not record or (record.kind == "event" and button not in _ON_DEAD_LETTERS):
        raise Problem(404, GONE)
    if button != "replay":
        visit.person.must_handle(record.policy)
    log.info("console.action", extra={"report": record.id, "action": button})
    if button in _ON_DEAD_LETTERS:
        result = await _ON_DEAD_LETTERS[button](visit, action, record)
    elif button in NEW_STATES:
        result = await _change(visit, action, record, NEW_STATES[button])
    else:
        result = Result(text=await _state_now(visit, record.id))
    return result.model_copy(update={"about": record.id})


async def _change(visit: Visit, action: Action, record: Record, state: State) -> Result:
    """The form has the state that its page showed. Reopen spares whatever has left that state."""
    form, seen = visit.form, next((each for each in STATES if each == visit.form.get("seen")), record.state)
    change = Change(state, visit.person, form.get("note", ""), seen_at=visit.seen_at, action=action)
    change = replace(change, only_from=seen) if state == "open" else change
    if record.kind == "summary":
        return await _change_summary(visit, action, record, change, seen)
    if state != "open" and form.get("words") not in (None, str(record.report.last_number)):
        return Result(text=visit.words_about(record).further_words)
    await triage.change_reports(visit.service.notifier, [record.id], change)
    step = (await action.changes(STATE_CHANGE)).get(record.id, "")
    told = await _state_now(visit, record.id)
    if not step.startswith(seen):
        told += await _changed_meanwhile(visit, record.id, but=change.event if step else "")
    return Result(text=told, undo=STATE_CHANGE if step and change.can_be_undone(record) else "")


async def _change_summary(
    visit: Visit, action: Action, summary: Record, change: Change, seen: State
) -> Result:
    """The form says how many reports its page covered, and when the last of them joined."""
    covered = await summaries.covered(visit.service.store, summary.id)
    count, _, joined_by = visit.form.get("shown", summaries.coverage(covered)).partition(" ")
    ids = [each for each, at in covered.items() if joined_by.isdecimal() and at <= int(joined_by[:13])]
    if str(len(ids)) != count:
        raise Problem(409, "This summary changed as its page was loading, so nothing was done. Look again.")
    result, changed = await change_many(visit, action, ids, change, summary.id)
    if summary.state != seen:
        result.text += await _changed_meanwhile(visit, summary.id, but=change.event if changed else "")
    if late := len(covered) - len(ids):
        result.text += f" Left as they were, since they came after the page was loaded: {late:,}."
    return result


async def change_many(
    visit: Visit, action: Action, ids: list[str], change: Change, *summary_ids: str
) -> tuple[Result, int]:
    """With how many reports the action has changed."""
    await triage.change_reports(visit.service.notifier, ids, change, *summary_ids)
    count = len(await action.changes(STATE_CHANGE))
    log.info("console.action", extra={"action": change.event, "reports": count})
    return Result(text=f"Reports {change.event}: {count:,}.", undo=STATE_CHANGE if count else ""), count


async def undo(visit: Visit, action: Action, result: Result) -> str:
    await triage.undo_changes(visit.service.notifier, action, visit.person)
    changed, undone = await action.changes(STATE_CHANGE), len(await action.changes(UNDONE))
    log.info("console.action", extra={"action": "undo", "reports": undone})
    if result.about in changed:
        return await _state_now(visit, result.about) + (
            "" if undone else await _changed_meanwhile(visit, result.about)
        )
    told = f"Undone for {counted(undone, 'report')}."
    spared = len(changed) - undone
    return f"{told} Left as they are, since they have been changed again: {spared:,}." if spared else told


async def _state_now(visit: Visit, id: str) -> str:
    if not (record := await visit.service.notifier.records.get(id, extent="head")):
        raise Problem(404, GONE)
    words = visit.words_about(record)
    return fill(words.now_in_state, state=getattr(words, f"state_{record.state}"))


async def _changed_meanwhile(visit: Visit, id: str, but: str = "") -> str:
    """A further sentence, which names whoever last changed its state. `but` is the visitor's own change."""
    record = await visit.service.notifier.records.get(id)
    events = {"acknowledged", "resolved", "reopened"} - {but}
    names = [each.by for each in record.timeline if each.event in events and each.by] if record else []
    return f" {fill(visit.words_about(record).changed_meanwhile, name=names[-1])}" if record and names else ""
