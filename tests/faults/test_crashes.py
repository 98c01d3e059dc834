import pytest

from tests.faults.support import PATIENCE, arrival, emailed, events, every_ping, exit_status, pinged, ready
from tests.harness import eventually


async def test_reports_confirmed_while_smtp_is_down_outlive_the_service_and_redis(
    spawn, sandbox, redis, tmp_path
):
    await sandbox.mail.stop()
    griot = await spawn("serve", GRIOT_DIRECT_CAP="0", **every_ping(tmp_path))
    ids = [await griot.client.file(f"problème {n}") for n in range(20)]

    griot.kill()
    redis.kill()
    assert sandbox.mail.mails == []
    await sandbox.mail.start()
    redis.start()
    griot.start()

    await arrival(sandbox, *ids)
    assert emailed(sandbox) == dict.fromkeys(ids, 1)


async def test_work_held_by_a_killed_process_resumes_and_shows_as_interrupted(spawn, sandbox):
    sandbox.mail.faults.delay = lambda: 3600
    griot = await spawn("serve")
    id = await griot.client.file()
    await eventually(lambda: sandbox.mail.faults.requests, PATIENCE)

    griot.kill()
    sandbox.mail.faults.delay = lambda: 0
    griot.start()

    await arrival(sandbox, id)
    delivery = await griot.client.delivery(id, "email", "sent")
    assert [attempt["outcome"] for attempt in delivery["attempts"]] == ["interrupted", "accepted"]


@pytest.mark.parametrize("command", ["serve", "worker"])
async def test_sigterm_finishes_the_sends_in_flight_and_nobody_repeats_them(command, spawn, start, sandbox):
    sandbox.mail.faults.delay = sandbox.twilio.faults.delay = lambda: 3600
    web = await start(worker=False)
    leaving = await spawn(command, GRIOT_PUBLIC_URL=web.url)
    id = await web.file()
    await eventually(lambda: sandbox.mail.faults.requests and sandbox.twilio.faults.requests, PATIENCE)

    leaving.process.terminate()
    await eventually(lambda: "worker.finishing" in leaving.log.read_text())
    assert leaving.process.poll() is None
    sandbox.mail.faults.release()
    sandbox.twilio.faults.release()

    assert await exit_status(leaving) == 0
    deliveries = (await web.report(id))["deliveries"]
    assert [[attempt["outcome"] for attempt in each["attempts"]] for each in deliveries] == [["accepted"]] * 2
    assert await web.metric("griot_pending_deliveries") == 0
    assert emailed(sandbox) == pinged(sandbox) == {id: 1}


async def test_sigterm_does_not_wait_for_a_redis_that_is_away(spawn, sandbox, outage):
    worker, web = await spawn("worker"), await spawn("serve")
    await eventually(lambda: "working" in events(worker), PATIENCE)
    id = await web.client.file()
    await web.client.delivery(id, "email", "sent")
    await web.client.delivery(id, "whatsapp", "sent", "delivered")
    begin, _ = outage

    begin()
    for each in (worker, web):
        each.process.terminate()

    for each in (worker, web):
        assert await exit_status(each, 20) == 0  # Sooner than the drain would be given up.
        assert "worker.crashed" not in events(each)


async def test_the_service_starts_without_redis_and_works_once_it_comes(spawn, sandbox, redis):
    griot = await spawn("serve")
    griot.kill()
    redis.kill()

    griot.start()
    await eventually(lambda: events(griot).count("serving") == 2, PATIENCE)
    assert (await griot.client.request("GET", "/healthz")).status_code == 200
    assert (await griot.client.request("GET", "/readyz")).status_code == 503

    redis.start()
    await ready(griot.client)
    await arrival(sandbox, await griot.client.file())
