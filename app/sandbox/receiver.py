"""Someone else's server: a subscriber, Slack, a heartbeat monitor, or the other end of a forwarded tool."""

import base64
import json
import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from griot.app.sandbox.faults import Faults


@dataclass
class Received:
    name: str
    headers: dict[str, str]
    body: bytes
    query: dict[str, str]

    @cached_property
    def json(self) -> Any:
        return json.loads(self.body)


class Receiver:
    def __init__(self, base_url: str) -> None:
        self.secret = "whsec_" + base64.b64encode(secrets.token_bytes(24)).decode()
        self.received: list[Received] = []
        """Every request, the refused ones too."""
        self.faults: Faults[Response] = Faults()
        self.routes = [
            Route("/hooks/{name}", self._receive, methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
        ]
        self._base_url = base_url

    def url(self, name: str) -> str:
        return f"{self._base_url}/hooks/{name}"

    def events(self, name: str = "subscriber") -> list[Any]:
        return [each.json for each in self.received if each.name == name]

    async def _receive(self, request: Request) -> Response:
        self.received.append(
            Received(
                request.path_params["name"],
                dict(request.headers),
                await request.body(),
                dict(request.query_params),
            )
        )
        return await self.faults.next() or JSONResponse(
            {"status": "ok", "message": "The sandbox received this."}
        )
