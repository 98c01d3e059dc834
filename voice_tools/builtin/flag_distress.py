from pydantic import BaseModel, Field

from griot.notifications.reports.kinds import SAFEGUARDING
from griot.notifications.reports.report import AnyText
from griot.notifications.reports.submission import Submitted
from griot.voice_tools.runtime.definition import ToolCall, built_in
from griot.voice_tools.runtime.functions import tool
from griot.voice_tools.runtime.reply import Reply


class Arguments(BaseModel):
    description: AnyText = Field(description="What the user said that is worrying, in their own words")


@built_in(
    default_sentences={
        "reported": "You were right to tell me. Please go and tell someone you trust, right now.",
        "invalid": "Urge them to talk to someone they trust, then call the tool again with what they said.",
        "unavailable": "I could not reach anyone. Please go and tell someone you trust, right now.",
    },
    needs_redis=False,
    files_reports=True,
    flags="description",
    needs_group=SAFEGUARDING,
)
@tool
async def flag_distress(arguments: Arguments, call: ToolCall) -> Reply:
    """Tells the safeguarding contacts that the user may be in danger."""
    if not arguments.description:
        return call.say("invalid", fields="description")
    status, id, _ = (call.distress and call.distress.submitted) or Submitted("unavailable", "")
    sentence = call.sentence("unavailable" if status == "unavailable" else "reported")
    return Reply(status, sentence, report_id=id or None)
