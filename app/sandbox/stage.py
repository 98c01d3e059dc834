"""The service and the mocks together, and what a backend or a caller does with them."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx

from griot.app.http.problems import MEDIA_TYPE
from griot.app.sandbox import Sandbox
from griot.app.sandbox.call import FakeCall
from griot.app.sandbox.crashes import Crashes
from griot.app.sandbox.mail import Mail
from griot.app.sandbox.twilio import Sent
from griot.app.service import Service
from griot.notifications.channels.subscribers import COMPLETED
from griot.notifications.clock import now

CALLER = "+15550100123"
SAMPLE_NAME = "Alex"


class Complaint(NamedTuple):
    """What a caller says, and how the model would class it."""

    text: str
    severity: str
    category: str


class Exchange(NamedTuple):
    """The engineer's answer to a ping, and Griot's reply."""

    quoted: str
    text: str
    reply: str


@dataclass
class Stage:
    service: Service
    sandbox: Sandbox
    url: str
    exchanges: list[Exchange] = field(default_factory=list)
    scene: str = ""
    """The latest, and what it has `told`."""
    told: list[str] = field(default_factory=list)
    problems: tuple[str, ...] = ()
    """Why the edited profile could not be loaded."""
    reloads: int = 0
    crashes: Crashes = field(default_factory=Crashes)
    _mails_before = _pings_before = _events_before = 0
    _callers: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def tell(self, text: str) -> None:
        self.told.append(text)
        print(text, flush=True)

    def begin(self) -> None:
        """What the mocks have received so far belongs to an earlier scene."""
        self._mails_before, self._pings_before = len(self.sandbox.mail.mails), len(self.sandbox.twilio.sent)
        self._events_before = len(self.sandbox.receiver.events())

    @property
    def mails(self) -> list[Mail]:
        return self.sandbox.mail.mails[self._mails_before :]

    @property
    def pings(self) -> list[Sent]:
        return self.sandbox.twilio.sent[self._pings_before :]

    @property
    def events(self) -> list[Any]:
        return self.sandbox.receiver.events()[self._events_before :]

    @property
    def agent(self) -> str:
        """The first that can report a bug, or else the default one."""
        profile = self.service.profile
        names = (profile.default_agent, *profile.agents)
        return next((name for name in names if "report_bug" in profile.agents[name].tools), names[0])

    @property
    def can_report(self) -> bool:
        return "report_bug" in self.service.profile.agents[self.agent].tools

    @property
    def sample(self) -> Complaint:
        profile = self.service.profile
        return Complaint(profile.sample_report, "high", next(iter(profile.reports.categories)))

    @property
    def announced(self) -> list[str]:
        """The id of every bug report that the subscriber has heard of, oldest first."""
        events = self.sandbox.receiver.events()
        return [event["data"]["id"] for event in events if event["type"] == "report.created"]

    @property
    def alerts(self) -> int:
        """How many have been sent in all."""
        return len(self.sandbox.twilio.sent) + len(self.sandbox.mail.mails)

    async def request(self, path: str, body: dict[str, Any]) -> httpx.Response:
        """As the backend."""
        headers = {"Authorization": f"Bearer {self.service.settings.api_key[0]}"}
        return await self.sandbox.http.post(self.url + path, json=body, headers=headers, timeout=None)

    async def post(self, path: str, body: dict[str, Any]) -> Any:
        return (await self.request(path, body)).raise_for_status().json()

    async def create_call(self) -> FakeCall:
        """For a new user each time, so that no call is refused by a user's hourly limit."""
        user = {"id": f"caller-{next(self._callers)}", "name": SAMPLE_NAME}
        return await self.post_call({"agent": self.agent, "user": user})

    async def post_call(self, body: dict[str, Any], path: str = "/api/voice/calls") -> FakeCall:
        return self.sandbox.ultravox.calls[(await self.post(path, body))["call_id"]]

    async def report(self, call: FakeCall, complaint: Complaint) -> httpx.Response:
        text, severity, category = complaint
        call.say("user", text)
        response = await call.use("report_bug", description=text, severity=severity, category=category)
        call.say("agent", response.raise_for_status().json()["message"])
        return response

    async def place_call(self, complaint: Complaint) -> httpx.Response:
        """A whole call: created by a backend, joined, one report, ended and billed."""
        call = await self.create_call()
        await call.join()
        response = await self.report(call, complaint)
        call.facts["summary"] = "The caller reported a problem, and the agent passed it on."
        await call.end()
        await call.bill()
        return response

    async def show_alerts(self, ref: str) -> bool:
        """Wait for all that follows a report from a call that has ended, and tell it."""
        records = self.service.notifier.records

        async def finished() -> bool:
            record = await records.get(ref, extent="whole")
            if not record or (record.transcript is None and self.service.profile.reports.turns):
                return False
            return await self.has_alerted(ref) and await self.has_completed(str(record.report.call_id))

        worked = await within(20, finished)
        self.tell_alerts()
        if record := await records.get(ref):
            heard = [
                each["type"] for each in self.events if each["data"].get("call_id") == record.report.call_id
            ]
            self.tell(f"\nSubscriber heard: {', '.join(heard)}")
            self.tell(f"Report {ref}: {', '.join(entry.event for entry in record.timeline)}")
            self.tell_page(str(record.report.call_id))
        if not worked:
            self.tell("Some of the sample call's alerts did not arrive.")
        return worked

    async def has_alerted(self, id: str) -> bool:
        """Whether all that is due for a report has been sent."""
        record = await self.service.notifier.records.get(id)
        return not record or not any(each.unfinished and each.due <= now() for each in record.deliveries)

    def completed(self, call_id: str) -> list[Any]:
        """What the subscriber has been sent as `call.completed`."""
        sent = (each["data"] for each in self.sandbox.receiver.events() if each["type"] == COMPLETED)
        return [data for data in sent if data["call_id"] == call_id]

    async def has_completed(self, call_id: str) -> bool:
        return bool(self.completed(call_id))

    def tell_page(self, call_id: str) -> None:
        self.tell(f"Call     {self.url}/console/calls/{call_id}")

    def tell_alerts(self) -> None:
        for mail in self.mails:
            self.tell(f"\nEmail    to {mail.recipients[0]}: {mail.message['Subject']}")
        for ping in self.pings:
            self.tell(
                "\n  | ".join([f"\nWhatsApp to {ping.to.removeprefix('whatsapp:')}:", *ping.text.split("\n")])
            )


def cause_of(error: httpx.HTTPError) -> str:
    """Why a request to Griot failed, as a person reads it."""
    if not isinstance(error, httpx.HTTPStatusError):
        return f"{type(error).__name__} {error}"
    if error.response.headers.get("content-type") == MEDIA_TYPE:
        return str(error.response.json()["detail"])
    return error.response.text


async def within(seconds: float, condition: Callable[[], Awaitable[bool]]) -> bool:
    for _ in range(int(seconds * 20)):
        if await condition():
            return True
        await asyncio.sleep(0.05)
    return False
