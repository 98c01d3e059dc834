"""The safeguarding lead's pages. They are no engineer, and read the profile's language."""

from starlette.responses import Response

from griot.app.console.pages.listing import Paging
from griot.app.console.visit import Visit
from griot.notifications.reports import index
from griot.notifications.reports.report import STATES

_A_PAGE = 50


async def open_list(visit: Visit) -> Response:
    """The unresolved ones first. It has names and no words, so it is no reading."""
    if not visit.person.is_lead:
        return visit.go_to("?kind=distress")
    store, skip = visit.service.store, visit.query(Paging).skip
    ids = [id for state in STATES for id in await index.ids(store, "distress", state)]
    records = await visit.service.notifier.records.get_many(ids[skip : skip + _A_PAGE])
    return visit.render(
        "safeguarding/list", records=records, older=skip + _A_PAGE if ids[skip + _A_PAGE :] else None
    )
