"""Reports as files."""

import csv
import io
import re
from collections.abc import AsyncIterator, Callable, Iterable
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python
from starlette.responses import Response

from griot.app.http.auth import OPERATOR
from griot.app.http.routing import route
from griot.app.http.streaming import stream
from griot.app.service import Service
from griot.notifications.clock import now
from griot.notifications.oncall.views import ReportView, report_view, unsigned_note
from griot.notifications.reports.filters import Filters
from griot.notifications.reports.people import Person
from griot.notifications.reports.records import Extent
from griot.notifications.reports.search import Search
from griot.notifications.storage.store import Store

_COLUMNS = (
    *("id", "created_at", "kind", "state", "severity", "category", "description", "source", "user_id"),
    *("agent", "model", "prompt_version", "call_id", "conversation_id", "generation_id"),
    *("platform", "app_version", "screen", "occurred_at", "notes"),
)
# A spreadsheet set to split on semicolons or tabs ignores our quotes, so a cell may begin after any of these.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=(?:[^\S\t\r\n]|")*[-=+@－＝＋＠])""")


class Format(NamedTuple):
    media_type: str
    head: str
    extent: Extent
    line: Callable[[ReportView, tzinfo], str]


def _csv_row(cells: Iterable[object]) -> str:
    row = io.StringIO()
    csv.writer(row, quoting=csv.QUOTE_ALL).writerow(_FORMULA.sub("'", str(cell or "")) for cell in cells)
    return row.getvalue()


def _csv_line(report: ReportView, zone: tzinfo) -> str:
    def local(moment: datetime | None) -> object:
        return moment and to_jsonable_python(moment.astimezone(zone))

    values = report.model_dump(mode="json", include={*_COLUMNS}) | {"user_id": report.user_id}
    values["description"] = "\n\n".join([report.description, *(each.text for each in report.further_words)])
    values |= {"created_at": local(report.created_at), "occurred_at": local(report.occurred_at)}
    notes = (f"{local(each.at)} {each.by}: {each.detail}" for each in report.timeline if each.event == "note")
    values["notes"] = "\n\n".join(filter(None, [unsigned_note(report), *notes]))
    return _csv_row(values[name] for name in _COLUMNS)


FORMATS = {
    "jsonl": Format("application/x-ndjson", "", "whole", lambda report, _: report.model_dump_json() + "\n"),
    # Excel reads UTF-8 only after a byte order mark.
    "csv": Format("text/csv", "\ufeff" + _csv_row(_COLUMNS), "notes", _csv_line),
}


async def export(
    store: Store, person: Person, filters: Filters, extension: str, zone: tzinfo = UTC
) -> Response:
    """`zone` is that of the times in a CSV."""
    format = FORMATS[extension]

    async def parts() -> AsyncIterator[bytes]:
        yield format.head.encode()
        async for record in Search(store, person, filters, max_read=None, extent=format.extent):
            yield format.line(await report_view(person, record), zone).encode()

    headers = {
        "Content-Disposition": f'attachment; filename="reports-{now():%Y-%m-%d}.{extension}"',
        "Cache-Control": "no-store",
    }
    return await stream(parts(), format.media_type, headers)


def _file(extension: str) -> dict[str, Any]:
    return {"responses": {"200": {"description": "A file", "content": {FORMATS[extension].media_type: {}}}}}


@route("GET", "/api/exports/reports.jsonl", OPERATOR, openapi=_file("jsonl"))
async def export_json_lines(service: Service, person: Person, query: Filters) -> Response:
    """Every report that matches, newest first, one a line. `limit` is ignored."""
    return await export(service.store, person, query, "jsonl")


@route("GET", "/api/exports/reports.csv", OPERATOR, openapi=_file("csv"))
async def export_csv(service: Service, person: Person, query: Filters) -> Response:
    """Every report that matches, newest first, for a spreadsheet. `limit` is ignored."""
    return await export(service.store, person, query, "csv")
