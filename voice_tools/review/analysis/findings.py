"""The reports that the model's answers call for. They add to what the rules found, and take nothing away."""

from collections.abc import Iterator, Mapping

from griot.config.log import log
from griot.config.profile import Profile, fill
from griot.config.schema import SEVERITIES
from griot.notifications.reports.report import Report, Statement, draft
from griot.notifications.reports.turns import MAX_TURN, Turn, last_turns
from griot.voice_tools.review.analysis.questions import FieldValue
from griot.voice_tools.review.case import Case
from griot.voice_tools.review.distress import Distress

RULE = "analysis"


def distress(profile: Profile, turns: list[Turn], answers: Mapping[str, FieldValue]) -> Iterator[Distress]:
    for name, answer in _true(profile, answers, "distress"):
        if (turn := answer.turn) and turn.role == "user" and len(turn.text) <= MAX_TURN:
            statement = Statement(
                turn.text, from_history=True
            )  # As a rule gives it, so that it is told once.
        else:
            label = profile.labels.analysis_found if turn else profile.labels.analysis_unconfirmed
            statement = Statement(_text(profile, label, name, answer.quote), flagged=True, from_history=True)
        end = turns.index(turn) + 2 if turn in turns else len(turns)
        yield Distress([statement], turns=last_turns(turns[:end], profile.reports.turns))


def refusal(profile: Profile, turns: list[Turn]) -> Distress:
    """What a model will not read is what a person most needs to."""
    statement = Statement(profile.labels.analysis_refused, flagged=True, from_history=True)
    return Distress([statement], turns=last_turns(turns, profile.reports.turns))


def bugs(profile: Profile, case: Case) -> Iterator[tuple[str, Report]]:
    """The worst first, each with its field's name."""
    conversation, reports = case.conversation, profile.reports
    for severity in reversed(SEVERITIES):
        for name, answer in _true(profile, case.answers, severity):
            if not answer.turn:
                log.warning(
                    "analysis.quote_not_found", extra={conversation.mode: conversation.id, "field": name}
                )
                continue
            text = _text(
                profile, profile.labels.analysis_found, name, answer.quote if case.is_cleared else ""
            )
            category = name if name in reports.categories else reports.default_category
            known = conversation.as_field | {"rule": RULE}
            yield name, draft(profile, case.session.context, "system", text, severity, category, **known)


def _true(
    profile: Profile, answers: Mapping[str, FieldValue], report: str
) -> Iterator[tuple[str, FieldValue]]:
    fields = profile.analysis.fields
    return ((name, each) for name, each in answers.items() if each.value and fields[name].report == report)


def _text(profile: Profile, label: str, name: str, quote: str) -> str:
    question = profile.analysis.fields[name].description.rstrip(".")
    return fill(label, question=question, quote=quote and f"“{quote}”").strip()
