"""`griot calls`: finding and reading calls from a shell."""

from typing import Annotated, Any

import typer

from griot.app.cli.common import (
    Cursor,
    Safeguarding,
    Time,
    Until,
    at_keyboard,
    fail,
    none_found,
    options_as,
    print_json,
    with_service,
)
from griot.app.service import Service
from griot.config.text import one_line
from griot.notifications.reports.people import Person
from griot.voice_tools.conversations.search import CallFilters, CallView, find_calls, show_call
from griot.voice_tools.review import on_demand
from griot.voice_tools.review.analysis.questions import FieldValue

app = typer.Typer(help="Find calls and read them.", no_args_is_help=True)

_WITHHELD = "withheld after distress, unless you add --safeguarding"


@app.command("list")
def list_calls(
    channel: Annotated[str | None, typer.Option(help="voice, or chat for the chats that are kept.")] = None,
    user_id: str | None = None,
    phone: Annotated[str | None, typer.Option(help="A number, however it is typed.")] = None,
    agent: str | None = None,
    end_reason: str | None = None,
    since: Time = None,
    until: Until = None,
    failed: Annotated[bool | None, typer.Option("--failed", help="Only where something failed.")] = None,
    limit: int = 50,
    cursor: Cursor = None,
    as_json: Annotated[bool, typer.Option("--json")] = False,
) -> None:
    """List calls and kept chats, newest first."""
    filters = options_as(CallFilters, locals())
    page = with_service(lambda service: find_calls(service.intake, at_keyboard(), filters))
    if as_json:
        print_json(page)
        return
    for call in page.items:
        who = (call.user or {}).get("phone") or call.user_id or "-"
        notes = ["FAILED"] * call.failed + [f"tools:{len(call.tools)}", *call.reports]
        ending = "chat" if call.channel == "chat" else call.outcome or call.end_reason or call.state
        columns = (call.call_id, f"{call.at:%Y-%m-%d %H:%M}Z", call.agent or "-", who, ending, *notes)
        typer.echo("  ".join(map(one_line, columns)))
    if page.next or not page.items:
        typer.echo(f"More with --cursor {page.next}" if page.next else none_found("calls", filters), err=True)


@app.command()
def show(
    call_id: str,
    transcript: Annotated[bool, typer.Option("--transcript", help="Fetch what was said, too.")] = False,
    safeguarding: Safeguarding = False,
) -> None:
    """Print a call with its tool uses and reports."""

    async def read(service: Service) -> dict[str, Any]:
        call = await _known(service, call_id, person := at_keyboard(safeguarding))
        if not transcript:
            return dict(call)
        shown = await on_demand.show(service.intake, service.reader, call.conversation, person)
        call = await _known(service, call_id, person)  # Reading it may have filed a safeguarding report.
        if said := shown.transcript:
            return dict(call) | {"summary": said.call_summary, "turns": said.turns}
        unread = shown.unread and f"not yet read for distress: {shown.unread}"
        return dict(call) | {"transcript_error": str(shown.error or unread or _WITHHELD)}

    print_json(with_service(read))


@app.command()
def analyse(call_id: str, safeguarding: Safeguarding = False) -> None:
    """Have GRIOT_ANALYSIS_MODEL read one call. As after its end, values are stored and findings filed."""

    async def run(service: Service) -> dict[str, FieldValue]:
        if not service.analyst:
            fail("Analysis is off. It needs GRIOT_ANALYSIS_MODEL, and [analysis.fields] in the profile.")
        call = await _known(service, call_id, person := at_keyboard(safeguarding))
        case = await on_demand.analyse(service.intake, service.reader, call.conversation)
        if case.error:
            fail(f"The call was not analysed: {case.error}")
        if case.is_withheld and not await on_demand.may_read_distress(service.intake, case, person):
            fail(f"The call was analysed, and its findings filed. It is {_WITHHELD}.")
        return case.answers

    answers = with_service(run).items()
    print_json(
        {name: {"value": a.value, "quote": a.quote or None, "confirmed": bool(a.turn)} for name, a in answers}
    )


async def _known(service: Service, call_id: str, person: Person) -> CallView:
    call = await show_call(service.intake, call_id, person)
    return call or fail(f"No call {call_id}.")
