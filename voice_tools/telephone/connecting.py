"""Connecting a Twilio call to an agent: when it comes in, and again when it comes back from a transfer."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from griot.config import call_fields
from griot.config.context import Context
from griot.config.log import log
from griot.config.profile import WrongField
from griot.config.settings import Settings
from griot.notifications.clock import now
from griot.notifications.delivery.warnings import CALL_NOT_CREATED, warn
from griot.notifications.retry import SendError
from griot.notifications.storage.keys import digest
from griot.notifications.storage.lease import leased
from griot.notifications.storage.store import STORE_SECONDS, Store, in_time
from griot.notifications.storage.transaction import Conflict, UserErased
from griot.voice_tools.conversations import records
from griot.voice_tools.conversations.agents import Agents, NotConfigured, TurnRequest
from griot.voice_tools.conversations.line import Line, edit_line
from griot.voice_tools.conversations.sessions import call_conversation
from griot.voice_tools.telephone import callers
from griot.voice_tools.ultravox.client import CallNotCreated
from griot.voice_tools.ultravox.creation import Creator, Request

ANSWER_SECONDS = 10.0
"""Twilio waits for 15, and the team must be told within them too."""

Form = Mapping[str, str]


class AudioStream(NamedTuple):
    call_id: str
    join_url: str


@dataclass
class Telephone:
    settings: Settings
    store: Store
    agents: Agents
    creator: Creator

    async def connect(
        self, form: Form, agent: str | None = None, after: str | None = None
    ) -> AudioStream | None:
        """Where to connect the caller, maybe `after` an earlier call. If nowhere, the team has been told."""
        stream = None
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                while not stream:
                    found = await self._once(form, agent, after)
                    if await self.is_over(found.call_id):
                        after = found.call_id
                    else:
                        stream = found
        except (CallNotCreated, NotConfigured, TimeoutError) as error:
            cause = error.cause if isinstance(error, CallNotCreated) else str(error)
            await warn(
                self.creator.intake, CALL_NOT_CREATED, cause=cause or "Ultravox did not answer in time"
            )
        log.info("telephone.answered", extra={"twilio_call": form["CallSid"], "connected": bool(stream)})
        return stream

    async def is_over(self, call_id: str) -> bool:
        """Whether its join URL is of no more use."""
        known = await in_time(records.current(self.store, call_conversation(call_id)), 0.5)
        return bool(known and (known[0].state == "ended" or Line.of(known[1]).left_agent))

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

    async def _once(self, form: Form, agent: str | None, after: str | None) -> AudioStream:
        """A webhook that Twilio repeats gets the same call. Without Redis, Ultravox is asked for it."""
        name = form["CallSid"] + (after or "")
        async with leased(self.store, self.store.keys.incoming(name), needs_redis=False) as lease:
            if lease.done.get("join_url"):
                return AudioStream(lease.done.get("call_id", ""), lease.done["join_url"])
            stream = await self._earlier(digest(name)) if lease.is_repeat else None
            stream = stream or await self._create(form, agent, after, digest(name))
            with suppress(Conflict):
                await in_time(lease.save(**stream._asdict()))
            return stream

    async def _earlier(self, request_id: str) -> AudioStream | None:
        with suppress(SendError):
            if (call := await self.creator.ultravox.find_call(request_id)) and call.get("joinUrl"):
                return AudioStream(str(call["callId"]), str(call["joinUrl"]))
        return None

    async def _create(self, form: Form, agent: str | None, after: str | None, request_id: str) -> AudioStream:
        since, is_outbound = now(), form.get("Direction", "").startswith("outbound")
        theirs, ours = (form.get(name, "") for name in (("To", "From") if is_outbound else ("From", "To")))
        known = await in_time(records.current(self.store, call_conversation(after))) if after else None
        is_erased = bool(known and known[1].was_erased)
        earlier, was = (known[0].context, Line.of(known[1])) if known else (Context(), Line())
        try:
            name = self.agents.profile.agent_name(agent or earlier.agent)
        except WrongField as error:
            raise NotConfigured(f"the agent in the number's webhook URL {error.cause}") from None
        caller_id = None if "phone" in callers.identity(theirs) else callers.identity(ours).get("phone")
        line = Line(sid=form["CallSid"], caller_id=caller_id, outbound=was.outbound, brief=was.brief)
        if was.outbound and not was.left_agent:  # They answered too late for the first call.
            line = line.model_copy(update={"outcome": "answered"})

        user = None if is_erased else earlier.user or callers.user_at(self.settings, theirs)
        turn = TurnRequest(channel="voice", user=user)
        id = earlier.conversation_id or form["CallSid"]
        config, context = await self.creator.pinning.configure(id, name, turn)
        request = self.adapted(config.request, name, line)
        request = self._resuming(request, was) if after else request
        call = await self._create_after(request, request_id, None if is_erased else after)
        # Without Redis the line still works, and the metadata names the caller.
        with suppress(TimeoutError, UserErased):
            await self.creator.register(call, context, since, STORE_SECONDS)
            await in_time(edit_line(self.store, str(call["callId"]), **dict(line)))
        if not call.get("joinUrl"):
            raise CallNotCreated(502, "Ultravox gave no join URL")
        return AudioStream(str(call["callId"]), str(call["joinUrl"]))

    def _resuming(self, request: Request, was: Line) -> Request:
        """It inherits its history, and does not greet the caller a second time."""
        note = self.agents.profile.sentences.transfer_failed if was.left_agent else ""
        changes = {
            "initialMessages": None,
            "firstSpeakerSettings": {"agent": {"prompt": note} if note else {}},
            "systemPrompt": f"{request['systemPrompt']}\n\n{note}".strip(),
        }
        return call_fields.merge(request, changes)

    async def _create_after(self, request: Request, request_id: str, after: str | None) -> Request:
        try:
            return await self.creator.create(request, request_id, after)
        except CallNotCreated as error:
            if not (after and error.status == 502):
                raise
            # Ultravox may have deleted the earlier call.
            return await self.creator.create(request, request_id)
