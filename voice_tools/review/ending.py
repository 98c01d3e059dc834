"""The job at a conversation's end. Each stage is harmless to repeat, and none pays twice."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from griot.config.log import log
from griot.notifications.clock import later, now
from griot.notifications.delivery import warnings
from griot.notifications.delivery.failures import Failures
from griot.notifications.delivery.submit import Intake
from griot.notifications.retry import next_try
from griot.notifications.storage import jobs
from griot.notifications.storage.store import in_time, keep_trying
from griot.notifications.storage.transaction import Transaction, transact
from griot.voice_tools.conversations import chats, records, unread
from griot.voice_tools.review import attaching, handing_over
from griot.voice_tools.review.analysis.reader import REQUEST_SECONDS
from griot.voice_tools.review.case import Case
from griot.voice_tools.review.reading import Reader
from griot.voice_tools.ultravox.client import Ultravox
from griot.voice_tools.ultravox.overdue import ask_if_ended

PATIENCE_SECONDS = 270.0
"""How long the later stages wait for the readings, so that `call.completed` goes within five minutes."""
LATE_REPORT_SECONDS = 3
"""Longer than a tool call, which may be flagging distress or filing a report as the call ends."""
CALL_SUMMARY_PAUSES = (0, 2)
_FETCH_SECONDS = 15
_PASSING_FAILURES = 2


@dataclass
class Endings:
    intake: Intake
    ultravox: Ultravox
    reader: Reader
    failures: Failures

    async def run(self, job: jobs.EndConversation) -> None:
        reader, case = self.reader, await Case.open(self.intake, job.conversation)
        if case.session.was_erased:
            return
        if case.may_go_on:
            await ask_if_ended(self.intake, self.ultravox, self.failures, case.record, case.session)
            return
        is_ours = await self._is_ours(case)
        if job.may_be_foreign and not is_ours:
            return
        has_rules = is_ours and reader.reviewer.has_rules and case.stage != "finished"
        deadline = later(PATIENCE_SECONDS, case.unread.tries.since)

        if await self._needs_transcript(case, has_rules):
            await reader.fetch(case, _FETCH_SECONDS)
            await reader.apply_rules(case, for_bugs=has_rules)
            await self._count_review(case)
            # A call waits here, since Ultravox may delete its transcript. A chat's turns are stored.
            left = (deadline - now()).total_seconds() if case.is_call else 0
            await keep_trying(
                partial(reader.analyse, case, left if left > 0 else REQUEST_SECONDS, retries=left > 0)
            )

        due = self._next_try(case)
        if not due or due >= deadline:
            await self._await_late_news(case)
            await keep_trying(partial(self._pass_on, case, is_last_try=not due))
        await keep_trying(partial(transact, self.intake.notifier.store, partial(self._close, job, case, due)))

    async def _pass_on(self, case: Case, *, is_last_try: bool) -> None:
        """With the conversation's words only if it has been read, and had no distress."""
        await self.intake.until_stored(case.conversations)
        await case.look_again(self.intake)
        await self.reader.file_bugs(case)
        await attaching.attach(self.intake, case, is_last_try=is_last_try)
        await handing_over.hand_over(self.intake.notifier, case)
        # The ceiling and a provider's limits have reports of their own.
        is_untold = case.transcript and case.is_unread and not (case.is_withheld or case.was_given_up)
        if is_untold and case.error and case.error.reason != "rate_limited":
            await warnings.warn(self.intake, warnings.NOT_ANALYSED, id=case.conversation.id, cause=case.error)

    async def _is_ours(self, case: Case) -> bool:
        notifier = self.intake.notifier
        if case.session.is_ours or not case.is_call:
            return True
        uses, _ = await records.uses_of(notifier.store, case.record.call_id)
        return bool(uses or await notifier.records.ids_filed_from(case.conversation))

    async def _needs_transcript(self, case: Case, has_rules: bool) -> bool:
        reader = self.reader
        if await handing_over.is_owed(self.intake.notifier, case):
            return True
        if not reader.can_fetch(case):
            return False
        if has_rules or (reader.owes_analysis(case) and (case.stage != "finished" or case.unread.replies)):
            return True
        await self._await_late_news(case)
        return bool(await attaching.waiting(self.intake, case))

    async def _count_review(self, case: Case) -> None:
        if not (case.is_call and self.ultravox.configured):
            return
        if not (error := case.error):
            await in_time(self.failures.review_worked("voice"))
        elif not case.transcript:  # A crash of the rules has been counted.
            may_pass = not error.permanent and error.reason != "setup"
            is_lasting = not may_pass or case.unread.tries.failures >= _PASSING_FAILURES
            self.failures.review_failed("voice", error.reason, str(error) if is_lasting else None)

    def _next_try(self, case: Case) -> datetime | None:
        """Past its patience, only a reading for distress or a transcript is worth another try."""
        tries, policy = case.unread.tries, self.intake.notifier.profile.oncall.retry
        due = case.error and next_try(policy, case.error, tries.failures + 1, tries.since)
        return due if due and (case.is_unread or due < later(PATIENCE_SECONDS, tries.since)) else None

    async def _await_late_news(self, case: Case) -> None:
        if not case.is_call or case.stage:
            return
        await asyncio.sleep((later(LATE_REPORT_SECONDS, case.unread.tries.since) - now()).total_seconds())
        for pause in CALL_SUMMARY_PAUSES if handing_over.is_wanted(self.intake.notifier, case) else ():
            if case.transcript and case.transcript.steps and not case.transcript.call_summary:
                await asyncio.sleep(pause)
                await self.reader.add_call_summary(case)
        await handing_over.await_outcome(self.intake.notifier, case)

    async def _close(
        self, job: jobs.EndConversation, case: Case, due: datetime | None, transaction: Transaction
    ) -> None:
        conversation, tries = case.conversation, case.unread.tries
        if due:
            unread.save_tries(
                transaction, conversation, tries.model_copy(update={"failures": tries.failures + 1})
            )
            jobs.enqueue(
                transaction, jobs.EndConversation.of(conversation, may_be_foreign=job.may_be_foreign), due
            )
            return
        if case.error:
            log.warning(
                "review.given_up", extra={conversation.mode: conversation.id, "reason": case.error.reason}
            )
        if case.error and case.is_unread and not (case.is_call or case.is_withheld):
            unread.give_up(transaction, case.unread, str(case.error))
            return
        await unread.clear(transaction, case.unread)
        if case.is_call and await records.exists(transaction, conversation):
            records.write_stage(transaction, conversation, "finished")
        if case.is_withheld and not case.is_call:
            chats.forget_kept(transaction, conversation)
