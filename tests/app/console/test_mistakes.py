"""What an operator can take back, and what the console keeps for them."""

import html
import re

import pytest

from griot.notifications.oncall import triage
from griot.notifications.storage.store import StoreError
from tests.app.console.conftest import told
from tests.app.console.seed import link_to, stored
from tests.harness import cli, eventually
from tests.notifications.safeguarding.support import CARE

FLASH, HAIKU = "google/gemini-3-flash-preview", "anthropic/claude-haiku-4.5"


async def states(griot, *ids):
    return [(await griot.report(id))["state"] for id in ids]


async def test_reopening_pages_nobody_at_once_and_each_change_is_an_event_of_its_own(
    start, sandbox, subscriber, advance
):
    griot = await start(**subscriber, **CARE)
    id = await griot.file(severity="critical")
    await griot.drained()
    alerts = len(sandbox.mail.mails), len(sandbox.twilio.sent)

    for number, action in enumerate(("resolve", "reopen", "resolve"), 2):
        await griot.operator("POST", f"/api/reports/{id}/{action}")
        await eventually(lambda number=number: len(sandbox.receiver.received) == number)
    for _ in range(2):
        assert "is open" in (await cli("reports", "reopen", id.lower(), settings=griot.settings)).stdout
    await griot.drained()

    events = [(each["type"], each["data"]["state"]) for each in sandbox.receiver.events()[1:]]
    assert events == [("report.resolved", "resolved"), ("report.reopened", "open")] * 2
    assert len({each.headers["webhook-id"] for each in sandbox.receiver.received}) == 5
    assert (len(sandbox.mail.mails), len(sandbox.twilio.sent)) == alerts
    assert [each["id"] for each in await griot.reports(state="open")] == [id]


async def test_an_event_that_happens_again_while_it_is_being_sent_is_sent_again(start, sandbox, subscriber):
    griot = await start(**subscriber)
    id = await griot.file()
    await griot.drained()
    sandbox.receiver.faults.delay = lambda: 3600
    await griot.operator("POST", f"/api/reports/{id}/resolve")
    await eventually(lambda: len(sandbox.receiver.received) == 2)

    for action in ("reopen", "resolve"):
        await griot.operator("POST", f"/api/reports/{id}/{action}")
    sandbox.receiver.faults.release()
    await griot.drained()

    latest = max(sandbox.receiver.events(), key=lambda each: each["timestamp"])
    assert latest["type"] == "report.resolved" and len(sandbox.receiver.received) == 4


async def test_undo_puts_back_exactly_what_one_press_changed(griot, operator):
    fresh, seen, old, moved = [await stored(griot) for _ in range(4)]
    await griot.operator("POST", f"/api/reports/{seen}/ack")
    await griot.operator("POST", f"/api/reports/{old}/resolve")
    done = await operator.submit(
        await operator.follow(await operator.read("/console"), "Resolve all"), "bulk"
    )
    for action in ("reopen", "ack"):
        await griot.operator("POST", f"/api/reports/{moved}/{action}")

    assert "Undone for 2 reports" in await operator.submit(done, "/undo")
    assert await states(griot, fresh, seen, old, moved) == [
        "open",
        "acknowledged",
        "resolved",
        "acknowledged",
    ]
    await griot.operator("POST", f"/api/reports/{fresh}/resolve")
    assert told(await operator.submit(done, "/undo")).startswith("Undone for 2 reports.")
    assert await states(griot, fresh) == ["resolved"]


@pytest.mark.parametrize("step", ["change_reports", "_follow_reports"])
@pytest.mark.parametrize(("button", "state"), [("/resolve", "resolved"), ("/undo", "open")])
async def test_a_change_that_an_outage_cut_short_can_be_pressed_again(
    start, visit, monkeypatch, step, button, state
):
    griot = await start({"oncall.flood.pings": 1})
    operator = await visit(griot).sign_in()
    _, held = await griot.file(), await griot.file()
    summary = (await griot.delivery(held, "whatsapp", "summarised"))["summary"]
    page = await operator.read(f"/console/reports/{held}")
    if button == "/undo":
        page = await operator.submit(page, "/resolve")

    async def fail(*arguments):
        raise StoreError

    with monkeypatch.context() as outage:
        outage.setattr(triage, step, fail)
        assert "Redis is unavailable" in await operator.submit(page, button)

    await operator.submit(page, button)
    assert await states(griot, held, summary) == [state] * 2


async def test_a_link_can_undo_and_reopen_and_a_summary_follows(start, visit):
    griot = await start({"oncall.flood.pings": 1})
    _, held = await griot.file(), await griot.file()
    summary = (await griot.delivery(held, "whatsapp", "summarised"))["summary"]
    visitor = visit(griot)

    done = await visitor.submit(await visitor.read(link_to(griot, held)), "/resolve", note="Wrong one")
    assert await states(griot, held, summary) == ["resolved"] * 2
    page = await visitor.submit(done, "/undo")
    assert await states(griot, held, summary) == ["open"] * 2

    await visitor.submit(await visitor.submit(page, "/resolve", note="Mended"), "/reopen")
    assert ((report := await griot.report(held))["state"], report["note"]) == ("open", "Wrong one\nMended")


async def test_a_complaint_that_is_repeated_after_it_was_resolved_is_heard_within_the_limits(start):
    griot, statuses = await start({"tools.report_bug.limit": 3}), []
    await griot.identify(user={"id": "u-1"})
    for _ in range(4):
        replies = [await griot.voice("report-bug", description="Ça coupe") for _ in range(2)]
        statuses += [each.json()["status"] for each in replies]
        await griot.operator("POST", f"/api/reports/{replies[0].headers.get('x-report-id', '-')}/resolve")
    assert statuses == ["reported", "duplicate"] * 3 + ["limited"] * 2

    async def post(key):
        body = {"description": "Blank screen", "user": {"id": "u-2"}}
        return (await griot.backend("POST", "/api/reports", body, **{"Idempotency-Key": key})).json()

    await griot.operator("POST", f"/api/reports/{(await post('a'))['id']}/resolve")
    assert [(await post(key))["status"] for key in "ab"] == ["duplicate", "reported"]


async def test_so_is_one_that_only_griot_notices(start):
    griot = await start({"review.grace": 0.05})
    for count in (1, 2):
        await griot.config(message="Le micro ne marche pas")
        (report,) = await eventually(lambda: griot.reports(state="open"))
        await griot.config(message="Le micro ne marche pas")
        await griot.worked_off(within=5)
        assert len(await griot.reports()) == count
        await griot.operator("POST", f"/api/reports/{report['id']}/resolve")


async def test_search_keeps_its_filters_and_finds_numbers_and_words_that_are_ids(
    griot, operator, monkeypatch
):
    by_id = await stored(griot, "Rien", user={"id": "8", "phone": "+2250707123456"})
    by_word = await stored(griot, "Il refuse 8", severity="high")

    async def found(q):
        return [each["id"] for each in await griot.reports(q=q)]

    assert await found("8") == [by_word, by_id]
    assert await found("07 07 12 34 56") == await found("00225-0707123456") == [by_id]
    form = re.search(
        r'role="search".*?</form>', await operator.read("/console", severity="high", state="open"), re.S
    )
    assert re.findall(r'hidden" name="(\w+)" value="(\w+)"', form[0]) == [
        ("severity", "high"),
        ("state", "open"),
    ]

    for _ in range(45):
        await stored(griot)
    monkeypatch.setattr("griot.notifications.reports.search.MAX_READ", 40)
    assert await found("8") == [by_id]


async def test_a_replay_to_a_corrected_address_says_that_it_was_sent(start, sandbox, visit):
    sandbox.mail.refused["typo@example.com"] = "550 No such user"
    before = await start(GRIOT_EMAIL_TO="typo@example.com")
    await before.delivery(await before.file(), "email", "dead")
    await before.stop()
    operator = await visit(await start()).sign_in()

    page = await operator.submit(await operator.read("/console/dead-letters"), "replay")

    assert "Replayed 1 dead letter: 1 sent." in page


async def test_undoing_a_withdrawal_keeps_the_override_before_it(griot, operator):
    override = f"{HAIKU}:50,{FLASH}:50"
    await griot.request(
        "PUT", "/api/agents/k12/pools/chat", json={"pool": override}, headers=griot.as_operator
    )
    where = {"agent": "k12", "channel": "chat"}
    for _ in range(2):
        await operator.press("/console/pools/withdraw", model=FLASH, **where)

    page = await operator.read("/console")
    assert "the earlier override" in page and "still serves image and audio" in page
    await operator.submit(page, "pools/undo")
    assert str(griot.service.pools.current("k12", "chat")) == override
    assert "override" not in (await cli("pool", "undo", "k12", "chat", settings=griot.settings)).stdout

    await griot.service.pools.set("k12", "voice", "ultravox-v0.6", by="api")
    assert "griot ultravox sync" in await operator.read("/console")


async def test_a_note_outlives_an_expired_sign_in(griot, operator):
    id, note = await stored(griot), "Réglé & <b>vérifié</b>"
    page = await operator.read(f"/console/reports/{id}")
    operator.cookies.delete("griot_console")

    form = await operator.submit(page, "/resolve", note=note)
    form = await operator.submit(form, "sign-in", key="wrong")
    again = await operator.submit(form, "sign-in", key=operator.key)

    kept = html.unescape(re.search(r'name="note"[^>]*>(.*?)<', again)[1])
    assert kept == note and await states(griot, id) == ["open"]
    await operator.submit(again, "/resolve", note=kept)
    assert (await griot.report(id))["note"] == note


async def test_an_altered_link_and_unknown_values_are_told_plainly(start, visit):
    griot = await start({"oncall.flood.pings": 1})
    operator = await visit(griot).sign_in()
    _, held = await griot.file(), await griot.file()
    await griot.delivery(held, "whatsapp", "summarised")

    altered = await operator.get(link_to(griot, held)[:-4])

    assert altered.status_code == 404 and "altered" in altered.text and "Admin key" not in altered.text
    page = await operator.read("/console/summaries")
    assert "1 signalements" in page and "Modèle -" not in page


async def test_reopening_a_summary_can_be_undone(start, visit):
    griot = await start({"oncall.flood.pings": 1})
    operator = await visit(griot).sign_in()
    _, first, second = [await griot.file() for _ in range(3)]
    summary = (await griot.delivery(first, "whatsapp", "summarised"))["summary"]
    await griot.delivery(second, "whatsapp", "summarised")
    for id in (first, summary):
        await griot.operator("POST", f"/api/reports/{id}/resolve")

    page = await operator.read(f"/console/reports/{summary}")
    assert "Reopen applies to all 2 reports" in page
    done = await operator.submit(page, "/reopen")
    assert await states(griot, first, second, summary) == ["open"] * 3
    await operator.submit(done, "/undo")

    assert await states(griot, first, second, summary) == ["resolved"] * 3
    assert (await griot.report(first))["timeline"][-1]["detail"] == "admin key, undoing"


async def test_a_withdrawal_offers_its_undo_at_once(griot, operator):
    await griot.config()
    done = await operator.submit(await operator.read("/console/figures"), "pools/withdraw")
    assert "gets no new conversations" in done

    await operator.submit(done, "/console/undo")

    assert not any(pool.overridden_at for pool in await griot.service.pools.show())


async def test_a_mistyped_date_costs_only_that_filter(griot, operator):
    for path, kept in [("/console", "severity=high"), ("/console/calls", "agent=k12")]:
        refused = await operator.get(f"{path}?since=30/12/2026&{kept}")
        assert refused.status_code == 400 and "such as 2026-12-25" in refused.text
        assert f'<option value="{kept.partition("=")[2]}" selected>' in refused.text
        assert re.search('name="since" value=""><span class="error">“30/12/2026”', refused.text)

    for things in ("reports", "calls"):
        backwards = await cli(things, "list", "--since", "2026", "--until", "2025", settings=griot.settings)
        assert "--since is after --until" in backwards.stderr


async def test_a_report_for_a_user_who_is_erased_meanwhile_gets_a_page_that_says_so(griot, operator):
    await griot.identify(user={"id": "u-1"})
    store = griot.service.store
    await store.call("HSET", store.keys.erased("user", "u-1").name, "at", await store.server.clock() + 60_000)

    reply = await operator.press("/console/calls/call-1/report", description="It cuts out")

    assert reply.status_code == 409 and "was erased" in reply.text
    assert reply.headers["content-type"].startswith("text/html")


async def test_a_refusal_by_redis_is_not_shown_as_an_outage(griot, operator, caplog):
    store = griot.service.store
    await store.call("SET", store.keys.listing("bug", "open", "low").name, "text")

    for said in (
        (await operator.get("/console")).text,
        (await cli("reports", "list", settings=griot.settings)).stderr,
    ):
        assert "refused a command" in said and "unavailable" not in said
    assert "redis.refused" in caplog.messages


async def test_reporting_a_call_spends_nothing_of_its_caller_and_says_what_happened(start, visit):
    griot = await start({"reports.per_user_per_hour": 1})
    await griot.identify(user={"id": "u-1"})
    operator = await visit(griot).sign_in()

    for severity, outcome in (
        ("low", "was filed."),
        ("low", "already says that"),
        ("critical", "was filed."),
    ):
        page = await operator.read("/console/calls/call-1")
        assert outcome in told(
            await operator.submit(page, "/report", description="It cuts out", severity=severity)
        )

    await griot.file("Ça coupe", "call-1")
    assert len(await griot.reports()) == 3
    assert (
        "My long account"
        in (await operator.press("/console/calls/gone/report", description="My long account")).text
    )
