"""Analysing one call: the rules first, then the daily ceiling, the model, its findings and its values."""

import logging
from contextlib import suppress

from griot.config.log import log
from griot.config.text import cut
from griot.notifications.delivery import health, warnings
from griot.notifications.delivery.submit import Intake
from griot.notifications.reports.turns import Turn
from griot.notifications.storage.keys import DAY, digest
from griot.notifications.storage.quota import LimitReached, Quota
from griot.notifications.storage.transaction import spend
from griot.voice_tools.conversations import records
from griot.voice_tools.conversations.sessions import call_conversation
from griot.voice_tools.llm import Usage
from griot.voice_tools.review.analysis.findings import Findings
from griot.voice_tools.review.analysis.questions import Line
from griot.voice_tools.review.analysis.reader import ModelReader, Reading
from griot.voice_tools.review.distress import Reporter
from griot.voice_tools.review.reading import ToolExchange, Transcript
from griot.voice_tools.review.reviewer import Reviewer

ANALYSIS_SECONDS = 270.0
"""From a call's end, so that `call.completed` goes within five minutes."""


class Analyst:
    def __init__(self, model: ModelReader, intake: Intake, state: Reporter, reviewer: Reviewer) -> None:
        self._model, self._intake, self._reviewer = model, intake, reviewer
        self._store = intake.notifier.store
        self._findings = Findings(intake, state)

    async def analyse(
        self, call_id: str, transcript: Transcript, seconds: float = ANALYSIS_SECONDS
    ) -> Reading:
        """The values, or else the cause, go on the call's record."""
        conversation, turns = call_conversation(call_id), transcript.turns
        _, session = await records.current(self._store, call_id)
        if session.was_erased:
            return Reading(error="its user was erased")
        # If the rules fail here, their own job tries again.
        with suppress(Exception), self._reviewer.failures.watching_review("voice"):
            await self._reviewer.after_call(conversation, session, turns)
        reading = await self._read(call_id, transcript, seconds)
        await self._findings.file(conversation, session, turns, reading.answers)
        values = (
            {}
            if reading.error
            else {"analysis": {name: each.value for name, each in reading.answers.items()}}
        )
        await records.save(self._store, call_id, analysis_error=reading.error, **values)
        return reading

    async def _read(self, call_id: str, transcript: Transcript, seconds: float) -> Reading:
        if transcript.error:
            return await self._counted(call_id, Reading(error=f"there is no transcript: {transcript.error}"))
        if not any(turn.role == "user" for turn in transcript.turns):
            return Reading(error="the caller said nothing")
        id, limit = digest(call_id), self._model.per_day
        try:
            await spend(
                self._store, Quota(self._store.keys.quota("analysis", seconds=DAY), id, limit, DAY), by=id
            )
        except LimitReached:
            await warnings.warn(self._intake, warnings.ANALYSIS_CEILING, count=limit)
            await health.count_analysis(self._store, {"over_ceiling": 1})
            return Reading(error="the daily ceiling, GRIOT_ANALYSIS_PER_DAY, was reached")

        http, lines = self._intake.notifier.clients.http, list(map(_line, transcript.steps))
        return await self._counted(call_id, await self._model.read(http, lines, transcript.turns, seconds))

    async def _counted(self, call_id: str, reading: Reading) -> Reading:
        bill = Usage.total(reading.bills)
        counts = {"prompt_tokens": bill.prompt_tokens, "completion_tokens": bill.completion_tokens}
        counts |= {
            "microdollars": round((bill.cost or 0) * 10**6),
            "failed" if reading.error else "analysed": 1,
        }
        await health.count_analysis(self._store, counts)
        await self._reviewer.failures.analysis_ended(reading.error)
        level = logging.WARNING if reading.error else logging.INFO
        log.log(level, "call.analysed", extra={"call": call_id, "cause": reading.error})
        return reading


def _line(step: Turn | ToolExchange) -> Line:
    if isinstance(step, Turn):
        return step.model_dump()
    return {"role": "tool", "text": f"{step.name}: {cut(step.result or '', 500)}"}
