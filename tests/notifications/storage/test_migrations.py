"""What a release left in its queue is done. Each release wrote its own snapshot: see benchmarks.upgrade."""

import json

import pytest

from benchmarks.upgrade import PROFILE, SETTINGS, left_undone
from griot.app.sandbox.call import FakeCall
from griot.notifications.storage import jobs
from griot.notifications.storage.migrations import old_queue
from tests.harness import eventually
from tests.stored import SNAPSHOTS, client, restore


def is_queue(key):
    return ":tasks:" in key or key.endswith(":outbox")


@pytest.mark.parametrize(
    ("release", "arrives"),
    [("0.1", "before start-up"), ("0.1", "while it runs"), ("21591aa", "before start-up")],
)
async def test_everything_that_a_release_queued_is_finished(
    start, sandbox, new_redis, advance, release, arrives
):
    snapshot, server = json.loads((SNAPSHOTS / f"queue-{release}.json").read_text()), new_redis()
    keys, owed = snapshot["keys"], snapshot["owed"]
    call = sandbox.ultravox.calls[owed["call"]] = FakeCall(sandbox.http, {}, owed["call"])
    call.say("user", "allô")
    advance(60)  # In case the snapshot is new.
    if arrives == "while it runs":
        griot = await start(PROFILE, REDIS_URL=server.url, GRIOT_HEARTBEAT_SECONDS="1", **SETTINGS)
        await griot.delivery(await griot.file(), "email", "sent")
    # Without the list of pending deliveries, housekeeping cannot make up for a job that was lost.
    restore(server, {key: each for key, each in keys.items() if not key.endswith(":pending")})
    if arrives == "before start-up":
        griot = await start(PROFILE, REDIS_URL=server.url, GRIOT_HEARTBEAT_SECONDS="3600", **SETTINGS)

    async def finished():
        print("Left undone:", undone := await left_undone(griot, owed))
        return not undone

    await eventually(finished, 30)
    subjects = [mail.message["Subject"] for mail in sandbox.mail.mails]
    assert len(subjects) == len(set(subjects)) and await griot.metric("griot_unreadable") == 0
    with client(server) as redis:
        await eventually(
            lambda: not [key for key in redis.scan_iter() if is_queue(key) and ":progress:" not in key]
        )


async def test_a_timer_that_was_kept_apart_for_calls_joins_the_others(start):
    store = (await start(worker=False)).service.store
    job = jobs.EndConversation(call_id="call-1", lane="calls", crashes=1).model_dump_json()
    await store.call("ZADD", store.keys.old_call_timers.name, due_ms := 9 * 10**12, job)
    await start()
    assert float(await eventually(lambda: store.call("ZSCORE", store.keys.timers.name, job))) == due_ms
    assert not await store.call("EXISTS", store.keys.old_call_timers.name)


def test_a_pickle_that_would_run_code_is_not_run(tmp_path):
    payload = f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR."
    text = old_queue._text("smtp", {"key": "k", "args": payload}, old_queue.now())
    with pytest.raises(ValueError, match="no such job"):
        old_queue.decode(text)
    assert not (tmp_path / "ran").exists()
