import gc
import json
import os
import time
import uuid
from contextlib import AsyncExitStack
from types import SimpleNamespace

import hypothesis
import pytest
import respx

from griot.app.asgi import assemble
from griot.app.configuration import read_configuration
from griot.app.sandbox import open_sandbox
from griot.app.sandbox.redis import RedisProcess, find_redis
from griot.app.server import listen, serving, url_of
from griot.app.service import Service
from griot.config.env import Env
from tests.harness import Client, Process, edited_profile

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Else a full collection stalls the services in this process past their deadlines.


def _start_redis(folder, *options):
    if not find_redis():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs redis-server or valkey-server on PATH")
    return RedisProcess(folder, *options)


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    redis = _start_redis(tmp_path_factory.mktemp("redis"), "--appendfsync", "no")  # It is never killed.
    yield redis
    redis.kill()


@pytest.fixture
def new_redis(tmp_path):
    """Starts a Redis of the test's own, which it may kill, freeze or fill."""
    started = []

    def start(*options):
        started.append(_start_redis(tmp_path / f"redis-{len(started)}", *options))
        return started[-1]

    yield start
    for redis in started:
        redis.kill()


@pytest.fixture
async def sandbox():
    async with open_sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def advance(monkeypatch):
    """`advance(seconds)` moves the clock of the services in this process."""
    ahead = []
    clock = SimpleNamespace(time_ns=lambda: time.time_ns() + round(sum(ahead) * 10**9))
    monkeypatch.setattr("griot.notifications.clock.time", clock)
    return ahead.append


@pytest.fixture(autouse=True)
def patient_judge(monkeypatch):
    """The machine may be busy."""
    monkeypatch.setattr("griot.voice_tools.review.reviewer.JUDGE_SECONDS", 30)


@pytest.fixture(autouse=True)
def short_wait_for_late_reports(monkeypatch):
    monkeypatch.setattr("griot.voice_tools.review.ending.LATE_REPORT_SECONDS", 0.1)


@pytest.fixture
def providers():
    """respx in place of every host but loopback. A request that no route expects fails."""
    with respx.mock(assert_all_called=False) as router:
        router.route(host="127.0.0.1").pass_through()
        yield router


@pytest.fixture
def settings(sandbox, shared_redis):
    """A complete environment, with a key prefix of the test's own."""
    return sandbox.settings() | {
        "REDIS_URL": shared_redis.url,
        "GRIOT_KEY_PREFIX": f"test-{uuid.uuid4().hex[:8]}",
    }


@pytest.fixture
def subscriber(sandbox):
    """The setting for one subscriber to every event."""
    entry = {"url": sandbox.receiver.url("subscriber"), "secret": sandbox.receiver.secret, "events": ["*"]}
    return {"GRIOT_SUBSCRIBERS": json.dumps([entry])}


@pytest.fixture
async def start(sandbox, settings, tmp_path, new_redis, monkeypatch):  # Stopped before any Redis of its own.
    """`await start(profile_edits, worker=True, SETTING="…")` serves a Griot in this process.

    Several share one store. The client has the `service`, and `stop()` to end it early.
    """
    async with AsyncExitStack() as everything:

        async def start(edits=None, *, worker=True, base="deblo", **overrides):
            listener = listen()
            profile = edited_profile(tmp_path / uuid.uuid4().hex, edits, base) if edits else base
            values = (
                settings | {"GRIOT_PUBLIC_URL": url_of(listener), "GRIOT_PROFILE": str(profile)} | overrides
            )
            service = Service(read_configuration(Env(values)))
            stack = await everything.enter_async_context(AsyncExitStack())
            await stack.enter_async_context(serving(assemble(service, worker=worker), listener))
            client = Client(url_of(listener), values, sandbox.http, service.profile.secret_header)
            client.service, client.stop = service, stack.aclose
            return client

        yield start
        monkeypatch.setattr("griot.notifications.delivery.holder.CLOSE_SECONDS", 0)  # Redis may never return.
        monkeypatch.setattr("griot.voice_tools.runtime.runs.CLOSE_SECONDS", 0)
        monkeypatch.setattr("griot.voice_tools.runtime.runs._LAST_WORDS_SECONDS", 0.2)
        for faults in (
            sandbox.mail.faults,
            sandbox.twilio.faults,
            sandbox.ultravox.faults,
            sandbox.receiver.faults,
        ):
            faults.release()


@pytest.fixture
async def griot(start):
    return await start()


@pytest.fixture
async def spawn(sandbox, settings, tmp_path):
    """`await spawn("serve", SETTING="…")` runs the command as a process, with a `client` once it is ready."""
    started = []

    async def spawn(*args, **overrides):
        started.append(
            process := Process(settings | overrides, tmp_path / f"process-{len(started)}.log", *args)
        )
        if args[0] == "serve":
            await process.ready(sandbox.http)
            process.client = Client(process.url, process.settings, sandbox.http)
        return process

    yield spawn
    for process in started:
        process.kill()
