"""The operator's console: its routes, and the checks that every one of them passes through."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, compile_path

from griot.app.console import alert_links, signing_in
from griot.app.console.access import Sessions, is_cross_origin
from griot.app.console.actions import perform
from griot.app.console.pages import (
    bulk,
    calls,
    dead_letters,
    figures,
    listing,
    record,
    record_buttons,
    safeguarding,
    undo,
    users,
)
from griot.app.console.rendering import STATIC
from griot.app.console.visit import ROOT, Visit
from griot.app.http.auth import OPERATOR, bearer, matches, operator_of
from griot.app.http.bodies import MAX_FORM, read_form
from griot.app.http.problems import Problem, ProblemDocument
from griot.app.http.routing import FORESEEN, own_path, problem_of
from griot.app.service import Service
from griot.notifications.storage.store import StoreError

Handler = Callable[..., Awaitable[Response]]

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # With no-referrer, our own forms would come with "Origin: null".
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_MAX_WITH_NOTE = 256 * 1024
"""A form spells one character of some scripts in twelve bytes."""
_FORGED = "This form is out of date or came from another site. Nothing was changed: reload and try again."
_NO_PAGE = "There is no such page."
_REDIS_DOWN = "Redis is unavailable, so reports cannot be read or changed. Try again in a moment."

_FOR_OPERATORS: list[tuple[str, str, Handler]] = [
    ("GET", "", listing.front_page),
    ("GET", "/", listing.front_page),
    ("GET", "/reports", listing.reports),
    ("GET", "/safeguarding", safeguarding.open_list),
    ("GET", "/summaries", listing.all_summaries),
    ("GET", "/exports/reports.{extension}", listing.download),
    ("GET", "/reports/{id}", record.open_page),
    ("POST", "/reports/{id}/{button}", record_buttons.press),
    ("POST", "/undo", partial(perform, undo.press)),
    ("GET", "/calls", calls.open_list),
    ("GET", "/calls/{id}", calls.open_page),
    ("GET", "/users/{id:path}", users.open_page),
    ("POST", "/users/{id:path}", users.erase),
    ("GET", "/dead-letters", dead_letters.open_page),
    ("POST", "/dead-letters/replay", partial(perform, dead_letters.replay)),
    ("GET", "/figures", figures.open_page),
    ("POST", "/sign-out", signing_in.sign_out),
]
_FOR_TEAM: list[tuple[str, str, Handler]] = [
    ("POST", "/calls/{id}/report", partial(perform, calls.report)),
    ("GET", "/bulk/{button}", bulk.confirm),
    ("POST", "/bulk/{button}", bulk.press),
    ("POST", "/dead-letters/dismiss", partial(perform, dead_letters.dismiss)),
    ("POST", "/figures/release-prompts", partial(perform, figures.release)),
    ("POST", "/figures/stop-trial", partial(perform, partial(figures.change_trial, stops=True))),
    ("POST", "/figures/resume-trial", partial(perform, partial(figures.change_trial, stops=False))),
    ("POST", "/pools/{button}", partial(perform, figures.change_pool)),
]
_FOR_ANYONE: list[tuple[str, str, Handler]] = [
    ("GET", "/sign-in", signing_in.show_form),
    ("POST", "/sign-in", signing_in.sign_in),
    ("GET", "/sign-in/{token}", signing_in.open_email_link),
    ("POST", "/sign-in/{token}", signing_in.use_email_link),
    ("GET", "/link/{token}", alert_links.open_link),
    ("POST", "/link/{token}/{button}", alert_links.press),
]


def _handlers() -> list[tuple[str, str, Handler]]:
    return [
        *((method, path, partial(_guarded, handler)) for method, path, handler in _FOR_OPERATORS),
        *(
            (method, path, partial(_guarded, partial(_as_team, handler)))
            for method, path, handler in _FOR_TEAM
        ),
        *_FOR_ANYONE,
    ]


def routes(service: Service) -> list[BaseRoute]:
    sessions = Sessions(service)

    def route(method: str, path: str, handler: Handler) -> Route:
        async def respond(request: Request) -> Response:
            return await _respond(Visit(service, sessions, request), path, handler)

        return Route(ROOT + path, respond, methods=[method])

    return [
        *(route(*each) for each in _handlers()),
        _static("console.css", "text/css"),
        _static("icon.svg", "image/svg+xml"),
    ]


def owns(request: Request) -> bool:
    return f"{own_path(request.scope)}/".startswith(f"{ROOT}/")


async def unrouted(service: Service, request: Request, error: HTTPException) -> Response:
    """For an address under the console that no route takes: a person is reading, so it gets a page."""

    async def handler(visit: Visit, **parameters: str) -> Response:
        if request.method == "GET" and visit.path.endswith("/"):
            return visit.go_to(visit.page_address)
        await visit.read_session()
        detail = _NO_PAGE if error.status_code == 404 else "This address belongs to a button, not to a page."
        raise Problem(error.status_code, detail, headers=error.headers)

    return await _respond(Visit(service, Sessions(service), request), "/…", handler)


async def _respond(visit: Visit, path: str, handler: Handler) -> Response:
    response = await _answer(visit, path, handler)
    response.headers.update(_HEADERS)
    return response


async def _answer(visit: Visit, path: str, handler: Handler) -> Response:
    request = visit.request
    try:
        if request.method == "POST":
            if is_cross_origin(request, visit.service.settings.public_url):
                raise Problem(403, _FORGED)
            visit.form = await read_form(request, MAX_FORM if path.startswith("/sign-") else _MAX_WITH_NOTE)
        return await handler(visit, **request.path_params)
    except FORESEEN as error:
        problem = problem_of(error, ROOT + path, outage=_REDIS_DOWN)
    except ClientDisconnect:
        return Response(status_code=400)
    response = await _form_again(visit, problem.document) or await _problem_page(visit, problem.document)
    response.headers.update(problem.headers)
    return response


async def _form_again(visit: Visit, refusal: ProblemDocument) -> Response | None:
    """The page that a refused form was on, if it can still be shown."""
    if visit.request.method != "POST" or refusal.status not in (400, 409) or not visit.back:
        return None
    (path, _, query), scope = visit.back.partition("?"), visit.request.scope
    request = Request(
        {
            **scope,
            "method": "GET",
            "path": scope["path"].removesuffix(visit.path) + path,
            "query_string": query.encode(),
        }
    )
    again = Visit(visit.service, visit.sessions, request, visit.form, refusal=refusal)
    for method, pattern, handler in _handlers():
        if method == "GET" and (match := compile_path(f"/{pattern}")[0].match(f"/{path}")):
            with suppress(*FORESEEN):  # The problem's own page then shows what was typed.
                return await handler(again, **match.groupdict())
    return None


async def _problem_page(visit: Visit, problem: ProblemDocument) -> Response:
    values = {
        "problem": problem,
        "may_resend": visit.request.method == "POST" and problem.status >= 500 and "form_id" in visit.form,
    }
    if visit.is_only_lead and visit.path.startswith(("/link/", "/reports/", "/safeguarding", "/undo")):
        back = visit.back if visit.request.method == "POST" else visit.path
        return visit.render("safeguarding/problem", problem.status, back=back, **values)
    if problem.status != 503:
        with suppress(StoreError):
            return await visit.page("problem", problem.status, here="?", **values)
    return visit.render("problem", problem.status, **values)


async def _guarded(handler: Handler, visit: Visit, **parameters: str) -> Response:
    """Reading takes a session or a key as a bearer token; changing, a session and its CSRF token."""
    request, changes = visit.request, visit.request.method == "POST"
    await visit.read_session()
    if not (visit.session or changes) and (holder := operator_of(visit.service, request)):
        visit.person, visit.is_operator = holder, True
    if not visit.is_operator:
        if bearer(request):
            visit.service.metrics.auth_failures.labels(OPERATOR.name).inc()
        return signing_in.ask_again(visit)
    if changes and not matches(visit.form.get("csrf", ""), [str(visit.session)]):
        raise Problem(403, _FORGED)
    if not changes:
        await visit.read_results()
    return await handler(visit, **parameters)


async def _as_team(handler: Handler, visit: Visit, **parameters: str) -> Response:
    visit.person.must_be_team()
    return await handler(visit, **parameters)


def _static(name: str, media_type: str) -> Route:
    content, headers = (STATIC / name).read_bytes(), _HEADERS | {"Cache-Control": "max-age=86400"}

    async def respond(request: Request) -> Response:
        return Response(content, 200, headers, media_type)

    return Route(f"{ROOT}/{name}", respond)
