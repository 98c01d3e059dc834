"""Running tools offline, through the code that serves them: no Redis, and nobody is paged."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
from pydantic_core import to_jsonable_python

from griot.config.context import Context, Mode
from griot.config.env import Env
from griot.config.profile import load_profile
from griot.config.settings import KeySettings, Settings
from griot.notifications.channels.twilio import Twilio
from griot.notifications.clock import now
from griot.notifications.delivery import joining
from griot.notifications.figures.counts import Measure
from griot.notifications.reports.kinds import SAFEGUARDING
from griot.notifications.reports.report import Report, fingerprint
from griot.notifications.reports.submission import Submission, Submitted, past_limit, with_policy
from griot.notifications.safeguarding.submission import DistressSubmission
from griot.notifications.storage.keys import Conversation, Keys
from griot.notifications.storage.quota import Duplicate, LimitReached, LocalQuotas, Quota
from griot.notifications.storage.store import Store
from griot.voice_tools.conversations.agents import Agents
from griot.voice_tools.conversations.sessions import Session
from griot.voice_tools.runtime.loading import load_toolbox
from griot.voice_tools.runtime.reply import Reply
from griot.voice_tools.runtime.runner import Runner
from griot.voice_tools.runtime.runs import Runs
from griot.voice_tools.runtime.toolbox import Toolbox
from griot.voice_tools.runtime.uses import Edit

T = TypeVar("T")


class OfflineCall:
    """A call or chat in memory. `reports` has what would have been sent, and `errors` what tools raised."""

    def __init__(
        self,
        toolbox: Toolbox,
        context: Context | None = None,
        mode: Mode = "voice",
        http: httpx.AsyncClient | None = None,
    ) -> None:
        self.keys = Keys(KeySettings())
        self.http = http
        self.store: Store | None = None
        self.twilio: Twilio | None = None
        self.reports: list[Report] = []
        self.errors: list[Exception] = []
        self.counts: Counter[Measure] = Counter()
        self._toolbox = toolbox
        self._conversation = Conversation(mode, "offline")
        self._context = context or Context()
        self._memory: dict[str, str] = {}
        self._said: dict[str, str] = {}
        self._quotas = LocalQuotas()
        self._runner = Runner(toolbox, self, Runs(None))

    @classmethod
    def of(
        cls,
        profile: str | Path,
        *,
        user: Mapping[str, object] | None = None,
        channel: Mode = "voice",
        settings: Mapping[str, str] | None = None,
        http: httpx.AsyncClient | None = None,
    ) -> Self:
        """A call under a profile's name or folder. Forwarded tools need `http`, and their secret set."""
        env = Env({**(settings or {}), "GRIOT_PROFILE": str(profile)})
        toolbox = load_toolbox(load_profile(env), env, groups=[SAFEGUARDING])
        env.check()
        return cls(toolbox, Context.model_validate({"user": user}), channel, http)

    async def use(self, tool: str, /, **arguments: Any) -> Reply:
        """Call a tool as the model would. Raises KeyError if there is no such tool."""
        arguments = to_jsonable_python(arguments)
        return await self._runner.run(self._toolbox.tools[tool], self._conversation, arguments, now())

    async def session(self, conversation: Conversation) -> Session:
        return Session(self._context, self._memory)

    async def is_withheld(self, session: Session, conversation: Conversation) -> bool:
        return True  # Nothing marks an offline call, so distress cannot be ruled out.

    async def recall(self, conversation: Conversation, name: str) -> str:
        return self._memory.get(name, "")

    async def edit(
        self, conversation: Conversation, decide: Callable[[Edit], T], since: datetime | None = None
    ) -> T:
        decided = decide(edit := Edit(conversation, dict(self._memory)))
        if edit.spent:
            self._quotas.spend([edit.spent], edit.spent.member)
        for tool, use_id in edit.refunds:
            self._quotas.refund(Quota(self.keys.tool_limit(tool, conversation), use_id, 0, 0))
        self._memory = {
            name: value for name, value in (self._memory | edit.writes).items() if value is not None
        }
        return decided

    async def count(self, measures: Sequence[Measure], context: Context) -> None:
        self.counts.update(measures)

    async def submit(self, submission: Submission) -> Submitted:
        if isinstance(submission, DistressSubmission):
            return self._submit_distress(submission)
        profile, report = self._toolbox.profile, submission.report
        limited = with_policy(submission, profile, self.keys)
        try:
            self._spend(limited)
        except Duplicate as duplicate:
            earlier = next(each for each in self.reports if each.id == duplicate.original)
            if joining.repeats(profile, submission, earlier.id, earlier):
                return Submitted("duplicate", earlier.id)
            return await self.submit(replace(submission, after=earlier.id))
        self.reports.append(limited.report)
        return Submitted("reported", report.id)

    def _spend(self, submission: Submission) -> None:
        try:
            self._quotas.spend(submission.quotas, submission.report.id)
        except LimitReached as limited:
            if not (critical := past_limit(submission, limited.quota, self.keys)):
                raise
            self._quotas.spend(critical.quotas, submission.report.id)

    def _submit_distress(self, submission: DistressSubmission) -> Submitted:
        """Each call with new statements gives a report, where the service would add to one."""
        new = [each for each in submission.statements if fingerprint(each.text) not in self._said]
        if not new:
            return Submitted(
                "duplicate", next((self._said[fingerprint(e.text)] for e in submission.statements), "")
            )
        self.reports.append(report := replace(submission, statements=new).opened(self._toolbox.profile))
        self._said |= {fingerprint(each.text): report.id for each in new}
        return Submitted("reported", report.id)

    def note_failure(self, tool: str, error: Exception) -> None:
        self.errors.append(error)


class OfflineAgents(Agents):
    """For the commands that need no Redis."""

    def __init__(self, toolbox: Toolbox, settings: Settings) -> None:
        super().__init__(toolbox, settings)
        self.toolbox = toolbox
