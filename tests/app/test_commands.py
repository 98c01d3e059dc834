"""`griot dev` and `griot doctor`, as a user runs them."""

import html
import re
import signal

import pytest

from griot.config.starter import write_profile
from tests.harness import CONFIRMATION, cli, cli_process, edited_profile, eventually


async def test_dev_is_harmless_beside_production_settings(start, sandbox, settings):
    production = await start(worker=False)
    id = await production.file()

    result = await cli_process("dev", "--once", settings=settings | {"PORT": "0", "GRIOT_HOST": "0.0.0.0"})

    assert result.returncode == 0, result.stdout + result.stderr
    assert (
        CONFIRMATION in result.stdout
        and "Alerte Déblo" in result.stdout
        and "transcript_attached" in result.stdout
    )
    assert sandbox.mail.connections == sandbox.twilio.faults.requests == sandbox.ultravox.faults.requests == 0
    assert "Redis    started at" in result.stdout
    assert {each["state"] for each in (await production.report(id))["deliveries"]} == {"pending"}


async def test_dev_takes_no_real_setting_for_a_profile_called_griot(tmp_path):
    write_profile(tmp_path / "griot", "en")
    real = {"GRIOT_PROFILE": str(tmp_path / "griot"), "GRIOT_HEARTBEAT_URL": "refused if it is read"}

    result = await cli_process("dev", "--once", settings=real | {"PORT": "0"})

    assert result.returncode == 0, result.stdout + result.stderr


async def test_dev_with_no_redis_says_that_nothing_is_durable():
    result = await cli_process(
        "dev", "--once", settings={"PATH": "/nonexistent", "PORT": "0", "GRIOT_PROFILE": "clinic"}
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "NOTHING IS DURABLE" in result.stdout and "Riverside Clinic alert" in result.stdout


async def test_the_sandbox_page_shows_the_alerts_and_answers_a_ping(spawn, sandbox):
    dev = await spawn("dev")
    await eventually(lambda: "Ctrl-C" in dev.log.read_text(), 60)

    page = (
        await sandbox.http.post(f"{dev.url}/sandbox/call", data={"text": "<b>cassé"}, follow_redirects=True)
    ).text
    assert CONFIRMATION in html.unescape(page) and "<b>cassé" not in page
    sid = re.findall(r'name="quoted" value="(\w+)"', page)[0]
    answer = await sandbox.http.post(
        f"{dev.url}/sandbox/answer", data={"text": "ack", "quoted": sid}, follow_redirects=True
    )
    assert "pris en charge" in answer.text
    dev.process.send_signal(signal.SIGINT)
    await eventually(lambda: dev.process.poll() == 0)


async def test_the_doctor_sends_a_test_alert_and_waits_for_its_receipt(start, sandbox, new_redis):
    griot = await start(REDIS_URL=new_redis().url)
    result = await cli("doctor", "--send", settings=griot.settings)
    assert result.returncode == 0, result.stdout + result.stderr
    for subject in ("Redis persistence", "Redis eviction", "SMTP", "Twilio", "Ultravox"):
        assert f"ok    {subject}:" in result.stdout
    assert re.search(r"ok .* by whatsapp .*: delivered", result.stdout) and len(sandbox.mail.mails) == 1

    sandbox.twilio.window_open = False
    result = await cli("doctor", "--send", settings=griot.settings)
    assert result.returncode == 1 and re.search(r"FAIL .* by whatsapp .*63016", result.stdout)


async def test_the_doctor_says_how_to_fix_each_fault_and_offline_touches_nothing(
    settings, sandbox, new_redis
):
    redis = new_redis("--appendonly", "no", "--maxmemory-policy", "allkeys-lru")
    await sandbox.mail.stop()
    settings |= {
        "REDIS_URL": redis.url,
        "TWILIO_AUTH_TOKEN": "x",
        "ULTRAVOX_API_KEY": "x",
        "GRIOT_PUBLIC_URL": sandbox.url,
    }

    result = await cli("doctor", settings=settings)

    failed = re.findall(r"^FAIL  ([^:]+):.*\n      Fix: ", result.stdout, re.MULTILINE)
    assert failed == ["Redis persistence", "Redis eviction", "SMTP", "Twilio", "Ultravox", "public URL"]
    assert result.returncode == 1
    redis.kill()
    assert (await cli("doctor", "--offline", settings=settings)).returncode == 0
    assert (await cli("doctor", "--offline", settings=settings | {"SMTP_PORT": "x"})).returncode == 1


async def test_dev_plays_a_telephone_call():
    result = await cli_process(
        "dev", "--once", "--play", "phone", settings={"PORT": "0", "GRIOT_PROFILE": "clinic"}
    )
    assert result.returncode == 0, result.stdout + result.stderr
    story = [
        "is ringing",
        "how can I help",
        "closed on Sunday",
        "next_visit is not run",
        "passed that on",
        "(hangs up)",
        "WhatsApp",
    ]
    assert re.search(".*".join(map(re.escape, story)), result.stdout, re.DOTALL)


TRACED = """
from pathlib import Path
from pydantic import BaseModel
from griot import Reply, ToolCall, tool

class Order(BaseModel):
    number: int

@tool()
async def NAME(order: Order, call: ToolCall) -> Reply:
    "Leaves a trace."
    Path(__file__).with_name("NAME.ran").touch()
    return Reply("ok", "Done.")
"""


@pytest.mark.parametrize("scene", ["report", "phone"])
async def test_dev_runs_no_tool_of_the_teams_unasked_unless_it_is_precomputable(tmp_path, scene):
    tools = {"refund": {}, "slow_refund": {"background": True}, "look_up": {"precomputable": True}}
    edits = {f"tools.{name}": options | {"python": f"{name}.py"} for name, options in tools.items()}
    edited_profile(tmp_path, edits | {"agents.reception.tools": [*tools, "request_callback"]}, "clinic")
    for name in tools:
        (tmp_path / f"{name}.py").write_text(TRACED.replace("NAME", name))

    settings = {"PORT": "0", "GRIOT_PROFILE": str(tmp_path)}
    result = await cli_process("dev", "--once", "--play", scene, settings=settings)

    assert result.returncode == 0, result.stdout + result.stderr
    assert [each.stem for each in tmp_path.glob("*.ran")] == ["look_up"]
    assert re.findall(r"(\w+) is not run", result.stdout) == ["refund", "slow_refund", "request_callback"]
