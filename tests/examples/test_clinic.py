"""The example clinic, under uvicorn, from its own folder."""

import shutil
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest

from griot.app.sandbox.redis import free_port
from tests.harness import ROOT, Client, cli_process, eventually, process_env

ALERTS = ("SMTP_", "TWILIO_WHATSAPP_", "GRIOT_EMAIL_", "GRIOT_WHATSAPP_")


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(ROOT / "examples/clinic", tmp_path / "clinic")


@pytest.fixture
async def clinic(project, settings, sandbox):
    """With no alert channel. `modules` lists what it imported."""
    url, log = f"http://127.0.0.1:{(port := free_port())}", project / "log"
    values = {name: value for name, value in settings.items() if not name.startswith(ALERTS)}
    values |= {"GRIOT_PROFILE": "voice", "GRIOT_PUBLIC_URL": f"{url}/griot", "SMTP_HOST": "the-clinics-own"}
    command = [sys.executable, "-X", "importtime", "-m", "uvicorn", "app.main:api", "--port", str(port)]
    client = Client(f"{url}/griot", values, sandbox.http, "X-Tool-Secret")
    client.host, client.log = url, log

    async def answers():
        assert process.poll() is None, log.read_text()[-3000:]
        with suppress(httpx.TransportError):
            return (await client.request("GET", "/readyz")).is_success

    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=project, env=process_env(values), stdout=output, stderr=output
        )
    try:
        await eventually(answers, 40)
        yield client
    finally:
        process.kill()
        process.wait()


async def test_a_call_books_a_visit_in_the_clinics_database_and_loads_no_tutor(clinic, sandbox):
    created = (await clinic.backend("POST", "/api/voice/calls", {"user": {"id": "p-1"}})).json()
    call = sandbox.ultravox.calls[created["call_id"]]
    await call.join()
    await call.use("confirm_patient", born="1980-05-17")

    reply = await call.use("book_visit", day="2027-01-04")

    assert reply.json() == {"status": "ok", "message": "You are booked for Monday 04 January."}
    assert (await sandbox.http.get(f"{clinic.host}/diary/2027-01-04")).json() == 1
    log = clinic.log.read_text()
    assert "griot.app.service" in log and "griot.tutor" not in log
    assert log.count("settings.warning") == 1 and "no alert channel" in log


async def test_a_caller_is_greeted_by_name_and_checked_before_anything_is_booked(clinic, sandbox):
    line = await sandbox.twilio.call_in(f"{clinic.url}/webhooks/twilio/voice", "+442079460123")
    assert '{"name": "Sam"}' in line.call.request["systemPrompt"]

    statuses = []
    for born in ("1990-01-01", "1980-05-17"):
        await line.call.use("confirm_patient", born=born)
        statuses.append((await line.call.use("book_visit", day="2027-01-04")).json()["status"])

    assert statuses == ["refused", "ok"]


async def test_its_own_failures_show_in_the_console_and_no_report_is_taken(clinic, sandbox):
    sandbox.ultravox.api_key = "another"
    for _ in range(3):
        await clinic.backend("POST", "/api/voice/calls", {})
    [failure] = await eventually(clinic.reports)

    assert failure["id"] in (await clinic.operator("GET", "/console")).text
    assert (await clinic.backend("POST", "/api/reports", {"description": "x"})).status_code == 404


async def test_the_commands_find_the_projects_tool(project):
    shown = await cli_process("profile", "show", settings={"GRIOT_PROFILE": "voice"}, cwd=project)
    assert shown.returncode == 0 and "book_visit" in shown.stdout, shown.stderr
