"""The API reference, with each of the backend's examples as a command that runs against this sandbox."""

import json
import secrets
import shlex
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from griot.app import routes
from griot.app.http.openapi import document
from griot.app.sandbox.forms import PATH, render
from griot.app.sandbox.stage import Stage


async def page(stage: Stage, request: Request) -> Response:
    api = document(stage.service, routes.discover(stage.service))
    return render(stage, "reference", here=f"{PATH}/api", api=api, command=partial(_command, stage))


def _command(stage: Stage, method: str, path: str, operation: dict[str, Any]) -> str:
    options = [f"-H 'Authorization: Bearer {stage.service.settings.api_key[0]}'"]
    path = _with_latest_ids(stage, path)
    for parameter in operation["parameters"]:
        if parameter["in"] == "path":
            path = path.replace(f"{{{parameter['name']}}}", parameter["schema"]["examples"][0])
        elif parameter["name"] == "Idempotency-Key":
            options.append(f"-H 'Idempotency-Key: {secrets.token_hex(8)}'")
    if body := operation.get("requestBody"):
        example = json.dumps(body["content"]["application/json"].get("example", {}), ensure_ascii=False)
        options += ["-H 'Content-Type: application/json'", f"-d {shlex.quote(example)}"]
    return " \\\n  ".join([f"curl -X {method.upper()} {stage.url}{path}", *options])


def _with_latest_ids(stage: Stage, path: str) -> str:
    """Those of a real call, a live one if there is one, and of a real report."""
    if calls := sorted(stage.sandbox.ultravox.calls.values(), key=lambda call: call.is_live):
        path = path.replace("/calls/{call_id}", f"/calls/{calls[-1].id}")
    if reports := stage.announced:
        path = path.replace("/reports/{id}", f"/reports/{reports[-1]}")
    return path
