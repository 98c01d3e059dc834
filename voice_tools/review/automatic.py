"""Filing what a review finds: once per rule and conversation, unless it joins another report."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from griot.config.context import Context
from griot.config.log import log
from griot.config.profile import fill
from griot.config.review import Rule
from griot.notifications.clock import later, now
from griot.notifications.delivery.submit import Intake
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import Report, draft, fingerprint
from griot.notifications.reports.submission import ConversationState, Submission, Submitted
from griot.notifications.reports.turns import Turn, last_turns
from griot.notifications.storage import jobs
from griot.notifications.storage.keys import HOUR, Conversation
from griot.notifications.storage.quota import LimitReached, Quota
from griot.notifications.storage.store import STORE_SECONDS, StoreError, in_time
from griot.notifications.storage.transaction import UserErased
from griot.voice_tools.conversations import sessions
from griot.voice_tools.conversations.sessions import Session
from griot.voice_tools.review.judge import Finding

_COMPLAINT = "complaint"


class _Complaint(BaseModel):
    """Kept with the conversation during its grace period."""

    at: datetime
    message: str
    """A digest, so that reviewing the same message again starts no second period."""
    clause: str
    turns: list[Turn]


class AutomaticReports:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._notifier = intake.notifier
        self._profile = intake.notifier.profile
        self._store = intake.notifier.store

    async def file(
        self,
        conversation: Conversation,
        session: Session | None,
        turns: Sequence[Turn],
        findings: Mapping[Rule, Finding],
        *,
        waiting: bool,
    ) -> dict[Rule, str | None]:
        """Each finding's report. It raises StoreError only if no user is `waiting`."""
        ids: dict[Rule, str | None] = {}
        for rule in ("answer_rejected", "complaint"):
            if rule not in findings:
                continue
            finding = findings[rule]
            end = finding.turn + 2  # With the reply to it.
            shown = last_turns(turns[:end], self._profile.reports.turns)
            ids[rule] = None
            try:
                if rule == "complaint" and conversation.mode == "chat":
                    await self._start_grace(conversation, session, finding, turns[finding.turn].text, shown)
                else:
                    ids[rule] = await self._submit(conversation, session, finding, shown, waiting=waiting)
            except (StoreError, TimeoutError):
                if not waiting:
                    raise
                log.error("review.not_filed", extra={"rule": rule, conversation.mode: conversation.id})
        return ids

    async def end_grace(self, conversation_id: str) -> None:
        """The job: file a complaint that no report has followed."""
        conversation = Conversation("chat", conversation_id)
        session = await sessions.read(self._store, conversation)
        if stored := session.memory.get(_COMPLAINT):  # Else its user was erased.
            complaint = _Complaint.model_validate_json(stored)
            finding = Finding("complaint", complaint.clause, 0)
            await self._submit(
                conversation, session, finding, complaint.turns, waiting=False, said_at=complaint.at
            )

    async def _start_grace(
        self,
        conversation: Conversation,
        session: Session | None,
        finding: Finding,
        message: str,
        turns: list[Turn],
    ) -> None:
        if not session:
            raise StoreError("a complaint's grace period cannot be kept without Redis")
        grace = self._profile.review.grace
        if stored := session.memory.get(_COMPLAINT):
            earlier = _Complaint.model_validate_json(stored)
            if now() < later(grace, earlier.at):
                return
            if earlier.message == fingerprint(message):
                filed = await self._filed_from(conversation, waiting=True)
                if not any(
                    each.state == "resolved" and not each.was_resolved_by(earlier.at) for each in filed
                ):
                    return
        complaint = _Complaint(at=now(), message=fingerprint(message), clause=finding.evidence, turns=turns)
        async with asyncio.timeout(STORE_SECONDS):  # The job first: alone, it does nothing.
            await jobs.add(self._store, jobs.EndGrace(conversation_id=conversation.id), later(grace))
            await sessions.remember(self._store, conversation, _COMPLAINT, complaint.model_dump_json())

    async def _submit(
        self,
        conversation: Conversation,
        session: Session | None,
        finding: Finding,
        turns: list[Turn],
        *,
        waiting: bool,
        said_at: datetime | None = None,
    ) -> str | None:
        """The id of the report for a finding: a new one, or the one that it joins."""
        # A complaint in a reply's review is read just after the model has had its chance to report it.
        resolved, grace = [], self._profile.review.grace
        if finding.rule == "complaint":  # The rule is for a complaint that no report has followed.
            for record in await self._filed_from(conversation, waiting) if session else []:
                if said_at and record.was_resolved_by(said_at):
                    resolved += [record.id] if record.report.rule == finding.rule else []
                elif record.kind == "bug" and (not said_at or record.created >= later(-grace, said_at)):
                    return record.id
        report = await self._draft(conversation, session, finding, turns)
        conversation_state = session.conversation_state._replace(ended=False) if session else None
        submitted = await self.submit_once(
            report, conversation, conversation_state, *resolved, waiting=waiting
        )
        return submitted.id if submitted else None

    async def submit_once(
        self,
        report: Report,
        conversation: Conversation,
        conversation_state: ConversationState | None,
        *subject: str,
        waiting: bool,
    ) -> Submitted | None:
        """Once for its rule, conversation and `subject`. None if capped or erased."""
        keys, name = self._notifier.keys, f"review-{report.rule}"
        once = Quota.once(keys.quota(name, *conversation, *subject, seconds=keys.retention))
        cap = Quota(keys.quota(name, seconds=HOUR), report.id, self._profile.review.per_hour, HOUR)
        waiting_since = asyncio.get_running_loop().time() if waiting else None
        try:
            submitted = await self._intake.submit(
                Submission(
                    report, [once, cap], conversation_state=conversation_state, waiting_since=waiting_since
                )
            )
        except LimitReached:
            log.warning("review.capped", extra={"rule": report.rule, conversation.mode: conversation.id})
            return None
        except UserErased:
            log.info("report.erased_before_stored", extra={conversation.mode: conversation.id})
            return None
        if submitted.status == "reported":
            log.info("review.filed", extra={"rule": report.rule, "report": submitted.id})
        return submitted

    async def _filed_from(self, conversation: Conversation, waiting: bool) -> list[Record]:
        if not waiting:
            return await self._notifier.records.filed_from(conversation)
        # A second report is better than none.
        return await in_time(self._notifier.records.filed_from(conversation)) or []

    async def _draft(
        self, conversation: Conversation, session: Session | None, finding: Finding, turns: list[Turn]
    ) -> Report:
        profile, labels = self._profile, self._profile.labels
        known: dict[str, Any] = conversation.as_field | {"rule": finding.rule, "turns": turns}
        context = session.context if session else Context()
        if finding.rule == "answer_rejected":
            text = fill(labels.answer_rejected, computation=finding.evidence)
            return draft(profile, context, "system", text, "high", profile.review.category, **known)
        may_quote = session and not await session.is_withheld(self._intake, conversation)
        text = fill(labels.complaint, quote=f"“{finding.evidence}”" if may_quote else "").strip()
        return draft(profile, context, "system", text, "medium", **known)
