"""`griot reports`: the operator's routes, from a shell."""

from collections.abc import Awaitable, Callable
from typing import Annotated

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
from griot.config.text import cut, one_line
from griot.notifications.notifier import Notifier
from griot.notifications.oncall import dead_letters, triage
from griot.notifications.oncall.triage import Change
from griot.notifications.oncall.views import ReportView, report_view
from griot.notifications.reports.filters import Filters
from griot.notifications.reports.people import Person
from griot.notifications.reports.report import reference
from griot.notifications.reports.search import MAX_READ, Matches, find

app = typer.Typer(help="Read reports and act on them.", no_args_is_help=True)

Ref = Annotated[
    str, typer.Argument(help="A report's or a summary's reference.", parser=reference, metavar="REF")
]
OptionalRef = Annotated[str | None, typer.Argument(parser=reference, metavar="[REF]")]
_WITHHELD = "(its words need --safeguarding)"
Everything = Annotated[bool, typer.Option("--all", help="Every dead letter, subscribers' too.")]


@app.command("list")
def list_reports(
    q: Annotated[
        str | None,
        typer.Option("--q", "-q", help="A reference, a user's, call's or conversation's id, or words."),
    ] = None,
    user_id: str | None = None,
    conversation_id: str | None = None,
    call_id: str | None = None,
    state: Annotated[str | None, typer.Option(help="open, acknowledged or resolved.")] = None,
    severity: Annotated[str | None, typer.Option(help="low, medium, high or critical.")] = None,
    since: Time = None,
    until: Until = None,
    kind: Annotated[str, typer.Option(help="bug or distress.")] = "bug",
    category: str | None = None,
    source: str | None = None,
    model: str | None = None,
    prompt_version: str | None = None,
    limit: int = 50,
    cursor: Cursor = None,
    as_json: Annotated[bool, typer.Option("--json")] = False,
    safeguarding: Safeguarding = False,
) -> None:
    """List reports, newest first."""
    filters, person = options_as(Filters, locals()), at_keyboard(safeguarding)

    async def read(service: Service) -> tuple[Matches, list[ReportView]]:
        found = await find(service.store, person, filters)
        records = service.notifier.records.each(found.ids, "whole" if as_json else "usual")
        return found, [await report_view(person, record) async for record in records]

    found, reports = with_service(read)
    if as_json:
        print_json({"items": reports, "next": found.next, "stopped_early": found.stopped_early})
        return
    for report in reports:
        sent = " ".join(f"{delivery.channel}:{delivery.state}" for delivery in report.deliveries)
        typer.echo(
            f"{report.id}  {report.created_at:%Y-%m-%d %H:%M}Z  {report.severity:8}  {report.state:12}  "
            f"{cut(one_line(_WITHHELD if report.withheld else report.description), 50):50}  {sent}"
        )
    if found.stopped_early:
        typer.echo(
            f"Stopped early, after reading {MAX_READ:,} reports. Go on with --cursor {found.next}", err=True
        )
    elif found.next or not reports:
        typer.echo(
            f"More with --cursor {found.next}" if found.next else none_found("reports", filters), err=True
        )


@app.command()
def show(ref: Ref, safeguarding: Safeguarding = False) -> None:
    """Print a report with its turns, its timeline, and every attempt at delivering it."""
    print_json(
        with_service(lambda service: triage.show(service.notifier, at_keyboard(safeguarding), ref))
        or fail(f"No report {ref}.")
    )


@app.command()
def ack(ref: Ref, safeguarding: Safeguarding = False) -> None:
    """Acknowledge a report, which stops its reminders."""
    _change(ref, Change("acknowledged", at_keyboard(safeguarding)))


@app.command()
def resolve(
    ref: Ref,
    note: Annotated[str, typer.Option(help="What was done about it.")] = "",
    safeguarding: Safeguarding = False,
) -> None:
    """Close a report."""
    _change(ref, Change("resolved", at_keyboard(safeguarding), note))


@app.command()
def reopen(ref: Ref, safeguarding: Safeguarding = False) -> None:
    """Take a report back to open. Its reminders start again."""
    _change(ref, Change("open", at_keyboard(safeguarding)))


@app.command()
def delete(ref: Ref, safeguarding: Safeguarding = False) -> None:
    """Erase one report."""
    erased = with_service(
        lambda service: triage.erase_report(service.notifier, ref, at_keyboard(safeguarding))
    )
    typer.echo(f"{ref} is erased." if erased else fail(f"No report {ref}."))


@app.command()
def replay(ref: OptionalRef = None, everything: Everything = False) -> None:
    """Queue dead letters again."""
    typer.echo(
        f"Dead letters queued again: {_on_dead_letters(dead_letters.replay, ref, everything, at_keyboard())}"
    )


@app.command()
def dismiss(
    ref: OptionalRef = None, everything: Everything = False, safeguarding: Safeguarding = False
) -> None:
    """Cancel dead letters, which are then never sent."""

    async def act(notifier: Notifier, ids: list[str], by: Person) -> list[str]:
        ids, kept = await dead_letters.without_safeguarding(notifier, ids) if everything else (ids, [])
        if kept:
            typer.echo(f"Safeguarding alerts were kept. Dismiss each by its reference: {', '.join(kept)}")
        return await dead_letters.dismiss(notifier, ids, by)

    typer.echo(f"Dead letters dismissed: {_on_dead_letters(act, ref, everything, at_keyboard(safeguarding))}")


def _on_dead_letters(
    act: Callable[[Notifier, list[str], Person], Awaitable[list[str]]],
    ref: str | None,
    everything: bool,
    by: Person,
) -> int:
    if bool(ref) == everything:
        fail("Give a reference, or --all.")

    async def run(service: Service) -> int:
        notifier = service.notifier
        if ref and not await notifier.records.get(ref):
            fail(f"No report {ref}.")
        return len(await act(notifier, [ref] if ref else await dead_letters.oldest(notifier), by))

    return with_service(run)


def _change(ref: str, change: Change) -> None:
    record = with_service(lambda service: triage.change_one(service.notifier, ref, change))
    typer.echo(f"{ref} is {record.state}." if record else fail(f"No report {ref}."))
