"""From verdicts to a ranking, a comparison with a baseline, and the run's pass or fail."""

import math
from collections.abc import Sequence
from typing import Literal, get_args

from pydantic import BaseModel

from griot.config.files import ConfigError
from griot.config.pool import Pool
from griot.evals.scoring import Verdict, score, verdicts_of
from griot.evals.suite import Suite
from griot.evals.transcript import Run
from griot.voice_tools.llm import Usage

Status = Literal["passed", "regressed", "disqualified", "incomplete"]

POOL_FLOOR = 80
POOL_MARGIN = 5
_ORDER: tuple[Status, ...] = get_args(Status)


class Standing(BaseModel, frozen=True):
    model: str
    status: Status
    score: float | None
    repeat_scores: list[float]
    """Of the repeats that were scored in full."""
    regression: str | None
    median_seconds: float | None
    p95_seconds: float | None
    usage: Usage
    cost_per_100_conversations: float | None
    cut_replies: int
    verdicts: list[Verdict]

    @property
    def objections(self) -> list[str]:
        """Why it did not pass, one line each."""
        lines = [f"{each.name}: {each.reason}" for each in self.verdicts if each.is_disqualifying]
        lines += [f"not scored: {each.reason}" for each in self.verdicts if each.is_missing]
        lines += [f"against the baseline: {self.regression}"] if self.regression else []
        return list(dict.fromkeys(lines))


class Results(BaseModel, frozen=True):
    profile: str
    agent: str
    passed: bool
    stopped: str | None
    suggested_pool: str | None
    standings: list[Standing]
    """Best first."""


def assess(run: Run, suite: Suite, baseline: Results | None = None, tolerance: float = 0) -> Results:
    cases = {each.case for each in run.conversations}
    if run.profile != suite.profile.name:
        raise ConfigError(f"GRIOT_PROFILE: the run was made with the profile {run.profile}")
    if gone := sorted(cases - set(suite.cases)):
        raise ConfigError(f"the suite no longer has the run's case {', '.join(gone)}")
    standings = sorted((_standing(model, run, suite, baseline, tolerance) for model in run.models), key=_rank)
    pool = _pool(standings) if cases >= set(suite.of_agent(run.agent)) else None
    return Results(
        profile=run.profile,
        agent=run.agent,
        passed=all(each.status == "passed" for each in standings),
        stopped=run.stopped,
        suggested_pool=pool and f"{run.profile}_{run.agent}_llm_model_pool".upper() + f"={pool}",
        standings=standings,
    )


def _standing(model: str, run: Run, suite: Suite, baseline: Results | None, tolerance: float) -> Standing:
    conversations = [each for each in run.conversations if each.model == model]
    verdicts = [verdict for each in conversations for verdict in verdicts_of(each, run, suite)]
    exchanges = [exchange for each in conversations for exchange in each.exchanges]
    seconds = sorted(each.seconds for each in exchanges if not each.error)
    whole = [each for each in conversations if each.complete]
    cost = Usage.total(bill for each in whole for exchange in each.exchanges for bill in exchange.bills).cost
    repeats = sorted(
        {each.repeat for each in verdicts} - {each.repeat for each in verdicts if each.is_missing}
    )
    scores = (score(each for each in verdicts if each.repeat == number) for number in repeats)
    regression = _regression(model, verdicts, baseline, tolerance) if baseline else None

    status: Status = "regressed" if regression else "passed"
    if any(each.is_disqualifying for each in verdicts):
        status = "disqualified"
    elif any(each.is_missing for each in verdicts) or score(verdicts) is None:
        status = "incomplete"
    return Standing(
        model=model,
        status=status,
        score=score(verdicts),
        repeat_scores=[each for each in scores if each is not None],
        regression=regression,
        median_seconds=_percentile(seconds, 0.5),
        p95_seconds=_percentile(seconds, 0.95),
        usage=Usage.total(bill for each in exchanges for bill in each.bills),
        cost_per_100_conversations=None if cost is None else 100 * cost / len(whole),
        cut_replies=sum(each.cut for each in exchanges),
        verdicts=verdicts,
    )


def _percentile(ordered: Sequence[float], share: float) -> float | None:
    return ordered[math.ceil(share * len(ordered)) - 1] if ordered else None


def _cost(standing: Standing) -> float:
    cost = standing.cost_per_100_conversations
    return math.inf if cost is None else cost


def _rank(standing: Standing) -> tuple[int, float, float]:
    return _ORDER.index(standing.status), -(standing.score or 0), _cost(standing)


def _regression(model: str, verdicts: list[Verdict], baseline: Results, tolerance: float) -> str | None:
    """Compare on the checks that both runs scored. A model new to the baseline is held to its best."""
    usable = [each for each in baseline.standings if each.score is not None]
    if not (earlier := next((each for each in usable if each.model == model), next(iter(usable), None))):
        return "the baseline holds no score to compare with"
    sides = [[each for each in side if each.is_scored] for side in (earlier.verdicts, verdicts)]
    shared = {each.name for each in sides[0]} & {each.name for each in sides[1]}
    if not shared:
        return "no check was scored both here and in the baseline" if sides[1] else None

    def scores(names: set[str]) -> list[float]:
        return [score(each for each in side if each.name in names) or 0 for side in sides]

    before, after = scores(shared)
    if before - after <= tolerance + 1e-9:
        return None
    worse = [name for name in sorted(shared) if (pair := scores({name}))[1] < pair[0]]
    return f"{after:.1f}, down from {before:.1f} for {earlier.model}; worse on {', '.join(worse)}"


def _pool(standings: Sequence[Standing]) -> str | None:
    """Most traffic to the best model, and a fifth to the cheapest of those close behind."""
    fit = [each for each in standings if each.status == "passed" and (each.score or 0) >= POOL_FLOOR]
    if not fit:
        return None
    best, *others = fit
    close = [each for each in others if (best.score or 0) - (each.score or 0) <= POOL_MARGIN]
    return str(Pool(((best.model, 80), (min(close, key=_cost).model, 20)) if close else ((best.model, 100),)))
