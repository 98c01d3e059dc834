"""One request to the console, and the pages that can answer it."""

import asyncio
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from griot.app.console.access import COOKIE, Session, Sessions
from griot.app.console.rendering import templates
from griot.app.http.problems import Model, checked
from griot.app.http.routing import own_path
from griot.app.service import Service
from griot.notifications.delivery.health import health
from griot.notifications.reports import index
from griot.notifications.reports.filters import Filters
from griot.notifications.reports.people import Person
from griot.notifications.reports.report import State
from griot.notifications.signing import Signer

ROOT = "/console"
NOBODY = Person("")
_WITHIN_CONSOLE = re.compile(r"(/[\w-]+)*(\.\w+)?(\?[!-~]*)?", re.ASCII)
_OUTCOME_COOKIE = "griot_outcome"
"""Carries what a button did to the page that follows it."""
_OUTCOME_SECONDS = 60
_UNRESOLVED: tuple[State, ...] = ("open", "acknowledged")


def within_console(address: str) -> str:
    """An address relative to the console, or an empty string if it could lead elsewhere."""
    return address if _WITHIN_CONSOLE.fullmatch(address) else ""


@dataclass
class Visit:
    service: Service
    sessions: Sessions
    request: Request
    form: dict[str, str] = field(default_factory=dict)
    session: str | None = None
    is_operator: bool = False
    """They are signed in, or have a key. An alert's link gives only a person."""
    person: Person = NOBODY

    @property
    def is_only_lead(self) -> bool:
        """If so, they are no engineer, and read the profile's language."""
        return self.person.is_lead and not self.person.is_team

    @property
    def base(self) -> str:
        """The console's path as the browser sees it: a proxy may serve Griot under a folder."""
        return (
            urlsplit(self.service.settings.public_url or "").path or self.request.scope.get("root_path", "")
        ) + ROOT

    @property
    def path(self) -> str:
        return own_path(self.request.scope).removeprefix(ROOT)

    @property
    def page_address(self) -> str:
        query = self.request.scope["query_string"].decode("latin-1")
        return self.path.rstrip("/") + (f"?{query}" if query else "")

    @property
    def back(self) -> str:
        """The page that a form was on, if it says."""
        return within_console(self.form.get("back", ""))

    @property
    def given(self) -> dict[str, str]:
        """The query, without the fields that a form left blank."""
        return {name: value for name, value in self.request.query_params.items() if value.strip()}

    @property
    def cookie_rules(self) -> dict[str, Any]:
        # Lax, so that a link from a chat app arrives signed in. That is safe because no GET changes anything.
        secure = (self.service.settings.public_url or "").lower().startswith("https:")
        return {"path": self.base, "httponly": True, "samesite": "lax", "secure": secure}

    def query(self, model: type[Model]) -> Model:
        return checked(model, self.given, "query", self.service.profile.time_zone)

    async def read_session(self) -> None:
        self.begin(await self.sessions.read(self.request.cookies.get(COOKIE, "")))

    def begin(self, session: Session | None) -> None:
        if session:
            self.session, self.person, self.is_operator = session.id, session.person, True

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        carried = self._outcomes.read(self.request.cookies.get(_OUTCOME_COOKIE, "")) or ""
        outcome, _, undo_id = carried.partition("\0")
        common: dict[str, Any] = {
            "profile": self.service.profile,
            "base": self.base,
            "here": self.page_address or "?",
            "is_operator": self.is_operator,
            "person": self.person,
            "words": self.service.profile.page_words,
            "csrf": self.session or "",
            "outcome": outcome,
            "undo_id": undo_id,
            "health": None,
            "unsafe_redis": self.service.durability.unsafe if self.is_operator else [],
            "pools": [],
            "safeguarding": {},
        }
        response = HTMLResponse(templates().get_template(f"{template}.html").render(common | values), status)
        if outcome:
            response.delete_cookie(_OUTCOME_COOKIE, **self.cookie_rules)
        return response

    async def page(self, template: str, status: int = 200, **values: Any) -> Response:
        """For an operator, it begins with whatever needs attention."""
        if self.is_operator:
            values |= await self.attention()
        return self.render(template, status, **values)

    async def attention(self) -> dict[str, Any]:
        service = self.service
        sizes = (index.size(service.store, Filters(kind="distress", state=state)) for state in _UNRESOLVED)
        delivery, pools, counts = await asyncio.gather(
            health(service.notifier), service.pools.show(), asyncio.gather(*sizes)
        )
        safeguarding = {state: count for state, count in zip(_UNRESOLVED, counts, strict=True) if count}
        return {
            "health": delivery,
            "pools": pools if self.person.is_team else [],
            "safeguarding": safeguarding,
        }

    def go_to(self, path: str = "", outcome: str = "", undo_id: str = "") -> Response:
        response = RedirectResponse(self.base + path.removesuffix("?"), 303)
        if outcome and (signed := self._outcomes.sign(f"{outcome}\0{undo_id}" if undo_id else outcome)):
            response.set_cookie(_OUTCOME_COOKIE, signed, _OUTCOME_SECONDS, **self.cookie_rules)
        return response

    @property
    def _outcomes(self) -> Signer:
        return Signer(self.service.settings.signing_key, "console-outcome", _OUTCOME_SECONDS)
