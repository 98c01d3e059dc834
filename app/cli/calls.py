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
from griot.voice_tools.review.analysis.reader import Reading
from griot.voice_tools.review.reading import NoTranscript

app = typer.Typer(help="Find calls and read them.", no_args_is_help=True)

_WITHHELD = "withheld after distress, unless you add --safeguarding"


@app.command("list")
def list_calls(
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
    """List calls, newest first."""
    filters = options_as(CallFilters, locals())
    page = with_service(lambda service: find_calls(service.intake, at_keyboard(), filters))
    if as_json:
        print_json(page)
        return
    for call in page.items:
        who = (call.user or {}).get("phone") or call.user_id or "-"
        notes = ["FAILED"] * call.failed + [f"tools:{len(call.tools)}", *call.reports]
        ending = call.outcome or call.end_reason or call.state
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
        try:
            said = await service.call_reader.read(call.call_id)
        except NoTranscript as error:
            return dict(call) | {"transcript_error": str(error)}
        if not await service.call_reader.may_show(call.call_id, person):
            call = await _known(service, call_id, person)  # Reading it may be what found the distress.
            return dict(call) | {"transcript_error": _WITHHELD}
        return dict(call) | {"summary": said.call_summary, "turns": said.turns}

    print_json(with_service(read))


@app.command()
def analyse(call_id: str, safeguarding: Safeguarding = False) -> None:
    """Have GRIOT_ANALYSIS_MODEL read one call. As after its end, values are stored and findings filed."""

    async def run(service: Service) -> Reading:
        if not service.analyst:
            fail("Analysis is off. It needs GRIOT_ANALYSIS_MODEL, and [analysis.fields] in the profile.")
        call = await _known(service, call_id, person := at_keyboard(safeguarding))
        try:
            reading = await service.analyst.analyse(
                call.call_id, await service.call_reader.read(call.call_id)
            )
        except NoTranscript as error:
            fail(f"There is no transcript: {error}.")
        if not (reading.error or await service.call_reader.may_show(call.call_id, person)):
            fail(f"The call was analysed, and its findings filed. It is {_WITHHELD}.")
        return reading

    reading = with_service(run)
    if reading.error:
        fail(f"The call was not analysed: {reading.error}")
    answers = reading.answers.items()
    print_json(
        {name: {"value": a.value, "quote": a.quote or None, "confirmed": bool(a.turn)} for name, a in answers}
    )


async def _known(service: Service, call_id: str, person: Person) -> CallView:
    call = await show_call(service.intake, call_id, person)
    return call or fail(f"No call {call_id}.")
