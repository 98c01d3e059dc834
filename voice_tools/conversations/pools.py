"""The pools in force: the deployed ones, unless an operator has overridden them."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from griot.config.context import Mode
from griot.config.log import log
from griot.config.pool import Pool
from griot.config.profile import Profile, WrongField
from griot.config.schema import PoolText
from griot.notifications.clock import now
from griot.notifications.storage.store import Store, in_time
from griot.notifications.storage.transaction import Transaction, transact

FOLLOW_SECONDS = 2


class Override(BaseModel):
    pool: Annotated[PoolText, Field(min_length=3)]
    at: datetime
    by: str
    withdrawn: str | None = None
    earlier: "Override | None" = None
    """The one that a withdrawal was made from, and that undoing it brings back."""


def _slot(agent: str, mode: Mode) -> str:
    return f"{agent}:{mode}"


def _decode(text: str | None) -> Override | None:
    try:
        return Override.model_validate_json(text) if text else None
    except ValueError:
        log.error("state.unreadable", extra={"state": Override.__name__})
        return None


class PoolView(BaseModel):
    agent: str
    channel: Mode
    pool: str
    deployed: str
    overridden_at: datetime | None
    overridden_by: str | None
    earlier: str | None = Field(description="The override that was in force before a withdrawal")
    dedicated: dict[str, str] = Field(description="The models for image and audio turns, whatever the pool")

    @property
    def parsed(self) -> Pool:
        return Pool.parse(self.pool)

    @property
    def out_of_reach(self) -> str:
        """A warning for whoever overrides the pool, or an empty string."""
        if self.channel == "voice":
            return (
                "Calls from an agent that griot ultravox sync made keep the deployed pool's heaviest model."
            )
        modalities: dict[str, list[str]] = {}
        for modality, model in self.dedicated.items():
            modalities.setdefault(model, []).append(modality)
        kept = [f"{model} still serves {' and '.join(each)} turns." for model, each in modalities.items()]
        return " ".join([*kept, "Changing that takes a deploy."]) if kept else ""


class Pools:
    """Each process keeps the overrides that it last read, so that they hold while Redis is away."""

    def __init__(self, store: Store, profile: Profile) -> None:
        self._store = store
        self._profile = profile
        self._overrides: dict[str, Override] = {}
        self._parsed: dict[str, Pool] = {}

    def current(self, agent: str, mode: Mode) -> Pool:
        """Raises WrongField."""
        deployed = self._profile.pool(agent, mode)
        return self._parsed.get(_slot(agent, mode), deployed)

    def of_mode(self, mode: Mode) -> dict[str, Pool]:
        """The current pool of each agent that serves the mode."""
        return {
            name: self.current(name, mode)
            for name, each in self._profile.agents.items()
            if mode in each.pools
        }

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(FOLLOW_SECONDS)
            await self.refresh_if_possible()

    async def refresh_if_possible(self) -> None:
        await in_time(self._refresh())

    async def show(self) -> list[PoolView]:
        await self._refresh()
        return [
            self._view(name, mode) for name, agent in self._profile.agents.items() for mode in agent.pools
        ]

    async def set(self, agent: str, mode: Mode, pool: str, by: str) -> PoolView:
        """Like the other changes, it raises WrongField."""
        return await self._change(
            agent, mode, by, lambda *_: Override(pool=str(Pool.parse(pool)), at=now(), by=by)
        )

    async def withdraw(self, agent: str, mode: Mode, model: str, by: str, *, at_once: bool) -> PoolView:
        """Give a model no new conversations. With `at_once`, also move those that it has."""

        def edit(before: Override | None, deployed: Pool) -> Override | None:
            pool = str((Pool.parse(before.pool) if before else deployed).without(model, now=at_once))
            earlier = before.earlier if before and before.withdrawn == model else before
            return Override(pool=pool, at=now(), by=by, withdrawn=model, earlier=earlier)

        return await self._change(agent, mode, by, edit)

    async def undo(self, agent: str, mode: Mode, by: str) -> PoolView:
        """Take back the latest withdrawal, or else the override."""
        return await self._change(agent, mode, by, lambda before, _: before.earlier if before else None)

    async def reset(self, agent: str, mode: Mode, by: str) -> PoolView:
        return await self._change(agent, mode, by, lambda *_: None)

    async def _change(
        self, agent: str, mode: Mode, by: str, edit: Callable[[Override | None, Pool], Override | None]
    ) -> PoolView:
        agent = self._profile.agent_name(agent)
        deployed, slot = self._profile.pool(agent, mode), _slot(agent, mode)

        async def change(transaction: Transaction) -> None:
            before = _decode(await transaction.read(transaction.keys.pools, slot))
            try:
                override = edit(before, deployed)
            except ValueError as error:
                raise WrongField("pool", str(error)) from None
            if override:
                transaction.write(
                    "HSET", transaction.keys.pools, slot, override.model_dump_json(exclude_none=True)
                )
            else:
                transaction.write("HDEL", transaction.keys.pools, slot)

        await transact(self._store, change, replicated=True)
        await self._refresh()
        view = self._view(agent, mode)
        log.info("pool.changed", extra={"agent": agent, "channel": mode, "pool": view.pool, "by": by})
        return view

    async def _refresh(self) -> None:
        stored = await self._store.fields(self._store.keys.pools)
        self._overrides = {slot: override for slot, text in stored.items() if (override := _decode(text))}
        self._parsed = {slot: Pool.parse(each.pool) for slot, each in self._overrides.items()}

    def _view(self, agent: str, mode: Mode) -> PoolView:
        override = self._overrides.get(_slot(agent, mode))
        return PoolView(
            agent=agent,
            channel=mode,
            pool=str(self.current(agent, mode)),
            deployed=str(self._profile.pool(agent, mode)),
            overridden_at=override.at if override else None,
            overridden_by=override.by if override else None,
            earlier=override.earlier.pool if override and override.earlier else None,
            dedicated=self._profile.agents[agent].dedicated_models if mode == "chat" else {},
        )
