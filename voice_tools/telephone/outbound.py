"""Ringing someone. It costs money and disturbs them, so it is fenced in, and never done twice by accident."""

import re
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field, JsonValue

from griot.config import call_fields
from griot.config.call_fields import CallFields
from griot.config.context import Context, Parties
from griot.config.env import Commas, EnvSettings
from griot.config.log import log
from griot.config.numbers import Number
from griot.config.prompts import as_data
from griot.notifications.channels.twilio import Twilio
from griot.notifications.clock import from_ms, later, ms, now
from griot.notifications.retry import SendError
from griot.notifications.storage.keys import DAY, HOUR, digest
from griot.notifications.storage.lease import Lease
from griot.notifications.storage.quota import Duplicate, Quota
from griot.notifications.storage.store import in_time
from griot.notifications.storage.transaction import is_spent, refund, spend
from griot.voice_tools.conversations import records, sessions
from griot.voice_tools.conversations.line import Line, Outcome, edit_line
from griot.voice_tools.conversations.sessions import call_conversation
from griot.voice_tools.telephone import callers, places
from griot.voice_tools.telephone.connecting import AudioStream, Form, Telephone, looked_up_at
from griot.voice_tools.telephone.keeper import LiveCall
from griot.voice_tools.ultravox.creation import CreatedCall, Request
from griot.voice_tools.ultravox.events import record_event

PER_NUMBER_PER_HOUR = 3
RING_SECONDS = 40
LISTED_SECONDS = 30
"""After this long, a call that Twilio does not list is taken never to have been placed."""
MAX_BRIEF = 4000
UNANSWERED: dict[str, Outcome] = {
    "busy": "busy",
    "no-answer": "no_answer",
    "canceled": "no_answer",
    "failed": "failed",
}
"""By Twilio's status."""


def _prefix(typed: str) -> str:
    if not (found := re.fullmatch(r"(?:\+|00)([1-9][0-9]{0,14})", re.sub(r"[\s().-]", "", typed))):
        raise ValueError("should be the starts of international numbers, such as +225,+1555")
    return f"+{found[1]}"


def _brief(given: JsonValue) -> JsonValue:
    if len(as_data(given)) > MAX_BRIEF:
        raise ValueError(f"should have at most {MAX_BRIEF:,} characters")
    return given


class DialSettings(EnvSettings):
    dial_from: Number | None = None
    """The number from which people are rung."""
    dial_prefixes: Annotated[tuple[Annotated[str, AfterValidator(_prefix)], ...], Commas] = ()
    """The prefixes that may be rung, such as `+225,+1555`."""
    dial_per_hour: int = Field(60, ge=1, le=10_000)
    """The most outbound calls in an hour."""

    @property
    def is_on(self) -> bool:
        return bool(self.dial_from and self.dial_prefixes)


class OutboundCall(Parties, frozen=True, defer_build=True):
    to: Number = Field(description="The international number to ring, within `GRIOT_DIAL_PREFIXES`")
    brief: Annotated[JsonValue, AfterValidator(_brief)] = Field(None, description="Why the agent is ringing")
    ultravox: CallFields | None = Field(
        None, description="Ultravox's own fields for creating a call, which count over the profile's"
    )


class NotDialled(Exception):
    def __init__(self, status: int, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.status = status
        self.retry_after = retry_after


@dataclass
class Dialler:
    settings: DialSettings
    telephone: Telephone
    twilio: Twilio

    def check(self, to: str) -> None:
        """Raises NotDialled."""
        if not self.settings.is_on:
            raise NotDialled(
                503, "outbound calls are off until GRIOT_DIAL_FROM and GRIOT_DIAL_PREFIXES are set"
            )
        if not (to.startswith(self.settings.dial_prefixes) and callers.identity(to)):
            raise NotDialled(403, "to: is not within GRIOT_DIAL_PREFIXES")

    async def dial(self, asked: OutboundCall, agent: str, lease: Lease) -> str:
        """The call's id. Raises NotDialled, CallNotCreated or LimitReached."""
        if "dialled" in lease.done:
            if await self._was_placed(asked.to, lease):
                return _call_id(lease)
            if now() < later(LISTED_SECONDS, _dialled_at(lease)):
                raise _unknown()
            await self._abandon(asked.to, lease)
        store, quotas = self.telephone.store, self._quotas(asked.to, lease)
        await spend(store, *quotas, by=lease.id)
        try:
            call_id = await self._create(asked, agent, lease)
        except Exception:  # Whatever it is, nobody was rung.
            await in_time(refund(store, *quotas))
            raise
        await self._dial(call_id, asked.to, lease)
        return call_id

    def _quotas(self, to: str, lease: Lease) -> list[Quota]:
        keys = self.telephone.store.keys
        return [
            Quota(keys.quota("dial", to, seconds=HOUR), lease.id, PER_NUMBER_PER_HOUR, HOUR),
            Quota(keys.quota("dial", seconds=HOUR), lease.id, self.settings.dial_per_hour, HOUR),
        ]

    async def _abandon(self, to: str, lease: Lease) -> None:
        """Nobody was rung, so another try gets a new call."""
        await refund(self.telephone.store, *self._quotas(to, lease))
        await self._end(_call_id(lease), "failed")
        await lease.undo("created", "dialled")

    async def _create(self, asked: OutboundCall, agent: str, lease: Lease) -> str:
        telephone, own = self.telephone, asked.ultravox or {}
        line = Line(outbound=True, brief="" if asked.brief is None else as_data({"brief": asked.brief}))
        known = (
            await sessions.completed(
                telephone.store, Context(conversation_id=asked.conversation_id, user=asked.user)
            )
        ).user or {}
        user = (callers.user_at(telephone.settings, asked.to) or {}) | known | {"phone": asked.to}

        def adapt(request: Request) -> Request:
            changes: Request = {"joinTimeout": f"{places.JOIN_SECONDS}s"}
            if not (own.get("firstSpeaker") or own.get("firstSpeakerSettings")):
                # Twilio has used up the person's hello, in telling them from a machine.
                changes["firstSpeakerSettings"] = {
                    "agent": {"prompt": telephone.agents.profile.sentences.outbound}
                }
            return call_fields.merge(telephone.adapted(request, agent, line), changes)

        parties, creator = asked.model_copy(update={"user": user}), telephone.creator
        place = places.taking_one(telephone.store, creator.ultravox, lease.id)
        async with nullcontext() if "created" in lease.done else place:
            created = await creator.for_backend(parties, agent, own, lease, adapt, counts=False)
        await edit_line(
            telephone.store,
            created.call_id,
            outbound=True,
            brief=line.brief,
            join_url=created.join_url,
            place=lease.id,
        )
        return created.call_id

    async def _dial(self, call_id: str, to: str, lease: Lease) -> None:
        form = {
            "To": to,
            "From": self.settings.dial_from,
            "Url": self.twilio.webhook("answered", call=call_id),
            "StatusCallback": self.twilio.webhook("progress", call=call_id),
            "StatusCallbackEvent": ["initiated", "completed"],
            "MachineDetection": "Enable",
            "Timeout": RING_SECONDS,
        }
        await lease.save(dialled=str(ms(now())))  # First, since Twilio takes no idempotency key.
        try:
            sid = await self.twilio.dial(form)
        except SendError as error:
            log.warning("telephone.not_dialled", extra={"call": call_id, "reason": error.reason})
            if not (error.may_have_arrived or error.reason == "server"):
                await self._abandon(to, lease)
                raise NotDialled(502, f"Twilio did not place the call: {error}", error.retry_after) from None
            if not await self._was_placed(to, lease):
                raise _unknown() from None
        else:
            await in_time(self._note_sid(call_id, sid))

    async def _note_sid(self, call_id: str, sid: str) -> None:
        await edit_line(self.telephone.store, call_id, sid=sid)
        with suppress(Duplicate):
            await spend(self.telephone.store, self._known(sid), by=digest(call_id))

    def _known(self, sid: str) -> Quota:
        return Quota.once(self.telephone.store.keys.quota("dialled", sid, seconds=DAY))

    async def _was_placed(self, to: str, lease: Lease) -> bool:
        """Whether Twilio has told us of the call, or lists one that is new to us. Raises NotDialled."""
        store = self.telephone.store
        _, session = await records.current(store, call_conversation(_call_id(lease)))
        if Line.of(session).sid or session.was_erased:
            return True
        try:
            since = later(-5, _dialled_at(lease))  # Twilio's clock is not ours.
            listed = await self.twilio.calls_since(str(self.settings.dial_from), to, since)
        except SendError as error:
            # It will never say, and a missed call does less harm than a second one.
            if error.status in (403, 404, 405):
                return True
            raise _unknown() from None
        return not all([await is_spent(store, self._known(sid)) for sid in listed])

    async def answered(self, call_id: str, form: Form) -> AudioStream | None:
        """Where to connect a person. If they were too late for their call, it is to a new one."""
        telephone = self.telephone
        earlier = await telephone.recall(call_id, form)
        if earlier.is_erased:
            return None
        await places.give_back(telephone.store, earlier.line.place)
        if earlier.is_over or not (url := earlier.line.join_url):
            return await telephone.connect(form, after=earlier)
        line = telephone.line_of(form, earlier.line.brief).model_copy(update={"outcome": "answered"})
        call = earlier.call or {"callId": call_id}
        await telephone.keeper.keep(LiveCall(call, earlier.context, line, looked_up_at(earlier)))
        await in_time(telephone.creator.pinning.count_call(earlier.context), 0.2)
        return AudioStream(call_id, url)

    async def progressed(self, call_id: str, form: Form) -> None:
        """A status, which may come late or twice."""
        _, session = await records.current(self.telephone.store, call_conversation(call_id))
        if not (line := Line.of(session)).outbound:
            return
        await self._note_sid(call_id, form["CallSid"])
        status = form.get("CallStatus", "").lower()
        if (outcome := machine_outcome(form)) and line.outcome in (None, "answered"):
            await self._end(call_id, outcome)
        elif not line.outcome and status in (*UNANSWERED, "completed"):
            await self._end(call_id, UNANSWERED.get(status, "answered"))

    async def _end(self, call_id: str, outcome: Outcome) -> None:
        """Subscribers hear now. Ultravox would say that nobody joined only minutes later."""
        store, intake = self.telephone.store, self.telephone.creator.intake
        await edit_line(store, call_id, outcome=outcome)
        call = await records.save(store, call_conversation(call_id))
        if call and call.state == "created" and outcome != "answered":
            await record_event(
                intake, "call.ended", call_id, {"ended": now().isoformat(), "endReason": "unjoined"}
            )


def machine_outcome(form: Form) -> Outcome | None:
    """Twilio's `unknown` counts as a person."""
    by = form.get("AnsweredBy", "").lower()
    return "voicemail" if by.startswith("machine") else "failed" if by == "fax" else None


def _call_id(lease: Lease) -> str:
    return CreatedCall.model_validate_json(lease.done["created"]).call_id


def _dialled_at(lease: Lease) -> datetime:
    return from_ms(int(lease.done["dialled"]))


def _unknown() -> NotDialled:
    cause = "Twilio did not say whether it placed the call. Repeat the request with the same Idempotency-Key."
    return NotDialled(504, cause, LISTED_SECONDS)
