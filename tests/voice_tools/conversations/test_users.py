"""One user's data: finding them by a number, exporting it, and erasing it under clocks that differ."""

import json

import pytest

from griot.config.context import Context
from griot.notifications.clock import later, now
from griot.notifications.storage.transaction import UserErased
from griot.voice_tools.conversations import sessions
from tests.harness import cli
from tests.notifications.safeguarding.support import CARE, GRAVE
from tests.voice_tools.telephone.support import CALLER, call_in

AWA = {"id": "u-42", "name": "Awa", "phone": CALLER}
STRANGER = {"id": "u-7", "phone": "+33617123456"}


async def calls(griot):
    return [each["call_id"] for each in (await griot.operator("GET", "/api/voice/calls")).json()["items"]]


@pytest.mark.parametrize("typed", [CALLER, "07 07 12 34 56", "00225 07.07.12.34.56", "2250707123456"])
async def test_a_number_erases_every_call_that_has_it_and_no_strangers(start, sandbox, typed):
    griot = await start()
    await call_in(griot, sandbox)
    await griot.identify("named", user=AWA)
    await griot.identify("unnamed", user={"phone": CALLER})
    await griot.identify("strangers", user=STRANGER)
    await griot.backend("POST", "/api/reports", {"description": "x", "user": AWA})
    keyless = griot.settings | {"GRIOT_SIGNING_KEY": "", "ULTRAVOX_API_KEY": ""}

    first, second = [await cli("users", "erase", typed, settings=keyless) for _ in range(2)]

    assert (first.returncode, json.loads(first.stdout)["calls"]) == (0, 3) and "Nobody" not in first.stdout
    assert await calls(griot) == ["strangers"] and await griot.reports() == []
    assert second.returncode == 0 and "Nobody matched" in second.stdout


@pytest.mark.parametrize(
    ("other", "typed"),
    [
        (STRANGER, "712 34 56"),
        ({"id": "u-7", "phone": CALLER}, CALLER),
        ({"id": "u-7", "phone": "+33707123456"}, "0707123456"),
    ],
)
async def test_a_partial_or_shared_number_erases_nothing_and_lists_the_ids(griot, other, typed):
    await griot.identify("one", user=AWA)
    await griot.identify("two", user=other)

    refused = await griot.operator("DELETE", f"/api/users/{typed}")
    printed = await cli("users", "erase", typed, settings=griot.settings)

    assert (refused.status_code, printed.returncode) == (409, 1)
    assert "u-42, u-7" in refused.text and "u-42, u-7" in printed.stderr and len(await calls(griot)) == 2


@pytest.mark.parametrize("id", ["7123456", CALLER])
async def test_an_id_that_is_a_number_means_that_user_alone(griot, id):
    await griot.identify("one", user={"id": id})
    await griot.identify("two", user=AWA)
    for _ in range(2):
        assert (await griot.operator("DELETE", f"/api/users/{id}")).status_code == 200
    assert await calls(griot) == ["two"]


async def test_an_export_has_all_that_is_held_and_words_of_distress_only_for_a_lead(start):
    griot = await start(**CARE)
    await griot.identify(user=AWA)
    await griot.file("xylophone", "call-1")
    await griot.config(user=AWA, message=GRAVE)

    data = (await griot.operator("GET", f"/api/users/{CALLER}")).json()

    assert data["ids"] == ["u-42"] and [each["call_id"] for each in data["calls"]] == ["call-1"]
    assert [each["id"] for each in data["conversations"]] == ["conv-1", "call-1"]
    assert [(each["kind"], each["description"]) for each in data["reports"]] == [
        ("distress", ""),
        ("bug", "xylophone"),
    ]
    assert GRAVE in (await griot.lead("GET", "/api/users/u-42")).text
    for flags, has_words in [([], False), (["--safeguarding"], True)]:
        printed = (await cli("users", "export", "u-42", *flags, settings=griot.settings)).stdout
        assert "xylophone" in printed and (GRAVE in printed) == has_words
    assert (await griot.operator("GET", "/api/users/nobody")).status_code == 404


async def test_an_export_has_the_reports_that_were_past_a_chats_limit(griot):
    await griot.config(user=AWA)
    for word in ("one", "two", "three", "xylophone"):
        await griot.chat("report-bug", description=word)
    [chat] = (await griot.operator("GET", "/api/users/u-42")).json()["conversations"]
    assert chat["limited"] == ["xylophone"]


@pytest.mark.parametrize("ahead", [5, -5])
async def test_an_erasure_is_ordered_by_redis_whatever_a_workers_clock_says(start, advance, ahead):
    web, worker = await start(), await start()
    store, context = worker.service.store, Context(user=AWA)
    advance(ahead)
    before = now()
    advance(-ahead)
    await web.operator("DELETE", "/api/users/u-42")
    advance(ahead)

    with pytest.raises(UserErased):
        await sessions.put_call_context(store, "call-1", context, before)
    await sessions.put_call_context(store, "call-1", context, later(1))


@pytest.mark.parametrize(
    ("user", "status"), [({"id": "u-7", "born": "2012-05-14"}, 409), ({"id": "020120514"}, 200)]
)
async def test_digits_that_are_no_telephone_number_erase_nobody(griot, user, status):
    await griot.identify("strangers", user=user)
    assert (await griot.operator("DELETE", "/api/users/20120514")).status_code == status
    assert await calls(griot) == ["strangers"]
