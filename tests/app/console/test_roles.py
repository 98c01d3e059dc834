"""Who may read and do what, and whose name goes on the timeline."""

import html
import re
import time

import pytest
from itsdangerous import TimestampSigner

from griot.config.files import ConfigError
from tests.app.console.seed import link_to
from tests.harness import cli, eventually
from tests.notifications.safeguarding.support import (
    CARE,
    CARE_ADDRESS,
    CARER,
    CHILD,
    GRAVE,
    WEARY,
    care_pings,
    flag,
    said,
    seen_by_team,
)


@pytest.fixture
async def griot(start):
    griot = await start(**CARE)
    await griot.identify(user=CHILD | {"phone": "+2250707123456"})
    return griot


def links(sandbox):
    texts = (mail.part("plain") for mail in sandbox.mail.mails)
    return [found[0] for text in texts if (found := re.search(r"/console/sign-in/\S+", text))]


async def sign_in(visitor, sandbox, address, then=""):
    before = len(links(sandbox))
    await visitor.post("/console/sign-in", data={"email": address, "then": then})
    await eventually(lambda: len(links(sandbox)) > before)
    return await visitor.submit(await visitor.read(links(sandbox)[-1]), "/sign-in/")


async def names(griot, id):
    timeline = (await griot.operator("GET", f"/api/reports/{id}")).json()["timeline"]
    return [(each["event"], each["by"]) for each in timeline if each["by"]]


async def test_a_contact_signs_in_once_by_a_link_until_they_leave(griot, start, sandbox, visit):
    id, lead = await flag(griot), visit(griot)

    page = await sign_in(lead, sandbox, " Care@Example.com ")

    assert "Zalika" in page and GRAVE not in page and await names(griot, id) == []
    assert f"/console/reports/{id}" in page
    assert GRAVE in await lead.read(f"/console/reports/{id}") and await names(griot, id) == [
        ("read", CARE_ADDRESS)
    ]
    assert (await visit(griot).post(links(sandbox)[0])).status_code == 401
    after = await start(**CARE | {"GRIOT_SAFEGUARDING_EMAIL_TO": "new@example.com"})
    assert (await lead.get(f"{after.url}/console/safeguarding")).status_code == 401
    for channel, status in [("email", 401), ("whatsapp", 200)]:
        assert (await visit(after).get(link_to(griot, id, "safeguarding", channel))).status_code == status


async def test_the_form_tells_nobody_who_is_a_contact_and_cannot_flood_them(griot, sandbox, visit, caplog):
    caplog.set_level("INFO", "griot")
    addresses = [CARE_ADDRESS] * 8 + ["stranger@example.com"]
    replies = [await visit(griot).post("/console/sign-in", data={"email": each}) for each in addresses]
    await eventually(lambda: caplog.messages.count("console.sign_in_link") == 9)
    assert len({(each.status_code, each.text) for each in replies}) == 1
    assert [mail.recipients for mail in sandbox.mail.mails] == [[CARE_ADDRESS]] * 3


async def test_the_team_sees_that_a_report_exists_and_can_only_replay_it(griot, sandbox, visit):
    sandbox.mail.refused = {CARE_ADDRESS: "550 No such user"}
    id, engineer = await flag(griot), visit(griot)
    await griot.lead("POST", f"/api/reports/{id}/notes", {"note": "xylophone"})
    await griot.delivery(id, "email", "dead")
    await sign_in(engineer, sandbox, "oncall@example.com")
    page = await engineer.read(f"/console/reports/{id}")
    engineer.csrf = re.search(r'name="csrf" value="(.+?)"', page)[1]

    seen = await seen_by_team(griot, "pendre", "Zalika", "0707123456")
    assert id in seen and "550" in page and not re.search("pendre|xylophone", seen + page)
    assert re.findall(rf'action="[^"]*{id}/(\w+)', page) == ["replay"] and "Zalika" not in page
    for action in ("ack", "resolve", "reopen", "dismiss", "notes"):
        refused = await griot.request(
            "POST", f"/api/reports/{id}/{action}", json={"note": "x"}, headers=griot.as_operator
        )
        assert (
            refused.status_code
            == (await engineer.press(f"/console/reports/{id}/{action}")).status_code
            == 403
        )
    assert (await griot.operator("DELETE", f"/api/reports/{id}")).status_code == 403
    assert (await engineer.press(f"/console/reports/{id}/delete")).status_code == 403

    sandbox.mail.refused = {}
    assert "1 sent" in await engineer.submit(page, "/replay")
    assert await names(griot, id) == [("read", "safeguarding key"), ("replayed", "oncall@example.com")]


async def test_a_lead_changes_nothing_of_the_teams(griot, visit):
    bug, lead = await griot.file(), visit(griot)
    await lead.try_key(CARE["GRIOT_SAFEGUARDING_KEY"])
    lead.csrf = re.search(r'name="csrf" value="(.+?)"', await lead.read("/console/safeguarding"))[1]
    assert (await griot.lead("POST", f"/api/reports/{bug}/resolve")).status_code == 403
    assert (await griot.lead("PUT", "/api/agents/k12/pools/chat", {"pool": "a/b"})).status_code == 403
    for path in (f"/reports/{bug}/resolve", "/figures/release-prompts", "/bulk/resolve"):
        assert (await lead.press(f"/console{path}")).status_code == 403


async def test_the_command_line_needs_its_flag(griot):
    id, settings = await flag(griot), griot.settings | {"USER": "awa"}
    for command in (["show", id], ["list", "--kind", "distress"], ["list", "--kind", "distress", "--json"]):
        assert "pendre" not in (await cli("reports", *command, settings=settings)).stdout
        assert "pendre" in (await cli("reports", *command, "--safeguarding", settings=settings)).stdout
    refused = await cli("reports", "resolve", id, settings=settings)
    assert refused.returncode == 1 and "--safeguarding" in refused.stderr
    await cli("reports", "resolve", id, "--safeguarding", settings=settings)
    assert await names(griot, id) == [(event, "awa (command line)") for event in ("read", "resolved")]


async def test_someone_can_always_read(start):
    alone = await start()
    await alone.config(message=GRAVE)
    assert GRAVE in (await alone.operator("GET", "/api/reports", kind="distress")).text
    with pytest.raises(ConfigError, match="GRIOT_SAFEGUARDING_KEY: is required"):
        await start(GRIOT_SAFEGUARDING_EMAIL_TO=CARE_ADDRESS, GRIOT_PUBLIC_URL="")


async def test_a_link_shows_no_more_than_its_alert(griot, visit):
    bug = await griot.file("Zalika n'entend rien", "call-1", history=said("xylophone"))
    await griot.request(
        "POST", f"/api/reports/{bug}/notes", json={"note": "Ring Zalika"}, headers=griot.as_operator
    )
    by_phone, by_email = [
        await visit(griot).read(link_to(griot, bug, group)) for group in ("whatsapp", "email")
    ]
    private = ["Zalika", "0707123456", "xylophone"]
    assert [each for each in private if each in by_phone] == [] and "entend rien" in by_phone
    assert all(each in by_email for each in private)


async def test_a_leads_link_shows_the_words_to_a_browser_that_has_the_teams_role(griot, visit):
    id, visitor = await flag(griot), await visit(griot).sign_in()
    page = await visitor.read(link_to(griot, id, "safeguarding", "whatsapp"))
    assert GRAVE in page
    await visitor.submit(page, "/ack")
    assert await names(griot, id) == [("read", CARER), ("acknowledged", CARER)]


async def test_every_button_saves_the_note_and_further_words_are_a_new_reading(griot, visit):
    id, lead = await flag(griot, WEARY), visit(griot)
    link = link_to(griot, id, "safeguarding", "email")
    stale = await lead.read(link)
    await flag(griot)

    await lead.submit(stale, "/resolve", note="one\r\ntwo")
    for action in ("/ack", "/notes", "/resolve", "/notes", "/replay"):
        await lead.post(link + action, data={"note": f"with {action}"})
    too_long = await lead.post(f"{link}/reopen", data={"note": "ሰ" * 10_001})

    report = await griot.report(id)
    notes = [(each["by"], each["detail"]) for each in report["timeline"] if each["event"] == "note"]
    texts = ["one\ntwo", *(f"with /{each}" for each in ("ack", "notes", "resolve", "notes", "replay"))]
    assert notes == [(CARE_ADDRESS, text) for text in texts] and report["state"] == "resolved"
    assert (await names(griot, id)).count(("read", CARE_ADDRESS)) == 2
    assert too_long.status_code == 400 and "ሰ" * 10_001 in too_long.text and "caractères" in too_long.text


async def test_an_expired_link_sends_its_own_contact_a_new_one(griot, sandbox, visit, monkeypatch):
    id, lead = await flag(griot), visit(griot)
    await griot.drained()
    with monkeypatch.context() as past:
        past.setattr(TimestampSigner, "get_timestamp", lambda _: int(time.time()) - 73 * 3600)
        expired = link_to(griot, id, "safeguarding", "whatsapp")

    page = (await lead.post(f"{expired}/resolve", data={"note": "Mère appelée"})).text
    assert "Ce lien a expiré" in page and "Mère appelée" in html.unescape(page) and GRAVE not in page
    for _ in range(5):
        assert "nouveau lien" in await lead.submit(page, "/renew")

    assert len(care_pings(sandbox)) == 1 + 3
    assert GRAVE in await lead.read(re.search(r"/console/link/\S+", care_pings(sandbox)[-1])[0])


async def test_a_users_page_shows_exports_and_erases(griot, visit):
    await griot.identify("call-2", user=CHILD)
    bug, id = await griot.file("xylophone", "call-2"), await flag(griot)
    operator = await visit(griot).sign_in()

    page = await operator.follow(await operator.read(f"/console/reports/{bug}"), "All about this user")

    assert "2 reports, 2 calls" in page and "xylophone" in await operator.follow(page, "Download")
    erased = await operator.submit(page, "/users/")
    assert "1 report, 2 calls" in erased and re.search(f"{id}</a> is held", erased)
    assert await names(griot, id) == [("erasure_requested", "admin key")]


async def test_reporting_a_call_names_whoever_did(griot, visit):
    await (await visit(griot).sign_in()).press("/console/calls/call-1/report", description="Le son coupe")
    [bug] = await griot.reports()
    assert await names(griot, bug["id"]) == [("filed", "admin key")]
