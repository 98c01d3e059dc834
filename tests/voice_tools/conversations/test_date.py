"""Every agent is told the date, and on a call the time."""

from datetime import datetime

import pytest

from griot.app.sandbox.call import webhook_headers
from griot.config.env import Env
from griot.config.files import ConfigError
from griot.config.profile import load_profile
from griot.notifications.clock import now
from tests.harness import edited_profile
from tests.voice_tools.telephone.support import CALLER, call_in, settled

SUMMER_NIGHT = "2031-07-06T23:30:00Z"
"""A Sunday in UTC, and Monday in London."""
TODAY = "Today is Monday 2031-07-07 (Europe/London)."


@pytest.fixture
def set_clock(advance, monkeypatch):
    """The mock Ultravox signs its webhooks by the same clock."""
    monkeypatch.setattr(
        "griot.app.sandbox.call.webhook_headers", lambda *given: webhook_headers(*given, now().isoformat())
    )
    return lambda moment: advance((datetime.fromisoformat(moment) - now()).total_seconds() + 1)


def on_a_call(time):
    return f"\n\n{TODAY} The time at the start of this call is {time}.\n\n"


@pytest.mark.parametrize("user", [None, {"id": "p-1", "name": "Ann"}])
async def test_a_chat_gets_each_days_date_with_the_same_version_and_cached_part(start, set_clock, user):
    set_clock("2031-07-06T22:50:00Z")
    griot = await start(base="clinic")
    before = await griot.config(user=user)
    set_clock(SUMMER_NIGHT)
    after = await griot.config(user=user)

    (cached, sunday), (still_cached, monday) = (
        each["request"]["messages"][0]["content"] for each in (before, after)
    )
    assert sunday["text"].startswith("Today is Sunday 2031-07-06 (Europe/London).\n\n")
    assert monday["text"].startswith(f"{TODAY}\n\n") and "cache_control" not in monday
    assert (cached, before["prompt_version"]) == (still_cached, after["prompt_version"])


async def test_every_kind_of_call_gets_the_time_too(start, sandbox, set_clock):
    set_clock(SUMMER_NIGHT)
    griot = await start(base="clinic", GRIOT_DIAL_FROM="+15550100000", GRIOT_DIAL_PREFIXES="+225")

    assert on_a_call("00:30") in (await griot.config(channel="voice"))["request"]["systemPrompt"]
    await griot.backend("POST", "/api/voice/calls", {"user": {"name": "Ann"}})
    await griot.backend("POST", "/api/voice/outbound-calls", {"to": CALLER})
    await call_in(griot, sandbox, "anonymous")
    await settled(sandbox)

    prompts = [call.request["systemPrompt"] for call in sandbox.ultravox.calls.values()]
    assert [each.count(on_a_call("00:30")) for each in prompts] == [1, 1, 1]


async def test_an_agent_that_is_back_from_a_transfer_gets_the_new_time(start, sandbox, set_clock):
    set_clock(SUMMER_NIGHT)
    line = await call_in(await start(base="clinic"), sandbox)
    sandbox.twilio.answers["+442079460002"] = "no-answer"
    set_clock("2031-07-06T23:34:00Z")

    await line.call.use("transfer_call", destination="duty_nurse")
    await settled(sandbox)

    assert line.call.prior and on_a_call("00:34") in line.call.request["systemPrompt"]


async def test_the_words_are_the_profiles_and_no_part_of_the_version(start, set_clock):
    set_clock(SUMMER_NIGHT)
    french = await (await start()).config("one", channel="voice")
    plain = await (await start({"calendar": None, "time_zone": None})).config("two", channel="voice")

    said = "Nous sommes le dimanche 2031-07-06. Au début de cet appel, il est 23:30."
    assert said in french["request"]["systemPrompt"]
    assert "Today is Sunday 2031-07-06 (UTC)." in plain["request"]["systemPrompt"]
    assert french["prompt_version"] == plain["prompt_version"]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("today", "It is {weekday}."),
        ("today", "{weekday} {date} {year}"),
        ("time", "Late."),
        ("weekdays", ["a"]),
    ],
)
def test_words_that_would_leave_something_out_are_refused(tmp_path, key, value):
    folder = edited_profile(tmp_path, {f"calendar.{key}": value})
    with pytest.raises(ConfigError, match=f"calendar.{key}: "):
        load_profile(Env({"GRIOT_PROFILE": str(folder)}))
