"""Forwarded tools, on APIs that were not written for Griot."""

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.responses import Response

from griot.config.files import ConfigError
from griot.testing import OfflineCall
from griot.voice_tools.runtime.forward import _segment
from tests.harness import edited_profile, eventually

DIARY = "https://diary.example/patients/{user_id}/days/{reason}?by={user.phone}"


@pytest.fixture
async def call(tmp_path, providers):
    async with httpx.AsyncClient() as http:

        def call(user=None, **entry):
            edits = {f"tools.request_callback.{key}": value for key, value in entry.items()}
            profile = edited_profile(tmp_path / "own", edits, "clinic")
            return OfflineCall.of(
                profile, user=user, settings={"GRIOT_FORWARD_SECRET": "whsec_c2VjcmV0"}, http=http
            )

        yield call


@pytest.mark.parametrize(
    ("status", "body", "headers", "data"),
    [
        (200, b'\xef\xbb\xbf{"slot": 3}', {}, {"slot": 3}),
        (200, b"Booked\r\n", {}, {"result": "Booked"}),
        (
            201,
            "R\xe9serv\xe9".encode("latin-1"),
            {"content-type": "text/plain; charset=latin-1"},
            {"result": "Réservé"},
        ),
        (202, b" \n", {}, {}),
        (204, b"", {}, {}),
        (
            200,
            '{"by": "Hélène"}'.encode(),
            {"content-type": "application/json; charset=latin-1"},
            {"by": "Hélène"},
        ),
        (200, b'"' + b"x" * 70_000, {}, {"result": '"' + "x" * 1998 + "…"}),
    ],
    ids=["bom", "text", "latin-1", "blank", "empty", "mislabelled", "huge"],
)
async def test_any_2xx_is_done_and_is_not_sent_again(call, providers, status, body, headers, data):
    route, offline = (
        providers.post(host="clinic.example").respond(status, content=body, headers=headers),
        call(),
    )

    first, second = [await offline.use("request_callback", reason="x") for _ in range(2)]

    assert (first.status, first.data, second.status, route.call_count) == ("ok", data, "duplicate", 1)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
async def test_json_that_is_not_utf_8_is_done_and_its_cause_is_logged(call, providers, caplog, encoding):
    providers.post(host="clinic.example").respond(
        content='{"by": "Hélène"}'.encode(encoding), content_type="application/json"
    )

    reply = await call().use("request_callback", reason="x")

    assert (reply.status, list(reply.data)) == ("ok", ["result"])
    [warning] = [each for each in caplog.records if each.msg == "tool.reply_unreadable"]
    assert (warning.tool, warning.error) == ("request_callback", "is not JSON in UTF-8")


async def test_a_refusal_reaches_the_model_and_costs_nothing_but_a_refused_key_is_an_outage(start, sandbox):
    desk = {
        "GRIOT_FORWARD_SECRET": sandbox.receiver.secret,
        "CLINIC_REQUEST_CALLBACK_URL": sandbox.receiver.url("desk"),
    }
    griot = await start(base="clinic", **desk)
    full = [Response('{"error": "Monday is full"}', 409), Response("Monday is full", 422)] * 2
    sandbox.receiver.faults.queue.extend([*full, *(Response("Bad key", each) for each in (401, 403, 401))])

    for _ in full:
        reply = (await griot.voice("request-callback", reason="Monday")).json()
        assert reply["status"] == "refused" and "Monday is full" in str(reply["reason"])
    call = (await griot.backend("GET", "/api/voice/calls/call-1")).json()
    assert not call["failed"] and await griot.reports() == []

    for _ in range(3):
        reply = await griot.voice("request-callback", reason="Monday")
        assert reply.json()["status"] == "unavailable" and "Bad key" not in reply.text
    assert "request_callback keeps failing" in (await eventually(griot.reports))[0]["description"]


@pytest.mark.parametrize(
    ("reason", "segment"),
    [
        ("monday", "monday"),
        ("..", "%2E%2E"),
        ("../a?b#c", "..%2Fa%3Fb%23c"),
        ("{user_id} é", "%7Buser_id%7D%20%C3%A9"),
    ],
)
async def test_slots_are_filled_from_the_arguments_and_the_context(call, providers, reason, segment):
    route = providers.get(host="diary.example").respond(404, json={"error": "No such day"})
    offline = call({"id": "p/1", "phone": "+15550100123"}, url=DIARY, method="get")

    reply = await offline.use("request_callback", reason=reason, time_of_day="morning", user_id="forged")

    wanted = f"/patients/p%2F1/days/{segment}?time_of_day=morning&by=%2B15550100123"
    assert route.calls.last.request.url.raw_path.decode() == wanted
    assert (reply.status, reply.data) == ("refused", {"reason": {"error": "No such day"}})


async def test_nothing_is_sent_with_an_empty_slot_and_a_host_has_none(call):
    assert (await call(url=DIARY).use("request_callback", reason="x")).status == "unavailable"
    assert (
        await call(url="https://x.example/{time_of_day}").use("request_callback", reason="x")
    ).status == "invalid"
    with pytest.raises(ConfigError, match="not in its host"):
        call(url="https://{reason}.example/")


@given(st.text(min_size=1))
def test_any_value_stays_one_segment(value):
    url = httpx.URL(f"https://x.example/a/{_segment(value)}/b")
    assert url.raw_path.count(b"/") == 3 and url.path == f"/a/{value}/b"
