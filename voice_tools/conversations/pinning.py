"""Giving a conversation its model and prompt, and keeping it on them."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field

from griot.config.context import Context, Mode
from griot.config.effort import Effort
from griot.config.prompts import Prompt
from griot.notifications.figures import counts, variants
from griot.notifications.storage import users
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import STORE_SECONDS, Store, StoreError
from griot.notifications.storage.transaction import Transaction
from griot.voice_tools.conversations import pins
from griot.voice_tools.conversations.agents import Agents, TurnRequest
from griot.voice_tools.conversations.pools import Pools

_RENEW_PROMPT_SECONDS = 5


class ConversationConfig(BaseModel):
    agent: str
    model: str
    prompt_version: str
    reasoning_effort: Effort | None
    reasoning_rule: str | None = Field(description="The rule that chose the effort")
    pinned: bool = Field(description="Whether the next turn will get the same model")
    request: dict[str, Any] = Field(description="The body for OpenRouter, or for voice Ultravox")
    has_memory: bool = Field(False, exclude=True)


class Pinning:
    def __init__(self, store: Store, agents: Agents, pools: Pools) -> None:
        self._pools = pools
        self._store = store
        self._agents = agents
        self._renew_at: dict[str, float] = {}

    async def configure(
        self, id: str, name: str, turn: TurnRequest, *, is_served: bool = True
    ) -> tuple[ConversationConfig, Context]:
        """For the agent called `name`. Without Redis it answers as for a new conversation, unpinned.

        Unless it `is_served`, it is left out of the figures until `count_call`.
        """
        agents, mode = self._agents, turn.channel
        pool = self._pools.current(name, mode)
        agents.check(name, turn)
        agent, prompt = agents.profile.agents[name], agents.prompts[name, mode]
        dedicated = agent.dedicated_models.get(turn.modality or "") if mode == "chat" else None
        model = dedicated or pool.pick(id)
        context = Context.model_construct(
            conversation_id=id, agent=name, user=turn.user, model=model, prompt_version=prompt.version
        )
        pinned = has_memory = False
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(STORE_SECONDS):
                context, prompt, has_memory = await self._pin(
                    context, mode, prompt, [] if dedicated else pool.models, is_served
                )
                pinned = not dedicated

        if mode == "chat":
            effort = agents.effort(name, turn.model_copy(update={"user": context.user}))
            request = agents.chat_request(context, prompt, effort)
        else:
            effort, request = None, agents.voice_request(context, prompt, turn.ultravox)
        config = ConversationConfig.model_construct(
            agent=name,
            model=str(context.model),
            prompt_version=prompt.version,
            reasoning_effort=effort.effort if effort else None,
            reasoning_rule=effort.rule if effort else None,
            pinned=pinned,
            request=request,
            has_memory=has_memory,
        )
        return config, context

    async def count_call(self, context: Context) -> None:
        """Once Ultravox has created it, since refused calls would make a model look better."""
        if prompt := self._agents.prompts.get((str(context.agent), "voice")):
            await self._pin(context, "voice", prompt, [], is_served=True)

    async def _pin(
        self, wanted: Context, mode: Mode, deployed: Prompt, pool: list[str], is_served: bool
    ) -> tuple[Context, Prompt, bool]:
        store, prompt, is_new = self._store, deployed, True
        pinned = await pins.pin(store, wanted, mode, pool, keep_prompt=True, is_served=is_served)
        new_variants = [variant for variant in pinned.new_variants if variant.trait == "model"]
        if (version := str(pinned.context.prompt_version)) != deployed.version:
            prompt = _with_deployed_tools(await pins.read_prompt(store, version), deployed)
            if is_new := prompt.version != version:
                wanted = wanted.model_copy(update={"prompt_version": prompt.version})
                pinned = await pins.pin(store, wanted, mode, pool, keep_prompt=False, is_served=is_served)

        context, transaction = pinned.context, Transaction(store)
        users.add_conversation(
            transaction, context.user_id, Conversation("chat", str(context.conversation_id))
        )
        if pinned.is_first:
            counts.count(transaction, "conversations", context)
            if pinned.had_begun:
                counts.count(transaction, "repeats", context)
        for variant in {*new_variants, *pinned.new_variants}:
            variants.count_conversation(transaction, variant)
        self._keep_stored(transaction, prompt, is_new=is_new)
        await transaction.commit()
        return context, prompt, pinned.has_memory

    def _keep_stored(self, transaction: Transaction, prompt: Prompt, *, is_new: bool) -> None:
        """A prompt's text stays in Redis while it is in use, for the processes of the next deploy."""
        if time.monotonic() < self._renew_at.get(prompt.version, 0):
            return
        self._renew_at[prompt.version] = time.monotonic() + _RENEW_PROMPT_SECONDS
        if is_new:
            pins.store_prompt(transaction, prompt)
        else:
            pins.renew_prompt(transaction, prompt.version)


def _with_deployed_tools(pinned: Prompt | None, deployed: Prompt) -> Prompt:
    """A conversation keeps its prompt's text until that is released, but always gets the deployed tools."""
    if not pinned:
        return deployed
    return pinned.with_tools(deployed.tools) if pinned.tools else pinned
