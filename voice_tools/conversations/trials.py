"""Trying another prompt on a share of an agent's new conversations, and stopping that without a deploy."""

import asyncio
from collections import Counter
from datetime import date, datetime

from pydantic import BaseModel, Field

from griot.config.context import Mode
from griot.config.log import log
from griot.config.profile import WrongField
from griot.notifications.figures import counts, variants
from griot.notifications.figures.counts import Cohort, Counts, Rate
from griot.notifications.figures.variants import Variant
from griot.notifications.storage.store import Store, in_time
from griot.notifications.storage.transaction import Transaction, transact
from griot.voice_tools.conversations.agents import Agents, Trial

FOLLOW_SECONDS = 1


class Stop(BaseModel):
    at: datetime
    by: str


class Side(Rate):
    prompt_version: str


class Comparison(BaseModel):
    channel: Mode
    days: list[date] = Field(
        description=f"Those of the last {variants.DAYS} on which the trial had conversations"
    )
    trial: Side
    usual: Side


class TrialView(BaseModel):
    agent: str
    version: str = Field(description="Of the trial's own blocks. A stop applies to this")
    share: float
    stopped: Stop | None
    comparisons: list[Comparison]


class Trials:
    """Each process keeps the stops that it last read, so that they hold while Redis is away.

    One that has not yet read them runs no trial.
    """

    def __init__(self, store: Store, agents: Agents) -> None:
        self._store = store
        self._agents = agents
        self.stops: dict[str, Stop] = {}
        """By the version of their trial."""
        self._knows_stops = False

    def running(self, agent: str) -> Trial | None:
        trial = self._agents.trials.get(agent)
        return trial if trial and self._knows_stops and trial.version not in self.stops else None

    def stopped(self, agent: str) -> Trial | None:
        trial = self._agents.trials.get(agent)
        return trial if trial and trial.version in self.stops else None

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(FOLLOW_SECONDS)
            await self.refresh_if_possible()

    async def refresh_if_possible(self) -> None:
        await in_time(self._refresh())

    async def show(self) -> list[TrialView]:
        await self._refresh()
        daily = await counts.daily(self._store, variants.DAYS) if self._agents.trials else {}
        return [self._view(agent, daily) for agent in self._agents.trials]

    async def set_stopped(self, agent: str, is_stopped: bool, by: str, version: str | None = None) -> bool:
        """Whether that changed anything. `version` is that which the person saw. Raises WrongField."""
        agent = self._agents.profile.agent_name(agent)
        if not (trial := self._agents.trials.get(agent)):
            raise WrongField("agent", f"{agent} has no trial in the profile")
        if version not in (None, trial.version):
            raise WrongField(
                "version", "the trial has been edited, or a deploy is under way. Look at it again"
            )

        async def change(transaction: Transaction) -> bool:
            key = transaction.keys.stopped_trials
            if bool(await transaction.read(key, trial.version)) == is_stopped:
                return False
            if is_stopped:
                transaction.write(
                    "HSET", key, trial.version, Stop(at=transaction.at, by=by).model_dump_json()
                )
            else:
                transaction.write("HDEL", key, trial.version)
                for mode, prompt in trial.prompts.items():
                    variants.start_afresh(transaction, Variant(agent, mode, "prompt_version", prompt.version))
            return True

        if has_changed := await transact(self._store, change, replicated=True):
            log.info("trial.%s", "stopped" if is_stopped else "resumed", extra={"agent": agent, "by": by})
        await self._refresh()
        return has_changed

    async def stop_if_it_is(self, variant: Variant) -> bool:
        """For the alarm. Whether the variant is a trial's prompt."""
        trial = self._agents.trials.get(variant.agent)
        if not (trial and (prompt := trial.prompts.get(variant.mode)) and prompt.version == variant.value):
            return False
        if await self.set_stopped(variant.agent, True, by="alarm"):
            # An earlier version of the trial may have had this prompt, and spent its alarm.
            await self._store.delete(self._store.keys.alarm(*variant, days=variants.DAYS))
        return True

    async def _refresh(self) -> None:
        stored = await self._store.fields(self._store.keys.stopped_trials)
        self.stops = {version: Stop.model_validate_json(text) for version, text in stored.items()}
        self._knows_stops = True

    def _view(self, agent: str, daily: dict[Cohort, Counts]) -> TrialView:
        trial, own = (
            self._agents.trials[agent],
            {key: each for key, each in daily.items() if key.agent == agent},
        )

        def side(version: str, days: list[date]) -> Side:
            found = (each for key, each in own.items() if key.prompt_version == version and key.day in days)
            return Side(prompt_version=version, **dict(counts.rate(sum(found, Counter()))))

        def compare(mode: Mode, version: str) -> Comparison:
            days = sorted(
                {
                    key.day
                    for key, each in own.items()
                    if key.prompt_version == version and each["conversations"]
                }
            )
            usual = self._agents.prompts[agent, mode].version
            return Comparison(channel=mode, days=days, trial=side(version, days), usual=side(usual, days))

        return TrialView(
            agent=agent,
            version=trial.version,
            share=trial.share,
            stopped=self.stops.get(trial.version),
            comparisons=[compare(mode, prompt.version) for mode, prompt in trial.prompts.items()],
        )
