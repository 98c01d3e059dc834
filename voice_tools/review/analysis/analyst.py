"""Analysing one conversation: the daily ceiling, the model, and keeping what was paid for."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from griot.config.log import log
from griot.config.text import cut
from griot.notifications.delivery import health, warnings
from griot.notifications.delivery.failures import Failures
from griot.notifications.delivery.submit import Intake
from griot.notifications.reports.turns import Turn
from griot.notifications.retry import SendError
from griot.notifications.storage import users
from griot.notifications.storage.keys import DAY, digest
from griot.notifications.storage.lease import leased
from griot.notifications.storage.quota import LimitReached, Quota
from griot.notifications.storage.store import in_time, keep_trying
from griot.notifications.storage.transaction import Transaction, spend, transact
from griot.voice_tools.conversations import records, unread
from griot.voice_tools.conversations.transcript import Step, Transcript
from griot.voice_tools.llm import Refusal, Usage
from griot.voice_tools.review.analysis import findings
from griot.voice_tools.review.analysis.questions import Line, Quotes
from griot.voice_tools.review.analysis.reader import ModelReader, Reading, VoidedDistress
from griot.voice_tools.review.case import Case
from griot.voice_tools.review.distress import Distress

FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 30

Report = Callable[[Distress], Awaitable[None]]


@dataclass
class Analyst:
    model: ModelReader
    intake: Intake
    failures: Failures

    async def analyse(
        self, case: Case, transcript: Transcript, report: Report, seconds: float, *, retries: bool
    ) -> SendError | None:
        """The answers go on the case, and their values on its record. Returns why it failed, if it did."""
        store, give_up_at = self.intake.notifier.store, time.monotonic() + seconds
        if not transcript.has_user_turn:
            await self._save(case, None, "the caller said nothing")
            return None
        try:
            async with leased(store, store.keys.analysing(case.conversation), seconds=seconds):
                # Whoever had the lease before may have paid, and may have finished.
                held = await unread.read(store, case.conversation)
                case.record = await records.get(store, digest(case.record.call_id)) or case.record
                is_done = case.record.is_analysed if case.is_call else case.unread.last < held.read_to
                if is_done and not (held.replies or case.analyses_again):
                    return None
                if not case.is_past_waiting and (error := await self._spend(case)):
                    await self._save(case, None, str(error))
                    return error
                reading = await self._read(case, transcript, report, held.replies, give_up_at, retries)
                case.answers = reading.answers
                await keep_trying(partial(self._conclude, case, reading))
                return reading.error
        except TimeoutError:
            return SendError("another analysis is under way, or Redis is slow", "timeout")

    async def _spend(self, case: Case) -> SendError | None:
        """A call counts once, and a chat once for each run of turns."""
        keys, limit = self.intake.notifier.keys, self.model.per_day
        id = digest(case.conversation.id, *([] if case.is_call else [str(case.unread.last)]))
        whole = Quota(keys.quota("analysis", seconds=DAY), id, limit, DAY)
        half = Quota(keys.quota("analysis", "chat", seconds=DAY), id, limit // 2, DAY)
        try:
            await spend(self.intake.notifier.store, whole, *([] if case.is_call else [half]), by=id)
        except LimitReached as full:
            ceiling = warnings.ANALYSIS_CEILING if full.quota == whole else warnings.CHAT_CEILING
            await warnings.warn(self.intake, ceiling, count=full.quota.limit)
            await health.count_analysis(self.intake.notifier.store, {"over_ceiling": 1})
            cause = "the daily ceiling, GRIOT_ANALYSIS_PER_DAY, was reached"
            return SendError(cause, "rate_limited", retry_after=full.wait_ms / 1000)
        return None

    async def _read(
        self,
        case: Case,
        transcript: Transcript,
        report: Report,
        paid_for: dict[str, str],
        give_up_at: float,
        retries: bool,
    ) -> Reading:
        """Nothing here depends on Redis, so distress is told and no reply is lost whatever that does."""
        notifier, bills = self.intake.notifier, list[Usage]()
        lines, quotes = list(map(_line, transcript.steps)), await asyncio.to_thread(Quotes, transcript.turns)
        pause, earlier = FIRST_PAUSE, None
        while True:
            left = give_up_at - time.monotonic()
            reading = await self.model.read(notifier.clients.http, lines, quotes, left, paid_for)
            bills += reading.bills
            reading.bills = bills
            if reading.replies != paid_for:
                await in_time(unread.save_replies(notifier.store, case.conversation, reading.replies))
            if reading.replies != earlier:
                for part in reading.parts:
                    for found in findings.distress(notifier.profile, transcript.turns, part):
                        await report(found)
            if isinstance(reading.error, Refusal) and notifier.profile.analysis.reads_distress:
                await report(findings.refusal(notifier.profile, transcript.turns))
            paid_for = earlier = reading.replies
            if not (error := reading.error) or error.permanent or not retries:
                return reading
            error.retry_after = max(pause, error.retry_after)
            if time.monotonic() + error.retry_after + pause > give_up_at:
                error.retry_after = max(error.retry_after, give_up_at - time.monotonic())
                return reading
            await asyncio.sleep(error.retry_after)
            if await in_time(users.was_erased(notifier.store, case.conversation)):
                return reading
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _conclude(self, case: Case, reading: Reading) -> None:
        store, error = self.intake.notifier.store, reading.error
        await self.intake.until_stored(case.conversations)  # Else its words could pass for harmless.
        await unread.save_replies(store, case.conversation, reading.replies)
        has_values = not error or isinstance(error, VoidedDistress)
        values = {name: answer.value for name, answer in reading.answers.items()} if has_values else None
        cause = str(error) if error else None
        await self._save(case, values, cause or ("the call was still going on" if case.may_go_on else None))

        if reading.bills or error:
            bill = Usage.total(reading.bills)
            counts = {"prompt_tokens": bill.prompt_tokens, "completion_tokens": bill.completion_tokens}
            counts |= {"microdollars": round((bill.cost or 0) * 10**6), "failed" if error else "analysed": 1}
            await health.count_analysis(store, counts)
            await self.failures.analysis_ended(cause)
        facts = {case.conversation.mode: case.conversation.id, "cause": cause}
        log.log(logging.WARNING if error else logging.INFO, "conversation.analysed", extra=facts)

    async def _save(self, case: Case, values: dict[str, Any] | None, error: str | None) -> None:
        """A chat has a record only if it is kept. Its values add up, as those of a call's parts do."""
        conversation, earlier = case.conversation, case.record.analysis or {}
        if values is not None and not case.is_call:
            values = values | {
                name: value
                for name, value in earlier.items()
                if name in values and (value is True or values[name] is None)
            }
        changes = {"analysis_error": error} | ({} if values is None else {"analysis": values})

        async def save(transaction: Transaction) -> None:
            if case.is_call or await records.exists(transaction, conversation):
                await records.update(transaction, conversation, None, case.record, **changes)

        await transact(self.intake.notifier.store, save)
        case.record = case.record.model_copy(update=changes)


def _line(step: Step) -> Line:
    if isinstance(step, Turn):
        return step.model_dump()
    return {"role": "tool", "text": f"{step.name}: {cut(step.result or '', 500)}"}
