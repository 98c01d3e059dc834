"""What version 0.1 left in its queue is done. That version wrote the snapshot: see benchmarks.upgrade."""

import json

import pytest

from benchmarks.upgrade import PROFILE, SETTINGS, SNAPSHOT, left_undone
from griot.app.sandbox.call import FakeCall
from griot.notifications.storage.migrations import old_queue
from tests.harness import eventually
from tests.stored import client, restore


def is_queue(key):
    return ":tasks:" in key or key.endswith(":outbox")


@pytest.mark.parametrize("arrives", ["before the new worker starts", "while it runs"])
async def test_everything_that_the_release_queued_is_finished(start, sandbox, new_redis, advance, arrives):
    snapshot, server = json.loads(SNAPSHOT.read_text()), new_redis()
    keys, owed = snapshot["keys"], snapshot["owed"]
    call = sandbox.ultravox.calls[owed["call"]] = FakeCall(sandbox.http, {}, owed["call"])
    call.say("user", "allô")
    advance(60)  # In case the snapshot is new.
    if arrives == "while it runs":
        griot = await start(PROFILE, REDIS_URL=server.url, GRIOT_HEARTBEAT_SECONDS="3600", **SETTINGS)
        await griot.delivery(await griot.file(), "email", "sent")
        restore(
            server,
            dict(sorted(keys.items(), key=lambda item: (is_queue(item[0]), item[0].endswith(":queue")))),
        )
    else:
        restore(server, {key: each for key, each in keys.items() if not key.endswith(":pending")})
        griot = await start(PROFILE, REDIS_URL=server.url, **SETTINGS)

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


def test_a_pickle_that_would_run_code_is_not_run(tmp_path):
    payload = f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR."
    text = old_queue._text("smtp", {"key": "k", "args": payload}, old_queue.now())
    with pytest.raises(ValueError, match="no such job"):
        old_queue.decode(text)
    assert not (tmp_path / "ran").exists()
