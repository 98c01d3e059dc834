"""A Redis that can lose reports is named in the log and in the console."""

import pytest

from tests.app.console.seed import link_to, stored
from tests.faults.support import ask
from tests.harness import eventually

BANNER = "Redis can lose reports"
NO_FILE, EVICTS = ("--appendonly", "no"), ("--maxmemory-policy", "allkeys-lru")
CRASH = "the append-only file is off, so a crash loses confirmed reports"
FULL = "maxmemory-policy is allkeys-lru, so a full Redis drops reports"


@pytest.fixture
def logged(caplog):
    return lambda: [each.detail for each in caplog.records if each.msg == "redis.unsafe"]


@pytest.fixture
def often(monkeypatch):
    monkeypatch.setattr("griot.app.durability.CHECK_SECONDS", 0.02)


async def test_an_unsafe_redis_is_logged_and_shown_to_operators_alone(start, new_redis, visit, logged):
    griot = await start(REDIS_URL=new_redis(*NO_FILE, *EVICTS).url)
    assert await eventually(logged) == [CRASH, FULL]

    page = await (await visit(griot).sign_in()).read("/console/calls")

    assert all(each in page for each in (BANNER, CRASH, FULL, "set appendonly yes", "noeviction"))
    for path in ("/console/sign-in", link_to(griot, await stored(griot))):
        assert BANNER not in await visit(griot).read(path)


async def test_a_worker_says_so_too(spawn, new_redis):
    worker = await spawn("worker", REDIS_URL=new_redis(*NO_FILE).url)
    await eventually(lambda: CRASH in worker.log.read_text(), 40)


async def test_a_redis_that_comes_late_delays_nothing_and_is_still_judged(start, new_redis, logged):
    (redis := new_redis(*NO_FILE)).kill()
    griot = await start(REDIS_URL=redis.url)
    assert (await griot.request("GET", "/healthz")).is_success and logged() == []

    redis.start()

    assert await eventually(logged) == [CRASH]


async def test_a_page_view_does_not_ask_redis_for_its_settings(start, new_redis, visit, logged):
    redis = new_redis(*NO_FILE)
    griot = await start(REDIS_URL=redis.url)
    await eventually(logged)
    ask(redis, "CONFIG", "RESETSTAT")

    assert BANNER in await (await visit(griot).sign_in()).read("/console")

    assert "cmdstat_info" not in ask(redis, "INFO", "commandstats")


async def test_each_fault_is_logged_once_and_the_banner_goes_when_it_is_mended(
    start, new_redis, visit, logged, often
):
    redis = new_redis(*NO_FILE)
    operator = await visit(await start(REDIS_URL=redis.url)).sign_in()
    await eventually(logged)
    ask(redis, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    await eventually(lambda: FULL in logged())

    ask(redis, "CONFIG", "SET", "maxmemory-policy", "noeviction")
    ask(redis, "CONFIG", "SET", "appendonly", "yes")

    async def banner_has_gone():
        return BANNER not in await operator.read("/console")

    await eventually(banner_has_gone)
    assert logged() == [CRASH, FULL]


async def test_only_what_a_host_shows_to_be_unsafe_is_said(start, new_redis, visit, logged):
    redis = new_redis(*NO_FILE, *EVICTS, "--maxmemory", "100mb", "--rename-command", "CONFIG", "")
    griot = await start(REDIS_URL=redis.url)
    assert await eventually(logged) == [FULL]
    page = await (await visit(griot).sign_in()).read("/console")
    assert FULL in page and "Redis persistence" not in page
