"""A route is one typed function. Its signature drives parsing, validation and the OpenAPI document."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Scope

from griot.app.http import ignored
from griot.app.http.auth import TOOL, Credential, operator_of, refusal
from griot.app.http.bodies import read_bytes, read_object
from griot.app.http.problems import Problem, bad_field, invalid
from griot.app.service import Service
from griot.config.log import log
from griot.config.profile import WrongField
from griot.notifications.oncall.triage import UnreadableRecord
from griot.notifications.reports.people import NotAllowed
from griot.notifications.storage.store import RedisRefused, StoreError
from griot.notifications.storage.transaction import UserErased
from griot.voice_tools.conversations.agents import NotConfigured
from griot.voice_tools.conversations.users import UnclearUser
from griot.voice_tools.review.on_demand import NotRead

T = TypeVar("T")
Handler = Callable[..., Awaitable[Any]]
FORESEEN = (
    Problem,
    WrongField,
    NotAllowed,
    UnclearUser,
    NotRead,
    UnreadableRecord,
    UserErased,
    NotConfigured,
    StoreError,
    TimeoutError,
)


@dataclass(frozen=True)
class Endpoint:
    """Its handler takes the service and any of `request`, `person`, `body`, `query` and the path's parts."""

    method: str
    path: str
    credentials: Sequence[Credential]
    handler: Handler
    status: int = 200
    reply: Any = None
    """The reply's model, for a handler that builds its own Response."""
    sent: Any = None
    """The body's model, for a handler that reads the body itself."""
    query_names: Sequence[str] = ()
    """The query parameters of a handler that reads them itself."""
    example: Mapping[str, Any] | None = None
    """A body that works with any profile. Each of the backend's routes that takes a body has one."""
    openapi: Mapping[str, Any] = field(default_factory=dict)
    """What the signature cannot say."""

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.handler, include_extras=True)

    @cached_property
    def inputs(self) -> dict[str, TypeAdapter[Any]]:
        plain = ("service", "request", "person", "return")
        return {name: TypeAdapter(hint) for name, hint in self.hints.items() if name not in plain}

    async def respond(self, service: Service, request: Request) -> Response:
        response = await self._answer(service, request)
        # A stranger's names are not logged.
        if names := service.ignored.header(
            request, self.path, logged=bool(self.credentials) and response.status_code != 401
        ):
            response.headers[ignored.HEADER] = names
        return response

    async def _answer(self, service: Service, request: Request) -> Response:
        try:
            if self.credentials and not any(each.admits(service, request) for each in self.credentials):
                wanted = ", or ".join(each.description for each in self.credentials)
                if TOOL in self.credentials and service.refusals.may_inspect():
                    await service.refusals.inspect(await _prompt_body(request), "GRIOT_TOOL_SECRET")
                raise refusal(service, self.credentials[0].name, wanted)
            result = await self.handler(service, **await self._arguments(service, request))
        except FORESEEN as error:
            return problem_of(error, self.path).response()
        except ClientDisconnect:
            return Response(status_code=400)
        return result if isinstance(result, Response) else reply(result, self.status)

    async def _arguments(self, service: Service, request: Request) -> dict[str, Any]:
        arguments: dict[str, Any] = {"request": request} if "request" in self.hints else {}
        if "person" in self.hints:
            arguments["person"] = operator_of(service, request)
        if request.scope["query_string"] and "query" not in self.inputs:
            ignored.note_unused(request, request.query_params, self.query_names)
        for name, adapter in self.inputs.items():
            given: Any
            if name == "body":
                given = await read_object(request)
            elif name == "query":
                given = {key: value for key, value in request.query_params.items() if value}
            else:
                given = request.path_params[name]
            arguments[name] = validated(request, adapter, given, name)
        return arguments


def problem_of(error: Exception, route: str, outage: str = "Redis is unavailable; try again.") -> Problem:
    """For one of the `FORESEEN` errors, in the API or the console."""
    match error:
        case Problem():
            return error
        case WrongField():
            return bad_field(error.field, error.cause)
        case NotAllowed():
            return Problem(403, str(error))
        case UnclearUser():
            return Problem(409, str(error))
        case NotRead():
            return Problem(502, str(error))
        case UnreadableRecord():
            return Problem(422, str(error))
        case UserErased():
            return Problem(409, "user: was erased while this request was under way")
        case NotConfigured():
            return Problem(503, str(error))
        case RedisRefused():
            log.error("redis.refused", exc_info=error, extra={"route": route})
            return Problem(503, "Redis refused a command. The log says where.")
    log.warning("redis.unavailable", extra={"route": route, "error": type(error.__cause__ or error).__name__})
    return Problem(503, outage, retry_after=1)


def validated(request: Request, adapter: TypeAdapter[T], given: Any, name: str = "body") -> T:
    """One of a request's inputs. Raises Problem."""
    try:
        parsed = adapter.validate_python(given)
    except ValidationError as error:
        raise invalid(error, name) from None
    if isinstance(parsed, BaseModel):
        also_used = getattr(parsed, "also_used", ())  # Where a model lists what it reads besides its fields.
        ignored.note_unused(request, given, {*ignored.field_names(type(parsed)), *also_used})
    return parsed


async def _prompt_body(request: Request) -> bytes:
    """A refused request's body, if it comes at once. Nobody can keep us waiting for it."""
    with suppress(TimeoutError, Problem):
        return await asyncio.wait_for(read_bytes(request), 0.2)
    return b""


def route(method: str, path: str, *credentials: Credential, **options: Any) -> Callable[[Handler], Endpoint]:
    """Declare a route in a module of `app.routes`. With no credential it is open to anyone."""
    return lambda handler: Endpoint(method, path, credentials, handler, **options)


def own_path(scope: Scope) -> str:
    """A request's path, without the prefix under which Griot is mounted."""
    path: str = scope["path"]
    prefix = scope.get("root_path", "")
    return path.removeprefix(prefix) if path.startswith(f"{prefix}/") else path


def reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    if value is None:
        return Response(status_code=status, headers=headers)
    return Response(to_json(value), status, headers, "application/json")


def mount(service: Service, endpoints: Sequence[Endpoint]) -> list[Route]:
    """One Starlette route per path, so that a 405 lists all of the path's methods."""

    def serve(path: str) -> Route:
        by_method = {each.method: each for each in endpoints if each.path == path}

        async def respond(request: Request) -> Response:
            method = "GET" if request.method == "HEAD" else request.method
            return await by_method[method].respond(service, request)

        return Route(path, respond, methods=list(by_method))

    return [serve(path) for path in dict.fromkeys(each.path for each in endpoints)]
