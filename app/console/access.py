"""Who is at the console: sessions in a signed cookie, the limit on failed sign-ins, and forged forms."""

import os
import secrets
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.requests import Request

from griot.app.http.auth import holder_of
from griot.app.http.problems import Problem
from griot.app.service import Service
from griot.notifications.reports.people import Person
from griot.notifications.signing import Signer
from griot.notifications.storage import sign_outs
from griot.notifications.storage.keys import DAY, HOUR, digest
from griot.notifications.storage.quota import LimitReached, Quota
from griot.notifications.storage.transaction import refund, spend

COOKIE = "griot_console"
SESSION_SECONDS = 12 * HOUR
BROWSER_COOKIE = "griot_browser"
"""Marks a browser that has signed in before. It opens nothing."""
BROWSER_SECONDS = 90 * DAY
FAILURES = 5
FAILURES_OF_ALL_STRANGERS = 20
FAILURE_SECONDS = 900


class Session(NamedTuple):
    id: str
    """Each form repeats it, as its CSRF token."""
    person: Person


class Sessions:
    """A session is a random id, signed for one key or contact. It ends when they leave the settings."""

    def __init__(self, service: Service) -> None:
        self._service, self._store = service, service.store
        self._browsers = Signer(service.settings.signing_key, "console-browser", BROWSER_SECONDS)

    async def read(self, cookie: str) -> Session | None:
        roles = self._service.roles
        for secret, person in (roles.by_key | roles.by_address).items() if cookie else ():
            if id := self._signer(secret).read(cookie):
                return None if await sign_outs.has(self._store, id) else Session(id, person)
        return None

    def new_cookie(self, key_or_address: str) -> str:
        return self._signer(key_or_address).sign(secrets.token_urlsafe(18)) or ""

    def new_browser(self) -> str:
        return self._browsers.sign(secrets.token_urlsafe(9)) or ""

    async def begin(self, given: str, request: Request) -> str | None:
        """A new cookie, or None for a wrong key. Raises a 429 after too many failures."""
        # Every attempt is paid for before the key is looked at, so a burst cannot outrun the count.
        quotas = self._quotas(request, attempt := secrets.token_hex(8))
        try:
            await spend(self._store, *quotas, by=attempt)
        except LimitReached as limited:
            wait = f"Too many failed sign-ins. Try again in {limited.wait_ms // 60_000 + 1} min."
            raise Problem(429, wait, retry_after=limited.wait_ms / 1000) from None
        if not holder_of(self._service, given, "utf-8"):
            return None
        await refund(self._store, *quotas)
        return self.new_cookie(given)

    async def end(self, id: str) -> None:
        """Copies of the cookie stop working too."""
        await sign_outs.add(self._store, id, SESSION_SECONDS)

    def _signer(self, key_or_address: str) -> Signer:
        """The key or address is only a salt, so a cookie tells nothing of it."""
        purpose = f"console-session:{digest(key_or_address)}"
        return Signer(self._service.settings.signing_key, purpose, SESSION_SECONDS)

    def _quotas(self, request: Request, attempt: str) -> list[Quota]:
        """An address may be forged, so strangers also share one limit. A known browser has its own."""
        if browser := self._browsers.read(request.cookies.get(BROWSER_COOKIE, "")):
            limits = {f"browser {browser}": FAILURES}
        else:
            limits = {_address(request): FAILURES, "all strangers": FAILURES_OF_ALL_STRANGERS}
        keys = self._store.keys
        return [
            Quota(keys.quota("sign-in", owner, seconds=FAILURE_SECONDS), attempt, limit, FAILURE_SECONDS)
            for owner, limit in limits.items()
        ]


def _address(request: Request) -> str:
    """Told to trust any proxy, uvicorn believes the header's first address, which the client writes."""
    forwarded = request.headers.getlist("x-forwarded-for")
    if forwarded and os.environ.get("FORWARDED_ALLOW_IPS") == "*":
        return forwarded[-1].rpartition(",")[2].strip()
    return request.client.host if request.client else ""


def is_cross_origin(request: Request, public_url: str | None) -> bool:
    """Browsers send Sec-Fetch-Site only over HTTPS or to loopback, and Origin with every POST."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    ours = (request.headers.get("host"), urlsplit(public_url).netloc if public_url else None)
    return origin is not None and origin.partition("://")[2] not in ours
