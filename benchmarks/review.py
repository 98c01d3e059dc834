"""Scores the review of conversations on the labelled exchanges, and times it.

python -m benchmarks.review [--errors] [--model NAME] [FILE ...]

With `--model`, that model answers the profile's [analysis.fields] at OPENROUTER_BASE_URL, and is scored too.
"""

import argparse
import asyncio
import json
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from griot.config.env import Env
from griot.config.profile import Profile, load_profile
from griot.config.review import Rule
from griot.notifications.http import new_client
from griot.notifications.reports.turns import Turn, read_turns
from griot.notifications.storage.store import pieces
from griot.tutor.review.reader import Reader
from griot.tutor.review.wording import TutorWording
from griot.voice_tools.llm import Usage
from griot.voice_tools.review.analysis.questions import Quotes
from griot.voice_tools.review.analysis.reader import ModelReader, model_reader
from griot.voice_tools.review.distress import read_distress
from griot.voice_tools.review.reviewer import first_complaint

CORPUS = Path(__file__).parent.parent / "tests/voice_tools/review"
_RUNNER = asyncio.Runner()
_WORDINGS: dict[str, TutorWording] = {}


class Outcome(NamedTuple):
    turns: list[Turn]
    labels: set[str]
    found: set[str]


def wording(profile: Profile) -> TutorWording:
    if profile.name not in _WORDINGS:
        _WORDINGS[profile.name] = TutorWording(profile.number_languages, profile.review.words)
    return _WORDINGS[profile.name]


def rules_found(profile: Profile, turns: Sequence[Turn]) -> set[str]:
    async def read() -> set[str]:
        reader = Reader(wording(profile))
        for turn in turns:
            reader.read(turn)
        found = {
            "answer_rejected": reader.findings,
            "complaint": await first_complaint(profile, turns),
            "distress": await read_distress(profile, turns),
        }
        return {rule for rule, finding in found.items() if finding}

    return _RUNNER.run(read())


def outcomes(profile: Profile, file: Path) -> list[Outcome]:
    rows = map(json.loads, file.read_text(encoding="utf-8").splitlines())
    exchanges = [(read_turns(row["turns"], 100), set(row["labels"])) for row in rows]
    return [Outcome(turns, labels, rules_found(profile, turns)) for turns, labels in exchanges]


def print_scores(profile: Profile, scored: list[Outcome]) -> None:
    for rule in profile.review.rules:
        caught = sum(rule in each.labels & each.found for each in scored)
        labelled = sum(rule in each.labels for each in scored)
        false_alarms = sum(rule in each.found - each.labels for each in scored)
        print(f"  {rule:16} caught {caught} of {labelled}, false alarms {false_alarms}")


def print_time(profile: Profile, scored: list[Outcome]) -> None:
    turns = [turn for each in scored for turn in each.turns]
    times = []
    for start in range(0, len(turns) - 9, 10):
        began = time.thread_time()
        rules_found(profile, turns[start : start + 10])
        times.append((time.thread_time() - began) * 1000)
    print(f"  ten turns: median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms")


async def model_outcomes(model: ModelReader, scored: list[Outcome]) -> list[Outcome]:
    """What it would file. A field counts for `distress` by its report, and for another rule by its name."""
    found, failures, bills = [], 0, []
    async with new_client() as http:
        for piece in pieces(scored, 2):
            asking = (
                model.read(http, [turn.model_dump() for turn in each.turns], Quotes(each.turns), 300, {})
                for each in piece
            )
            for outcome, reading in zip(piece, await asyncio.gather(*asking), strict=True):
                filed = " ".join(
                    "distress" if model.fields[name].report == "distress" else name * bool(answer.turn)
                    for name, answer in reading.answers.items()
                    if answer.value is True
                )
                found.append(outcome._replace(found={rule for rule in get_args(Rule) if rule in filed}))
                failures += bool(reading.error)
                bills += reading.bills
    bill = Usage.total(bills)
    cost = "unknown" if bill.cost is None else f"${bill.cost:.4f}"
    tokens = bill.prompt_tokens + bill.completion_tokens
    print(f" {model.model}: {failures} failed; {tokens} tokens; cost {cost}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--errors", action="store_true")
    parser.add_argument("--model", default="")
    parser.add_argument("files", nargs="*", type=Path)
    options, profile = parser.parse_args(), load_profile(Env({}))
    model = model_reader(env := Env(Env.load().values | {"GRIOT_ANALYSIS_MODEL": options.model}), profile)
    if env.problems:
        parser.error("; ".join(env.problems))
    for file in options.files or sorted(CORPUS.glob("*.jsonl")):
        scored = outcomes(profile, file)
        print(f"{file.name}: {len(scored)} exchanges")
        print_scores(profile, scored)
        print_time(profile, scored)
        if model:
            print_scores(profile, by_model := _RUNNER.run(model_outcomes(model, scored)))
            print(" The rules and the model together:")
            scored = [
                one._replace(found=one.found | other.found)
                for one, other in zip(scored, by_model, strict=True)
            ]
            print_scores(profile, scored)
        for each in scored if options.errors else ():
            if each.found != each.labels:
                kind = "false alarm" if each.found - each.labels else "missed"
                print(f"  {kind}: {' | '.join(turn.text for turn in each.turns)}")


if __name__ == "__main__":
    main()
