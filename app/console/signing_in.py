"""Signing in, with a key or by a link in an email, and signing out."""

from dataclasses import replace
from urllib.parse import parse_qsl, urlencode

from starlette.background import BackgroundTask
from starlette.responses import Response

from griot.app.console import email_links
from griot.app.console.access import BROWSER_COOKIE, BROWSER_SECONDS, COOKIE, SESSION_SECONDS
from griot.app.console.actions import perform
from griot.app.console.visit import Visit, within_console
from griot.app.http.problems import Problem
from griot.config.log import log
from griot.notifications.storage.actions import Action, Result

_NOT_DONE = "The button that you pressed did nothing."
_TYPED = ("note", "description")


def ask(visit: Visit, then: str = "", reason: str = "", status: int = 401) -> Response:
    """The form. `then` is the page to open afterwards, relative to the console."""
    settings = visit.service.settings
    by_email = bool(settings.public_url and visit.service.roles.mailboxes)
    needed = {
        "GRIOT_ADMIN_KEY": visit.service.roles.by_key,
        "GRIOT_SIGNING_KEY": settings.signing_key,
    }
    unset = [name for name, value in needed.items() if not value]
    pressed = visit.request.method == "POST" and not visit.path.startswith(("/sign-in", "/sign-out"))
    reason = f"{reason} {_NOT_DONE}" if pressed else reason
    interrupted = pressed or "interrupted" in visit.form
    typed = _typed(visit, then) if pressed else visit.form.get("typed", "")
    response = visit.render(
        "sign_in",
        status,
        then=then,
        reason=reason,
        unset=unset,
        interrupted=interrupted,
        typed=typed,
        by_email=by_email,
        shown=[text for name, text in parse_qsl(typed) if name in _TYPED],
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
        return ask(visit, visit.back, "Your session has expired.")
    had_session = visit.request.cookies.keys() & {COOKIE, BROWSER_COOKIE}
    return ask(visit, visit.page_address, "Your session has expired. Sign in again." if had_session else "")


async def show_form(visit: Visit) -> Response:
    return ask(visit, reason="You have signed out." if "signed-out" in visit.given else "", status=200)


async def sign_in(visit: Visit) -> Response:
    then, sessions = within_console(visit.form.get("then", "")), visit.sessions
    if not visit.service.settings.signing_key:
        return ask(visit)
    if "email" in visit.form:
        response = ask(visit, then, visit.service.profile.page_words.email_sent, 200)
        if visit.service.settings.public_url:
            response.background = BackgroundTask(email_links.send, visit.service, visit.form["email"], then)
        return response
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
        return ask(visit, then, "That is not the admin key, or the safeguarding key.")
    return await _signed_in(visit, cookie, then)


async def open_email_link(visit: Visit, token: str) -> Response:
    """It only shows a button, since a mail scanner opens every link."""
    if not email_links.read(visit.service, token):
        return ask(visit, reason=visit.service.profile.page_words.sign_in_expired)
    return visit.render("safeguarding/continue")


async def use_email_link(visit: Visit, token: str) -> Response:
    link = email_links.read(visit.service, token)
    if not (link and await email_links.use(visit.service, link)):
        return ask(visit, link.then if link else "", visit.service.profile.page_words.sign_in_expired)
    return await _signed_in(visit, visit.sessions.new_cookie(link.address), link.then)


async def _signed_in(visit: Visit, cookie: str, then: str) -> Response:
    sessions = visit.sessions
    visit.begin(await sessions.read(cookie))
    log.info("console.sign_in", extra={"outcome": "accepted", "by": visit.person.name})
    fields = dict(parse_qsl(visit.form.get("typed", "")))
    if address := within_console(fields.pop("address", "")):
        response = visit.render("again", address=address, entered=fields | {"csrf": visit.session}, then=then)
    elif "interrupted" in visit.form:
        response = await perform(_not_done, replace(visit, form={}), then or "?")
    else:
        response = visit.go_to(then)
    response.set_cookie(COOKIE, cookie, SESSION_SECONDS, **visit.cookie_rules)
    response.set_cookie(BROWSER_COOKIE, sessions.new_browser(), BROWSER_SECONDS, **visit.cookie_rules)
    return response


async def _not_done(visit: Visit, action: Action) -> Result:
    return Result(text=f"{_NOT_DONE} Press it again.")


async def sign_out(visit: Visit) -> Response:
    assert visit.session
    await visit.sessions.end(visit.session)
    response = visit.go_to("/sign-in?signed-out=1")
    for name in (COOKIE, BROWSER_COOKIE):
        response.delete_cookie(name, **visit.cookie_rules)
    return response
