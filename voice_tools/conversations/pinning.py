"""Giving a conversation its model and prompt, and keeping it on them."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field

from griot.config.context import Context, Mode, ids_of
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
from griot.voice_tools.conversations.trials import Trials

_RENEW_PROMPT_SECONDS = 5


class ConversationConfig(BaseModel):
    agent: str = Field(description="The agent that answers")
    model: str = Field(description="The model to ask")
    prompt_version: str = Field(description="A digest of the prompt and of what the tools tell the model")
    reasoning_effort: Effort | None = Field(
        description="How hard the model is asked to think. Null for voice"
    )
    reasoning_rule: str | None = Field(description="The rule that chose the effort")
    pinned: bool = Field(description="Whether the next turn will get the same model")
    request: dict[str, Any] = Field(description="The body for OpenRouter, or for voice Ultravox")
    has_memory: bool = Field(False, exclude=True)


class Pinning:
    def __init__(self, store: Store, agents: Agents, pools: Pools, trials: Trials) -> None:
        self._trials = trials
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
        dedicated = (
            agents.profile.agents[name].dedicated_models.get(turn.modality or "") if mode == "chat" else None
        )
        choices = self._choices(name, mode, [] if dedicated else pool.models)
        prompt = choices.on_trial if choices.trial and choices.trial.draws(id) else choices.usual
        model = dedicated or pool.pick(id)
        context = Context.model_construct(
            conversation_id=id, agent=name, user=turn.user, model=model, prompt_version=prompt.version
        )
        pinned = has_memory = False
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(STORE_SECONDS):
                context, prompt, has_memory = await self._pin(context, choices, is_served)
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
        """Once someone is on it, since calls that were refused would make a model look better."""
        if context.agent in self._agents.profile.agents:
            await self._pin(context, self._choices(str(context.agent), "voice", []), is_served=True)

    async def old_prompts(self) -> list[str]:
        """The versions that are no longer deployed, and that live conversations still have."""
        tried = (prompt for trial in self._agents.trials.values() for prompt in trial.prompts.values())
        return await pins.old_prompts(
            self._store, {each.version for each in (*self._agents.prompts.values(), *tried)}
        )

    def _choices(self, agent: str, mode: Mode, pool: list[str]) -> pins.Choices:
        trials, usual = self._trials, self._agents.prompts[agent, mode]
        stopped = trials.stopped(agent)
        stopped_prompt = stopped.prompts.get(mode) if stopped else None
        return pins.Choices(mode, pool, usual, trials.running(agent), trials.stops, stopped_prompt)

    async def _pin(
        self, wanted: Context, choices: pins.Choices, is_served: bool
    ) -> tuple[Context, Prompt, bool]:
        store, is_new = self._store, True
        pinned = await pins.pin(store, wanted, choices, keep_prompt=True, is_served=is_served)
        prompt = choices.usual if pinned.deployed == choices.usual.version else choices.on_trial
        new_variants = [variant for variant in pinned.new_variants if variant.trait == "model"]
        if (version := str(pinned.context.prompt_version)) != prompt.version:
            prompt = _with_deployed_tools(await pins.read_prompt(store, version), prompt)
            if is_new := prompt.version != version:
                choices = choices._replace(usual=prompt, trial=None)
                pinned = await pins.pin(store, wanted, choices, keep_prompt=False, is_served=is_served)

        context, transaction = pinned.context, Transaction(store)
        for user_id in ids_of(context.user):
            users.add_conversation(transaction, user_id, Conversation("chat", str(context.conversation_id)))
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
