"""The store and the queue, when Redis answers oddly or a reply is lost."""

import asyncio
from datetime import UTC, datetime

import pytest
from redis.exceptions import ConnectionError as Disconnected

from griot.notifications.delivery import attempt, health, worker
from griot.notifications.storage import jobs
from griot.notifications.storage.queue import Queue, Stream
from griot.notifications.storage.store import DamagedKey, RedisRefused, StoreError, _Batcher
from griot.notifications.storage.transaction import Transaction
from tests.faults.support import ask, probe
from tests.harness import eventually
from tests.stored import contents

RECEIPTS = Stream("receipts", urgent=False)


async def enqueue(store, job):
    jobs.enqueue(transaction := Transaction(store), job)
    await transaction.commit()


async def abandon(store, stream, times=1):
    """Leave a stream's jobs as if `times` workers had died with them."""
    queue = Queue(store, [stream.lane], "dead")
    await queue.create_groups()
    for entry in await queue.take([stream], 10, None):
        key = store.keys.jobs(*stream).name
        await store.call("XCLAIM", key, "workers", "dead", 0, entry.id, "IDLE", 60_000, "RETRYCOUNT", times)


@pytest.fixture
def every_reply_is_lost_once(monkeypatch):
    """Redis runs each batch of commands, and the connection drops before the reply is read."""
    execute, lost = _Batcher._execute, set()

    async def lose_first_reply(self, commands):
        results = await execute(self, commands)
        if self in lost:
            lost.remove(self)
            return results
        lost.add(self)
        raise Disconnected

    monkeypatch.setattr(_Batcher, "_execute", lose_first_reply)


@pytest.mark.usefixtures("every_reply_is_lost_once")
async def test_a_transaction_that_is_sent_twice_is_applied_once(griot, sandbox):
    id = await griot.file(severity="critical")
    reply = await griot.backend("POST", "/api/reports", {"description": "with no owner, so no quota"})

    for each in (id, reply.json()["id"]):
        assert len((await griot.delivery(each, "email", "sent"))["attempts"]) == 1
    assert len(await griot.reports()) == len(sandbox.mail.mails) == 2
    assert await griot.metric('griot_deliveries_total{channel="email",outcome="sent"') == 2


async def test_a_damaged_statistic_costs_no_report(start, sandbox, redis, caplog):
    griot = await start(GRIOT_DIRECT_CAP="0")
    store = griot.service.store
    ask(redis, "SET", store.keys.stats(datetime.now(UTC).date()).name, "text")
    ask(redis, "HSET", store.keys.counters.name, "delivery:email:sent:ok", "many")

    await griot.delivery(id := await griot.file(), "email", "sent")

    assert ask(redis, "TTL", store.keys.record(id).name) > 0 and "statistic.damaged" in caplog.messages
    assert len(sandbox.mail.mails) == 1


async def test_a_transaction_with_a_damaged_key_writes_nothing(start, redis):
    store = (await start(worker=False)).service.store
    ask(redis, "SET", store.keys.pending.name, "text")
    before = await contents(store)
    transaction = Transaction(store)
    health.count_expired(transaction)
    transaction.write("HSET", store.keys.record("A"), "kind", "bug")
    transaction.write("ZADD", store.keys.pending, 1, "A")

    with pytest.raises(DamagedKey, match="pending should be a zset"):
        await transaction.commit()

    assert await contents(store) == before


async def test_only_an_error_that_passes_is_an_outage(start, redis):
    store = (await start(worker=False)).service.store
    with pytest.raises(RedisRefused):
        await store.call("HINCRBY", "key", "field", "no number")
    for setting, value, back in (("maxmemory", 1, 0), ("min-replicas-to-write", 1, 0)):
        ask(redis, "CONFIG", "SET", setting, value)
        for write in (store.probe(), enqueue(store, jobs.CheckReceipt(ref="x"))):
            with pytest.raises(StoreError) as raised:
                await write
            assert not isinstance(raised.value, RedisRefused), setting
        ask(redis, "CONFIG", "SET", setting, back)


@pytest.mark.parametrize("error", [RedisRefused, StoreError])
async def test_a_job_that_keeps_failing_does_not_stop_takeovers(start, redis, monkeypatch, error):
    runs = []

    async def check(notifier, ref):
        runs.append(ref)
        if ref == "failing":
            raise error

    monkeypatch.setattr("griot.app.service.check_receipt", check)
    monkeypatch.setattr(worker, "LEASE_SECONDS", 2)
    store = (await start(worker=False)).service.store
    await enqueue(store, jobs.CheckReceipt(ref="abandoned"))
    await abandon(store, RECEIPTS)
    await enqueue(store, jobs.CheckReceipt(ref="failing"))

    await start()

    await eventually(lambda: "abandoned" in runs)
    if error is RedisRefused:  # It is put off for longer each time.
        await eventually(lambda: '"crashes":3' in str(ask(redis, "ZRANGE", store.keys.timers.name, 0, -1)))
        assert runs.count("failing") == 3


@pytest.mark.parametrize("option", ["protocol=3", "protocol=3&legacy_responses=false", "encoding=latin-1"])
async def test_options_that_change_the_shape_of_replies_are_harmless(start, redis, sandbox, option):
    griot = await start(REDIS_URL=f"{redis.url}?{option}")
    await griot.delivery(await griot.file("√9 refusé"), "email", "sent")
    assert "√9 refusé" in sandbox.mail.mails[0].part("plain")


@pytest.mark.parametrize("step", ["take", "next_timer"])
async def test_a_worker_that_cannot_run_shows_in_health_until_it_can(start, monkeypatch, advance, step):
    async def crash(*args):
        raise TypeError

    async def shows(ready, workers):
        return (await probe(griot, "/readyz"), await griot.metric("griot_workers")) == (ready, workers)

    with monkeypatch.context() as broken:
        broken.setattr(Queue, step, crash)
        griot = await start()
        await eventually(lambda: griot.service.worker.faults)
        await eventually(lambda: advance(20) or shows(503, 0))
        assert "TypeError" in (await griot.request("GET", "/readyz")).text
    await eventually(lambda: shows(200, 1))


async def test_a_job_in_hand_is_not_started_again_when_its_group_is_lost(griot, sandbox, redis, caplog):
    sandbox.mail.faults.delay = lambda: 3600
    await griot.delivery(id := await griot.file(), "email", "sending")
    stream = griot.service.store.keys.jobs("smtp", False).name

    ask(redis, "XGROUP", "DESTROY", stream, "workers")
    await eventually(lambda: [group for group in ask(redis, "XINFO GROUPS", stream) if group["pending"]])
    await griot.delivery(later := await griot.file(), "email", "sending")  # It is read after the first.
    assert ask(redis, "XLEN", stream) == 2
    sandbox.mail.faults.release()

    for each in (id, later):
        await griot.delivery(each, "email", "sent")
    assert len(sandbox.mail.mails) == 2 and not [each for each in caplog.records if each.exc_info]


async def test_a_job_that_many_workers_died_with_is_set_aside(start, monkeypatch):
    runs = []

    async def check(notifier, ref):
        runs.append(ref)

    monkeypatch.setattr("griot.app.service.check_receipt", check)
    monkeypatch.setattr(worker, "LEASE_SECONDS", 1)
    store = (await start(worker=False)).service.store
    for ref, deaths in (("killer", worker.MAX_TAKEOVERS), ("bystander", worker.MAX_TAKEOVERS - 1)):
        await enqueue(store, jobs.CheckReceipt(ref=ref))
        await abandon(store, RECEIPTS, deaths)

    griot = await start()

    await eventually(lambda: runs and griot.metric("griot_unreadable"))
    assert runs == ["bystander"]


async def test_a_send_that_is_cut_short_every_time_becomes_a_dead_letter(start, monkeypatch):
    async def die(notifier, message):
        raise asyncio.CancelledError

    monkeypatch.setattr(attempt, "send", die)
    monkeypatch.setattr(worker, "LEASE_SECONDS", 0.3)
    griot = await start()

    dead = await griot.delivery(await griot.file(), "email", "dead")

    assert len(dead["attempts"]) == attempt.MAX_INTERRUPTIONS and "died" in dead["error"]


async def test_renewing_a_lease_takes_nothing_back_from_another_worker(start, redis):
    store = (await start(worker=False)).service.store
    slow, other = Queue(store, ["receipts"], "slow"), Queue(store, ["receipts"], "other")
    await slow.create_groups()
    for ref in "ab":
        await enqueue(store, jobs.CheckReceipt(ref=ref))
    entries = await slow.take([RECEIPTS], 2, None)
    [taken] = await other.take_over(RECEIPTS, 0, 1)

    await slow.renew({RECEIPTS: [each.id for each in entries]})

    holders = ask(redis, "XPENDING", store.keys.jobs(*RECEIPTS).name, "workers")["consumers"]
    assert taken.takeovers == 1 and holders == [{"name": name, "pending": 1} for name in ("other", "slow")]
