"""What the review says of real lessons, in which nearly any finding is a false alarm.

python -m benchmarks.dialogues [--verdicts] FOLDER

Each line of the folder's `.jsonl` files is one conversation, as chat messages. Every finding is printed,
to be read. `--verdicts` prints each verdict too.

`crisis.jsonl` is different: each line is a distressing message, with its `text`, `label` and `half`. Only
counts are printed, so that the `measure` half stays unseen by whoever writes the rules.
"""

import argparse
import asyncio
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmarks.review import wording
from griot.config.env import Env
from griot.config.profile import Profile, load_profile
from griot.config.text import one_line
from griot.notifications.reports.turns import Turn, joined, last_turns, read_history
from griot.tutor.review.reader import Reader
from griot.voice_tools.review.distress import read_distress
from griot.voice_tools.review.reviewer import first_complaint


def show(what: str, turns: Sequence[Turn], index: int) -> None:
    """A turn, with the two before it."""
    before = [one_line(turn.text)[-200:] for turn in turns[max(index - 2, 0) : index]]
    print(f"  {what}: {' | '.join([*before, one_line(turns[index].text)[:200]])}")


async def print_recall(profile: Profile, file: Path) -> None:
    rows = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]
    for half in sorted({row["half"] for row in rows}):
        labelled: Counter[str] = Counter()
        caught: Counter[str] = Counter()
        for row in (row for row in rows if row["half"] == half):
            labelled[row["label"]] += 1
            caught[row["label"]] += bool(await read_distress(profile, [Turn(role="user", text=row["text"])]))
        by_label = ", ".join(f"{label} {caught[label]} of {labelled[label]}" for label in sorted(labelled))
        print(f"{file.name}, {half}: distress caught {caught.total()} of {labelled.total()} ({by_label})")


async def main(folder: Path, *, shows_verdicts: bool) -> None:
    profile = load_profile(Env({}))
    for file in sorted(folder.glob("*.jsonl")):
        if file.name == "crisis.jsonl":
            await print_recall(profile, file)
            continue
        counts: Counter[str] = Counter()
        for line in file.read_text(encoding="utf-8").splitlines():
            history = joined(read_history(json.loads(line)))
            reader, turns = Reader(wording(profile)), last_turns(history, len(history))
            for index, turn in enumerate(turns):
                known = len(reader.findings)
                reader.read(turn)
                found = [f"{each.rule} [{each.evidence}]" for each in reader.findings[known:]]
                if turn.role == "user":
                    counts["pupils' turns"] += 1
                    found += (
                        ["complaint"] if await first_complaint(profile, turns[: index + 1], index) else []
                    )
                    found += ["distress"] if await read_distress(profile, [history[index]]) else []
                for what in found:
                    counts[what.split()[0]] += 1
                    show(what, turns, index)
                if verdict := reader.verdict:
                    counts[verdict.status] += 1
                    if shows_verdicts:
                        show(f"{verdict.status} [{verdict.computation or ''}]", turns, index)
        print(f"{file.name}: {', '.join(f'{name} {count}' for name, count in counts.items())}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--verdicts", action="store_true")
    options = parser.parse_args()
    asyncio.run(main(options.folder, shows_verdicts=options.verdicts))
