"""Assembling the ASGI application."""

import re
from collections.abc import Sequence
from functools import cache, partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from griot.app import console, routes
from griot.app.http.openapi import document
from griot.app.http.problems import Problem
from griot.app.http.routing import mount, own_path, reply
from griot.app.routes import intake
from griot.app.service import Service

_FOR_APPS = {"POST": re.compile(intake.PATH), "GET": re.compile(f"{intake.PATH}/[^/]+/status")}


def assemble(service: Service, *, worker: bool = True) -> Starlette:
    endpoints = routes.discover(service)
    described = cache(lambda: document(service, endpoints))

    async def openapi(request: Request) -> Response:
        return reply(described())

    origins = service.settings.cors_origins
    app = Starlette(
        routes=[*mount(service, endpoints), Route("/openapi.json", openapi), *console.routes(service)],
        middleware=[Middleware(_AppCors, origins=origins)] if origins else [],
        exception_handlers={HTTPException: partial(_http_error, service), Exception: _crash},
        lifespan=lambda app: service.running(worker=worker),
    )
    app.router.redirect_slashes = False  # Providers follow a redirect with GET, or count it as success.
    return app


class _AppCors:
    """Lets the configured origins file a report and ask for its status, and do nothing else."""

    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        self._app = app
        self._cors = {
            method: CORSMiddleware(
                app,
                allow_origins=origins,
                allow_methods=[method],
                allow_headers=["*"],  # An app's tracing library adds its own to every request.
                expose_headers=["Retry-After", "X-Report-Id", "X-Griot-Ignored"],
            )
            for method in _FOR_APPS
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for method, path in _FOR_APPS.items():
            if scope.get("method") in (method, "OPTIONS") and path.fullmatch(own_path(scope)):
                return await self._cors[method](scope, receive, send)
        return await self._app(scope, receive, send)


async def _http_error(service: Service, request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if console.owns(request):
        return await console.unrouted(service, request, error)
    detail = "path: no such route; /openapi.json lists them" if error.status_code == 404 else error.detail
    return Problem(error.status_code, detail, headers=error.headers).response()


async def _crash(request: Request, error: Exception) -> Response:
    return Problem(500, "An internal error was logged.").response()
