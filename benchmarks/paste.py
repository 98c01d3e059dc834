"""Another caller's wait while requests of 1 MiB are read: `python -m benchmarks.paste [WORD…]`.

Words choose the rows whose names have them.
"""

import asyncio
import base64
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import NamedTuple

import uvloop
from pydantic_core import to_json

from benchmarks.review import CORPUS
from benchmarks.rig import HEADERS, Rig, Server
from benchmarks.sinks import Sinks, read_message
from benchmarks.speed import REPORT, ROUNDS
from griot.app.http.bodies import MAX_BODY

CALLS_A_SECOND = 50
ROOM = MAX_BODY - 1000
"""The rest is for a request's other fields."""
CONFIG, REVIEW = "/api/conversations/paste/config", "/api/conversations/paste/review"
TOOL, APP = "/api/voice/tools/report-bug", "/api/reports"
BUG = {"call_id": "paste", "description": "Le son coupe"}


class Paste(NamedTuple):
    path: str
    body: object

    def encoded(self) -> bytes:
        body = to_json(self.body)
        head = [f"POST {self.path} HTTP/1.1", "Host: bench", *HEADERS, f"Content-Length: {len(body)}"]
        return "\r\n".join([*head, "", ""]).encode() + body


def fitting(items: Iterator[object]) -> list[object]:
    """As many as a request has room for."""
    kept, left = [], ROOM
    while (left := left - len(to_json(item := next(items))) - 1) > 0:
        kept.append(item)
    return kept


def prose(*, distress: bool) -> str:
    """The review's corpus, in French and English. Its innocent turns come close to many of the phrases."""
    rows = map(json.loads, (CORPUS / "tuning.jsonl").read_text(encoding="utf-8").splitlines())
    chosen = (row for row in rows if ("distress" in row["labels"]) == distress)
    text = "\n".join(turn["content"] for row in chosen for turn in row["turns"])
    return (text * (100_000 // len(text) + 1))[:100_000]


def said(text: str) -> list[dict[str, str]]:
    return [{"role": "user", "content": text}, {"role": "assistant", "content": "Oui."}]


def pastes(rng: random.Random) -> dict[str, Callable[[], list[Paste]]]:
    """Each row's requests, which are sent together."""

    def encoded() -> str:
        return base64.b64encode(rng.randbytes(ROOM * 3 // 4)).decode()

    def turns() -> list[object]:
        return fitting({"role": role, "content": "oui"} for role in cycle(["user", "user", "assistant"]))

    def everywhere(text: Callable[[], str]) -> list[Paste]:
        return [
            Paste(CONFIG, {"message": text()}),
            Paste(REVIEW, {"turns": said(text())}),
            Paste(TOOL, BUG | {"conversation_history": said(text())}),
            Paste(APP, {"description": text()}),
        ]

    def screenshot() -> str:
        return base64.b64encode(b"\x89PNG\r\n\x1a\n" + rng.randbytes(3_000_000)).decode()

    return {
        "Config: base64": lambda: [Paste(CONFIG, {"message": encoded()})],
        "Config: base64 in lines": lambda: [
            Paste(CONFIG, {"message": base64.encodebytes(rng.randbytes(750_000)).decode()})
        ],
        "Config: 100 KB of look-alikes": lambda: [Paste(CONFIG, {"message": prose(distress=False)})],
        "Config: 100 KB of distress": lambda: [Paste(CONFIG, {"message": prose(distress=True)})],
        "Config: tiny turns": lambda: [Paste(CONFIG, {"turns": turns()})],
        "Review: base64": lambda: [Paste(REVIEW, {"turns": said(encoded())})],
        "Tool: base64": lambda: [Paste(TOOL, BUG | {"description": encoded()})],
        "Report: base64": lambda: [Paste(APP, {"description": encoded()})],
        "Report: a screenshot of 3 MB": lambda: [
            Paste(APP, {"description": f"Écran vide {rng.random()}", "screenshot": screenshot()})
        ],
        "All four routes at once: base64": lambda: everywhere(encoded),
    }


async def send(griot: Server, request: bytes) -> float:
    """How many seconds its reply took."""
    reader, writer = await asyncio.open_connection("127.0.0.1", griot.port)
    started = time.perf_counter()
    writer.write(request)
    reply = await asyncio.wait_for(read_message(reader), 120)
    writer.close()
    if not reply.startswith(b"HTTP/1.1 2"):
        raise RuntimeError(f"a paste was answered {reply[:300]!r}")
    return time.perf_counter() - started


async def one_round(rig: Rig, griot: Server, requests: list[bytes]) -> tuple[float, float, float]:
    """In seconds: the slowest report beside the pastes, the slowest of as many alone, the slowest paste."""
    sent, beside = asyncio.gather(*(send(griot, each) for each in requests)), list[float]()
    while not sent.done():
        beside += await rig.paced(griot, REPORT, CALLS_A_SECOND // 2, CALLS_A_SECOND)
    alone = await rig.paced(griot, REPORT, len(beside), CALLS_A_SECOND)
    return max(beside), max(alone), max(await sent)


async def main(words: list[str]) -> None:
    print("| Request | Its own reply | Slowest report | With no paste | Ratio |\n" + "|---" * 5 + "|")
    with ExitStack() as stack:
        folder, sinks = Path(stack.enter_context(tempfile.TemporaryDirectory())), Sinks()
        rig = Rig(folder, stack, sinks, await sinks.start())
        griot = await rig.griot("serve")
        await rig.paced(griot, REPORT, 2 * CALLS_A_SECOND, CALLS_A_SECOND)
        for name, make in pastes(random.Random(0)).items():
            if not all(word.lower() in name.lower() for word in words):
                continue
            rounds = [await one_round(rig, griot, [each.encoded() for each in make()]) for _ in range(ROUNDS)]
            beside, alone, own = map(median, zip(*rounds, strict=True))
            ratios = sorted(each[0] / each[1] for each in rounds)
            waits = f"{beside * 1000:.0f} ms ({max(rounds)[0] * 1000:.0f}) | {alone * 1000:.0f} ms"
            ratio = f"{median(ratios):.1f} ({ratios[0]:.1f}–{ratios[-1]:.1f})"
            print(f"| {name} | {own:.1f} s | {waits} | {ratio} |", flush=True)


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1:]))
