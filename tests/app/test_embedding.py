"""`create_app()` alone, and mounted in someone else's application."""

import logging
import re
from contextlib import AsyncExitStack

import pytest
from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.testclient import TestClient

from griot import create_app
from griot.app.sandbox import ON_CALL
from griot.app.server import listen, serving, url_of
from tests.harness import Client, eventually


@pytest.fixture
def make(monkeypatch, settings):
    """The log is left to pytest, as to a host that set it up."""
    monkeypatch.setattr(logging.getLogger("griot"), "handlers", [logging.NullHandler()])

    def make(**overrides):
        return create_app(settings=settings | overrides)

    return make


@pytest.fixture
async def host(make, settings, sandbox):
    async with AsyncExitStack() as stack:

        async def host(framework=None, *, lifespan=True, public="/v1/griot", **overrides):
            listener, prefix = listen(), "/v1/griot" if framework else ""
            app = griot = make(GRIOT_PUBLIC_URL=url_of(listener) + (prefix and public), **overrides)
            if framework:
                app = framework(lifespan=griot.lifespan if lifespan else None)
                app.mount(prefix, griot)
            await stack.enter_async_context(serving(app, listener))
            return Client(url_of(listener) + prefix, settings, sandbox.http)

        yield host


@pytest.mark.parametrize("framework", [None, FastAPI, Starlette])
async def test_a_whole_call_works_wherever_it_is_mounted(host, sandbox, framework):
    griot = await host(framework, GRIOT_CORS_ORIGINS="https://app.example")
    twiml = await sandbox.twilio.ring(f"{griot.url}/webhooks/twilio/voice", "+15550100123")
    call = sandbox.ultravox.calls[twiml.find("Connect/Stream").attrib["url"].rpartition("/")[2]]
    await call.join()
    id = (await call.use("report_bug", description="Le son coupe")).headers["x-report-id"]

    await griot.delivery(id, "whatsapp", "delivered")
    assert id in await sandbox.twilio.write(griot.url, ON_CALL, "ack")
    assert (await griot.backend("GET", f"/api/voice/calls/{call.id}")).json()["state"] == "joined"
    assert (await griot.voice("report_bug", description="x")).json()["status"] == "reported"

    [link] = re.findall(
        r"http\S+/console/link/\S+", (await eventually(lambda: sandbox.mail.mails))[0].part("plain")
    )
    page = (await sandbox.http.get(link)).text
    style, resolve = (
        re.search(pattern, page)[1] for pattern in (r'href="(\S+css)', r'formaction="(\S+resolve)"')
    )
    origin = griot.url.removesuffix("/v1/griot")
    assert (await sandbox.http.get(origin + style)).is_success
    assert re.fullmatch(
        rf"{re.escape(link)}\?done=\w+",
        origin + (await sandbox.http.post(origin + resolve)).headers["location"],
    )
    assert (await griot.report(id))["state"] == "resolved"
    assert "text/html" in (await griot.request("GET", "/console/nowhere")).headers["content-type"]
    asked = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
    assert (await griot.request("OPTIONS", "/api/reports", headers=asked)).is_success


async def test_without_its_lifespan_it_says_so_and_still_sends_what_it_confirms(host, caplog):
    griot = await host(FastAPI, lifespan=False)
    await griot.delivery(await griot.file(), "email", "sent")
    assert caplog.messages.count("lifespan.not_started") == 1


async def test_a_public_url_without_the_prefix_is_warned_of_once(host, caplog):
    griot = await host(FastAPI, public="")
    await griot.file(), await griot.file()
    assert sum("should end with /v1/griot" in getattr(each, "detail", "") for each in caplog.records) == 1


@pytest.mark.filterwarnings("ignore:The `root_path` parameter is deprecated")
@pytest.mark.parametrize("arrives_at", ["/griot", "/v1/griot"], ids=["stripped", "kept"])
def test_it_works_under_a_hosts_root_path_whatever_the_proxy_does_with_it(make, settings, caplog, arrives_at):
    griot = make(GRIOT_PUBLIC_URL="https://clinic.example/v1/griot", GRIOT_CORS_ORIGINS="https://app.example")
    api = FastAPI(lifespan=griot.lifespan, root_path="/v1")
    api.mount("/griot", griot)
    headers = {"Authorization": f"Bearer {settings['GRIOT_API_KEY']}", "Origin": "https://app.example"}
    with TestClient(api) as client:
        filed = client.post(f"{arrives_at}/api/reports", json={"description": "x"}, headers=headers)
        console = client.get(f"{arrives_at}/console")

    assert filed.status_code == 202 and filed.headers["access-control-allow-origin"] == "https://app.example"
    assert 'href="/v1/griot/console/' in console.text and "Admin key" in console.text
    assert not [each for each in caplog.records if "should end with" in getattr(each, "detail", "")]


def test_a_hosts_tests_can_start_it_again_and_again(make, caplog):
    griot = make()
    api = FastAPI(lifespan=griot.lifespan)
    api.mount("/griot", griot)
    with TestClient(api) as outer:
        for _ in range(2):
            with TestClient(api) as client:
                assert client.get("/griot/readyz").status_code == 200
        assert outer.get("/griot/readyz").status_code == 200
    assert "lifespan.not_started" not in caplog.messages
