"""A running Griot for tests: real HTTP, real Redis, a real SMTP server, stand-ins for the other providers."""

import asyncio
import inspect
import io
import json
import os
import shutil
import subprocess
import sys
import time
import tomllib
import uuid
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest import mock

import httpx
import tomli_w

from griot.app.cli import main
from griot.app.sandbox.call import webhook_headers
from griot.app.sandbox.redis import free_port
from griot.config.profile import SHIPPED
from griot.notifications.clock import later, ms
from griot.notifications.storage.queue import streams_of
from griot.voice_tools.conversations.records import CHECK_SECONDS

ROOT = Path(__file__).parent.parent
CONFIRMATION = "C'est noté, j'ai prévenu l'équipe Déblo, ils vont regarder !"
BACKUP = "+15550100002"
QUICK_RETRIES = {"oncall.retry": {"first": 0.05, "longest": 0.2}}


async def eventually(condition, seconds=15):
    """The first truthy value of a function, plain or async."""
    end = time.monotonic() + seconds
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < end, f"still false after {seconds} s: {inspect.getsource(condition)}"
        await asyncio.sleep(0.02)


def edited_profile(folder, edits, base="deblo"):
    """A copy of a shipped profile, with dotted keys set, or removed where the value is None."""
    shutil.copytree(SHIPPED / base, folder, dirs_exist_ok=True)
    data = tomllib.loads((folder / "profile.toml").read_text())
    for path, value in edits.items():
        *tables, key = path.split(".")
        table = data
        for name in tables:
            table = table.setdefault(name, {})
        if value is None:
            del table[key]
        else:
            table[key] = value
    (folder / "profile.toml").write_text(tomli_w.dumps(data))
    return folder


def process_env(settings):
    """The settings, and nothing of the developer's own."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR") if name in os.environ}
    return kept | {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"} | settings


async def cli(*args, settings=None, cwd=None):
    """Run `griot ARGS` in this process, away from any .env. The result is shaped like a subprocess's."""
    out, err, status = io.StringIO(), io.StringIO(), 0

    def run():
        nonlocal status
        try:
            main()
        except SystemExit as exit:
            status = exit.code

    with (
        mock.patch.dict(os.environ, process_env(settings or {}), clear=True),
        mock.patch.object(sys, "argv", ["griot", *map(str, args)]),
        chdir(cwd or ROOT / "tests"),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        await asyncio.to_thread(run)
    return subprocess.CompletedProcess(args, status, out.getvalue(), err.getvalue())


async def cli_process(*args, settings=None, cwd=ROOT / "tests"):
    """The same as a real process, for the commands that handle signals."""
    command = [sys.executable, "-m", "griot", *map(str, args)]
    options = {"env": process_env(settings or {}), "cwd": cwd, "timeout": 90}
    return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, **options)


class Process:
    """`griot serve` or `griot worker` as a real process, logging to a file."""

    def __init__(self, settings, log, *args, checkout=None):
        """`checkout` is another version of Griot, with its own `.venv`."""
        self.log = log
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.settings = (
            {"GRIOT_PUBLIC_URL": self.url} | settings | {"PORT": str(port), "GRIOT_HOST": "127.0.0.1"}
        )
        if checkout:
            self.settings["PYTHONPATH"] = str(checkout)
        self._command = [checkout / ".venv/bin/python" if checkout else sys.executable, "-m", "griot", *args]
        self.start()

    def start(self):
        with self.log.open("a") as log:
            env = process_env(self.settings)
            self.process = subprocess.Popen(
                self._command, env=env, cwd=self.log.parent, stdout=log, stderr=log
            )

    async def ready(self, http):
        async def answers():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(httpx.TransportError):
                return (await http.get(f"{self.url}/readyz")).is_success

        await eventually(answers, 40)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Client:
    """Talks to a Griot as Ultravox, the backend and the operator do."""

    def __init__(self, url, settings, http, header="X-Deblo-Tool-Secret"):
        self.url, self.settings, self.http = url, settings, http
        self.as_tool = {header: settings.get("GRIOT_TOOL_SECRET", "").split(",")[0]}
        self.as_backend = {"Authorization": f"Bearer {settings.get('GRIOT_API_KEY', 'unset').split(',')[0]}"}
        self.as_operator = {
            "Authorization": f"Bearer {settings.get('GRIOT_ADMIN_KEY', 'unset').split(',')[0]}"
        }

        lead = settings.get("GRIOT_SAFEGUARDING_KEY")
        self.as_lead = {"Authorization": f"Bearer {lead}"} if lead else self.as_operator

    async def request(self, method, path, **options):
        return await self.http.request(method, self.url + path, **options)

    async def backend(self, method, path, body=None, **headers):
        return await self.request(method, path, json=body, headers=self.as_backend | headers)

    async def operator(self, method, path, **params):
        return await self.request(method, path, params=params, headers=self.as_operator)

    async def lead(self, method, path, body=None, **params):
        """With the safeguarding key, or else the admin key, which has both roles if nobody else has one."""
        return await self.request(method, path, json=body, params=params, headers=self.as_lead)

    async def voice(self, tool, call_id="call-1", **arguments):
        body = json.dumps({"call_id": call_id} | arguments)
        return await self.request("POST", f"/api/voice/tools/{tool}", content=body, headers=self.as_tool)

    async def chat(self, tool, conversation_id="conv-1", **arguments):
        return await self.backend(
            "POST", f"/api/chat/tools/{tool}", {"conversation_id": conversation_id} | arguments
        )

    async def identify(self, call_id="call-1", **context):
        (await self.backend("PUT", f"/api/voice/calls/{call_id}/context", context)).raise_for_status()

    async def config(self, id="conv-1", **body):
        return (await self.backend("POST", f"/api/conversations/{id}/config", body)).raise_for_status().json()

    async def file(self, description="Le bouton ne marche pas", call_id=None, **arguments):
        """Report a bug by voice, on a new call unless one is named, and return its id."""
        response = await self.voice(
            "report-bug", call_id or str(uuid.uuid4()), description=description, **arguments
        )
        assert response.json()["status"] == "reported", response.text
        return response.headers["x-report-id"]

    async def report(self, id):
        return (await self.lead("GET", f"/api/reports/{id}")).raise_for_status().json()

    async def reports(self, **filters):
        return (await self.lead("GET", "/api/reports", **filters)).raise_for_status().json()["items"]

    async def resolve_safeguarding(self):
        for report in await self.reports(kind="distress"):
            (await self.lead("POST", f"/api/reports/{report['id']}/resolve")).raise_for_status()

    async def delivery(self, id, channel, *states, cause=None):
        """Wait until one of a report's deliveries is in one of the states, and return it."""

        async def found():
            for each in (await self.report(id))["deliveries"]:
                if each["channel"] == channel and each["state"] in states and cause in (None, each["cause"]):
                    return each
            return None

        return await eventually(found)

    async def event(self, event, call_id="call-1", **call):
        """Post a signed Ultravox webhook."""
        body = json.dumps({"event": event, "call": {"callId": call_id} | call}).encode()
        headers = webhook_headers(body, self.settings["ULTRAVOX_WEBHOOK_SECRET"].split(",")[0])
        return await self.request("POST", "/webhooks/ultravox", content=body, headers=headers)

    async def lose_jobs(self):
        store = self.service.store
        await store.call(
            "DEL", store.keys.timers.name, *await store.call("KEYS", f"{store.keys.root}:*:jobs:*")
        )

    async def worked_off(self, within=0):
        """Wait until every job has been run that is due now or `within` seconds, and any that those add."""
        store = self.service.store

        async def no_job_is_left():
            streams = [store.keys.jobs(*each).name for each in streams_of(self.service.notifier.lanes)]
            timers, *queued = await asyncio.gather(
                store.call("ZRANGEBYSCORE", store.keys.timers.name, "-inf", ms(later(within))),
                *(store.call("XLEN", name) for name in streams),
            )
            waits = ["housekeeping", *["complete_call"] * (within >= CHECK_SECONDS)]  # A live call's recurs.
            return not any(queued) and all(any(each in job for each in waits) for job in timers)

        await eventually(no_job_is_left, 15 + within)

    async def drained(self, seconds=40):
        async def nothing_is_pending():
            return await self.metric("griot_pending_deliveries") == 0

        await eventually(nothing_is_pending, seconds)

    async def metric(self, line):
        """The value of the /metrics sample that starts so, or 0."""
        text = (await self.operator("GET", "/metrics")).raise_for_status().text
        return next(
            (float(each.rpartition(" ")[2]) for each in text.splitlines() if each.startswith(line)), 0
        )
