"""Filing what the model found. It can add to what the rules found, and never takes anything away."""

from collections.abc import Mapping

from griot.config.log import log
from griot.config.profile import fill
from griot.config.schema import SEVERITIES
from griot.notifications.delivery.submit import Intake
from griot.notifications.reports.report import Statement, draft
from griot.notifications.reports.turns import MAX_TURN, Turn, last_turns
from griot.notifications.storage.keys import Place
from griot.voice_tools.conversations.sessions import Session
from griot.voice_tools.review import distress
from griot.voice_tools.review.analysis.questions import Answer
from griot.voice_tools.review.automatic import AutomaticReports
from griot.voice_tools.review.distress import Reporter

RULE = "analysis"
_WORST_FIRST = ("distress", *reversed(SEVERITIES))


class Findings:
    def __init__(self, intake: Intake, state: Reporter) -> None:
        self._intake, self._state = intake, state
        self._profile = intake.notifier.profile

    async def file(
        self, place: Place, session: Session, turns: list[Turn], answers: Mapping[str, Answer]
    ) -> None:
        """Distress goes first, so that no bug report quotes a call which has it."""
        fields = self._profile.analysis.fields
        true = [name for name, answer in answers.items() if fields[name].report and answer.value]
        for name in sorted(true, key=lambda name: _WORST_FIRST.index(str(fields[name].report))):
            if fields[name].report == "distress":
                await self._file_distress(place, session, turns, name, answers[name])
            elif answers[name].turn:
                await self._file_bug(place, session, name, answers[name])
            else:
                log.warning("analysis.quote_not_found", extra={"call": place.id, "field": name})

    async def _file_distress(
        self, place: Place, session: Session, turns: list[Turn], name: str, answer: Answer
    ) -> None:
        labels, turn = self._profile.labels, answer.turn
        if turn and turn.role == "user" and len(turn.text) <= MAX_TURN:
            statement = Statement(turn.text, retold=True)  # As a rule gives it, so that it is told once.
        else:
            label = labels.analysis_found if turn else labels.analysis_unconfirmed
            statement = Statement(self._text(label, name, answer.quote), flagged=True, retold=True)
        end = turns.index(turn) + 2 if turn in turns else len(turns)
        found = distress.Disclosure([statement], turns=last_turns(turns[:end], self._profile.reports.turns))
        await distress.report(self._state, self._profile, found, place, source="system", session=session)

    async def _file_bug(self, place: Place, session: Session, name: str, answer: Answer) -> None:
        profile, severity = self._profile, str(self._profile.analysis.fields[name].report)
        is_private = await session.is_private(self._intake, place)
        text = self._text(profile.labels.analysis_found, name, "" if is_private else answer.quote)
        category = name if name in profile.reports.categories else profile.reports.default_category
        report = draft(
            profile, session.context, "system", text, severity, category, call_id=place.id, rule=RULE
        )
        origin = session.origin._replace(ended=True)  # So that it gets the transcript.
        await AutomaticReports(self._intake).submit_once(report, place, origin, name, waiting=False)

    def _text(self, label: str, name: str, quote: str) -> str:
        question = self._profile.analysis.fields[name].description.rstrip(".")
        return fill(label, question=question, quote=quote and f"“{quote}”").strip()
