"""One request to the console, and the pages that can answer it."""

import asyncio
import re
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import urlencode, urlsplit

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from griot.app.console.access import COOKIE, Session, Sessions
from griot.app.console.rendering import ENGLISH, day, templates
from griot.app.http.problems import Model, Problem, ProblemDocument, checked
from griot.app.http.routing import own_path
from griot.app.service import Service
from griot.config.page_words import PageWords
from griot.notifications.clock import from_ms, ms, now
from griot.notifications.delivery.health import health
from griot.notifications.reports import index
from griot.notifications.reports.filters import Filters
from griot.notifications.reports.people import Person
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import State
from griot.notifications.storage.actions import Result, results

ROOT = "/console"
NOBODY = Person("")
_WITHIN_CONSOLE = re.compile(r"(/[\w-]+)*(\.\w+)?(\?[!-~]*)?", re.ASCII)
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
    began: datetime = field(default_factory=now)
    record_id: str = ""
    """The record that the address is about."""
    results: dict[str, Result] = field(default_factory=dict)
    """Those of the visitor's recent actions."""
    refusal: ProblemDocument | None = None
    """Why a form was refused. The page shows it again, with what `form` holds."""

    @property
    def owner(self) -> str:
        """Whose actions these are. A link reaches only those on its own record."""
        return self.person.name if self.is_operator else f"{self.person.name}\0{self.record_id}"

    @property
    def result(self) -> Result | None:
        """The one that the address asks for."""
        return self.results.get(self.request.query_params.get("done", ""))

    def words_about(self, record: Record) -> PageWords:
        return self.service.profile.page_words if record.policy.withheld and self.person.is_lead else ENGLISH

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
        return self.path.rstrip("/") + (f"?{urlencode(self.given)}" if self.given else "")

    @property
    def back(self) -> str:
        """The page that a form was on. The buttons of one report, link or call are under its address."""
        above = self.path.rpartition("/")[0] if self.path.count("/") > 2 else ""
        return within_console(self.form.get("back", "")) or above

    @property
    def faults(self) -> dict[str, str]:
        """Why each refused field was."""
        return {each.field: each.cause for each in self.refusal.errors or ()} if self.refusal else {}

    @property
    def given(self) -> dict[str, str]:
        """The query, without blank fields. A time joins its date, which is today unless it is given."""
        given = {name: value for name, value in self.request.query_params.items() if value.strip()}
        for name in ("since", "until"):
            if time := given.pop(f"{name}_time", None):
                given[name] = f"{given.get(name) or day(self.service.profile.time_zone, 0)} {time}"
        given.pop("done", None)
        return given

    @property
    def cookie_rules(self) -> dict[str, Any]:
        # Lax, so that a link from a chat app arrives signed in. That is safe because no GET changes anything.
        secure = (self.service.settings.public_url or "").lower().startswith("https:")
        return {"path": self.base, "httponly": True, "samesite": "lax", "secure": secure}

    def query(self, model: type[Model]) -> Model:
        return checked(model, self.given, "query", self.service.profile.time_zone)

    def filters(self, model: type[Model]) -> tuple[Model, dict[str, str]]:
        """For a list, and as they were given. A wrong one is left out, and the page says why."""
        try:
            self.query(model)
        except Problem as wrong:
            self.refusal, self.form = wrong.document, self.given
        given = {
            name: self.given[name]
            for name in self.given
            if name in model.model_fields.keys() - self.faults.keys()
        }
        return checked(model, given, "query", self.service.profile.time_zone), given

    async def read_session(self) -> None:
        self.begin(await self.sessions.read(self.request.cookies.get(COOKIE, "")))

    async def read_results(self) -> None:
        self.results = await results(self.service.store, self.owner)

    def begin(self, session: Session | None) -> None:
        if session:
            self.session, self.person, self.is_operator = session.id, session.person, True

    @property
    def seen_at(self) -> datetime:
        """When the page that sent this form was loaded."""
        sent = self.form.get("seen_at", "")
        return min(from_ms(int(sent[:13])), self.began) if sent.isdecimal() else self.began

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        common: dict[str, Any] = {
            "profile": self.service.profile,
            "base": self.base,
            "here": self.page_address or "?",
            "is_operator": self.is_operator,
            "person": self.person,
            "words": self.service.profile.page_words,
            "csrf": self.session or "",
            "form_id": secrets.token_hex(16),
            "seen_at": ms(self.began),
            "results": self.results,
            "done": self.request.query_params.get("done"),
            "refusal": self.refusal,
            "faults": self.faults,
            "entered": self.form,
            "health": None,
            "unsafe_redis": self.service.durability.unsafe if self.is_operator else [],
            "pools": [],
            "safeguarding": {},
        }
        page = templates().get_template(f"{template}.html").render(common | values)
        return HTMLResponse(page, self.refusal.status if self.refusal else status)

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

    def go_to(self, path: str = "", done: str = "") -> Response:
        """`done` is the action whose result the page is to show."""
        address = path.removesuffix("?")
        if done:
            address += f"{'&' if '?' in address else '?'}done={done}"
        return RedirectResponse(self.base + address, 303)
