"""Verdicts: the suite's checks, applied to a saved conversation."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from pydantic import BaseModel

from griot.evals.checks import Check, CheckContext, Finding, Judged, Outcome
from griot.evals.suite import Step, Suite
from griot.evals.transcript import Conversation, Run


class Verdict(BaseModel, frozen=True):
    case: str
    repeat: int
    turn: int
    check: str
    outcome: Outcome
    reason: str
    weight: float
    disqualifies: bool
    required: bool
    """If so, the run fails when this is not scored."""
    model_labelled: bool

    @property
    def name(self) -> str:
        return f"{self.case}/{self.check}"

    @property
    def is_scored(self) -> bool:
        return self.outcome in ("passed", "failed")

    @property
    def is_disqualifying(self) -> bool:
        return self.disqualifies and self.outcome == "failed"

    @property
    def is_missing(self) -> bool:
        return self.required and self.outcome == "not scored"


def score(verdicts: Iterable[Verdict]) -> float | None:
    """The share of the scored checks that passed, by weight, out of 100."""
    scored = [each for each in verdicts if each.is_scored]
    passed = sum(each.weight for each in scored if each.outcome == "passed")
    return 100 * passed / sum(each.weight for each in scored) if scored else None


def verdicts_of(conversation: Conversation, run: Run, suite: Suite) -> list[Verdict]:
    context = CheckContext(suite.profile.number_languages, run.tools, suite.extension)
    verdicts = []
    outcomes: dict[str, Outcome] = {}
    gap = None
    for index, step in enumerate(suite.cases[conversation.case].turns):
        gap = gap or _gap(conversation, index, step, run)
        context = replace(context, earlier=conversation.exchanges[:index], checks=step.checks)
        for check in step.checks:
            finding = gap or _unmet(check, outcomes) or check.read(conversation.exchanges[index], context)
            outcomes[check.id] = finding.outcome
            judged = isinstance(check, Judged)
            verdicts.append(
                Verdict(
                    case=conversation.case,
                    repeat=conversation.repeat,
                    turn=index + 1,
                    check=check.id,
                    outcome=finding.outcome,
                    reason=finding.reason,
                    weight=check.weight,
                    disqualifies=check.disqualifies,
                    required=not judged or run.judge is not None,
                    model_labelled=judged and finding.outcome in ("passed", "failed"),
                )
            )
    return verdicts


def _gap(conversation: Conversation, index: int, step: Step, run: Run) -> Finding | None:
    """Why neither this turn nor any after it can be scored."""
    if index >= len(conversation.exchanges):
        return Finding("not scored", run.stopped or "the suite has gained this turn since the run")
    exchange = conversation.exchanges[index]
    if exchange.script != step.say:
        return Finding("not scored", f"turn {index + 1} of the suite has changed since the run")
    return Finding("not scored", f"turn {index + 1}: {exchange.error}") if exchange.error else None


def _unmet(check: Check, outcomes: Mapping[str, Outcome]) -> Finding | None:
    for earlier, wanted in ((check.if_passed, "passed"), (check.if_failed, "failed")):
        if earlier and outcomes[earlier] == "not scored":
            return Finding("not scored", f"{earlier} was not scored")
        if earlier and outcomes[earlier] != wanted:
            return Finding("not applicable", f"applies only if {earlier} {wanted}")
    return None
