"""Signing in and out, and the signed link in an alert, which stands in for signing in, for one record."""

from urllib.parse import parse_qsl, urlencode

from starlette.responses import Response

from griot.app.console.access import BROWSER_COOKIE, BROWSER_SECONDS, COOKIE, SESSION_SECONDS
from griot.app.console.pages import record
from griot.app.console.visit import Visit, within_console
from griot.app.http.problems import Problem
from griot.config.log import log

_NOT_DONE = "The button that you pressed did nothing."
_TYPED = ("note", "description")


def ask(visit: Visit, then: str = "", reason: str = "", status: int = 401) -> Response:
    """The form. `then` is the page to open afterwards, relative to the console."""
    settings = visit.service.settings
    needed = {"GRIOT_ADMIN_KEY": settings.admin_key, "GRIOT_SIGNING_KEY": settings.signing_key}
    unset = [name for name, value in needed.items() if not value]
    pressed = visit.request.method == "POST" and not visit.path.endswith(("/sign-in", "/sign-out"))
    reason = f"{reason} {_NOT_DONE}" if pressed else reason
    interrupted = pressed or "interrupted" in visit.form
    typed = _typed(visit, then) if pressed else visit.form.get("typed", "")
    response = visit.render(
        "sign_in", status, then=then, reason=reason, unset=unset, interrupted=interrupted, typed=typed
    )
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _typed(visit: Visit, then: str) -> str:
    """A form in which something was typed, with its address, to carry through signing in."""
    if not any(visit.form.get(name, "").strip() for name in _TYPED):
        return ""
    is_link = visit.path.startswith("/link/")
    address = f"{then}/{visit.path.rpartition('/')[2]}" if is_link else visit.page_address
    return urlencode(visit.form | {"address": address})


def ask_again(visit: Visit) -> Response:
    """For a request that needed a session. After a button, `then` is the page that it was on."""
    if visit.request.method == "POST":
        return ask(visit, visit.back or visit.path.rpartition("/")[0], "Your session has expired.")
    had_session = visit.request.cookies.keys() & {COOKIE, BROWSER_COOKIE}
    return ask(visit, visit.page_address, "Your session has expired. Sign in again." if had_session else "")


async def show_form(visit: Visit) -> Response:
    return ask(visit, reason="You have signed out." if "signed-out" in visit.given else "", status=200)


async def sign_in(visit: Visit) -> Response:
    then, sessions = within_console(visit.form.get("then", "")), visit.sessions
    if not visit.service.settings.signing_key:
        return ask(visit)
    try:
        cookie = await sessions.begin(visit.form.get("key", "").strip(), visit.request)
    except Problem as limited:
        log.warning("console.sign_in", extra={"outcome": "limited"})
        response = ask(visit, then, limited.document.detail, limited.document.status)
        response.headers.update(limited.headers)
        return response
    if not cookie:
        log.warning("console.sign_in", extra={"outcome": "refused"})
        visit.service.metrics.auth_failures.labels("console").inc()
        return ask(visit, then, "That is not the admin key.")
    log.info("console.sign_in", extra={"outcome": "accepted"})
    fields = dict(parse_qsl(visit.form.get("typed", "")))
    if address := within_console(fields.pop("address", "")):
        visit.session, visit.is_operator = await sessions.read(cookie), True
        response = visit.render("again", address=address, fields=fields, typed=_TYPED, then=then)
    else:
        response = visit.go_to(then, f"{_NOT_DONE} Press it again." if "interrupted" in visit.form else "")
    response.set_cookie(COOKIE, cookie, SESSION_SECONDS, **visit.cookie_rules)
    response.set_cookie(BROWSER_COOKIE, sessions.new_browser(), BROWSER_SECONDS, **visit.cookie_rules)
    return response


async def sign_out(visit: Visit) -> Response:
    assert visit.session
    await visit.sessions.end(visit.session)
    response = visit.go_to("/sign-in?signed-out=1")
    for name in (COOKIE, BROWSER_COOKIE):
        response.delete_cookie(name, **visit.cookie_rules)
    return response


async def open_link(visit: Visit, token: str) -> Response:
    """Someone who is signed in gets the console's own page, however old the link."""
    await visit.read_session()
    signer = visit.service.notifier.links.signer
    if visit.session and (id := signer.read(token, however_old=True)):
        return await record.show(visit, id, f"/reports/{id}")
    if id := signer.read(token):
        return await record.show(visit, id, f"/link/{token}")
    if visit.session:
        raise Problem(404, "This link is incomplete, or has been altered. Search for the alert's reference.")
    return _ask_to_sign_in(visit, token)


async def press_in_link(visit: Visit, token: str, action: str) -> Response:
    if not (id := visit.service.notifier.links.signer.read(token)):
        return _ask_to_sign_in(visit, token)
    return visit.go_to(f"/link/{token}", *await record.act(visit, id, action, by="link"))


def _ask_to_sign_in(visit: Visit, token: str) -> Response:
    if id := visit.service.notifier.links.signer.read(token, however_old=True):
        return ask(visit, f"/reports/{id}", "This link has expired. Sign in to open its report.")
    return ask(visit, reason="This link has expired, or is incomplete. Sign in to find the report.")
