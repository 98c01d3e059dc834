"""What the tools that file reports share."""

from collections.abc import Mapping
from typing import Any

from griot.config.context import Context
from griot.config.profile import Profile
from griot.config.schema import SEVERITIES, Source
from griot.notifications.reports.report import Report, as_text, draft, fingerprint, short
from griot.notifications.reports.submission import Submission
from griot.notifications.reports.turns import read_long_history, read_turns
from griot.notifications.storage.quota import LimitReached
from griot.voice_tools.review import distress
from griot.voice_tools.review.distress import Disclosure
from griot.voice_tools.runtime.definition import Reply, ToolCall
from griot.voice_tools.runtime.schemas import HISTORY

HISTORY_FIELDS = (HISTORY, "turns", "history", "messages")
_NOT_SAID = {*HISTORY_FIELDS, "call_id", *Context.model_fields}
_SHORT = ("generation_id", "app_version", "platform", "screen")


async def read_request(
    profile: Profile, request: Mapping[str, Any], flagged: str | None = None
) -> Disclosure | None:
    """The distress in any of a request's text, whichever field it is in."""
    history = [turn for name in HISTORY_FIELDS for turn in await read_long_history(request.get(name))]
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
    try:
        submitted = await call.state.submit(submission)
    except LimitReached:
        return call.say("limited")
    return Reply(submitted.status, call.sentence("reported"), report_id=submitted.id)
