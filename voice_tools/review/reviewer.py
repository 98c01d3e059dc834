"""Reviewing a conversation before and after the model speaks, and once it has ended."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any, Protocol

from pydantic import BaseModel, Field

from griot.config.context import read_flat
from griot.config.log import log
from griot.config.pace import Pace
from griot.config.profile import Profile, fill
from griot.config.review import Rule, Topic
from griot.config.schema import Source
from griot.notifications.delivery.failures import Failures
from griot.notifications.delivery.submit import Intake
from griot.notifications.reports.report import Statement, as_text
from griot.notifications.reports.turns import (
    Turn,
    last_joined,
    last_turns,
    last_user_index,
)
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import STORE_SECONDS, StoreError, in_time
from griot.voice_tools.conversations import sessions
from griot.voice_tools.conversations.agents import chat_history
from griot.voice_tools.conversations.sessions import Session
from griot.voice_tools.conversations.transcript import Transcript, parsed
from griot.voice_tools.review.automatic import AutomaticReports
from griot.voice_tools.review.distress import Distress, Reporter, distinct, read_distress, report_distress
from griot.voice_tools.review.judge import Finding, Judge, Judgement, Verdict

CHAT_TURNS = 10
CALL_TURNS = 1000
JUDGE_SECONDS = 0.7
"""A backend may give up on Griot after 0.9."""


class FiledFinding(BaseModel):
    rule: Rule = Field(description="The review rule that found it")
    report_id: str | None = Field(
        description="Null while a complaint's grace period runs, and past the hourly cap"
    )


class Reviewed(BaseModel):
    findings: list[FiledFinding] = Field(description="What the profile's review rules found in these turns")
    retry: str | None = Field(
        description="If set, do not show the reply: ask the model again, with this text"
    )


class ToolReader(Protocol):
    """What the toolbox knows of reading a tool's arguments."""

    reads_distress: bool

    async def read(self, tool_name: str, request: Mapping[str, Any]) -> Distress | None: ...

    def secret_arguments(self, tool_name: str) -> Collection[str]: ...


class Reviewer:
    def __init__(
        self, intake: Intake, judge: Judge, toolbox: ToolReader, state: Reporter, failures: Failures
    ) -> None:
        self._profile = intake.notifier.profile
        self._store = intake.notifier.store
        self._toolbox = toolbox
        self.secret_arguments = toolbox.secret_arguments
        self._state = state
        self._finds_complaints = "complaint" in self._profile.review.rules
        self._judge = judge
        self.failures = failures
        self.reports = AutomaticReports(intake)
        self.has_rules = toolbox.reads_distress or bool(self._profile.review.rules)

    async def warm_up(self) -> None:
        """Read the rules, then index them on a thread, so that the process is ready sooner."""
        topics: list[Topic] = ["distress"] if self._toolbox.reads_distress else []
        if self._finds_complaints:
            topics.append("complaint")
        for topic in topics:
            if phrases := self._profile.wording.phrases.get(topic):
                await asyncio.to_thread(phrases.find, "1")
        await self._judge.warm_up()

    @asynccontextmanager
    async def listening(
        self, conversation: Conversation, request: Mapping[str, Any]
    ) -> AsyncIterator[list[Turn]]:
        """Report a config request's distress once it has stored who the user is, or has been refused."""
        history, found = await chat_history(request.get("turns"), as_text(request.get("message"))), None
        if self._toolbox.reads_distress:
            found = await read_distress(self._profile, history, [request.get("subject")], ends_now=True)
        try:
            yield history
        finally:
            if found:
                await report_distress(
                    self._state, self._profile, found, conversation, named=read_flat(request)
                )

    async def before_reply(
        self, conversation: Conversation, agent: str, history: Sequence[Turn], *, has_memory: bool
    ) -> Verdict | None:
        """The verdict on the user's last message. Files what that message calls for. Never fails."""
        if history and history[-1].role == "user":
            turns = last_joined(history, CHAT_TURNS)
            with suppress(Exception), self.failures.watching_review("chat"):
                return await self._before_reply(conversation, agent, turns, has_memory)
        return None

    async def _before_reply(
        self, conversation: Conversation, agent: str, turns: Sequence[Turn], has_memory: bool
    ) -> Verdict | None:
        """This is every chat turn, so the session is read only if it has a use."""
        session = await in_time(sessions.read(self._store, conversation)) if has_memory else None
        memory = session.memory if session else {}
        judged = await self._in_time(self._judge.before_reply(turns, memory, agent))
        with suppress(StoreError, TimeoutError):
            if findings := await self._findings(turns, judged, since=len(turns) - 1):
                session = session if has_memory else await in_time(sessions.read(self._store, conversation))
                await self.reports.file(conversation, session, turns, findings, waiting=True)
            for name, value in judged.remember.items():
                async with asyncio.timeout(STORE_SECONDS):
                    await sessions.remember(self._store, conversation, name, value)
        return judged.verdict

    async def after_reply(self, conversation: Conversation, history: Sequence[Turn]) -> Reviewed:
        """Without Redis, the findings and the retry still come, and reports are sent directly."""
        found = []
        if self._toolbox.reads_distress and (distress := await read_distress(self._profile, history)):
            await report_distress(self._state, self._profile, distress, conversation)
            found.append(FiledFinding(rule="distress", report_id=distress.report_id))
        turns = last_joined(history, CHAT_TURNS)
        session = await in_time(sessions.read(self._store, conversation))
        memory = session.memory if session else {}
        judged = await self._in_time(self._judge.after_reply(turns, memory))
        # An earlier complaint had its own grace period.
        findings = await self._findings(turns, judged, since=last_user_index(turns))
        ids = await self.reports.file(conversation, session, turns, findings, waiting=True)
        found += [FiledFinding(rule=rule, report_id=id) for rule, id in ids.items()]
        return Reviewed(findings=found, retry=judged.retry)

    async def distress_in(self, transcript: Transcript) -> Distress | None:
        """Its tool calls are read too, since a flag may never have reached us."""
        if not self._toolbox.reads_distress:
            return None
        found = await read_distress(self._profile, transcript.turns)
        for exchange in transcript.exchanges:
            arguments = parsed(exchange.arguments)
            if isinstance(arguments, dict) and (more := await self._toolbox.read(exchange.name, arguments)):
                found = found or Distress(turns=last_turns(transcript.turns, self._profile.reports.turns))
                found.statements += [each._replace(from_history=True) for each in more.statements]
        return replace(found, statements=distinct(found.statements)) if found and found.statements else None

    async def distress_in_summary(self, call_summary: str) -> Distress | None:
        if not (self._toolbox.reads_distress and await read_distress(self._profile, [], [call_summary])):
            return None
        text = fill(self._profile.labels.distress_summary, quote=f"“{call_summary}”")
        return Distress([Statement(text, flagged=True, from_history=True)])

    async def report(
        self, found: Distress, conversation: Conversation, session: Session, source: Source | None
    ) -> None:
        """Distress that a reading has found. Its report asks for no further reading."""
        session = replace(session, events={})
        await report_distress(self._state, self._profile, found, conversation, source=source, session=session)

    async def findings_in(
        self, conversation: Conversation, session: Session, turns: Sequence[Turn]
    ) -> dict[Rule, Finding]:
        """At its end. A chat's complaints were dealt with as they were made."""
        judged = await self._judge.after_call(turns, session.memory)
        return await self._findings(turns, judged, since=len(turns) if conversation.mode == "chat" else 0)

    def told_to_model(self, verdict: Verdict) -> str:
        sentence = getattr(self._profile.review.say, "step" if verdict.may_be_a_step else verdict.status)
        return fill(sentence, computation=verdict.computation)

    async def _in_time(self, judging: Awaitable[Judgement]) -> Judgement:
        """A user is waiting, and is better served with no verdict than with a late one."""
        try:
            async with asyncio.timeout(JUDGE_SECONDS):
                return await judging
        except TimeoutError:
            log.warning("review.late")
            self.failures.review_failed("chat", "timeout", None)
            return Judgement()

    async def _findings(
        self, turns: Sequence[Turn], judged: Judgement, since: int = 0
    ) -> dict[Rule, Finding]:
        """Each rule's first finding. A complaint counts from the turn numbered `since`."""
        firsts = {
            each.rule: each for each in reversed(judged.findings) if each.rule in self._profile.review.rules
        }
        if self._finds_complaints and (complaint := await first_complaint(self._profile, turns, since)):
            firsts["complaint"] = complaint
        return firsts


async def first_complaint(profile: Profile, turns: Sequence[Turn], since: int = 0) -> Finding | None:
    pace = Pace()
    for index, turn in enumerate(turns[since:], since):
        previous = turns[index - 1].text if index else ""
        if turn.role == "user" and (clause := profile.wording.find("complaint", turn.text, previous)):
            return Finding("complaint", clause, index)
        await pace.give_way()
    return None
