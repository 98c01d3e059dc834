"""One telephone call at the mock Twilio, which follows the TwiML that it is given."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from xml.etree.ElementTree import Element, fromstring

import httpx

from griot.app.sandbox.call import FakeCall


@dataclass
class FakeLine:
    post: Callable[[str, dict[str, str]], Awaitable[httpx.Response]]
    calls: Mapping[str, FakeCall]
    """Ultravox's."""
    answers: Mapping[str, str]
    form: dict[str, str]
    sid: str = field(default_factory=lambda: "CA" + secrets.token_hex(16))
    created: datetime = field(default_factory=lambda: datetime.now(UTC))
    status: str = "ringing"
    heard: list[str] = field(default_factory=list)
    dialled: list[Element] = field(default_factory=list)
    call: FakeCall | None = None
    """The latest that it was connected to."""
    _connect: Element | None = None

    async def request(self, url: str, **fields: str) -> None:
        await self.follow((await self._tell(url, **fields)).raise_for_status().text)

    async def follow(self, twiml: str) -> None:
        self.status = "in-progress"
        for verb in fromstring(twiml):
            if verb.tag == "Say":
                self.heard.append(verb.text or "")
            elif verb.tag == "Connect":
                return await self._stream(verb)
            elif verb.tag == "Dial":
                return await self._dial(verb)
        self.status = "completed"
        return None

    async def redirect(self, twiml: str, asks_action: bool) -> None:
        """New TwiML cuts the stream. What Ultravox then calls the end is not documented."""
        if self.call and self.call.is_live:
            await self.call.end("connection_error")
        await (self.end_stream() if asks_action else self.follow(twiml))

    async def hear_goodbye(self) -> None:
        """The agent hangs up. Twilio takes that for an error, and is sooner than Ultravox's webhook."""
        assert self.call is not None
        self.call.facts |= {"ended": datetime.now(UTC).isoformat(), "endReason": "agent_hangup"}
        await self.end_stream("31921 Stream - WebSocket - Close Error")
        await self.call.end("agent_hangup")

    async def end_stream(self, error: str | None = None) -> None:
        connect, self._connect = self._connect, None
        assert connect is not None
        event = (
            {"StreamEvent": "stream-error", "StreamError": error}
            if error
            else {"StreamEvent": "stream-stopped"}
        )
        await asyncio.gather(
            self._tell(connect[0].attrib["statusCallback"], **event), self.request(connect.attrib["action"])
        )

    async def ring_out(self, request: Mapping[str, str]) -> None:
        """An outbound call. A machine's answer holds its TwiML back until it is known for one.

        A person's hello is used up in that way too, so the agent never hears it.
        """
        await self._tell(request["StatusCallback"], CallStatus="initiated")
        answer = self.answers.get(self.form["To"], "human")
        if answer in ("busy", "no-answer", "failed"):
            self.status = answer
        elif answer != "ringing":
            self.status, self.form["AnsweredBy"] = "in-progress", answer
            await self.request(request["Url"])
        if self.status not in ("ringing", "in-progress"):
            await self._tell(request["StatusCallback"])

    async def _dial(self, dial: Element) -> None:
        """A voicemail picks up, and so gives `completed`, but presses no key."""
        self.dialled.append(dial)
        answer = self.answers.get(dial.findtext("Number", ""), "completed")
        if not (dial.get("callerId") or self.form["From"].startswith("+")):
            answer = "failed"
        if answer == "ringing":
            return
        if answer not in ("busy", "no-answer", "failed") and (url := dial[0].get("url")):
            gather = fromstring((await self._tell(url)).raise_for_status().text).find("Gather")
            if gather is not None and not answer.startswith("machine"):
                (await self._tell(gather.attrib["action"], Digits="1")).raise_for_status()
        status = "completed" if answer.startswith("machine") else answer
        await self.request(dial.attrib["action"], DialCallStatus=status)

    async def _stream(self, connect: Element) -> None:
        self._connect, self.call = connect, self.calls[connect[0].attrib["url"].rpartition("/")[2]]
        if "ended" in self.call.facts:
            await self.end_stream("WebSocket handshake error")
        else:
            with suppress(httpx.HTTPStatusError):  # The call goes on, whatever becomes of its webhook.
                await self.call.join()

    async def _tell(self, url: str, **fields: str) -> httpx.Response:
        return await self.post(url, self.form | {"CallSid": self.sid, "CallStatus": self.status} | fields)
