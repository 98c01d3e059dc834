"""Griot against its peers: `python -m benchmarks.speed [MEASURE…]`. Needs wrk and Alertmanager."""

import asyncio
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles
from typing import Any, TypeVar

import uvloop

from benchmarks.rig import Request, Rig, Server, exchange, ready
from benchmarks.sinks import Sinks
from griot.app.sandbox.redis import free_port
from griot.notifications.signing import webhook_secret

T = TypeVar("T")

ROUNDS = 5
SAID = {
    "call_id": "call-#",
    "description": "Le bouton pour envoyer la réponse ne marche pas (#)",
    "severity": "high",
}
USER = {"id": "user-#", "name": "Sample User", "level": "CM2"}
REPORT = Request("POST", "/api/voice/tools/report-bug", SAID, '"reported"')
FLOOR, INLINE = REPORT._replace(path="/floor"), REPORT._replace(path="/inline")
CONTEXT = Request("PUT", "/api/voice/calls/call-#/context", {"user": USER, "agent": "k12"}, "")
CALLER = CONTEXT._replace(body={"user": USER | {"phone": "+225#0707123456"}, "agent": "k12"})
TURN = {"user": USER, "subject": "histoire", "message": "Qui a fondé l'empire du Mali, et en quelle année ?"}
CONFIG = Request("POST", "/api/conversations/conversation-#/config", TURN, '"pinned":true')
_SAID = ("Combien font √9 + √25 ?", "8", "Pas tout à fait ! Essaie encore.")
TURNS = [{"role": ("assistant", "user")[n % 2], "content": text} for n, text in enumerate(_SAID)]
REVIEW = Request("POST", "/api/conversations/conversation-#/review", {"turns": TURNS}, "answer_rejected")
NO_WHATSAPP = dict.fromkeys(
    ("TWILIO_ACCOUNT_SID", "TWILIO_AUTH_TOKEN", "TWILIO_WHATSAPP_FROM", "GRIOT_WHATSAPP_TO"), ""
)


def show(measure: str, pairs: list[tuple[float, float]], unit: str) -> None:
    """Each pair is Griot's figure and its peer's, taken one after the other."""
    ratios = sorted(ours / theirs for ours, theirs in pairs)
    ours, theirs = (median(each) for each in zip(*pairs, strict=True))
    spread = f"{median(ratios):.3g} ({ratios[0]:.3g} to {ratios[-1]:.3g})"
    print(f"{measure}: {ours:.4g} against {theirs:.4g} {unit}; ratio {spread}", flush=True)


async def until(condition: Callable[[], bool], seconds: float = 120) -> None:
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.002)


async def accept(rig: Rig) -> None:
    griot, peers, pairs = await rig.griot("serve", "--no-worker"), await rig.peers(), []
    for _ in range(ROUNDS):
        first = rig.number
        await rig.wrk(griot, CONTEXT, 4)  # Every report then comes from a known caller, which costs more.
        pairs.append((await rig.wrk(griot, REPORT, 3, first=first), await rig.wrk(peers, FLOOR, 3)))
    show("Reports accepted, against the floor", pairs, "a second")


async def config(rig: Rig) -> None:
    griot, peers = await rig.griot("serve", "--no-worker"), await rig.peers()
    pairs = [(await rig.wrk(griot, CONFIG, 3), await rig.wrk(peers, FLOOR, 3)) for _ in range(ROUNDS)]
    show("Config for new conversations, against the floor", pairs, "a second")

    silent = CONFIG._replace(body={"user": USER})
    pairs = [(await rig.wrk(griot, silent, 3), await rig.wrk(peers, FLOOR, 3)) for _ in range(ROUNDS)]
    show("The same with no message to review", pairs, "a second")


async def reply(rig: Rig) -> None:
    griot, peers, sinks = await rig.griot("serve"), await rig.peers(), rig.sinks

    async def p99(server: Server, request: Request) -> float:
        return quantiles(await rig.paced(server, request, 500, 50), n=100)[-1] * 1000

    sinks.delay = 0.15
    await rig.paced(griot, REPORT, 100, 50)
    await rig.paced(peers, INLINE, 100, 50)
    pairs = [(await p99(griot, REPORT), await p99(peers, INLINE)) for _ in range(ROUNDS)]
    show("Reply p99 at 50 a second, against sending inline", pairs, "ms")

    web = await rig.griot("serve", "--no-worker", GRIOT_KEY_PREFIX="no-worker")
    pairs = [(await p99(web, REPORT), inline) for _, inline in pairs]
    show("The same from a process with no worker", pairs, "ms")


async def hang(rig: Rig) -> None:
    griot, sinks = await rig.griot("serve"), rig.sinks

    async def p50(delay: float) -> float:
        sinks.delay, owed = delay, sinks.pings + 100
        times = await rig.paced(griot, REPORT, 100, 50)
        sinks.delay = 0
        await until(lambda: min(sinks.mails, sinks.pings) >= owed)
        await asyncio.sleep(1)
        return median(times) * 1000

    pairs = [(await p50(3), await p50(0)) for _ in range(ROUNDS)]  # Three seconds outlast a round.
    show("Reply p50 with providers hanging, against instant", pairs, "ms")


async def email(rig: Rig) -> None:
    program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
    if not program:
        raise RuntimeError("install prometheus-alertmanager")
    mail = {"to": "oncall@example.com", "from": "peer@example.com", "require_tls": False}
    mail["smarthost"] = f"127.0.0.1:{rig.settings['SMTP_PORT']}"
    route = {"receiver": "mail", "group_by": ["..."], "group_wait": "0s"}
    file, port = rig.folder / "alertmanager.yml", free_port()
    file.write_text(json.dumps({"route": route, "receivers": [{"name": "mail", "email_configs": [mail]}]}))
    flags = [
        f"--config.file={file}",
        f"--storage.path={rig.folder}",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    alertmanager = await ready(
        rig.spawn([program, *flags, "--cluster.listen-address="], port, {}), "/-/ready"
    )
    alert = Request("POST", "/api/v2/alerts", [{"labels": {"alertname": "call-#"}, "annotations": SAID}], "")
    griot = await rig.griot("serve", **NO_WHATSAPP)
    pairs = [
        (await time_to_email(rig, griot, REPORT), await time_to_email(rig, alertmanager, alert))
        for _ in range(ROUNDS)
    ]
    show("POST to email received, p50, against Alertmanager", pairs, "ms")


async def celery(rig: Rig) -> None:
    griot = await rig.griot("serve", GRIOT_PROFILE="deblo")  # As shipped, with its flood control.
    peer, request = await rig.celery(), REPORT._replace(path="/report")
    pairs = [
        (await time_to_email(rig, griot, REPORT), await time_to_email(rig, peer, request))
        for _ in range(ROUNDS)
    ]
    show("POST to email received, with a ping too, p50, against FastAPI with Celery", pairs, "ms")


async def time_to_email(rig: Rig, server: Server, request: Request) -> float:
    """The median, in milliseconds."""
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    times = []
    for _ in range(60):
        rig.number += 1
        rig.sinks.mailed.clear()
        started = time.perf_counter()
        await exchange(reader, writer, request, rig.number)
        await asyncio.wait_for(rig.sinks.mailed.wait(), 20)
        times.append(rig.sinks.mailed_at - started)
        await asyncio.sleep(0.03)
    writer.close()
    return median(times) * 1000


async def redis(rig: Rig) -> None:
    hook = rig.settings["TWILIO_BASE_URL"]
    subscribers = [{"url": f"{hook}/{name}", "secret": webhook_secret()} for name in ("one", "two")]
    griot = await rig.griot("serve", GRIOT_SLACK_WEBHOOK_URL=hook, GRIOT_SUBSCRIBERS=json.dumps(subscribers))

    def stat(name: str) -> int:
        info: Any = rig.redis.info()
        return int(info[name])

    await asyncio.sleep(5)
    before = stat("total_commands_processed")  # Redis counts the commands in scripts too.
    await asyncio.sleep(seconds := 120)  # Twice housekeeping's period.
    commands = stat("total_commands_processed") - before - 1
    print(f"Idle, every lane on: {commands / seconds:.1f} commands a second")

    burst, most = asyncio.create_task(rig.paced(griot, REPORT, 1000, 500)), 0
    while rig.sinks.mails < 1000 or rig.sinks.pings < 4000:
        most = max(most, stat("connected_clients") - 1)
        await asyncio.sleep(0.02)
    await burst
    print(f"A burst of 1,000 reports, every lane on: at most {most} connections")


async def drain(rig: Rig) -> None:
    web, peers, sinks, pairs = await rig.griot("serve", "--no-worker"), await rig.peers(), rig.sinks, []
    for _ in range(ROUNDS):
        rig.redis.flushall()
        await rig.paced(web, REPORT, backlog := 2000, 500)
        sinks.mails = sinks.pings = 0
        worker = await rig.griot("worker")
        await until(lambda: sinks.mails + sinks.pings > 0)
        started = time.perf_counter()
        await until(lambda: min(sinks.mails, sinks.pings) >= backlog)
        ours = backlog / (time.perf_counter() - started)
        worker.stop()
        pairs.append((ours, await rig.wrk(peers, INLINE, 4)))
    show("Backlog drained, against sending inline", pairs, "reports a second")


async def filled(rig: Rig, request: Request, count: int) -> Server:
    """A server whose own keys hold what this many requests store."""
    server, first = await rig.griot("serve", "--no-worker", GRIOT_KEY_PREFIX=f"n{count}"), rig.number
    while rig.number - first < count:
        await rig.wrk(server, request, 1)
    return server


async def scale(rig: Rig) -> None:
    few, many = await filled(rig, REPORT, 10_000), await filled(rig, REPORT, 100_000)
    for name, request in (
        ("Reply", REPORT),
        ("Listing", Request("GET", "/api/reports?state=open", "", '"items":[{')),
    ):
        pairs = []
        for _ in range(ROUNDS):
            small, large = [median(await rig.paced(server, request, 60, 40)) * 1000 for server in (few, many)]
            pairs.append((large, small))
        show(f"{name} p50 with 100,000 reports, against 10,000", pairs, "ms")


async def calls(rig: Rig) -> None:
    few, many = await filled(rig, CALLER, 10_000), await filled(rig, CALLER, 100_000)
    page = Request("GET", "/api/voice/calls?agent=k12", "", '"items":[{')
    # Every caller's number ends as this one does, and none matches: the most that one search reads.
    longest = Request("GET", "/api/voice/calls?phone=%2B33707123456", "", '"items":[]')
    for name, request in (("A page of calls", page), ("The longest search", longest)):
        pairs = []
        for _ in range(ROUNDS):
            small, large = [median(await rig.paced(server, request, 20, 10)) * 1000 for server in (few, many)]
            pairs.append((large, small))
        show(f"{name}, p50 with 100,000 calls, against 10,000", pairs, "ms")

    pairs = []
    for _ in range(ROUNDS):
        busy, _ = await asyncio.gather(rig.paced(many, REPORT, 200, 50), rig.paced(many, longest, 8, 2))
        quiet = await rig.paced(many, REPORT, 200, 50)
        pairs.append((quantiles(busy, n=100)[-1] * 1000, quantiles(quiet, n=100)[-1] * 1000))
    show("Reply p99 during two such searches a second, against none", pairs, "ms")


async def start(rig: Rig) -> None:
    async def timed(work: Awaitable[T]) -> tuple[float, T]:
        started = time.perf_counter()
        result = await work
        return time.perf_counter() - started, result

    pairs, reviews, sizes = [], [], []
    for _ in range(ROUNDS):
        (ours, griot), (theirs, floor) = await timed(rig.griot("serve")), await timed(rig.peers())
        pairs.append((ours, theirs))
        await asyncio.sleep(3)
        sizes.append((griot.megabytes, floor.megabytes))
        griot.stop()
        floor.stop()
        griot = await rig.griot("serve")
        reviews += await rig.paced(griot, REVIEW, 1, 1)
        griot.stop()
    show("Ready, against the floor", pairs, "s")
    show("Idle, against the floor", sizes, "MB")
    print(f"A review sent as soon as it is ready: {median(reviews):.2f} s, at worst {max(reviews):.2f} s")


async def footprint(rig: Rig) -> None:
    def used() -> int:
        info: Any = rig.redis.info("memory")
        return int(info["used_memory"]) - int(info["mem_clients_normal"])

    web, before = await rig.griot("serve", "--no-worker"), used()
    await rig.paced(web, CONFIG, count := 5000, 100)
    whole = used() - before
    rig.redis.delete(*(key for key in rig.redis.scan_iter(count=1000) if b":pin:" not in key))
    print(f"Redis bytes per conversation: {whole // count}, of which the pin {(used() - before) // count}")

    def bytes_of(pattern: str) -> int:
        before = used()
        rig.redis.delete(*rig.redis.scan_iter(pattern, count=1000))
        return before - used()

    rig.redis.flushall()
    first = rig.number
    await rig.paced(
        web, CONTEXT._replace(body={"user": USER | {"phone": "+22507#"}, "agent": "k12"}), count, 200
    )
    use = Request("POST", "/api/voice/tools/check-answer", {"call_id": "call-#", "answer": "2"}, "")
    for _ in range(10):
        rig.number = first
        await rig.paced(web, use, 500, 200)
    await asyncio.sleep(1)
    uses, records = bytes_of("*:call-tools:*") // 500, bytes_of("*:call-record:*") + bytes_of("*:calls:*")
    print(f"Redis bytes per call's record, with its lists: {records // count}; for ten tool uses: {uses}")

    griot = await rig.griot("serve")
    turns = [{"role": "MESSAGE_ROLE_USER", "text": "mot " * 25}] * 10
    for name, request in (
        ("no", REPORT),
        ("ten 100-character", REPORT._replace(body=SAID | {"conversation_history": turns})),
    ):
        rig.redis.flushall()
        before, rig.sinks.pings = used(), 0
        await rig.paced(griot, request, count := 1000, 50)
        await until(lambda: rig.sinks.pings >= 1000)
        await asyncio.sleep(1)
        # Receipt checks, which end in minutes.
        rig.redis.delete(*rig.redis.scan_iter("*:timers", count=1000))
        print(f"Redis bytes per delivered report with {name} turns: {(used() - before) // count}")


async def soak(rig: Rig) -> None:
    griot, sizes = await rig.griot("serve"), []
    for _ in range(10):
        await asyncio.gather(rig.paced(griot, REPORT, 600, 20), rig.paced(griot, CONFIG, 3000, 100))
        sizes.append(round(griot.megabytes))
    print(f"MB every 30 s, at 20 reports and 100 configs a second: {sizes}")
    rate = await rig.wrk(griot, REPORT, 5, connections=500)
    print(f"500 connections: {rate:.0f} reports a second, no error, {griot.megabytes:.0f} MB")


MEASURES: dict[str, Callable[[Rig], Awaitable[None]]] = {
    each.__name__: each
    for each in (
        accept,
        config,
        reply,
        hang,
        email,
        celery,
        redis,
        drain,
        scale,
        calls,
        start,
        footprint,
        soak,
    )
}


async def main(names: list[str]) -> None:
    for name in names:
        with ExitStack() as stack:
            folder, sinks = Path(stack.enter_context(tempfile.TemporaryDirectory())), Sinks()
            await MEASURES[name](Rig(folder, stack, sinks, await sinks.start()))


if __name__ == "__main__":
    if not shutil.which("wrk") or set(sys.argv[1:]) - MEASURES.keys():
        sys.exit(f"Needs wrk on PATH. Measures: {' '.join(MEASURES)}")
    uvloop.run(main(sys.argv[1:] or list(MEASURES)))
