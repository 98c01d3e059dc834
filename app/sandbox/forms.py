"""What the sandbox's pages share: their templates, and how a form is taken."""

import asyncio
import json
import math
import secrets
from collections.abc import Callable, Coroutine
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

import httpx
import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from griot.app.console.rendering import html_templates
from griot.app.http.bodies import MAX_BODY, read_form
from griot.app.http.problems import Problem
from griot.app.sandbox.stage import Stage, cause_of
from griot.config.schema import SEVERITIES
from griot.notifications.clock import now
from griot.notifications.storage.store import StoreError

PATH = "/sandbox"
FOLDER = Path(__file__).parent
HEADERS = {"Cache-Control": "no-store", "Content-Security-Policy": "script-src 'self'"}

METHODS = ["GET", "POST"]
"""Those of a form's address."""

Form = dict[str, str]
Action = Callable[[Form], Coroutine[Any, Any, Response]]
Refusal = Callable[[Form, int, str], Coroutine[Any, Any, Response]]
"""Shows a form's page again, with a status and what went wrong."""


class Submissions:
    def __init__(self) -> None:
        self._taken: dict[str, asyncio.Task[Response]] = {}

    async def take(self, action: Action, refuse: Refusal, request: Request) -> Response:
        form: Form = dict(request.path_params)
        if request.method != "POST":  # A refused form leaves its own address in the browser's bar.
            return await refuse(form, 200, "")
        try:
            form = await read_form(request, MAX_BODY) | request.path_params
            return await self._once(action, form)
        except Problem as problem:
            return await refuse(form, problem.document.status, problem.document.detail)
        except httpx.HTTPError as error:
            if isinstance(error, httpx.HTTPStatusError) and error.response.is_client_error:
                return await refuse(form, 422, f"Griot refused that: {cause_of(error)}")
            return await refuse(form, 502, f"The call failed: {cause_of(error)}")
        except StoreError:
            return await refuse(form, 502, "The call failed: Redis is unavailable.")

    async def _once(self, action: Action, form: Form) -> Response:
        """A double tap sends the same form twice, with the same token. Both get the first one's result."""
        if "token" not in form:
            return await action(form)
        if (key := json.dumps(form)) not in self._taken:
            self._taken[key] = asyncio.create_task(action(form))
        try:
            return await asyncio.shield(self._taken[key])
        except Exception:
            self._taken.pop(key, None)  # It may be tried again.
            raise


def render(stage: Stage, template: str, status: int = 200, **values: Any) -> Response:
    common = {
        "stage": stage,
        "console": f"{stage.url}/console",
        "admin_key": stage.service.settings.admin_key[0],
        "safeguarding_key": next(iter(stage.service.settings.safeguarding_key), ""),
        "profile": stage.service.profile,
        "token": secrets.token_hex(8),
        "alerts": stage.alerts,
        "reloads": stage.reloads,
        "here": PATH,
        "problem": "",
    }
    return HTMLResponse(
        _templates().get_template(f"{template}.html").render(common | values), status, HEADERS
    )


def _duration(seconds: float) -> str:
    if seconds < 60:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"


def _when(due: datetime) -> str:
    seconds = (due - now()).total_seconds()
    return f"in about {_duration(seconds)}" if seconds > 0 else "in a moment"


@cache
def _templates() -> jinja2.Environment:
    environment = html_templates(FOLDER / "templates")
    environment.filters |= {
        "duration": _duration,
        "when": _when,
        "json": partial(json.dumps, indent=2, ensure_ascii=False),
    }
    environment.globals |= {"PATH": PATH, "SEVERITIES": SEVERITIES}
    return environment
