"""`griot reports`: the operator's routes, from a shell."""

from collections.abc import Awaitable, Callable
from typing import Annotated

import typer

from griot.app.cli.common import Cursor, Time, Until, fail, none_found, options_as, print_json, with_service
from griot.app.service import Service
from griot.config.text import clean, cut, one_line
from griot.notifications.notifier import Notifier
from griot.notifications.oncall import dead_letters, triage
from griot.notifications.oncall.triage import MAX_NOTE, Change
from griot.notifications.oncall.views import ReportView, report_view
from griot.notifications.reports.filters import Filters
from griot.notifications.reports.report import reference
from griot.notifications.reports.search import MAX_READ, Matches, find

app = typer.Typer(help="Read reports and act on them.", no_args_is_help=True)

Ref = Annotated[
    str, typer.Argument(help="A report's or a summary's reference.", parser=reference, metavar="REF")
]
OptionalRef = Annotated[str | None, typer.Argument(parser=reference, metavar="[REF]")]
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
) -> None:
    """List reports, newest first."""
    filters = options_as(Filters, locals())

    async def read(service: Service) -> tuple[Matches, list[ReportView]]:
        found = await find(service.store, filters)
        records = service.notifier.records.each(found.ids, "whole" if as_json else "usual")
        return found, [report_view(record) async for record in records]

    found, reports = with_service(read)
    if as_json:
        print_json({"items": reports, "next": found.next, "stopped_early": found.stopped_early})
        return
    for report in reports:
        sent = " ".join(f"{delivery.channel}:{delivery.state}" for delivery in report.deliveries)
        typer.echo(
            f"{report.id}  {report.created_at:%Y-%m-%d %H:%M}Z  {report.severity:8}  {report.state:12}  "
            f"{cut(one_line(report.description), 50):50}  {sent}"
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
def show(ref: Ref) -> None:
    """Print a report with its turns, its timeline, and every attempt at delivering it."""
    print_json(with_service(lambda service: triage.show(service.notifier, ref)) or fail(f"No report {ref}."))


@app.command()
def ack(ref: Ref) -> None:
    """Acknowledge a report, which stops its reminders."""
    _change(ref, Change("acknowledged", by="cli"))


@app.command()
def resolve(ref: Ref, note: Annotated[str, typer.Option(help="What was done about it.")] = "") -> None:
    """Close a report."""
    if len(note) > MAX_NOTE:
        fail(f"--note: should have at most {MAX_NOTE:,} characters")
    _change(ref, Change("resolved", by="cli", note=clean(note)))


@app.command()
def reopen(ref: Ref) -> None:
    """Take a report back to open. Nobody is paged."""
    _change(ref, Change("open", by="cli"))


@app.command()
def delete(ref: Ref) -> None:
    """Erase one report."""
    erased = with_service(lambda service: triage.erase_report(service.notifier, ref, by="cli"))
    typer.echo(f"{ref} is erased." if erased else fail(f"No report {ref}."))


@app.command()
def replay(ref: OptionalRef = None, everything: Everything = False) -> None:
    """Queue dead letters again."""
    typer.echo(f"Dead letters queued again: {_on_dead_letters(dead_letters.replay, ref, everything)}")


@app.command()
def dismiss(ref: OptionalRef = None, everything: Everything = False) -> None:
    """Cancel dead letters, which are then never sent."""

    async def act(notifier: Notifier, ids: list[str], by: str) -> list[str]:
        ids, kept = await dead_letters.without_safeguarding(notifier, ids) if everything else (ids, [])
        if kept:
            typer.echo(f"Safeguarding alerts were kept. Dismiss each by its reference: {', '.join(kept)}")
        return await dead_letters.dismiss(notifier, ids, by)

    typer.echo(f"Dead letters dismissed: {_on_dead_letters(act, ref, everything)}")


def _on_dead_letters(
    act: Callable[[Notifier, list[str], str], Awaitable[list[str]]], ref: str | None, everything: bool
) -> int:
    if bool(ref) == everything:
        fail("Give a reference, or --all.")

    async def run(service: Service) -> int:
        notifier = service.notifier
        if ref and not await notifier.records.get(ref):
            fail(f"No report {ref}.")
        return len(await act(notifier, [ref] if ref else await dead_letters.oldest(notifier), "cli"))

    return with_service(run)


def _change(ref: str, change: Change) -> None:
    record = with_service(lambda service: triage.change_one(service.notifier, ref, change))
    typer.echo(f"{ref} is {record.state}." if record else fail(f"No report {ref}."))
