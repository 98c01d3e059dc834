from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from griot.config.context import Context
from griot.config.profile import Profile
from griot.config.schema import SEVERITIES, Source
from griot.notifications.reports.report import AnyText, Report, as_text, draft, fingerprint, short
from griot.notifications.reports.submission import Submission
from griot.notifications.reports.turns import HISTORY_FIELDS, read_turns
from griot.notifications.storage.quota import LimitReached
from griot.voice_tools.review.distress import Distress
from griot.voice_tools.runtime.definition import ToolCall, built_in
from griot.voice_tools.runtime.functions import tool
from griot.voice_tools.runtime.reply import Reply

_SHORT = ("generation_id", "app_version", "platform", "screen")


class Arguments(BaseModel):
    description: AnyText = Field(
        description="What does not work, as the user put it, with any useful detail. "
        "Leave out names, phone numbers and other personal data"
    )
    severity: AnyText = Field("", description="critical only if the service cannot be used at all")
    category: AnyText = Field("", description="The closest kind of problem")


@built_in(
    default_sentences={
        "reported": "Thank you, I've passed that on to our technical team.",
        "limited": "Thank you. I've already sent several reports, so I won't send another for now.",
        "invalid": "Ask what went wrong, then call the tool again with that description.",
        "unavailable": "I'm sorry, I couldn't reach our technical team. Please tell me again in a moment.",
    },
    choices=lambda profile: {"severity": SEVERITIES, "category": list(profile.reports.categories)},
    needs_redis=False,
    files_reports=True,
)
@tool(limit=3)
async def report_bug(arguments: Arguments, call: ToolCall) -> Reply:
    """Tells the team that something does not work."""
    if not arguments.description:
        return call.say("invalid", fields="description")
    conversation = call.conversation
    report, withheld_description = draft_bug(
        call.profile,
        call.context,
        conversation.mode,
        call.request,
        call.distress,
        description=arguments.description,
        severity=arguments.severity,
        category=arguments.category,
        **conversation.as_field,
    )
    submission = Submission(
        report,
        owner=report.user_id,
        conversation_state=call.session.conversation_state if call.session else None,
        waiting_since=call.started,
        limit=call.quota(fingerprint(withheld_description or report.description)),
        withheld_description=withheld_description,
    )
    try:
        submitted = await call.state.submit(submission)
    except LimitReached:
        return call.say("limited")
    return Reply(submitted.status, call.sentence("reported"), report_id=submitted.id)


def draft_bug(
    profile: Profile,
    context: Context,
    source: Source,
    request: Mapping[str, Any],
    distress: Distress | None,
    **given: str,
) -> tuple[Report, str]:
    """From the `given` text and the request's evidence. Also returns the description, if it is withheld."""
    history = next(filter(None, map(request.get, HISTORY_FIELDS)), None)
    fields: dict[str, Any] = given | {"generation_id": as_text(request.get("generation_id"))}
    if distress:
        fields = distress.keep_out(profile, **fields)
    else:
        fields["turns"] = read_turns(history, profile.reports.turns)
    fields |= {name: short(fields[name]) for name in _SHORT if name in fields}
    withheld_description = given["description"] if fields["description"] != given["description"] else ""
    return draft(profile, context, source, **fields), withheld_description
