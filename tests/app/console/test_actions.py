"""An action the second time, with two people, in two processes, and cut off half way."""

import asyncio
import csv
import io
import re
from datetime import timedelta

import pytest
from starlette.responses import Response

from griot.app.sandbox import ON_CALL
from griot.notifications.clock import now
from griot.notifications.oncall import triage
from griot.notifications.oncall.triage import Change
from griot.notifications.reports.people import Person
from griot.notifications.storage.actions import Action
from griot.notifications.storage.store import StoreError
from griot.notifications.storage.transaction import Transaction
from tests.app.console.conftest import filled_in, told
from tests.app.console.seed import link_to, stored
from tests.app.console.test_clearing import ONE_PING, states, summarised
from tests.harness import eventually
from tests.notifications.safeguarding.support import CARE, flag
from tests.stored import contents

AWA = Person("Awa", is_team=True)
THREE = "a/one:1,a/two:1,a/three:1"


async def colleague(griot, id, state, note=""):
    await triage.change_one(griot.service.notifier, id, Change(state, AWA, note))


async def notes(griot, id):
    timeline = (await griot.report(id))["timeline"]
    return [(each["by"], each["detail"]) for each in timeline if each["event"] == "note"]


async def fail(*arguments):
    raise StoreError


@pytest.fixture
async def flooded(start):
    griot = await start(ONE_PING)
    await griot.delivery(await stored(griot), "whatsapp", "delivered")
    return griot


async def test_two_processes_that_get_one_press_at_once_give_one_result(start, visit):
    one, two = await start(worker=False), await start(worker=False)
    operator, ids = await visit(one).sign_in(), [await stored(one) for _ in range(45)]
    address, form = filled_in(await operator.read("/console/bulk/resolve"), "/bulk/", note="Mended")

    presses = (operator.post(each.url + address, data=form, follow_redirects=True) for each in (one, two))

    assert [told(each.text) for each in await asyncio.gather(*presses)] == ["Reports resolved: 45."] * 2
    assert [await notes(one, id) for id in ids] == [[("admin key", "Mended")]] * 45


async def test_a_batch_that_is_cut_off_says_so_and_is_finished_as_one_action(start, visit, monkeypatch):
    griot = await start(worker=False)
    operator, ids = await visit(griot).sign_in(), [await stored(griot) for _ in range(25)]
    page, transact, allowed = await operator.read("/console/bulk/resolve"), triage.transact, [True]

    with monkeypatch.context() as outage:
        outage.setattr(
            triage, "transact", lambda *given: (transact if allowed and allowed.pop() else fail)(*given)
        )
        failed = await operator.submit(page, "/bulk/", note="Mended")
    assert "Send it again" in failed and ">Mended</textarea>" in failed
    assert filled_in(page, "/bulk/")[1]["form_id"] in failed
    assert re.search(r"has not finished.*/undo\?", await operator.read("/console"), re.S)

    done = await operator.submit(page, "/bulk/", note="Mended")
    assert told(done) == "Reports resolved: 25."
    assert told(await operator.submit(done, "/undo")) == "Undone for 25 reports."
    assert await states(griot, *ids) == ["open"] * 25


@pytest.mark.parametrize(
    ("button", "result"),
    [("/resolve", "This report is now: resolved."), ("/pools/move", "a/one is withdrawn.")],
)
async def test_an_action_whose_result_was_not_saved_still_tells_it(
    griot, operator, monkeypatch, button, result
):
    await griot.service.pools.set("k12", "chat", THREE, by="api")
    page = await operator.read(f"/console/reports/{await stored(griot, model='a/one')}")
    with monkeypatch.context() as outage:
        outage.setattr(Action, "save", fail)
        assert "Redis is unavailable" in await operator.submit(page, button)

    done = await operator.submit(page, button)
    assert told(done).startswith(result) and "had changed" not in told(done) and "/console/undo?" in done


async def test_a_batch_that_is_cut_off_before_its_summary_closes_that_too(flooded, visit, monkeypatch):
    operator = await visit(flooded).sign_in()
    (one, summary), (two, _) = await summarised(flooded), await summarised(flooded)
    page = await operator.read("/console/bulk/resolve")
    with monkeypatch.context() as outage:
        outage.setattr(triage, "_follow_reports", fail)
        assert "Send it again" in await operator.submit(page, "/bulk/")

    await operator.submit(page, "/bulk/")

    assert await states(flooded, one, two, summary) == ["resolved"] * 3


async def test_what_a_colleague_has_reopened_since_the_page_was_loaded_stays_open(griot, operator):
    shown, earlier = [await stored(griot) for _ in range(3)], await stored(griot)
    await colleague(griot, earlier, "resolved")
    bulk, own = [await operator.read(f"/console/{each}") for each in ("bulk/resolve", f"reports/{shown[1]}")]
    for id in shown[:2]:
        await colleague(griot, id, "resolved")
    for id in (earlier, shown[1]):
        await colleague(griot, id, "open", "Not fixed")

    assert "Awa" in told(await operator.submit(own, "/resolve"))
    assert told(await operator.submit(bulk, "/bulk/")).startswith("Reports resolved: 1. Changed by someone")
    assert await states(griot, earlier, shown[1]) == ["open"] * 2


async def test_a_note_typed_between_two_taps_is_saved_once_by_the_same_action(griot, operator, advance):
    some = [await stored(griot) for _ in range(3)]
    page = await operator.read("/console/bulk/resolve")

    for note in ("", "Mended", "Mended"):
        assert told(await operator.submit(page, "/bulk/", note=note)) == "Reports resolved: 3."
        advance(700)

    assert [len(await notes(griot, id)) for id in some] == [1] * 3


@pytest.mark.parametrize("button", ["/notes", "/resolve"])
async def test_a_summarys_note_is_found_by_search_and_reached_by_erasure(flooded, visit, button):
    operator = await visit(flooded).sign_in()
    id, summary = await summarised(flooded, user={"id": "child-1"})
    await operator.submit(await operator.read(f"/console/reports/{summary}"), button, note="Rang Zalika")
    assert [
        each["id"] for each in (await flooded.operator("GET", "/api/reports", q="Zalika")).json()["items"]
    ] == [id]

    await operator.submit(await operator.read("/console/users/child-1"), "/users/")

    assert "Zalika" not in repr(await contents(flooded.service.store))


async def test_undo_spares_what_a_colleague_resolved_again(griot, operator):
    ids = [await stored(griot) for _ in range(3)]
    done = await operator.submit(await operator.read("/console/bulk/resolve"), "/bulk/")
    await colleague(griot, ids[0], "open")
    await colleague(griot, ids[0], "resolved", "Really mended")

    result = told(await operator.submit(done, "/undo"))

    assert result == "Undone for 2 reports. Left as they are, since they have been changed again: 1."
    assert await states(griot, *ids) == ["resolved", "open", "open"]


async def test_two_actions_are_undone_in_turn_but_not_after_an_hour(griot, operator, advance):
    id = await stored(griot)
    acknowledged = await operator.submit(await operator.read(f"/console/reports/{id}"), "/ack")
    resolved = await operator.submit(acknowledged, "/resolve")
    for page, state in ((resolved, "acknowledged"), (acknowledged, "open")):
        undone = await operator.submit(page, "/undo")
        assert told(undone) == f"This report is now: {state}."

    resolved = await operator.submit(undone, "/resolve")
    advance(3601)
    assert "over an hour ago" in told(await operator.submit(resolved, "/undo"))
    assert await states(griot, id) == ["resolved"]


async def test_a_result_is_its_owners_and_a_links_stay_with_its_report(griot, visit):
    one, two, visitor = await stored(griot), await stored(griot), visit(griot)
    done = await visitor.submit(await visitor.read(link_to(griot, one)), "/resolve")
    id = re.search(r"undo=(\w+)", done)[1]

    for other in (link_to(griot, two), link_to(griot, one, "whatsapp")):
        assert "is now" not in await visitor.read(other, done=id)
        await visitor.post(f"{other}/undo", data={"undo": id})
    assert await states(griot, one) == ["resolved"]


async def test_a_stale_page_names_the_colleague_and_reopens_only_what_it_showed(griot, operator):
    id = await stored(griot)
    while_open = await operator.read(f"/console/reports/{id}")
    await colleague(griot, id, "acknowledged")
    while_acknowledged = await operator.read(f"/console/reports/{id}")
    meanwhile = "Awa had changed it since your page was loaded."

    assert told(await operator.submit(while_open, "/ack")) == f"This report is now: acknowledged. {meanwhile}"
    await colleague(griot, id, "resolved")
    assert (
        told(await operator.submit(while_acknowledged, "/reopen"))
        == f"This report is now: resolved. {meanwhile}"
    )


@pytest.mark.parametrize("by_api", [False, True])
async def test_reopening_an_acknowledged_summary_spares_its_resolved_reports(flooded, visit, by_api):
    griot, operator = flooded, await visit(flooded).sign_in()
    (mended, summary), (waiting, _) = await summarised(griot), await summarised(griot)
    await colleague(griot, mended, "resolved")
    await colleague(griot, summary, "acknowledged")

    if by_api:
        await griot.operator("POST", f"/api/reports/{summary}/reopen")
    else:
        await operator.submit(await operator.read(f"/console/reports/{summary}"), "/reopen")
    assert await states(griot, mended, waiting, summary) == ["resolved", "open", "open"]


async def test_undoing_a_withdrawal_leaves_a_colleagues(griot, operator):
    pools = griot.service.pools
    await pools.set("k12", "chat", THREE, by="api")
    done = await operator.submit(await operator.read("/console/figures"), '/pools/move[^"]*one')
    await pools.withdraw("k12", "chat", "a/two", "Awa", at_once=False)

    assert "Nothing was undone" in told(await operator.submit(done, "/pools/undo"))
    assert told(await operator.submit(done, "/console/undo")).startswith("Undone.")
    assert str(pools.current("k12", "chat")) == "a/one:1,a/two:0,a/three:1"

    page = await operator.read("/console")
    for _ in range(2):
        await operator.submit(page, "/pools/undo")
    assert str(pools.current("k12", "chat")) == THREE


async def test_a_replay_counts_only_what_it_sent(start, sandbox, visit):
    sandbox.mail.refused["typo@example.com"] = "550 No such user"
    before = await start(GRIOT_EMAIL_TO="good@example.com,typo@example.com")
    for _ in range(2):
        await before.file()
    await before.drained()
    await before.stop()
    operator = await visit(await start(GRIOT_EMAIL_TO="good@example.com,right@example.com")).sign_in()

    page = await operator.submit(await operator.read("/console/dead-letters"), "replay")

    assert told(page) == "Replayed 2 dead letters: 2 sent."


async def test_a_replayed_event_is_told_as_sent_though_it_is_gone(start, visit, subscriber, sandbox):
    griot = await start(**subscriber)
    sandbox.receiver.faults.queue.append(Response(status_code=410))
    event = griot.service.notifier.publish(Transaction(griot.service.store), "call.ended", {"call_id": "c"})
    await event.transaction.commit()
    await eventually(lambda: griot.metric("griot_dead_letters"))
    operator = await visit(griot).sign_in()

    page = await operator.submit(await operator.read(f"/console/reports/{event.id}"), "/replay")

    assert told(page) == "Replayed 1 dead letter: 1 sent."


async def test_deleting_and_erasing_twice_tell_the_same_and_keep_no_words(griot, operator):
    await griot.identify(user={"id": "child-1"})
    id, _ = await griot.file("xylophone", "call-1"), await griot.file("Another xylophone", "call-1")
    await operator.submit(await operator.read("/console/bulk/ack?q=xylophone"), "/bulk/", note="A xylophone")

    for path, button, result in [
        (f"/reports/{id}", "/delete", f"{id} was deleted."),
        ("/users/child-1", "/users/", "Erased: 1 report, 1 call"),
    ]:
        page = await operator.read(f"/console{path}")
        for _ in range(2):
            assert told(await operator.submit(page, button)).startswith(result)
    assert not re.search("xylophone|child-1", repr(await contents(griot.service.store)))


async def test_every_button_saves_a_note_and_each_is_signed(griot, operator):
    await griot.service.pools.set("k12", "chat", THREE, by="api")
    id = await stored(griot, model="a/one")
    await colleague(griot, id, "acknowledged", "Fixed")
    page, buttons = (
        await operator.read(f"/console/reports/{id}"),
        ["/notes", "/pools/move", "/resolve", "/undo"],
    )

    for button in buttons:
        page = await operator.submit(page, button, note=f"With {button}")
        assert told(page).endswith("Your note is saved.")

    assert await notes(griot, id) == [("Awa", "Fixed"), *(("admin key", f"With {each}") for each in buttons)]
    assert page.count("Fixed") == 1


async def test_a_note_is_kept_when_a_colleague_got_there_first(flooded, visit):
    griot, operator = flooded, await visit(flooded).sign_in()
    id, summary = await summarised(griot, severity="high")
    page, bulk = [
        await operator.read(f"/console{path}") for path in (f"/reports/{summary}", "/bulk/ack?severity=high")
    ]
    assert ">Mine</textarea>" in await operator.submit(bulk, "/bulk/", note="Mine", count="0")
    await colleague(griot, summary, "resolved")

    assert "Awa had changed it" in told(await operator.submit(page, "/resolve", note="Mine"))
    assert await notes(griot, summary) == await notes(griot, id) == [("admin key", "Mine")]
    assert ">Mine</textarea>" in await operator.submit(bulk, "/bulk/", note="Mine")


async def test_a_safeguarding_note_is_found_and_exported_by_a_lead_alone(start):
    griot = await start(**CARE)
    await griot.lead("POST", f"/api/reports/{(id := await flag(griot))}/notes", {"note": "xylophone"})

    for ask, may in ((griot.lead, True), (griot.operator, False)):
        assert (id in (await ask("GET", "/api/reports", kind="distress", q="xylophone")).text) is may
        assert ("xylophone" in (await ask("GET", "/api/exports/reports.csv", kind="distress")).text) is may


async def test_the_csv_has_the_pages_times_and_every_note_as_text(start):
    griot, day = await start({"time_zone": "Asia/Tokyo"}, worker=False), now().date() - timedelta(days=1)
    id = await stored(griot, created_at=f"{day}T01:00:00Z")
    record = await griot.service.notifier.records.get(id)
    record.set("note", "=From 0.2")
    await record.transaction.commit()
    await colleague(griot, id, "resolved", "Mended\n=1+1")

    for path, time in (("/console", "10:00:00+09:00"), ("/api", "01:00:00Z")):
        [row] = csv.DictReader(io.StringIO((await griot.operator("GET", f"{path}/exports/reports.csv")).text))
        assert row["created_at"] == f"{day}T{time}"
        assert re.fullmatch(r"'=From 0.2\n\n\S+ Awa: Mended\n'=1\+1", row["notes"])
    assert "=From 0.2" in (await griot.operator("GET", f"/console/reports/{id}")).text


async def test_a_time_is_exact_and_a_wrong_one_lists_nothing(griot, operator):
    day = now().date() - timedelta(days=1)
    late = await stored(griot, created_at=f"{day}T23:59:59.500Z")
    next_day = await stored(griot, created_at=f"{now().date()}T00:00:20Z")

    page = await operator.read("/console", until=f"{day} 23:59:59")
    assert late in page and next_day not in page
    page = await operator.read("/console", since_time="00:00")
    assert late not in page and next_day in page
    for typed in ("1800", "18:00", "30/12/2026 18:00"):
        refused = await operator.get("/console", params={"since": typed})
        assert refused.status_code == 400 and f"“{typed}” is not a date" in refused.text
        assert late not in refused.text and "/bulk/" not in refused.text
        assert (await operator.get("/console/bulk/resolve", params={"since": typed})).status_code == 400


async def test_an_id_of_digits_is_found_whole_unless_it_is_a_telephone_number(griot):
    ids = {id: await stored(griot, user={"id": id}) for id in ("1234567", "91234567", "2250707123456")}
    for typed, id in (("1234567", "1234567"), ("91234567", "91234567"), ("07 07 12 34 56", "2250707123456")):
        assert [each["id"] for each in await griot.reports(q=typed)] == [ids[id]]


async def test_a_summary_names_its_contact_and_offers_only_a_model_that_most_used(flooded, visit):
    griot, operator = flooded, await visit(flooded).sign_in()
    await griot.service.pools.set("k12", "chat", THREE, by="api")
    _, summary = await summarised(griot, model="a/one")
    assert "/pools/move" in await operator.read(f"/console/reports/{summary}")
    for _ in range(2):
        await summarised(griot)

    assert "/pools/move" not in await operator.read(f"/console/reports/{summary}")
    assert f"For {ON_CALL} (whatsapp)" in await operator.read("/console/summaries")
