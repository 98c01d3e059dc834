"""What the tools that file reports share."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel

from griot.config.context import Context
from griot.config.profile import Profile
from griot.config.schema import SEVERITIES, Severity, Source
from griot.notifications.clock import later
from griot.notifications.delivery.save import keep_text
from griot.notifications.delivery.submission import Submission
from griot.notifications.reports.kinds import ReportKind
from griot.notifications.reports.records import Records
from griot.notifications.reports.report import Report, as_text, draft, fingerprint, short
from griot.notifications.reports.turns import read_history, read_turns
from griot.notifications.storage.keys import Place
from griot.notifications.storage.quota import LimitReached
from griot.notifications.storage.store import STORE_SECONDS, Store, StoreError
from griot.voice_tools.runtime import distress, sessions
from griot.voice_tools.runtime.definition import Reply, ToolCall
from griot.voice_tools.runtime.distress import Disclosure
from griot.voice_tools.runtime.schemas import HISTORY

HISTORY_FIELDS = (HISTORY, "turns", "history", "messages")
_NOT_SAID = {*HISTORY_FIELDS, "call_id", *Context.model_fields}
_SHORT = ("generation_id", "app_version", "platform", "screen")
SAME_THING_SECONDS = 300
"""Two reports of one kind, this close together in one conversation, are taken to be about one thing."""
_NOTICED = "noticed:"


class Noticed(BaseModel):
    """A report that Griot filed by itself, and what it is about."""

    id: str
    at: datetime
    kind: ReportKind
    severity: Severity
    category: str | None
    """None for a complaint, which any report may be about."""

    @classmethod
    def of(cls, report: Report) -> Self:
        category = report.category if report.rule == "answer_rejected" else None
        return cls(
            id=report.id, at=report.created_at, kind=report.kind, severity=report.severity, category=category
        )

    def covers(self, report: Report) -> bool:
        return report.kind == self.kind and self.category in (None, report.category)

    async def remember(self, store: Store, place: Place) -> None:
        await sessions.remember(store, place, _NOTICED + self.id, self.model_dump_json())


async def _merge_with_noticed(call: ToolCall, submission: Submission) -> str | None:
    """If Griot has just filed the same thing, keep the model's words with that report, and give its id."""
    report = submission.report
    store, memory = call.state.store, call.session.memory if call.session else {}
    for name, stored in memory.items():
        if not (store and stored and name.startswith(_NOTICED)):
            continue
        noticed = Noticed.model_validate_json(stored)
        worse = report.severity == "critical" and noticed.severity != "critical"
        if noticed.covers(report) and not worse and report.created_at < later(SAME_THING_SECONDS, noticed.at):
            with suppress(StoreError, TimeoutError):
                async with asyncio.timeout_at(call.started + STORE_SECONDS):
                    record = await Records(store).get(noticed.id, extent="head")
                    if record and record.state == "resolved":
                        continue
                    await keep_text(store, submission, call.place)
                    await call.remember(name, "")  # The model's next report is about something else.
                    return noticed.id
    return None


async def read_request(
    profile: Profile, request: Mapping[str, Any], flagged: str | None = None
) -> Disclosure | None:
    """The distress in any of a request's text, whichever field it is in."""
    history = [turn for name in HISTORY_FIELDS if name in request for turn in read_history(request[name])]
    fields = [value for name, value in request.items() if name not in _NOT_SAID and value not in SEVERITIES]
    return await distress.read(profile, history, fields, flagged=flagged)


def draft_bug(
    profile: Profile,
    context: Context,
    source: Source,
    request: Mapping[str, Any],
    disclosure: Disclosure | None,
    **given: str,
) -> tuple[Report, str]:
    """From the `given` text and the request's evidence. Also returns the description, if it is withheld."""
    history = next(filter(None, map(request.get, HISTORY_FIELDS)), None)
    fields: dict[str, Any] = given | {"generation_id": as_text(request.get("generation_id"))}
    if disclosure:
        fields = disclosure.keep_out(profile, **fields)
    else:
        fields["turns"] = read_turns(history, profile.reports.turns)
    fields |= {name: short(fields[name]) for name in _SHORT if name in fields}
    withheld = given["description"] if fields["description"] != given["description"] else ""
    return draft(profile, context, source, **fields), withheld


async def file_bug(call: ToolCall, description: str, severity: str, category: str) -> Reply:
    if not description:
        return call.say("invalid", fields="description")
    place = call.place
    report, withheld = draft_bug(
        call.profile,
        call.context,
        place.mode,
        call.request,
        call.disclosure,
        description=description,
        severity=severity,
        category=category,
        **place.as_field,
    )
    submission = Submission(
        report,
        owner=report.user_id,
        origin=call.session.origin if call.session else None,
        waiting_since=call.started,
        limit=call.quota(fingerprint(withheld or report.description)),
        withheld=withheld,
    )
    if id := await _merge_with_noticed(call, submission):
        return Reply("duplicate", call.sentence("reported"), report_id=id)
    try:
        submitted = await call.state.submit(submission)
    except LimitReached:
        return call.say("limited")
    return Reply(submitted.status, call.sentence("reported"), report_id=submitted.id)
