"""Filing what the model found. It can add to what the rules found, and never takes anything away."""

from collections.abc import Mapping

from griot.config.log import log
from griot.config.profile import fill
from griot.config.schema import SEVERITIES
from griot.notifications.delivery.submit import Intake
from griot.notifications.reports.report import Statement, draft
from griot.notifications.reports.turns import MAX_TURN, Turn, last_turns
from griot.notifications.storage.keys import Conversation
from griot.voice_tools.conversations.sessions import Session
from griot.voice_tools.review.analysis.questions import FieldValue
from griot.voice_tools.review.automatic import AutomaticReports
from griot.voice_tools.review.distress import Distress, Reporter, report_distress

RULE = "analysis"
_WORST_FIRST = ("distress", *reversed(SEVERITIES))


class Findings:
    def __init__(self, intake: Intake, state: Reporter) -> None:
        self._intake, self._state = intake, state
        self._profile = intake.notifier.profile

    async def file(
        self,
        conversation: Conversation,
        session: Session,
        turns: list[Turn],
        answers: Mapping[str, FieldValue],
    ) -> None:
        """Distress goes first, so that no bug report quotes a call which has it."""
        fields = self._profile.analysis.fields
        true = [name for name, answer in answers.items() if fields[name].report and answer.value]
        for name in sorted(true, key=lambda name: _WORST_FIRST.index(str(fields[name].report))):
            if fields[name].report == "distress":
                await self._file_distress(conversation, session, turns, name, answers[name])
            elif answers[name].turn:
                await self._file_bug(conversation, session, name, answers[name])
            else:
                log.warning("analysis.quote_not_found", extra={"call": conversation.id, "field": name})

    async def _file_distress(
        self, conversation: Conversation, session: Session, turns: list[Turn], name: str, answer: FieldValue
    ) -> None:
        labels, turn = self._profile.labels, answer.turn
        if turn and turn.role == "user" and len(turn.text) <= MAX_TURN:
            # As a rule gives it, so that it is told once.
            statement = Statement(turn.text, from_history=True)
        else:
            label = labels.analysis_found if turn else labels.analysis_unconfirmed
            statement = Statement(self._text(label, name, answer.quote), flagged=True, from_history=True)
        end = turns.index(turn) + 2 if turn in turns else len(turns)
        found = Distress([statement], turns=last_turns(turns[:end], self._profile.reports.turns))
        await report_distress(
            self._state, self._profile, found, conversation, source="system", session=session
        )

    async def _file_bug(
        self, conversation: Conversation, session: Session, name: str, answer: FieldValue
    ) -> None:
        profile, severity = self._profile, str(self._profile.analysis.fields[name].report)
        is_withheld = await session.is_withheld(self._intake, conversation)
        text = self._text(profile.labels.analysis_found, name, "" if is_withheld else answer.quote)
        category = name if name in profile.reports.categories else profile.reports.default_category
        report = draft(
            profile, session.context, "system", text, severity, category, call_id=conversation.id, rule=RULE
        )
        # As ended, so that it gets the transcript.
        conversation_state = session.conversation_state._replace(ended=True)
        await AutomaticReports(self._intake).submit_once(
            report, conversation, conversation_state, name, waiting=False
        )

    def _text(self, label: str, name: str, quote: str) -> str:
        question = self._profile.analysis.fields[name].description.rstrip(".")
        return fill(label, question=question, quote=quote and f"“{quote}”").strip()
