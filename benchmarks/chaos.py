"""Kill everything at random under load, then check that no confirmed report or statement is missing.

    python -m benchmarks.chaos [--reports 5000] [--seed 1] [--direct]

Two web processes, two workers and Redis run on loopback, with providers that hang, refuse and rate-limit.
Who is on call changes as they go, and each process learns of it only when it restarts.
In a second run Redis restarts empty, and one web process is spared: all that it confirmed must be told.
The seed fixes the calls, the order of the kills and the providers' faults; timing still varies.
"""

# mypy: allow-untyped-calls
import argparse
import asyncio
import random
import re
import secrets
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

import httpx
import uvloop

from benchmarks.chaos_findings import QUOTA, SPARED, Findings, Statements, Untold
from griot.app.sandbox import Sandbox, open_sandbox
from griot.app.sandbox.redis import RedisProcess
from griot.app.sandbox.twilio import error
from tests.harness import Client, Process, edited_profile

PROFILE = {"oncall.flood.pings": 0, "tools.report_bug.limit": QUOTA}
CALLS_AT_ONCE = 16
TRIES = 120
DELAYS = (0.02, 2, 30)  # A provider's seconds: usual, slow, and hanging past every timeout.
STORING_SECONDS = 5
"""For the processes to store what they hold, before the queue is looked at."""
DRAIN_SECONDS = 300
_ID = re.compile(r"(?:^\[|delivery=)([0-9A-Z]+)")
_CALL = re.compile(r"call-\d+")
_STATEMENT = re.compile(r"peur-\d+-\d+")
CARE = "care@example.com"


def plan_calls(reports: int, dice: random.Random) -> dict[str, list[str]]:
    """What is said on each call: up to five reports, about one in five twice, and sometimes distress."""
    calls: dict[str, list[str]] = {}
    while reports:
        call, count = f"call-{len(calls)}", min(dice.choice((1, 2, 2, 3, 3, 4, 5)), reports)
        texts = [f"{call} panne {n}" for n in range(count)]
        calls[call] = texts + [text.replace("panne", "PANNE ") for text in texts if dice.random() < 0.2]
        if len(calls) % 8 == 1:
            calls[call] += [f"peur-{len(calls)}-{n}" for n in range(dice.randint(1, 5))]
        reports -= count
    return calls


def add_provider_faults(sandbox: Sandbox, seed: int) -> None:
    mail, twilio = random.Random(f"{seed} mail"), random.Random(f"{seed} twilio")
    odds = (97.8, 2, 0.2)
    sandbox.mail.faults.delay = lambda: mail.choices(DELAYS, odds)[0]
    sandbox.twilio.faults.delay = lambda: twilio.choices(DELAYS, odds)[0]
    refusals = (None, "451 Try again later", "421 Too many messages")
    sandbox.mail.faults.always = lambda: mail.choices(refusals, (92, 5, 3))[0]
    errors = (None, error(503, 20503), error(429, 20429, Retry_After="2"))
    sandbox.twilio.faults.always = lambda: twilio.choices(errors, (92, 5, 3))[0]


class Load:
    def __init__(self, clients: Mapping[str, Client], dice: random.Random) -> None:
        self.confirmed: dict[str, str] = {}
        self.statements: set[str] = set()
        self.confirmed_by: defaultdict[str, set[str]] = defaultdict(set)
        self.replies: Counter[str] = Counter()
        self._clients, self._dice = clients, dice

    async def run(self, calls: Mapping[str, list[str]], seconds: float) -> None:
        """Spread the calls over `seconds`, or longer if the service falls behind."""
        room = asyncio.Semaphore(CALLS_AT_ONCE)
        async with asyncio.TaskGroup() as group:
            for call, texts in calls.items():
                await room.acquire()
                group.create_task(self._call(call, texts)).add_done_callback(lambda _: room.release())
                await asyncio.sleep(seconds / len(calls))

    async def _call(self, call: str, texts: Iterable[str]) -> None:
        await asyncio.gather(*(self._say(call, text) for text in texts))

    async def _say(self, call: str, text: str) -> None:
        """Insist until there is an answer, so that a write whose reply was lost is repeated."""
        tool = "flag-distress" if _STATEMENT.match(text) else "report-bug"
        for _ in range(TRIES):
            web = self._dice.choice(sorted(self._clients))
            try:
                reply = await self._clients[web].voice(tool, call, description=text)
                status = reply.raise_for_status().json()["status"]
            except httpx.TransportError:
                status = "no answer"
            self.replies[status] += 1
            if status in ("reported", "duplicate") and tool == "flag-distress":
                self.statements.add(text)
                self.confirmed_by[text].add(web)
            elif status in ("reported", "duplicate"):
                self.confirmed[reply.headers["x-report-id"]] = call
                self.confirmed_by[reply.headers["x-report-id"]].add(web)
            if status not in ("unavailable", "no answer"):
                return
            await asyncio.sleep(0.5)
        raise RuntimeError(f"the service gave no answer in {TRIES} tries")


def on_call(turn: int) -> dict[str, str]:
    return {"GRIOT_EMAIL_TO": f"oncall-{turn}@example.com", "GRIOT_WHATSAPP_TO": f"+1555010{1000 + turn}"}


async def kill_at_random(
    victims: Mapping[str, Process | RedisProcess],
    load: asyncio.Task[None],
    serving: Callable[[], Awaitable[None]],
    every: float,
    dice: random.Random,
    empty: bool,
) -> Counter[str]:
    """In shuffled rounds, so that each is killed at least once.

    A round ends once the web processes serve again. On a slow machine, they would otherwise never do so.
    """
    kills: Counter[str] = Counter()
    changes = 0
    while not (kills and load.done()):
        for name in dice.sample(sorted(victims), len(victims)):
            await asyncio.sleep(dice.uniform(0, 2 * every))
            victim = victims[name]
            if victim.process.poll() is not None:
                raise RuntimeError(f"{name} exited by itself")
            victim.kill()
            kills[name] += 1
            await asyncio.sleep(dice.uniform(0, every / 2))
            if isinstance(victim, Process):
                changes += dice.random() < 0.5
                victim.settings |= on_call(changes)
            start = victim.start_empty if empty and isinstance(victim, RedisProcess) else victim.start
            await asyncio.to_thread(start)
        await serving()
    return kills


async def drained(client: Client) -> bool:
    end = time.monotonic() + DRAIN_SECONDS
    while time.monotonic() < end:
        with suppress(httpx.TransportError):
            if "\ngriot_pending_deliveries 0.0" in (await client.operator("GET", "/metrics")).text:
                return True
        await asyncio.sleep(0.5)
    return False


async def all_reports(client: Client, kind: str) -> list[dict[str, Any]]:
    reports = []
    query: dict[str, object] = {"limit": 200, "kind": kind}
    while query.get("cursor", True):
        page = (await client.lead("GET", "/api/reports", **query)).raise_for_status().json()
        reports += page["items"]
        query["cursor"] = page["next"]
    return reports


async def observe(client: Client, sandbox: Sandbox, load: Load) -> tuple[Findings, Statements]:
    bugs, distress = await all_reports(client, "bug"), await all_reports(client, "distress")
    to_care = [mail for mail in sandbox.mail.mails if mail.recipients == [CARE]]
    to_team = [mail for mail in sandbox.mail.mails if mail.recipients != [CARE]]
    subjects = [str(mail.message["Subject"]) for mail in to_team]
    pings = [f"{each.form['StatusCallback']} {each.text}" for each in sandbox.twilio.sent]

    stored = [(report["id"], report["call_id"]) for report in bugs if report["call_id"]]
    known = dict(stored) | dict(load.confirmed)

    def copies(texts: list[str]) -> list[tuple[str, str]]:
        """An alert whose description was withheld does not name its call."""
        found = ((_ID.findall(text)[0], _CALL.search(text)) for text in texts)
        return [(id, call[0] if call else known[id]) for id, call in found if call or id in known]

    email, whatsapp = copies(subjects), copies(pings)
    care_texts, team_texts = ([mail.part("plain") for mail in mails] for mails in (to_care, to_team))
    seen = (set(_STATEMENT.findall(str(each))) for each in (distress, care_texts, [team_texts, pings, bugs]))
    return Findings(load.confirmed, stored, email, whatsapp), Statements(load.statements, *seen)


async def run(options: argparse.Namespace, folder: Path, *, empty: bool) -> bool:
    async with AsyncExitStack() as stack:
        sandbox = await stack.enter_async_context(open_sandbox())
        add_provider_faults(sandbox, options.seed)
        redis = RedisProcess(folder / "redis")
        stack.callback(redis.kill)
        settings = sandbox.settings() | {
            "REDIS_URL": redis.url,
            "GRIOT_PROFILE": str(edited_profile(folder / "profile", PROFILE)),
            "GRIOT_SAFEGUARDING_EMAIL_TO": CARE,
            "GRIOT_SAFEGUARDING_KEY": secrets.token_hex(12),
            "GRIOT_DIRECT_CAP": "3" if options.direct else "0",
        }
        processes: dict[str, Process] = {}
        for name in ("web-1", "web-2", "worker-1", "worker-2"):
            command = ("serve", "--no-worker") if name.startswith("web") else ("worker",)
            processes[name] = process = Process(settings, folder / f"{name}.log", *command)
            stack.callback(process.kill)
            settings.setdefault("GRIOT_PUBLIC_URL", process.url)
        webs = {name: processes[name] for name in ("web-1", "web-2")}
        http = await stack.enter_async_context(httpx.AsyncClient(timeout=30, trust_env=False))

        async def serving() -> None:
            await asyncio.gather(*(web.ready(http) for web in webs.values()))

        await serving()
        clients = {name: Client(web.url, settings, http) for name, web in webs.items()}

        started, dice = time.monotonic(), random.Random(options.seed)
        calls, load = plan_calls(options.reports, dice), Load(clients, dice)
        async with asyncio.TaskGroup() as group:
            loading = group.create_task(load.run(calls, options.reports / options.rate))
            victims: dict[str, Process | RedisProcess] = {**processes, "redis": redis}
            if empty:
                del victims[SPARED]
            order = random.Random(options.seed)
            kills = await kill_at_random(victims, loading, serving, options.every, order, empty)
        await asyncio.sleep(STORING_SECONDS)
        finished = await drained(clients[SPARED])
        findings, statements = await observe(clients[SPARED], sandbox, load)

    print("Redis restarts", "empty" if empty else "with its data")
    print(f"seed {options.seed}: {options.reports} reports on {len(calls)} calls", end=", ")
    print(f"{time.monotonic() - started:.0f} s")
    for title, counts in (("kills", kills), ("replies", load.replies)):
        print(f"{title:10}{', '.join(f'{name} {count}' for name, count in sorted(counts.items()))}")
    contacts = {mail.recipients[0] for mail in sandbox.mail.mails} - {CARE}
    print(f"{'contacts':10}{len(contacts)} were on call in turn")
    print(findings, statements, sep="\n")
    if not finished:
        print(f"deliveries were still pending after {DRAIN_SECONDS} s")
    if empty:
        untold = Untold(load.confirmed_by, {*dict(findings.email + findings.whatsapp), *statements.emailed})
        print(untold)
        return finished and untold.holds() and not statements.leaked
    return finished and findings.holds(options.direct) and statements.holds(options.direct)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reports", type=int, default=5000, help="distinct reports, before repeats")
    parser.add_argument("--rate", type=float, default=50, help="reports a second, at most")
    parser.add_argument("--every", type=float, default=3, help="mean seconds from a restart to the next kill")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--direct", action="store_true", help="send directly without Redis; show the cost")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the logs and Redis's data")
    options = parser.parse_args()
    if min(options.reports, options.rate, options.every) <= 0:
        parser.error("--reports, --rate and --every must be above 0")
    if options.keep and options.keep.exists():
        parser.error("--keep: this folder already exists")
    with tempfile.TemporaryDirectory(prefix="griot-chaos-") as folder:
        root = (options.keep or Path(folder)).resolve()
        kept = uvloop.run(run(options, root / "kept", empty=False))
        emptied = uvloop.run(run(options, root / "emptied", empty=True))
    print("PASS" if kept and emptied else "FAIL")
    return 0 if kept and emptied else 1


if __name__ == "__main__":
    sys.exit(main())
