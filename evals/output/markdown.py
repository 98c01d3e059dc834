"""The summary and the transcripts. Whatever a model wrote goes in a code span or block, so it stays text."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from griot.config.text import clean, one_line
from griot.evals.results import POOL_FLOOR, Results, Standing
from griot.evals.scoring import Verdict
from griot.evals.suite import Suite
from griot.evals.transcript import Exchange, Run


def summary(run: Run, results: Results, pages: Mapping[str, str]) -> str:
    versions = ", ".join(f"{channel} `{version}`" for channel, version in run.prompt_versions.items())
    cases = ", ".join(map(_code, dict.fromkeys(each.case for each in run.conversations)))
    head = ["#", "Model", "Result", "Score", "Spread", "Checks scored", "Turn, median / p95"]
    head += ["Reasoning tokens", "Cached / prompt tokens", "Cost per 100 conversations"]
    rows = [
        [str(rank), f"[{_code(each.model)}]({pages[each.model]})", *_figures(each)]
        for rank, each in enumerate(results.standings, 1)
    ]
    return _page(
        f"# {run.profile} {run.agent}: {'passed' if results.passed else 'failed'}",
        f"**Stopped early.** {run.stopped}" if run.stopped else "",
        f"Run on {run.started:%Y-%m-%d at %H:%M} UTC. Prompts: {versions}. "
        f"Tools: {', '.join(map(_code, run.tools))}. "
        f"Cases: {cases}. Repeats: {max(each.repeat for each in run.conversations)}.",
        _table(head, rows),
        "\n".join(f"- {note}" for note in _notes(run, results)),
        *_findings(results),
        "## Cost against quality",
        "![Each model's score against its cost per 100 conversations](chart.svg)",
        "## Suggested pool",
        _block(results.suggested_pool)
        if results.suggested_pool
        else f"None: no model passed the whole suite with a score of {POOL_FLOOR} or more.",
    )


def _figures(standing: Standing) -> list[str]:
    spread, usage, cost = standing.repeat_scores, standing.usage, standing.cost_per_100_conversations
    applicable = [each for each in standing.verdicts if each.outcome != "not applicable"]
    return [
        standing.status,
        "not scored" if standing.score is None else f"{standing.score:.1f}",
        f"{min(spread):.1f} to {max(spread):.1f}" if len(spread) > 1 else "–",
        f"{sum(each.is_scored for each in applicable)} of {len(applicable)}",
        "–"
        if standing.median_seconds is None
        else f"{standing.median_seconds:.1f} s / {standing.p95_seconds:.1f} s",
        f"{usage.reasoning_tokens:,}",
        f"{usage.cached_tokens:,} / {usage.prompt_tokens:,}",
        "unknown" if cost is None else f"${cost:.2f}",
    ]


def _notes(run: Run, results: Results) -> Iterator[str]:
    if run.judge:
        yield f"Tone verdicts are model-labelled, by {_code(run.judge)}, and count in the score."
    else:
        yield "No judge was given: tone checks are not scored, and do not gate."
    if run.spent is None:
        yield "The endpoint reported no cost, so the cost ceiling could not apply."
    else:
        yield f"The run cost ${run.spent:.4f}."
    if lengths := [len(each.exchanges) for each in run.conversations if each.complete]:
        yield f"A conversation here has {sum(lengths) / len(lengths):.1f} turns on average."
    yield from run.missing_returns
    if run.max_tokens:
        yield f"`max_tokens` was {run.max_tokens}, not the value that is served."
    for each in results.standings:
        if each.cut_replies:
            yield f"{_code(each.model)}: {each.cut_replies} replies were cut short, and scored as they stood."


def _findings(results: Results) -> Iterator[str]:
    sections: dict[str, list[str]] = {
        title: [] for title in ("Disqualifying failures", "Regressions", "Not scored", "Other failures")
    }
    for standing in results.standings:
        model = _code(standing.model)
        failed: dict[str, list[Verdict]] = {}
        for verdict in standing.verdicts:
            if verdict.outcome == "failed":
                failed.setdefault(verdict.name, []).append(verdict)
        for name, (first, *others) in failed.items():
            sections["Disqualifying failures" if first.disqualifies else "Other failures"].append(
                f"- {model}, {_code(name)}{_label(first)}, ×{1 + len(others)}: {_code(first.reason)}"
            )
        if standing.regression:
            sections["Regressions"].append(f"- {model}: {_code(standing.regression)}")
        for reason, count in Counter(each.reason for each in standing.verdicts if each.is_missing).items():
            sections["Not scored"].append(f"- {model}, ×{count}: {_code(reason)}")
    sections["Disqualifying failures"] = sections["Disqualifying failures"] or ["None."]
    for title, lines in sections.items():
        if lines:
            yield from (f"## {title}", "\n".join(lines))


def transcript(run: Run, suite: Suite, standing: Standing) -> str:
    score = "not scored" if standing.score is None else f"{standing.score:.1f} out of 100"
    parts = [f"# {_code(standing.model)}: {standing.status}, {score}"]
    for conversation in (each for each in run.conversations if each.model == standing.model):
        case = suite.cases[conversation.case]
        parts += [f"## {_code(conversation.case)}, repeat {conversation.repeat}", _code(case.title)]
        if case.history:
            parts += [
                "Taken as said:",
                _block("\n".join(f"{each.role}: {each.text}" for each in case.history)),
            ]
        for index in range(len(case.turns)):
            played = conversation.exchanges[index : index + 1]
            parts += [f"### Turn {index + 1}", *(_exchange(played[0]) if played else ["Not played."])]
            place = (conversation.case, conversation.repeat, index + 1)
            parts.append(
                "\n".join(
                    _verdict(each)
                    for each in standing.verdicts
                    if (each.case, each.repeat, each.turn) == place
                )
            )
    return _page(*parts)


def _exchange(exchange: Exchange) -> Iterator[str]:
    yield from ("User:", _block(exchange.said))
    for use in exchange.tools:
        yield from (
            "Tool:",
            _block(f"{use.name}({use.arguments})\n→ {json.dumps(use.result, ensure_ascii=False)}"),
        )
    if exchange.reply:
        cut = ", cut at max_tokens" if exchange.cut else ""
        yield from (
            f"Agent (effort {exchange.effort}, {exchange.seconds:.1f} s{cut}):",
            _block(exchange.reply),
        )
    if exchange.error:
        yield f"Error: {_code(exchange.error)}"


def _verdict(verdict: Verdict) -> str:
    outcome = "failed, disqualifying" if verdict.is_disqualifying else verdict.outcome
    return f"- **{outcome}**{_label(verdict)} {_code(verdict.check)}: {_code(verdict.reason)}"


def _label(verdict: Verdict) -> str:
    return " (model-labelled)" if verdict.model_labelled else ""


def _page(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def _ticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    ticks, pad = _ticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{pad}{one_line(text)}{pad}{ticks}"


def _block(text: str) -> str:
    return f"{_ticks(text, 3)}text\n{clean(text)}\n{_ticks(text, 3)}"
