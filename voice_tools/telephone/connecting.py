"""Connecting a Twilio call to an agent: when it comes in, and again when it comes back from a transfer."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import NamedTuple, Protocol

from griot.config import call_fields
from griot.config.context import Context, read_flat
from griot.config.log import log
from griot.config.profile import WrongField
from griot.config.settings import Settings
from griot.notifications.clock import now
from griot.notifications.delivery.warnings import CALL_NOT_CREATED, warn
from griot.notifications.retry import SendError
from griot.notifications.storage.keys import digest
from griot.notifications.storage.lease import leased
from griot.notifications.storage.store import Store, in_time
from griot.notifications.storage.transaction import Conflict
from griot.voice_tools.conversations import records, sessions
from griot.voice_tools.conversations.agents import Agents, NotConfigured, TurnRequest
from griot.voice_tools.conversations.line import Line
from griot.voice_tools.conversations.sessions import Session, call_conversation
from griot.voice_tools.telephone import callers
from griot.voice_tools.telephone.keeper import Keeper, LiveCall
from griot.voice_tools.ultravox.client import CallNotCreated
from griot.voice_tools.ultravox.creation import Creator, Request

ANSWER_SECONDS = 10.0
"""Twilio waits for 15, and the team must be told within them too."""
TURNED_AWAY = "turned_away"
"""The end reason of a caller for whom no call could be created."""
_RECALL_SECONDS = 2

Form = Mapping[str, str]


class AudioStream(NamedTuple):
    call_id: str
    join_url: str


class LookUp(Protocol):
    async def user(self, context: Context, twilio_call: str) -> dict[str, str] | None: ...


@dataclass
class Earlier:
    """What is known of a call that a line has had."""

    id: str
    context: Context
    line: Line
    is_over: bool
    """Its join URL is of no more use."""
    is_erased: bool = False
    call: Request | None = None
    """As Ultravox gives it, if Redis could not say."""


@dataclass
class Telephone:
    settings: Settings
    store: Store
    agents: Agents
    creator: Creator
    keeper: Keeper
    lookup: LookUp
    dial_from: str | None

    async def connect(
        self, form: Form, agent: str | None = None, after: Earlier | None = None
    ) -> AudioStream | None:
        """Where to connect the caller, maybe `after` an earlier call. If nowhere, the team has been told."""
        stream, caller = None, self._caller(form, agent, after)
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                while not stream:
                    found, is_new = await self._once(form, caller, after)
                    earlier = None if is_new else await self.recall(found.call_id, form)
                    if earlier and earlier.is_over:
                        after, caller = earlier, self._caller(form, agent, earlier)
                    else:
                        stream = found
        except (CallNotCreated, NotConfigured, TimeoutError) as error:
            cause = error.cause if isinstance(error, CallNotCreated) else str(error)
            await asyncio.gather(
                warn(self.creator.intake, CALL_NOT_CREATED, cause=cause or "Ultravox did not answer in time"),
                self.keeper.write(partial(self._note_turned_away, form, caller)),
            )
        log.info("telephone.answered", extra={"twilio_call": form["CallSid"], "connected": bool(stream)})
        return stream

    async def recall(self, call_id: str, form: Form) -> Earlier:
        """From Redis, or else from Ultravox. If neither can say, its context names no agent."""
        known = await in_time(records.current(self.store, call_conversation(call_id)))
        if known and (known[1].was_erased or known[1].has_context):
            (record, session), line = known, Line.of(known[1])
            is_over = record.state == "ended" or line.left_agent
            return Earlier(call_id, record.context, line, is_over, session.was_erased)
        try:
            call = await asyncio.wait_for(self.creator.ultravox.call(call_id), _RECALL_SECONDS)
        except (SendError, NotConfigured, TimeoutError):
            return Earlier(call_id, Context(), Line(), is_over=False)
        context = read_flat(dict(call.get("metadata") or {}) | {"model": call.get("model")})
        user = context.user and context.user | callers.identity(_addresses(form)[0])
        line = Line(outbound=_is_outbound(form), join_url=call.get("joinUrl"))
        return Earlier(
            call_id, context.model_copy(update={"user": user}), line, bool(call.get("ended")), call=call
        )

    def line_of(self, form: Form, brief: str = "") -> Line:
        caller_id = callers.shown_in_transfer(*_addresses(form), self.dial_from)
        return Line(sid=form["CallSid"], caller_id=caller_id, outbound=_is_outbound(form), brief=brief)

    def adapted(self, request: Request, agent: str, line: Line) -> Request:
        """A telephone has no client to run a client tool, and Ultravox itself dials nobody."""
        profile, added = self.agents.profile, self.agents.tools.names(agent, telephone_only=True)
        medium = {
            key: each
            for key, each in request.get("medium", {}).get("twilio", {}).items()
            if key != "outgoing"
        }
        blocks = [profile.block(block) for name in added if (block := profile.tools[name].prompt)]
        blocks += [profile.sentences.outbound, line.brief] if line.outbound else []
        return request | {
            "medium": {"twilio": medium},
            "selectedTools": [*call_fields.server_tools(request), *self.agents.selected(added)],
            "systemPrompt": "\n\n".join(filter(None, [request["systemPrompt"], *blocks])),
        }

    def _caller(self, form: Form, agent: str | None, after: Earlier | None) -> Context:
        earlier = after.context if after else Context()
        user = earlier.user or callers.user_at(self.settings, _addresses(form)[0])
        return Context(
            conversation_id=earlier.conversation_id or form["CallSid"],
            # A call that goes on is never given to the default agent instead of its own.
            agent=agent or earlier.agent or (None if after else self.agents.profile.default_agent),
            user=None if after and after.is_erased else user,
        )

    async def _once(self, form: Form, caller: Context, after: Earlier | None) -> tuple[AudioStream, bool]:
        """With whether it is new: a webhook that Twilio repeats gets the same call, even without Redis."""
        name = form["CallSid"] + (after.id if after else "")
        async with leased(self.store, self.store.keys.incoming(name), needs_redis=False) as lease:
            if lease.done.get("join_url"):
                return AudioStream(lease.done.get("call_id", ""), lease.done["join_url"]), False
            found = await self._earlier(digest(name)) if lease.is_repeat else None
            stream = found or await self._create(form, caller, after, digest(name))
            with suppress(Conflict):
                await in_time(lease.save(**stream._asdict()))
            return stream, not found

    async def _earlier(self, request_id: str) -> AudioStream | None:
        with suppress(SendError):
            if (call := await self.creator.ultravox.find_call(request_id)) and call.get("joinUrl"):
                return AudioStream(str(call["callId"]), str(call["joinUrl"]))
        return None

    async def _create(
        self, form: Form, caller: Context, after: Earlier | None, request_id: str
    ) -> AudioStream:
        since = looked_up_at(after)
        if not caller.agent:
            raise NotConfigured("neither Redis nor Ultravox could say which agent the call was for")
        try:
            name = self.agents.profile.agent_name(caller.agent)
        except WrongField as error:
            raise NotConfigured(f"the agent in the number's webhook URL {error.cause}") from None
        line, user = self.line_of(form, after.line.brief if after else ""), caller.user
        if not after:
            user = await self.lookup.user(caller.model_copy(update={"agent": name}), form["CallSid"])
        elif line.outbound and not after.line.left_agent:  # They answered too late for the first call.
            line = line.model_copy(update={"outcome": "answered"})

        turn = TurnRequest(channel="voice", user=user)
        id = str(caller.conversation_id)
        config, context = await self.creator.pinning.configure(id, name, turn, is_served=False)
        request = self.adapted(config.request, name, line)
        request = self._resuming(request, after) if after else request
        call = await self._create_after(
            request, request_id, after.id if after and not after.is_erased else None
        )
        await self.keeper.keep(LiveCall(call, context, line, since))
        if not call.get("joinUrl"):
            raise CallNotCreated(502, "Ultravox gave no join URL")
        return AudioStream(str(call["callId"]), str(call["joinUrl"]))

    def _resuming(self, request: Request, after: Earlier) -> Request:
        """It inherits its history, and does not greet the caller a second time."""
        note = self.agents.profile.sentences.transfer_failed if after.line.left_agent else ""
        # Without Redis, only the earlier prompt has the user's details and the brief.
        prompt = (after.call or {}).get("systemPrompt") or request["systemPrompt"]
        changes = {
            "initialMessages": None,
            "firstSpeakerSettings": {"agent": {"prompt": note} if note else {}},
            "systemPrompt": f"{prompt.removesuffix(note).strip()}\n\n{note}".strip(),
        }
        return call_fields.merge(request, changes)

    async def _note_turned_away(self, form: Form, caller: Context) -> None:
        """A record among the calls, so that someone can ring them back."""
        ending = {"state": "ended", "end_reason": TURNED_AWAY, "outcome": "failed", "failed": True}
        session = Session(
            await sessions.completed(self.store, caller), read_at=now()
        )  # With what was looked up.
        await records.save(self.store, call_conversation(form["CallSid"]), session=session, **ending)

    async def _create_after(self, request: Request, request_id: str, after: str | None) -> Request:
        try:
            return await self.creator.create(request, request_id, after)
        except CallNotCreated as error:
            if not (after and error.status == 502):
                raise
            # Ultravox may have deleted the earlier call.
            return await self.creator.create(request, request_id)


def looked_up_at(earlier: Earlier | None) -> datetime:
    """Ultravox's metadata still names a user who has been erased since their call was created."""
    return (earlier and earlier.call and records.moment(earlier.call.get("created"))) or now()


def _is_outbound(form: Form) -> bool:
    return form.get("Direction", "").startswith("outbound")


def _addresses(form: Form) -> tuple[str, str]:
    """Theirs and ours."""
    sender, recipient = form.get("From", ""), form.get("To", "")
    return (recipient, sender) if _is_outbound(form) else (sender, recipient)
