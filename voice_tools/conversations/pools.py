"""The pools in force: the deployed ones, unless an operator has overridden them."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Annotated, cast

from pydantic import BaseModel, Field

from griot.config.context import Mode
from griot.config.log import log
from griot.config.pool import Pool
from griot.config.profile import Profile, WrongField
from griot.config.schema import PoolText
from griot.notifications.clock import later, now
from griot.notifications.storage.actions import UNDONE, Action
from griot.notifications.storage.store import Store, in_time
from griot.notifications.storage.transaction import Transaction, transact

FOLLOW_SECONDS = 2
WITHDRAWAL = "withdrawal"
"""A kind of change. Its subject is `<agent>:<mode>`, and its value the time of its override."""


class Override(BaseModel):
    pool: Annotated[PoolText, Field(min_length=3)]
    at: datetime
    """It also tells it from the earlier ones."""
    by: str
    withdrawn: str | None = None
    earlier: "Override | None" = None
    """The one that a withdrawal was made from."""

    @property
    def before_withdrawal(self) -> "Override | None":
        """A model may be withdrawn in two steps: from new conversations, then from all."""
        is_second_step = self.earlier and self.earlier.withdrawn == self.withdrawn
        return self.earlier.before_withdrawal if self.earlier and is_second_step else self.earlier

    @property
    def withdrawals(self) -> list[str]:
        """The models that it and the earlier ones withdrew."""
        return [*(self.earlier.withdrawals if self.earlier else []), *filter(None, [self.withdrawn])]


def _without(made_at: datetime, override: Override | None, deployed: Pool) -> Override | None:
    """As if the override made at that time had never been. The later withdrawals still hold."""
    if not override or override.at == made_at:
        return override.earlier if override else None
    earlier, model = _without(made_at, override.earlier, deployed), override.withdrawn
    if earlier == override.earlier:
        return override
    pool = Pool.parse(earlier.pool) if earlier else deployed
    if not model or model not in pool.models:
        return earlier
    pool = pool.without(model, now=model not in Pool.parse(override.pool).models)
    return override.model_copy(update={"pool": str(pool), "earlier": earlier})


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
    withdrawn: list[str] = Field(description="The models that have been withdrawn from it")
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

    async def withdraw(
        self, agent: str, mode: Mode, model: str, by: str, *, at_once: bool, action: Action | None = None
    ) -> PoolView:
        """Give a model no new conversations. With `at_once`, also move those that it has."""

        def edit(before: Override | None, deployed: Pool) -> Override | None:
            current = Pool.parse(before.pool) if before else deployed
            if (pool := current.without(model, now=at_once)) == current:
                return before
            at = max(now(), later(0.001, before.at)) if before else now()
            return Override(pool=str(pool), at=at, by=by, withdrawn=model, earlier=before)

        return await self._change(agent, mode, by, edit, action, WITHDRAWAL)

    async def undo(
        self, agent: str, mode: Mode, by: str, made_at: datetime | None = None, action: Action | None = None
    ) -> PoolView:
        """Take back the latest withdrawal, or else the override. With `made_at`, only if that is its time."""

        def edit(before: Override | None, deployed: Pool) -> Override | None:
            return before.before_withdrawal if before and made_at in (None, before.at) else before

        return await self._change(agent, mode, by, edit, action, UNDONE)

    async def take_back(self, action: Action, by: str) -> PoolView:
        """The withdrawal that this action made, and no other."""
        [(slot, at)] = (await action.changes(WITHDRAWAL)).items()
        agent, _, mode = slot.rpartition(":")
        edit = partial(_without, datetime.fromisoformat(at))
        return await self._change(agent, cast(Mode, mode), by, edit, action, UNDONE)

    async def reset(self, agent: str, mode: Mode, by: str) -> PoolView:
        return await self._change(agent, mode, by, lambda *_: None)

    async def _change(
        self,
        agent: str,
        mode: Mode,
        by: str,
        edit: Callable[[Override | None, Pool], Override | None],
        action: Action | None = None,
        kind: str = "",
    ) -> PoolView:
        agent = self._profile.agent_name(agent)
        deployed, slot = self._profile.pool(agent, mode), _slot(agent, mode)

        async def change(transaction: Transaction) -> None:
            before = _decode(await transaction.read(transaction.keys.pools, slot))
            try:
                override = edit(before, deployed)
            except ValueError as error:
                raise WrongField("pool", str(error)) from None
            if action and override != before:
                made_at = override.at.isoformat() if override else ""
                action.add_change(transaction, kind, slot, made_at, can_undo=kind == WITHDRAWAL)
            if override:
                transaction.write(
                    "HSET", transaction.keys.pools, slot, override.model_dump_json(exclude_none=True)
                )
            else:
                transaction.write("HDEL", transaction.keys.pools, slot)

        if not (action and await action.changes(kind)):  # An attempt that was cut off may have made it.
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
            earlier=earlier.pool if override and (earlier := override.before_withdrawal) else None,
            withdrawn=list(dict.fromkeys(override.withdrawals)) if override else [],
            dedicated=self._profile.agents[agent].dedicated_models if mode == "chat" else {},
        )
