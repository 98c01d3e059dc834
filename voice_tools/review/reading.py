"""The stages that read a conversation. Distress is reported at once, and all else that they find waits."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from griot.config.log import log
from griot.config.schema import Source
from griot.notifications.delivery.submit import Intake
from griot.notifications.reports.report import fingerprint
from griot.notifications.reports.turns import last_joined
from griot.notifications.retry import SendError
from griot.voice_tools.conversations.transcript import Transcript, from_ultravox
from griot.voice_tools.review.analysis import findings
from griot.voice_tools.review.analysis.analyst import Analyst
from griot.voice_tools.review.case import Case
from griot.voice_tools.review.distress import Distress
from griot.voice_tools.review.reviewer import CALL_TURNS, Reviewer
from griot.voice_tools.ultravox.client import Ultravox

_SUMMARY_SECONDS = 4


@dataclass
class Reader:
    intake: Intake
    ultravox: Ultravox
    reviewer: Reviewer
    analyst: Analyst | None

    def can_fetch(self, case: Case) -> bool:
        return self.ultravox.configured or not case.is_call

    def owes_analysis(self, case: Case) -> bool:
        """While a reply is held, what it found may not have been filed."""
        is_new = not case.record.is_analysed if case.is_call else case.unread.steps
        return bool(self.analyst and (is_new or case.unread.replies or case.analyses_again))

    async def fetch(self, case: Case, seconds: float) -> None:
        """A call that is gone leaves an error whose status is 404."""
        if case.session.was_erased:
            case.error = SendError("its user was erased", "refused", permanent=True, status=404)
        elif not case.is_call:
            case.transcript = Transcript(list(case.unread.steps.values()))
        elif not self.ultravox.configured:
            case.error = SendError("ULTRAVOX_API_KEY is not set", "setup", permanent=True)
        else:
            try:
                messages = await asyncio.wait_for(self.ultravox.messages(case.conversation.id), seconds)
            except TimeoutError:
                case.error = SendError("Ultravox did not answer in time", "timeout")
            except SendError as error:
                case.error = _fetch_error(error)
            else:
                case.transcript = await asyncio.to_thread(
                    from_ultravox, messages, self.reviewer.secret_arguments
                )

    async def apply_rules(self, case: Case, *, for_bugs: bool = False) -> None:
        if not case.transcript:
            return
        reviewer = self.reviewer
        try:
            with reviewer.failures.watching_review(case.conversation.mode):
                await self._report(case, await reviewer.distress_in(case.transcript))
                await self.add_call_summary(case)
                needs_model = (
                    case.transcript.has_user_turn and self.intake.notifier.profile.analysis.reads_distress
                )
                case.is_unread = needs_model and self.owes_analysis(case)
                if for_bugs:
                    turns = last_joined(case.transcript.turns, CALL_TURNS)
                    case.findings = await reviewer.findings_in(case.conversation, case.session, turns)
        except Exception as error:  # The other stages go on, and a deploy may mend it.
            case.error = SendError(f"the rules crashed ({type(error).__name__})", "internal")

    async def add_call_summary(self, case: Case) -> None:
        """If Ultravox has one yet. It may put plainly the distress that the rules missed in the turns."""
        if not (case.is_call and (transcript := case.transcript)):
            return
        with suppress(SendError, TimeoutError):
            asking = self.ultravox.call_summary(case.conversation.id)
            transcript.call_summary = await asyncio.wait_for(asking, _SUMMARY_SECONDS)
        if transcript.call_summary and not case.heard:
            await self._report(case, await self.reviewer.distress_in_summary(transcript.call_summary))

    async def analyse(self, case: Case, seconds: float, *, retries: bool = False) -> None:
        if not (self.analyst and case.transcript and self.owes_analysis(case)):
            return
        error: SendError | None
        if (cause := case.was_given_up) and case.transcript.has_user_turn and not case.analyses_again:
            error = SendError(cause, "refused", permanent=True)
        else:
            report = partial(self._report, case, source="system")
            error = await self.analyst.analyse(case, case.transcript, report, seconds, retries=retries)
        case.is_unread = case.is_unread and bool(error or case.error)
        case.error = error or case.error

    async def file_bugs(self, case: Case) -> None:
        """Only once the readings for distress are over, since these reports quote the conversation."""
        if not case.transcript:
            return
        conversation, reports = case.conversation, self.reviewer.reports
        session = replace(case.session, events={}, withholds=not case.is_cleared)
        turns = last_joined(case.transcript.turns, CALL_TURNS)
        await reports.file(conversation, session, turns, case.findings, waiting=False)
        for name, report in findings.bugs(self.intake.notifier.profile, case):
            await reports.submit_once(report, conversation, session.conversation_state, name, waiting=False)

    async def _report(self, case: Case, found: Distress | None, source: Source | None = None) -> None:
        if not found:
            return
        case.is_withheld = True
        # What is new is sent directly if Redis cannot take it.
        found.latest = frozenset(
            each.text for each in found.statements if fingerprint(each.text) not in case.heard
        )
        await self.reviewer.report(found, case.conversation, case.session, source)
        case.heard.update(map(fingerprint, found.latest))


def _fetch_error(error: SendError) -> SendError:
    log.warning("transcript.failed", extra={"reason": error.reason})
    if error.status in (404, 410):
        return SendError(
            "Ultravox has deleted this call, or never had it", "refused", permanent=True, status=404
        )
    is_permanent = error.permanent and error.reason != "setup"  # Someone is about to be told of a bad key.
    return SendError(
        f"Ultravox is unavailable: {error}",
        error.reason,
        permanent=is_permanent,
        retry_after=error.retry_after,
    )
