"""Spans, as a real OTLP receiver gets them, and what a tool's author sees of a crash."""

import asyncio
import sqlite3

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from starlette.responses import Response

from griot.config.env import Env
from griot.config.settings import Storage
from griot.notifications.storage.store import Store
from griot.testing import OfflineCall
from griot.voice_tools.conversations import sessions
from tests.harness import Client, cli_process, edited_profile
from tests.notifications.safeguarding.support import CARE, GRAVE
from tests.voice_tools.conversations.support import with_book

OPT_IN = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY", "GRIOT_LOG_EXCEPTIONS": "true"}
CAUSE, ERROR = "no such column: zebra", 2


@pytest.fixture
def profile(tmp_path):
    edits = with_book(tmp_path) | {"review.rules": ["distress"], "number_languages": ["en", "fr"]}
    return str(edited_profile(tmp_path / "profile", edits, "clinic"))


@pytest.mark.parametrize("opted_in", [False, True])
async def test_tool_uses_and_deliveries_are_traced_and_words_need_an_opt_in(
    spawn, sandbox, profile, opted_in
):
    sandbox.receiver.faults.always = Response
    collector = {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": sandbox.receiver.url("otlp"),
        "OTEL_EXPORTER_OTLP_HEADERS": "authorization=Basic%20abc",
    }
    process = await spawn("serve", GRIOT_PROFILE=profile, **collector, **CARE, **(OPT_IN if opted_in else {}))
    griot = Client(process.url, process.settings, sandbox.http, "X-Tool-Secret")
    for slot in ("aubergine", "crash"):
        await griot.voice("book", slot=slot)
    sandbox.mail.faults.queue.append("554 Refused")
    await griot.delivery(await griot.file("It cuts out", "call-1"), "email", "dead")
    for slot in (GRAVE, "pumpkin"):
        await griot.voice("book", "call-2", slot=slot)
    store = Store(Env(process.settings).read(Storage))
    await sessions.remember(
        store, sessions.call_conversation("call-3"), "private", "1"
    )  # As version 0.1 marked it.
    await store.aclose()
    await griot.voice("book", "call-3", slot="pumpkin")
    process.process.terminate()  # What is still held is sent on the way out.
    await asyncio.to_thread(process.process.wait)

    requests = [ExportTraceServiceRequest.FromString(each.body) for each in sandbox.receiver.received]
    spans = [span for each in requests for span in each.resource_spans[0].scope_spans[0].spans]
    seen = [
        (span.name, span.status.code == ERROR, facts["session.id"], facts.get("error.type"))
        for span in spans
        if (facts := {each.key: each.value.string_value for each in span.attributes})
    ]
    assert seen[:2] == [
        ("execute_tool book", False, "call-1", None),
        ("execute_tool book", True, "call-1", "OperationalError"),
    ]
    assert ("deliver email", True, "call-1", "refused") in seen
    assert sandbox.receiver.received[0].headers["authorization"] == "Basic abc"
    sent = b"".join(each.body for each in sandbox.receiver.received).decode(errors="replace")
    assert [each in sent for each in ("aubergine", CAUSE, "It cuts out")] == [opted_in] * 3
    assert GRAVE not in sent and "pumpkin" not in sent
    assert (CAUSE in process.log.read_text()) == opted_in


async def test_an_author_sees_the_whole_exception(profile):
    call = OfflineCall.of(profile)
    assert (await call.use("book", slot="crash")).status == "unavailable"
    assert isinstance(call.errors[0], sqlite3.OperationalError)

    tried = await cli_process("profile", "call", "book", "slot=crash", settings={"GRIOT_PROFILE": profile})
    assert tried.returncode == 1 and f"sqlite3.OperationalError: {CAUSE}" in tried.stderr


async def test_the_sandbox_prints_it_too(tmp_path, shared_redis):
    edits = with_book(tmp_path) | {"agents.reception.tools": ["book"]}
    edits["tools.book"]["precomputable"] = True
    (tmp_path / "book.py").write_text((tmp_path / "book.py").read_text().replace('"crash"', '"sample"'))
    folder = edited_profile(tmp_path / "profile", edits, "clinic")

    settings = {"GRIOT_PROFILE": str(folder), "REDIS_URL": shared_redis.url, "PORT": "0"}
    played = await cli_process("dev", "--once", settings=settings)

    assert f"\nsqlite3.OperationalError: {CAUSE}" in played.stderr
