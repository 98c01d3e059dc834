"""Creating a call with its agent's model and prompt, and storing who is on it."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from griot.config.context import Context, Parties
from griot.config.log import log
from griot.notifications.clock import now
from griot.notifications.delivery.submit import Intake
from griot.notifications.retry import SendError
from griot.notifications.storage.keys import digest
from griot.notifications.storage.lease import Lease, leased
from griot.notifications.storage.store import StoreError, keep_trying
from griot.voice_tools.conversations import sessions
from griot.voice_tools.conversations.agents import TurnRequest
from griot.voice_tools.conversations.pinning import Pinning
from griot.voice_tools.ultravox.client import CallNotCreated, Ultravox
from griot.voice_tools.ultravox.events import record_event

_PERSIST_SECONDS = 5  # A 503 sooner would make the backend create another call.

Request = dict[str, Any]


class KeyReused(Exception):
    """The idempotency key was already used for another request."""


class CreatedCall(BaseModel):
    call_id: str = Field(description="Ultravox's id for the call")
    join_url: str | None = Field(description="Where your client joins it. Give the client nothing else")
    conversation_id: str = Field(description="The one that you sent, or else a new one")
    model: str = Field(description="The model that Griot chose")
    prompt_version: str = Field(description="The version of the prompt that the call has")


@dataclass
class Creator:
    intake: Intake
    pinning: Pinning
    ultravox: Ultravox

    @asynccontextmanager
    async def once(self, route: str, idempotency_key: str, body: Parties) -> AsyncIterator[Lease]:
        """The work of a backend's request, shared with its repeats. Raises KeyReused."""
        fields = (
            Context().model_dump() | body.model_dump()
        )  # As version 0.2 has them, which may get the repeat.
        store, asked = self.intake.notifier.store, digest(json.dumps(fields, sort_keys=True))
        async with leased(store, store.keys.request(route, idempotency_key)) as lease:
            if lease.done.get("asked", asked) != asked:
                raise KeyReused
            await lease.save(asked=asked)
            yield lease

    async def for_backend(
        self,
        parties: Parties,
        agent: str,
        fields: Mapping[str, Any],
        lease: Lease | None = None,
        adapt: Callable[[Request], Request] = dict,
        *,
        counts: bool = True,
    ) -> CreatedCall:
        """Raises CallNotCreated. With `lease`, a repeat gets the same call."""
        if lease and "created" in lease.done:
            return CreatedCall.model_validate_json(lease.done["created"])
        request_id, since = lease.id if lease else uuid.uuid4().hex, now()
        id = parties.conversation_id or str(uuid.UUID(request_id))
        turn = TurnRequest.model_validate({"channel": "voice", "user": parties.user, "ultravox": fields})
        config, context = await self.pinning.configure(id, agent, turn, is_served=False)
        if not config.pinned:
            raise StoreError("the call's context could not be stored")  # Better known before there is a call.
        try:
            earlier = await self.ultravox.find_call(request_id) if lease and lease.is_repeat else None
        except SendError as error:
            raise CallNotCreated(
                502, f"Ultravox cannot say whether the call exists already: {error}"
            ) from None
        call = earlier or await self.create(adapt(config.request), request_id)
        async with asyncio.timeout(_PERSIST_SECONDS):
            await keep_trying(partial(self.register, call, context, since, counts=counts))
        created = CreatedCall(
            call_id=str(call["callId"]),
            join_url=call.get("joinUrl"),
            conversation_id=id,
            model=config.model,
            prompt_version=config.prompt_version,
        )
        if lease:
            await lease.save(created=created.model_dump_json())
        return created

    async def create(self, request: Request, request_id: str, prior_id: str | None = None) -> dict[str, Any]:
        """Raises CallNotCreated."""
        try:
            return await self.ultravox.create_call(request, request_id, prior_id)
        except CallNotCreated as error:
            log.warning("call.not_created", extra={"status": error.status, "cause": error.cause})
            raise

    async def register(
        self, call: Mapping[str, Any], context: Context, since: datetime, *, counts: bool = True
    ) -> None:
        """Store a new call's context before anyone can join it. Raises StoreError or UserErased."""
        call_id = str(call["callId"])
        await sessions.put_call_context(self.intake.notifier.store, call_id, context, since)
        if counts:
            await self.pinning.count_call(context)
        await record_event(self.intake, "call.started", call_id, call)  # Its own callbacks have none.
