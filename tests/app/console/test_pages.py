import html
import re
import time

from itsdangerous import TimestampSigner
from starlette.responses import Response

from griot.notifications.clock import ms
from griot.notifications.storage.keys import Key
from griot.notifications.storage.transaction import Transaction
from tests.app.console.seed import link_to, stored
from tests.harness import eventually


def listed(page):
    return re.findall(r'href="/console/reports/(\w+)"', page)


async def dead_letter(griot, sandbox, **fields):
    sandbox.mail.faults.queue.append("554 Mailbox closed")
    id = await stored(griot, **fields)
    await griot.delivery(id, "email", "dead")
    return id


async def test_filters_narrow_the_list_and_safeguarding_stays_apart(start, visit):
    griot = await start(GRIOT_SAFEGUARDING_EMAIL_TO="care@example.com")
    operator = await visit(griot).sign_in()
    low = await stored(griot, model="a")
    high = await stored(griot, severity="high", category="crash", model="b")
    distress = await stored(griot, kind="distress")
    await griot.operator("POST", f"/api/reports/{low}/ack")

    for filters, ids in [
        ({"severity": "", "since": ""}, {low, high}),
        ({"state": "open"}, {high}),
        ({"severity": "low"}, {low}),
        ({"category": "crash"}, {high}),
        ({"model": "a"}, {low}),
        ({"until": "2020-01-01T00:00"}, set()),
        ({"since": "2020", "until": "9999-12-31"}, {low, high}),
        ({"since": "0001-01-01T00:00+14:00"}, {low, high}),
        ({"kind": "distress"}, {distress}),
    ]:
        assert set(listed(await operator.read("/console", **filters))) == ids, filters
    wrong = await operator.get("/console?severity=dire")
    assert wrong.status_code == 400 and "severity:" in wrong.text


async def test_paging_keeps_the_filters_and_shows_each_report_once(griot, operator):
    ids = [await stored(griot, model="ab"[n % 2]) for n in range(10)]

    seen, path = [], "/console?model=a&limit=2"
    while path:
        page = await operator.read(path)
        assert len(listed(page)) <= 2
        seen += listed(page)
        path = (older := re.search(r'rel="next" href="(.+?)"', page)) and html.unescape(older[1])

    assert sorted(seen) == sorted(ids[::2])


async def test_the_words_come_from_the_profile(start, visit):
    griot = await start({"title": "Acme", "reports.categories.audio": "Sound trouble"})
    await stored(griot)

    page = await (await visit(griot).sign_in()).read("/console")

    assert "Acme" in page and "<strong>Sound trouble" in page and "Déblo" not in page


async def test_a_report_shows_all_that_is_known(griot, operator):
    await griot.identify(user={"id": "u-42", "level": "CM2"}, model="model-x", prompt_version="v-77")
    id, *_ = [await griot.file(f"problem {n}", "call-1") for n in range(3)]
    await griot.voice("report-bug", description="one too many")
    await griot.delivery(id, "email", "sent")
    spoken = await stored(griot, turns=[{"role": "user", "text": "a last turn"}])
    record = await griot.service.notifier.records.get(spoken)
    record.set("transcript", '[{"role": "agent", "text": "a later turn"}]')
    await record.transaction.commit()

    page = await operator.read(f"/console/reports/{id.lower()}")
    for text in ("problem 0", "u-42", "CM2", "model-x", "v-77", "one too many", "1 attempt", "Created"):
        assert text in page
    page = await operator.read(f"/console/reports/{spoken}")
    assert "a last turn" in page and "a later turn" in page


async def test_the_buttons_acknowledge_then_resolve(griot, operator):
    path = f"/console/reports/{(id := await stored(griot))}"

    for action, state in (("ack", "acknowledged"), ("resolve", "resolved")):
        assert f"{path}/{action}" in await operator.read(path)
        assert re.fullmatch(
            rf"{path}\?done=\w+", (await operator.press(f"{path}/{action}")).headers["location"]
        )
        assert (await griot.report(id))["state"] == state
        assert f"{path}/{action}" not in await operator.read(path)
    for unknown in (f"{path}/erase", "/console/reports/NONE/ack", "/console/reports/NONE/replay"):
        assert (await operator.press(unknown)).status_code == 404


async def test_dead_letters_raise_a_banner_until_they_are_replayed(griot, operator, sandbox):
    one, two, three = [await dead_letter(griot, sandbox) for _ in range(3)]

    page = await operator.read("/console")
    assert "3 dead letters" in page and "Failing: email" in page
    page = await operator.read("/console/dead-letters")
    assert set(listed(page)) == {one, two, three} and "554" in page

    await operator.press(f"/console/reports/{one}/replay")
    await griot.delivery(one, "email", "sent")
    assert set(listed(await operator.read("/console/dead-letters"))) == {two, three}
    await operator.press("/console/dead-letters/replay")
    await griot.delivery(two, "email", "sent")
    await griot.delivery(three, "email", "sent")
    assert 'role="alert"' not in await operator.read("/console")


async def test_alerts_that_expired_undelivered_are_told(griot, operator):
    transaction = Transaction(griot.service.store)
    transaction.write("HINCRBY", transaction.keys.counters, "expired", 2)
    transaction.write("HSET", transaction.keys.counters, "expired_at", ms(transaction.at))
    await transaction.commit()

    assert "2 alerts expired undelivered" in await operator.read("/console")


async def test_an_event_has_a_page_with_nothing_to_acknowledge(start, visit, subscriber, sandbox):
    griot = await start(**subscriber)
    sandbox.receiver.faults.always = lambda: Response(status_code=410)
    transaction = Transaction(griot.service.store)
    griot.service.notifier.publish(transaction, "call.ended", {"call_id": "call-77"})
    await transaction.commit()
    operator = await visit(griot).sign_in()

    async def dead():
        return listed(await operator.read("/console/dead-letters"))

    page = await operator.read(f"/console/reports/{(await eventually(dead))[0]}")
    assert "call-77" in page and "/replay" in page and "/ack" not in page


async def test_redis_down_is_a_clear_503(start, visit, new_redis):
    redis = new_redis()
    griot = await start(worker=False, REDIS_URL=redis.url)
    operator, link = await visit(griot).sign_in(), link_to(griot, await stored(griot))
    redis.kill()

    replies = [await operator.get(path) for path in ("/console", "/console/exports/reports.csv", link)]
    for reply in [*replies, await operator.try_key(operator.key)]:
        assert reply.status_code == 503 and "Redis is unavailable" in reply.text
        assert reply.headers["content-type"].startswith("text/html")
    assert (await griot.operator("GET", "/api/exports/reports.csv")).status_code == 503


async def test_no_get_changes_anything(start, visit):
    griot = await start(worker=False)
    operator, store, id = await visit(griot).sign_in(), griot.service.store, await stored(griot)

    async def everything():
        names = await store.call("KEYS", f"{store.keys.root}:*")
        return {name: await store.fields(Key(name, 0)) if id in name else None for name in names}

    before = await everything()
    for page in (f"/console/reports/{id}", link_to(griot, id)):
        await operator.read(page)
        for action in ("ack", "resolve", "replay"):
            assert (await operator.get(f"{page}/{action}", params={"csrf": operator.csrf})).status_code == 405
    for path in ("/console/sign-out", "/console/dead-letters/replay"):
        assert (await operator.get(path)).status_code == 405
    assert await everything() == before


async def test_the_link_in_an_alert_opens_and_answers_that_report_only(griot, sandbox, visit):
    id = await dead_letter(griot, sandbox, description="the linked one")
    ping = (await eventually(lambda: sandbox.twilio.sent))[0]
    link, other, visitor = re.search(r"/console/link/\S+", ping.text)[0], await stored(griot), visit(griot)

    page = await visitor.read(link)
    assert "the linked one" in page and other not in page and "/console/dead-letters" not in page
    for action in ("replay", "ack", "resolve"):
        reply = await visitor.post(f"{link}/{action}", data={"id": other, "about": other, "note": "Seen"})
        assert re.fullmatch(rf"{re.escape(link)}\?done=\w+", reply.headers["location"])

    await griot.delivery(id, "email", "sent")
    events = {entry["event"]: entry["by"] for entry in (await griot.report(id))["timeline"]}
    assert [events[event] for event in ("replayed", "acknowledged", "resolved")] == ["+15550100001"] * 3
    assert ((untouched := await griot.report(other))["state"], untouched["note"]) == ("open", None)
    assert (await visitor.get(f"/console/reports/{id}")).status_code == 401


async def test_a_summarys_link_is_brief_and_answers_all_that_it_covers(start, visit):
    griot = await start({"oncall.flood.pings": 1})
    await griot.delivery(await stored(griot), "whatsapp", "delivered")
    private = {"user": {"id": "u-1", "name": "A Name"}, "turns": [{"role": "user", "text": "a turn"}]}
    ids = [await stored(griot, f"problem {n}", **private) for n in range(2)]
    [summary] = {(await griot.delivery(id, "whatsapp", "summarised"))["summary"] for id in ids}
    visitor, link = visit(griot), link_to(griot, summary)

    page = await visitor.read(link)
    assert "problem 0" in page and "problem 1" in page
    assert "A Name" not in page and "a turn" not in page and listed(page) == [summary]
    await visitor.post(f"{link}/ack")
    assert [(await griot.report(id))["state"] for id in ids] == ["acknowledged"] * 2
    assert set(listed(await (await visitor.sign_in()).read(f"/console/reports/{summary}"))) == set(ids)


async def test_an_expired_or_altered_link_offers_sign_in(griot, visit, monkeypatch):
    id, visitor = await stored(griot, "secret words"), visit(griot)
    altered = link_to(griot, id).replace("/link/", "/link/A")
    with monkeypatch.context() as past:
        past.setattr(TimestampSigner, "get_timestamp", lambda _: int(time.time()) - 73 * 3600)
        expired = link_to(griot, id)

    for link in (expired, altered):
        for reply in (await visitor.get(link), await visitor.post(f"{link}/ack")):
            assert reply.status_code == 401 and "expired" in reply.text and "Sign in" in reply.text
            assert "secret words" not in reply.text
    assert (await griot.report(id))["state"] == "open"

    assert f'href="/console/reports/{id}"' in (await visitor.get(expired)).text
    signed_in = await visitor.submit(
        (await visitor.get(f"/console/reports/{id}")).text, "/sign-in", key=visitor.key
    )
    assert "secret words" in signed_in
