"""Clearing a flood. An action covers only what the person was shown."""

import re

import pytest

from griot.app.sandbox import ON_CALL
from tests.app.console.seed import counted, link_to, stored
from tests.harness import cli
from tests.stored import contents

FLASH = "google/gemini-3-flash-preview"
ONE_PING = {"oncall.flood.pings": 1}


async def states(griot, *ids):
    return [(await griot.report(id))["state"] for id in ids]


async def summarised(griot, **fields):
    """A report that flood control left to a summary, and that summary."""
    id = await stored(griot, **fields)
    return id, (await griot.delivery(id, "whatsapp", "summarised"))["summary"]


@pytest.fixture
async def flooded(start):
    griot = await start(ONE_PING)
    await griot.delivery(await stored(griot, severity="critical"), "whatsapp", "delivered")
    return griot


async def test_a_flood_shows_what_it_shares_and_is_resolved_after_a_confirmation(start, visit, advance):
    griot = await start(worker=False)
    operator = await visit(griot).sign_in()
    flood = [await stored(griot, model=FLASH, prompt_version="v7") for _ in range(6)]
    other = await stored(griot, model="x/other")
    private = await stored(griot, kind="distress", model=FLASH)

    page = await operator.read("/console")
    assert "7 open" in page and page.count("6 of 7") == 2 and re.search(r"Open <small>7<", page)
    listed = await operator.follow(page, FLASH)
    advance(0.01)
    late = await stored(griot, model=FLASH, severity="critical")
    confirmation = await operator.follow(listed, "Resolve all 6")
    assert "Resolve 6 reports?" in confirmation and await states(griot, *flood) == ["open"] * 6

    assert "Reports resolved: 6." in await operator.submit(confirmation, "/bulk/", note=" Model <b>out ")
    assert await states(griot, *flood, other, private, late) == ["resolved"] * 6 + ["open"] * 3
    assert (await griot.report(flood[0]))["note"] == "Model <b>out"


async def test_more_than_was_confirmed_changes_nothing(griot, operator):
    ids = [await stored(griot) for _ in range(3)]
    page = await operator.submit(await operator.read("/console/bulk/ack"), "/bulk/", count="2")
    assert "More reports match" in page and await states(griot, *ids) == ["open"] * 3


@pytest.mark.parametrize("by_link", [False, True])
async def test_a_critical_report_that_joins_a_summary_after_its_page_loaded_stays_open_and_pings(
    flooded, visit, sandbox, advance, by_link
):
    griot, visitor = flooded, visit(flooded)
    shown, summary = await summarised(griot)
    if not by_link:
        await visitor.sign_in()
    page = await visitor.read(link_to(griot, summary))
    late, joined = await summarised(griot, severity="critical")
    assert joined == summary

    assert "came after the page was loaded: 1" in await visitor.submit(page, "/resolve")
    assert await states(griot, shown, late, summary) == ["resolved", "open", "open"]
    advance(601)
    await griot.delivery(summary, "whatsapp", "delivered")
    assert any(summary in ping.text and "CRITIQUE" in ping.text for ping in sandbox.twilio.sent)


async def test_a_reply_to_a_summary_covers_only_what_its_message_counted(flooded, sandbox, advance):
    griot = flooded
    (counted_in_it, summary), (taken, _) = await summarised(griot), await summarised(griot)
    await griot.operator("POST", f"/api/reports/{taken}/ack")
    advance(601)
    await griot.delivery(summary, "whatsapp", "delivered")
    await griot.delivery(await stored(griot, severity="critical"), "whatsapp", "delivered")
    late, next_summary = await summarised(griot, severity="critical")

    await sandbox.twilio.write(griot.url, ON_CALL, f"resolve {summary}")
    assert await states(griot, counted_in_it, taken, late) == ["resolved", "acknowledged", "open"]
    assert next_summary != summary


async def test_summaries_are_listed_as_sent_and_follow_their_reports(flooded, visit, sandbox, advance):
    griot, operator = flooded, await visit(flooded).sign_in()
    (one, summary), (two, _) = await summarised(griot, model=FLASH), await summarised(griot, model=FLASH)
    advance(601)
    await griot.delivery(summary, "whatsapp", "delivered")

    [ping] = [each.text for each in sandbox.twilio.sent if summary in each.text]
    for path in ("/console/summaries", f"/console/reports/{summary}"):
        page = await operator.read(path)
        headline, text = re.search(r"<strong>([^<]*)</strong> · ([^<]*)</p>", page).groups()
        assert headline in ping and text in ping and FLASH in ping and FLASH in page

    await griot.operator("POST", f"/api/reports/{one}/resolve")
    assert await states(griot, summary) == ["open"]
    await griot.operator("POST", f"/api/reports/{two}/resolve")
    assert await states(griot, summary) == ["resolved"]


async def test_a_note_is_kept_by_every_way_of_resolving(griot, operator):
    ids = [await stored(griot) for _ in range(4)]
    await operator.submit(await operator.read(f"/console/reports/{ids[0]}"), "/resolve", note="réglé")
    await cli("reports", "resolve", ids[1], "--note", "réglé", settings=griot.settings)
    for id, note, status in ((ids[2], "réglé", 200), (ids[3], "x" * 1001, 400)):
        path = f"/api/reports/{id}/resolve"
        response = await griot.request("POST", path, json={"note": note}, headers=griot.as_operator)
        assert response.status_code == status
    response = await griot.request("POST", path, content="note=réglé", headers=griot.as_operator)
    assert response.status_code == 400 and (await griot.report(ids[3]))["state"] == "open"
    assert [(await griot.report(id))["note"] for id in ids] == ["réglé"] * 3 + [None]

    for note in ("réglé", "en 2.2"):
        await cli("reports", "resolve", ids[1], "--note", note, settings=griot.settings)
    assert (await griot.report(ids[1]))["note"] == "réglé\nen 2.2"


async def test_one_report_is_deleted_with_its_unsent_alerts(start, visit):
    griot = await start(worker=False)
    operator, kept = await visit(griot).sign_in(), await stored(griot, user={"id": "child-1"})
    ids = [await stored(griot, "xylophone", user={"id": "child-1"}, call_id=f"call-{n}") for n in range(3)]

    assert "was deleted" in await operator.submit(
        await operator.read(f"/console/reports/{ids[0]}"), "/delete"
    )
    assert "erased" in (await cli("reports", "delete", ids[1], settings=griot.settings)).stdout
    assert [(await griot.operator("DELETE", f"/api/reports/{ids[2]}")).status_code for _ in "12"] == [
        204,
        404,
    ]
    assert [each["id"] for each in await griot.reports()] == [kept]
    assert await griot.metric("griot_pending_deliveries") == 2
    assert "xylophone" not in repr(await contents(griot.service.store))


async def test_a_failure_shows_its_error_and_dead_letters_are_replayed_or_dismissed(griot, operator, sandbox):
    sandbox.mail.faults.always = lambda: "550 mailbox on fire"
    await griot.delivery(shown := await stored(griot), "email", "dead")

    page = await operator.follow(await operator.read("/console"), "Failing: email")
    assert "mailbox on fire" in page.partition('id="failing"')[2].partition("</section>")[0]
    assert "Replayed 1 dead letter: 1 failed again." in await operator.submit(page, "/replay")

    await griot.delivery(late := await stored(griot), "email", "dead")
    assert "Alerts that will never be sent: 1." in await operator.submit(page, "/dismiss")
    await griot.delivery(shown, "email", "cancelled")
    assert (await griot.operator("POST", f"/api/reports/{late}/dismiss")).json() == {"dismissed": 1}
    assert await griot.metric("griot_dead_letters") == 0


async def test_every_page_counts_open_safeguarding_reports_without_their_words(start, visit):
    griot = await start(worker=False)
    operator, bug = await visit(griot).sign_in(), await stored(griot)
    await griot.operator("POST", f"/api/reports/{bug}/resolve")
    await stored(griot, "xylophone", kind="distress")

    for path in ("?state=open", "/figures", "/summaries", "/dead-letters", f"/reports/{bug}", "/nowhere"):
        page = (await operator.get(f"/console{path}")).text
        assert "1 open safeguarding report" in page and "xylophone" not in page, path
        assert not re.search("No (open )?report matches", page)
    assert "safeguarding" not in await visit(griot).read(link_to(griot, bug))


async def test_a_safeguarding_report_stays_in_the_banner_until_it_is_resolved(start, visit):
    griot = await start(worker=False)
    operator, id = await visit(griot).sign_in(), await stored(griot, kind="distress")
    await griot.operator("POST", f"/api/reports/{id}/ack")
    assert "1 acknowledged safeguarding report" in await operator.read("/console")
    await griot.operator("POST", f"/api/reports/{id}/resolve")
    assert "safeguarding report" not in await operator.read("/console")


async def test_a_page_loaded_before_further_words_cannot_resolve_them(start, visit):
    griot = await start(worker=False)
    operator, id = await visit(griot).sign_in(), await stored(griot, kind="distress", call_id="call-1")
    page = await operator.read(f"/console/reports/{id}")
    await stored(griot, "xylophone", kind="distress", call_id="call-1")

    page = await operator.submit(page, "/resolve")
    assert "l’état n’a pas changé" in page and "xylophone" in page and await states(griot, id) == ["open"]
    await operator.submit(page, "/resolve")
    assert await states(griot, id) == ["resolved"]


async def test_no_bulk_action_changes_a_safeguarding_report(griot, operator):
    ids = [await stored(griot, kind="distress") for _ in range(2)]
    assert "/bulk/" not in await operator.read("/console?kind=distress")
    assert (await operator.press("/console/bulk/resolve?kind=distress", count="2")).status_code == 403
    assert await states(griot, *ids) == ["open", "open"]


async def test_a_model_is_withdrawn_from_the_figures_or_a_report_but_not_from_a_link(griot, operator, visit):
    await counted(griot, FLASH, "v7", conversations=10, reports=5)
    id, pools = await stored(griot, agent="k12", model=FLASH), griot.service.pools
    form = {"agent": "k12", "channel": "chat", "model": FLASH}
    stranger = visit(griot)
    assert "/pools/" not in await stranger.read(link_to(griot, id))
    for path, status in (("/console/pools/move", 401), (f"{link_to(griot, id)}/move", 404)):
        assert (await stranger.press(path, **form)).status_code == status

    page = await operator.submit(await operator.read("/console/figures"), '/pools/withdraw[^"]*gemini')
    assert "An override is on" in page and str(pools.current("k12", "chat")).endswith(f"{FLASH}:0")
    page = await operator.submit(await operator.read(f"/console/reports/{id}"), "/pools/move")
    assert (
        id in page
        and "still serves image and audio" in page
        and FLASH not in pools.current("k12", "chat").models
    )
    last = await operator.press(
        "/console/pools/move", **form | {"model": pools.current("k12", "chat").models[0]}
    )
    assert last.status_code == 409 and "would be empty" in last.text
    assert "An override is on" not in await operator.submit(page, "/pools/undo")


async def test_the_filters_offer_the_known_models_and_prompts(griot, operator):
    config = await griot.config()
    page = await operator.read("/console")
    assert all(f'<option value="{config[name]}"' in page for name in ("model", "prompt_version"))


async def test_an_acknowledge_after_the_session_expired_says_so_and_leads_back(griot, operator):
    page = await operator.read(f"/console/reports/{(id := await stored(griot))}")
    operator.cookies.delete("griot_console")

    asked = await operator.submit(page, "/ack")
    assert "Your session has expired. The button that you pressed did nothing." in asked
    again = await operator.submit(asked, "/sign-in", key=operator.key)
    assert id in again and "Press it again" in again and await states(griot, id) == ["open"]
    assert "You have signed out." in await operator.submit(again, "/sign-out")


async def test_addresses_that_are_nearly_right_get_a_page(griot, operator, visit):
    id = await stored(griot)
    for visitor, path in ((operator, "/console/reports"), (operator, f"/console/reports/{id}/")):
        assert id in (await visitor.get(path, follow_redirects=True)).text
    assert id in (await visit(griot).get(f"{link_to(griot, id)}/", follow_redirects=True)).text
    missing = await operator.get("/console/nowhere")
    assert missing.status_code == 404 and missing.headers["content-type"].startswith("text/html")
