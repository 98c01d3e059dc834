"""Everything that a process needs, built from a checked configuration. Building opens no connection."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import assert_never

from griot.app.configuration import Configuration
from griot.app.durability import Durability
from griot.app.http.ignored import IgnoredNames
from griot.app.http.refusals import Refusals
from griot.app.metrics import Metrics
from griot.app.roles import Roles
from griot.config.log import log
from griot.notifications.channels.clients import Clients
from griot.notifications.delivery.attempt import deliver
from griot.notifications.delivery.failures import Failures
from griot.notifications.delivery.housekeeping import run_housekeeping, send_reminders
from griot.notifications.delivery.receipts import check_receipt
from griot.notifications.delivery.submit import Intake
from griot.notifications.delivery.warnings import SAFEGUARDING_FAILED, warn
from griot.notifications.delivery.worker import Worker
from griot.notifications.http import new_client
from griot.notifications.notifier import Notifier
from griot.notifications.reports.people import Person
from griot.notifications.signing import Links, Signer
from griot.notifications.storage import jobs
from griot.notifications.storage.store import Store
from griot.voice_tools.conversations.agents import Agents, NotConfigured
from griot.voice_tools.conversations.alarm import compare_variants
from griot.voice_tools.conversations.chats import Chats
from griot.voice_tools.conversations.erasure import Erased, erase_user
from griot.voice_tools.conversations.export import UserData, export_user
from griot.voice_tools.conversations.pinning import Pinning
from griot.voice_tools.conversations.pools import Pools
from griot.voice_tools.conversations.recorder import Recorder
from griot.voice_tools.conversations.trials import Trials
from griot.voice_tools.conversations.users import User, holdings, identify
from griot.voice_tools.review.analysis.analyst import Analyst
from griot.voice_tools.review.ending import Endings
from griot.voice_tools.review.on_demand import read_before_erasure
from griot.voice_tools.review.reading import Reader
from griot.voice_tools.review.reviewer import Reviewer
from griot.voice_tools.runtime.extension import judge_of
from griot.voice_tools.runtime.jobs import ToolJobs
from griot.voice_tools.runtime.late import LateResults
from griot.voice_tools.runtime.lookup import Lookup
from griot.voice_tools.runtime.runner import Runner
from griot.voice_tools.runtime.runs import Runs
from griot.voice_tools.runtime.state import RedisToolState
from griot.voice_tools.telephone.callers import caller_ids
from griot.voice_tools.telephone.connecting import Telephone
from griot.voice_tools.telephone.keeper import Keeper
from griot.voice_tools.telephone.outbound import Dialler
from griot.voice_tools.ultravox.client import Ultravox
from griot.voice_tools.ultravox.creation import Creator
from griot.voice_tools.ultravox.erasure import delete_calls, delete_held

DRAIN_SECONDS = 25
"""More than a send may take, less than the 30 s that Procfile hosts allow after SIGTERM."""


class Service:
    def __init__(self, configuration: Configuration) -> None:
        self.settings = settings = configuration.settings
        self.profile = configuration.profile
        self.toolbox = configuration.toolbox
        self.warnings = configuration.warnings

        self.http = new_client()
        self.store = Store(configuration.storage)
        self.durability = Durability(self.store)
        self.clients = Clients(self.http, settings.public_url)
        for destination in configuration.destinations:
            destination.prepare(self.clients)
        self.twilio = self.clients.twilio(configuration.twilio) if configuration.twilio else None
        self.ultravox = Ultravox(settings, self.http)

        self.notifier = Notifier(
            self.store, self.profile, Links(settings), configuration.destinations, self.clients
        )
        self.roles = Roles(settings, configuration.destinations)
        self.intake = Intake(self.notifier)
        self.failures = Failures(self.intake)
        self.refusals = Refusals(self.store, self.failures)
        self.tool_state = RedisToolState(self.intake, self.failures, self.twilio)
        self.reviewer = Reviewer(
            self.intake, judge_of(self.profile), self.toolbox, self.tool_state, self.failures
        )
        model = configuration.analysis
        self.recorder = Recorder(Chats(self.store, self.profile, bool(model and self.profile.analysis.chats)))
        late = LateResults(self.ultravox, self.recorder, self.intake)
        self.runs = Runs(late)
        self.runner = Runner(self.toolbox, self.tool_state, self.runs)
        self.tool_jobs = ToolJobs(self.toolbox, self.tool_state, self.runs, late)
        self.analyst = Analyst(model, self.intake, self.failures) if model else None
        self.reader = Reader(self.intake, self.ultravox, self.reviewer, self.analyst)
        self.endings = Endings(self.intake, self.ultravox, self.reader, self.failures)
        self.agents = Agents(self.toolbox, settings)
        self.pools = Pools(self.store, self.profile)
        self.trials = Trials(self.store, self.agents)
        self.pinning = Pinning(self.store, self.agents, self.pools, self.trials)
        self.creator = Creator(self.intake, self.pinning, self.ultravox)
        lookup, dial_from = Lookup(self.toolbox, self.tool_state, self.runs), configuration.dialling.dial_from
        self.telephone = Telephone(
            settings, self.store, self.agents, self.creator, Keeper(self.creator), lookup, dial_from
        )
        self.dialler = Dialler(configuration.dialling, self.telephone, self.twilio) if self.twilio else None
        self.report_tokens = Signer(settings.signing_key, "report-token", settings.report_token_seconds)
        self.metrics = Metrics()
        self.ignored = IgnoredNames()
        self.worker: Worker | None = None
        self._working: asyncio.Task[None] | None = None
        self._background: list[asyncio.Task[None]] = []

    @asynccontextmanager
    async def running(self, *, worker: bool = True, web: bool = True) -> AsyncIterator[None]:
        """Every process starts and ends here. On the way out, it finishes the sends in hand."""
        for warning in self.warnings:
            log.warning("settings.warning", extra={"detail": warning})
        async with aclosing(self):
            self._background.append(asyncio.create_task(self.durability.watch()))
            if web:
                await asyncio.gather(self.pools.refresh_if_possible(), self.trials.refresh_if_possible())
                following = [self.pools.follow(), self.trials.follow(), self.reviewer.warm_up()]
                self._background += map(asyncio.create_task, following)
            if worker:
                self.worker = Worker(self.notifier, self._run_job, self.settings.heartbeat_seconds)
                self._working = asyncio.create_task(self.worker.run())
            yield

    def stop_worker(self) -> None:
        """It takes no more jobs. `aclose` waits for those in hand."""
        if self._working and not self._working.cancelling():
            self._working.cancel()

    async def export_user(self, id_or_number: str, person: Person) -> UserData | None:
        """Raises UnclearUser."""
        return await export_user(self.intake, await self._identify(id_or_number), person)

    async def erase_user(self, id_or_number: str, by: Person, *, needs_ultravox: bool = False) -> Erased:
        """Raises UnclearUser or NotRead, having erased nothing."""
        if needs_ultravox and not self.ultravox.configured:
            raise NotConfigured(
                "ULTRAVOX_API_KEY is not set, so nothing was erased; set it, or leave Ultravox out"
            )
        user = await self._identify(id_or_number)
        if self.toolbox.reads_distress or self.profile.analysis.reads_distress:
            await self.recorder.catch_up()
            for conversation in (await holdings(self.notifier, user)).conversations:
                await read_before_erasure(self.intake, self.reader, conversation)
        at_ultravox = partial(delete_calls, self.ultravox) if self.ultravox.configured else None
        return await erase_user(self.notifier, user, by, at_ultravox)

    async def _identify(self, id_or_number: str) -> User:
        return await identify(self.notifier, id_or_number, caller_ids(self.settings, id_or_number))

    async def _run_job(self, job: jobs.Job) -> None:
        match job:
            case jobs.Deliver():
                await deliver(self.notifier, job, self.intake.holder.note_sent)
            case jobs.CheckReceipt():
                await check_receipt(self.notifier, job.ref)
            case jobs.Escalate():
                await send_reminders(self.intake)
            case jobs.WarnOfDeadAlert():
                await warn(self.intake, SAFEGUARDING_FAILED, job.report_id, ref=job.report_id)
            case jobs.RunTool():
                await self.tool_jobs.run(job)
            case jobs.CheckUse():
                await self.tool_jobs.check(job)
            case jobs.EndConversation():
                await self.recorder.catch_up()
                await self.endings.run(job)
            case jobs.EndGrace():
                await self.reviewer.reports.end_grace(job.conversation_id)
            case jobs.FinishErasure():
                await delete_held(self.notifier, self.ultravox, job)
            case jobs.CompareVariants():
                await compare_variants(self.intake, self.pools, self.trials)
            case jobs.Housekeeping():
                await run_housekeeping(self.intake, self.settings.heartbeat_url)
            case _:
                assert_never(job)

    async def aclose(self) -> None:
        self.stop_worker()
        for task in self._background:
            task.cancel()

        async def finish_tools_then_reports() -> None:
            await self.runs.aclose()
            await self.intake.aclose()

        emptying = asyncio.create_task(finish_tools_then_reports())  # Beside the worker, which takes as long.
        if self._working:
            await asyncio.wait([self._working], timeout=DRAIN_SECONDS)
        await emptying
        await self.telephone.keeper.aclose()
        await self.recorder.aclose()
        await self.failures.aclose()
        await self.clients.aclose()
        await self.http.aclose()
        await self.store.aclose()
