"""What a release stored opens in every later one.

A snapshot holds Redis's keys and what the API said of them. It is never edited: when what is stored
changes, give TODAY a new name, and the last test here writes that file.
"""

import json
import time

import pytest

from griot.app.sandbox.twilio import error
from griot.notifications.storage.keys import FORMAT
from tests.app.test_apps import encoded, image
from tests.app.test_intake import post, token_for
from tests.harness import eventually
from tests.stored import SNAPSHOTS, dump, restore
from tests.voice_tools.conversations.support import found

TODAY = "format-1-chats"
SETTINGS = {"GRIOT_KEY_PREFIX": "griot", "GRIOT_RETENTION_DAYS": "3650"}
USER = {"id": "u-1", "name": "Sample User"}


def contains(now, then):
    """Whether today's reply has all that the old one had."""
    if isinstance(then, dict):
        return all(key in now and contains(now[key], value) for key, value in then.items())
    return len(now) == len(then) and all(map(contains, now, then)) if isinstance(then, list) else now == then


async def read(griot, path):
    headers = griot.as_backend if "/voice/" in path else griot.as_operator
    return (await griot.request("GET", path, headers=headers)).json()


@pytest.mark.parametrize("path", sorted(SNAPSHOTS.glob("format-*.json")), ids=lambda path: path.stem)
async def test_a_snapshot_opens_whole_and_its_work_resumes(start, new_redis, sandbox, path):
    snapshot, server = json.loads(path.read_text()), new_redis()
    restore(server, snapshot["keys"])

    griot = await start(
        worker=False, REDIS_URL=server.url, DEBLO_K12_LLM_MODEL_POOL="x/new:1,x/old:0", **SETTINGS
    )
    for route, then in snapshot["replies"].items():
        assert contains(await read(griot, route), then), route
    assert (await griot.config())["model"] == "x/old"
    assert (await griot.chat("check-answer", answer="A")).json()["status"] == "correct"
    assert (await griot.config(channel="voice"))["model"] == snapshot.get("override", "ultravox-v0.7")

    care = {"GRIOT_SAFEGUARDING_EMAIL_TO": "care@example.com"}
    await start({"oncall.flood.pings": 0}, REDIS_URL=server.url, **care, **SETTINGS)
    assert (await griot.operator("POST", "/api/dead-letters/replay")).json() == {"replayed": 1}
    retried, unrelayed = snapshot["unfinished"]
    for id in (retried, unrelayed):
        await griot.delivery(id, "email", "sent")
        await griot.delivery(id, "whatsapp", "sent", "delivered", cause="alert")
    for report in await griot.reports(kind="distress"):
        await griot.delivery(report["id"], "email", "sent", cause="alert")


async def test_todays_format_has_a_snapshot(start, new_redis, sandbox):
    if (path := SNAPSHOTS / f"{TODAY}.json").exists():
        assert all(key.startswith(f"griot:v{FORMAT}:") for key in json.loads(path.read_text())["keys"])
        return
    server = new_redis()
    settings = SETTINGS | {"REDIS_URL": server.url, "DEBLO_K12_LLM_MODEL": "x/old"}
    edits = {"agents.k12.chat_prompt": ["k12-chat"], "agents.k12.tools": [], "review.keep_chats": 5}
    griot = await start(edits, **settings)
    await griot.config(user=USER)
    await griot.chat("interactive-quiz", question="3 + 5 ?", options=["8", "9"], correct_index=1)
    await griot.identify(user=USER, agent="k12")
    await griot.event("call.joined", joined="2026-01-01T00:00:00Z")
    done = await griot.file(
        "Ça coupe", "call-1", conversation_history=[{"role": "MESSAGE_ROLE_USER", "text": "allô"}]
    )
    await griot.delivery(done, "email", "sent")
    await griot.delivery(done, "whatsapp", "delivered")
    note = {"note": "Réglé"}
    await griot.request("POST", f"/api/reports/{done}/resolve", json=note, headers=griot.as_operator)
    await griot.service.pools.set("k12", "voice", override := "ultravox-v0.6", by="api")
    sandbox.mail.faults.queue.append("554 Refused")
    sandbox.twilio.faults.queue.append(error(429, 20429, Retry_After="5"))
    retried = await griot.file("Écran blanc", severity="critical")
    await griot.delivery(retried, "email", "dead")
    await eventually(lambda: griot.metric('griot_deliveries_total{channel="whatsapp",outcome="retry"'))
    await griot.delivery(await griot.file(), "whatsapp", "delivered")
    flooding = (await griot.chat("report-bug", description="Encore")).headers["x-report-id"]
    summary = (await griot.delivery(flooding, "whatsapp", "summarised"))["summary"]
    await griot.delivery(flooding, "email", "sent")
    await griot.stop()

    settings["GRIOT_SAFEGUARDING_KEY"] = griot.settings["GRIOT_ADMIN_KEY"]
    griot = await start(edits, worker=False, GRIOT_SAFEGUARDING_EMAIL_TO="care@example.com", **settings)
    unrelayed = await griot.file("Pas de son")
    token = await token_for(griot, user={"id": "u-4"})
    await post(griot, "Écran vide", token, screenshot=encoded(image(size=20)), occurred_at=int(time.time()))
    await griot.config("conv-2", user=USER, message="Le micro ne marche pas")
    await griot.identify("call-2", user={"id": "u-2"})
    await griot.file("Elle pleure", "call-2")
    for words in ("Elle a peur", "Elle a très peur"):
        flagged = (await griot.voice("flag-distress", "call-2", description=words)).headers["x-report-id"]
    await griot.lead("POST", f"/api/reports/{flagged}/notes", {"note": "Mère appelée"})
    await griot.operator("DELETE", "/api/users/u-2")
    await griot.event("call.ended", "call-3", endReason="hangup", metadata={"user_id": "u-3"})
    await griot.service.recorder.catch_up()
    routes = (
        "/api/reports",
        "/api/reports?kind=distress",
        f"/api/reports/{summary}",
        "/api/voice/calls/call-1",
        "/api/voice/calls/call-3",
        f"/api/voice/calls/{(await found(griot, channel='chat'))[0]}/transcript",
    )
    snapshot = {
        "keys": dump(server),
        "replies": {route: await read(griot, route) for route in routes},
        "unfinished": [retried, unrelayed],
        "override": override,
    }
    path.write_text(json.dumps(snapshot, indent=1) + "\n")
    pytest.fail(f"wrote {path.name}: commit it")
