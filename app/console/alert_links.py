"""The link in an alert. It stands in for its recipient's signing in, for one record."""

from typing import NamedTuple

from starlette.responses import Response

from griot.app.console.actions import perform
from griot.app.console.pages import record, record_buttons, undo
from griot.app.console.rendering import ENGLISH
from griot.app.console.signing_in import ask
from griot.app.console.visit import Visit
from griot.app.http.problems import Problem
from griot.config.log import log
from griot.notifications.channels.destination import Destination
from griot.notifications.delivery.new_link import send_new_link
from griot.notifications.retry import SendError

_ENDED = "This link has expired or been altered, or its contact has left."


class _Link(NamedTuple):
    id: str
    contact: Destination
    has_expired: bool


async def open_link(visit: Visit, token: str) -> Response:
    """Someone who is signed in with the link's role gets the console's own page, however old the link."""
    link = _read(visit, token)
    await visit.read_session()
    if not link:
        if visit.session:
            raise Problem(404, f"{_ENDED} Search for the alert's reference.")
        return ask(visit, reason=f"{_ENDED} Sign in to find the report.")
    recipient = link.contact.person
    if visit.session and (visit.person.is_lead if recipient.is_lead else visit.person.is_team):
        here = f"/reports/{link.id}"
    else:
        visit.session, visit.is_operator, visit.person, here = None, False, recipient, f"/link/{token}"
        if link.has_expired:
            return _expired(visit, link, token)
    await visit.read_results()
    return await record.show(visit, link.id, here)


async def press(visit: Visit, token: str, button: str) -> Response:
    if not (link := _read(visit, token)):
        return ask(visit, reason=f"{_ENDED} Sign in to find the report.")
    if button == "renew":
        return await _renew(visit, link, token)
    if link.has_expired:
        return _expired(visit, link, token)
    if button == "undo":
        return await perform(undo.press, visit, f"/link/{token}")
    return await perform(record_buttons.act, visit, f"/link/{token}", button=button)


def _read(visit: Visit, token: str) -> _Link | None:
    """Its recipient becomes the visitor."""
    notifier = visit.service.notifier
    for contact in notifier.destinations.values():
        signer = notifier.links.signer(contact.id)
        if id := signer.read(token, however_old=True):
            visit.person, visit.record_id = contact.person, id
            return _Link(id, contact, has_expired=not signer.read(token))
    return None


async def _renew(visit: Visit, link: _Link, token: str) -> Response:
    """The new link goes to the contact, and never to whoever holds the old one."""
    notifier = visit.service.notifier
    if not (found := await notifier.records.get(link.id)):
        raise Problem(404, record.GONE)
    try:
        await send_new_link(notifier, found, link.contact)
    except SendError as error:
        log.error("link.not_sent", extra={"report": link.id, "reason": error.reason})
        return _expired(visit, link, token, 502, "failed")
    return _expired(visit, link, token, 200, "link_sent")


def _expired(
    visit: Visit, link: _Link, token: str, status: int = 401, told: str = "link_expired"
) -> Response:
    values = {"id": link.id, "here": f"/link/{token}", "told": told, "typed": visit.form.get("note", "")}
    english = {} if visit.person.is_lead else {"words": ENGLISH, "locale": "en"}
    return visit.render("safeguarding/expired", status, **values, **english)
