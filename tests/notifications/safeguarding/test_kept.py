"""Nothing ends the chase but a person who has dealt with it."""

import pytest
from starlette.responses import Response

from griot.notifications.storage.keys import DAY
from tests.harness import BACKUP, QUICK_RETRIES, cli, eventually
from tests.notifications.safeguarding.support import (
    CARE,
    CHILD,
    GRAVE,
    care_mails,
    ended_call,
    flag,
    mailed,
    skip,
)
from tests.stored import contents

USER = f"/api/users/{CHILD['id']}"


async def without_lifetime(griot):
    found = await contents(griot.service.store)
    return sorted(key.split(":")[3] for key, each in found.items() if each["ttl"] == -1)


async def test_an_unresolved_report_never_expires_and_nor_do_its_indexes(start, advance):
    griot = await start(**CARE)
    await griot.identify(user=CHILD)
    id = await flag(griot)
    await griot.file(call_id="call-1")
    await griot.lead("POST", f"/api/reports/{id}/ack")
    await griot.drained()
    kept = ["filed", "list", "private", "private", "record", "user"]
    assert await without_lifetime(griot) == kept

    advance(40 * DAY)
    await griot.identify("call-2", user=CHILD)  # Which trims the user's index.
    assert [each["id"] for each in await griot.reports(kind="distress", user_id=CHILD["id"])] == [id]

    await griot.lead("POST", f"/api/reports/{id}/resolve")
    store = griot.service.store
    assert await without_lifetime(griot) == []
    assert await store.call("TTL", store.keys.record(id).name) == pytest.approx(7 * DAY, abs=60)
    await griot.lead("POST", f"/api/reports/{id}/reopen")
    assert await without_lifetime(griot) == kept
    await griot.lead("DELETE", f"/api/reports/{id}")
    assert await without_lifetime(griot) == []


async def test_an_erasure_holds_a_disclosure_tells_the_lead_and_ends_a_week_after_it(start, sandbox, advance):
    griot = await start(QUICK_RETRIES, **CARE)
    sandbox.mail.faults.always = lambda: "451 Later"
    harmless, call = await ended_call(griot, sandbox, "Bonjour"), await ended_call(griot, sandbox, "Bof")
    id = await flag(griot, GRAVE, call.id)
    for each in (harmless, call):
        await each.bill()

    for _ in range(2):
        erased = await cli("users", "erase", CHILD["id"], settings=griot.settings)
        assert erased.returncode == 0 and id in erased.stdout
    sandbox.mail.faults.always = lambda: None

    await mailed(sandbox, GRAVE, "effacement")
    await griot.drained()
    assert len(care_mails(sandbox)) == 2
    assert call.id in sandbox.ultravox.calls and harmless.id not in sandbox.ultravox.calls
    [asked] = [each for each in (await griot.report(id))["timeline"] if each["event"] == "erasure_requested"]
    assert asked["by"] == "command line"

    for action in ("resolve", "reopen", "ack"):
        await griot.lead("POST", f"/api/reports/{id}/{action}")
    skip(griot, advance, 7 * DAY)
    await griot.worked_off()
    await griot.lead("POST", f"/api/reports/{id}/resolve")
    assert (await griot.operator("DELETE", USER)).json()["held"] == [id]

    skip(griot, advance, 7 * DAY)
    await eventually(lambda: not sandbox.ultravox.calls)
    left = repr(await contents(griot.service.store))
    assert [word for word in (*CHILD.values(), "pendre") if word in left] == []
    assert await griot.reports(kind="distress") == [] and await without_lifetime(griot) == []


async def test_a_call_that_awaits_its_reading_is_read_before_it_is_erased(start, sandbox):
    griot = await start(**CARE, worker=False)
    await ended_call(griot, sandbox, "Bonjour", GRAVE)
    sandbox.ultravox.faults.always = lambda: Response(status_code=503)
    refused = await griot.operator("DELETE", USER)
    assert refused.status_code == 502 and "Nothing was erased" in refused.text
    sandbox.ultravox.faults.always = lambda: None

    [id] = (await griot.operator("DELETE", USER)).json()["held"]

    await start(**CARE)
    await mailed(sandbox, GRAVE, CHILD["name"])
    assert len((await griot.report(id))["transcript"]) >= 2


async def test_reopening_starts_the_reminders_and_a_critical_bugs_escalation_again(start, sandbox, advance):
    griot = await start(**CARE, GRIOT_BACKUP_WHATSAPP_TO=BACKUP)
    id, bug = await flag(griot), await griot.file(severity="critical")

    async def reminded(id):
        return {
            each["cause"] for each in (await griot.report(id))["deliveries"] if "escalation" in each["cause"]
        }

    for round in (1, 2):
        skip(griot, advance, 301)
        await griot.worked_off()
        assert len(await reminded(id)) == len(await reminded(bug)) == round
        for action in ("resolve", "reopen"):
            await griot.lead("POST", f"/api/reports/{id}/{action}")
            await griot.operator("POST", f"/api/reports/{bug}/{action}")
    ids = [mail.message["Message-ID"] for mail in sandbox.mail.mails]
    assert len(set(ids)) == len(ids) and sum("RAPPEL" in mail for mail in care_mails(sandbox)) == 2


async def test_a_call_whose_webhooks_never_came_is_read_too(start, sandbox):
    griot = await start(**CARE, worker=False)
    created = (await griot.backend("POST", "/api/voice/calls", {"user": CHILD})).json()
    sandbox.ultravox.calls[created["call_id"]].say("user", GRAVE)
    assert (await griot.operator("DELETE", USER)).json()["held"]


async def test_further_words_join_a_held_report(start):
    griot = await start(**CARE)
    await griot.identify(user=CHILD)
    id = await flag(griot, "J'ai peur")
    await griot.operator("DELETE", USER)
    assert await flag(griot) == id


async def test_a_call_that_went_on_as_another_childs_is_spared_for_her_report(start, sandbox):
    griot = await start(**CARE)
    call = await ended_call(griot, sandbox, "Bonjour")
    await griot.identify(call.id, user={"id": "sister"})
    id = await flag(griot, GRAVE, call.id)
    await call.bill()
    await griot.operator("DELETE", USER)
    assert call.id in sandbox.ultravox.calls and (await griot.report(id))["state"] == "open"
