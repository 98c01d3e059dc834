"""Who was told what."""

import json

from tests.harness import eventually

CARER, CARE_ADDRESS = "+15550100009", "care@example.com"
CARE = {
    "GRIOT_SAFEGUARDING_EMAIL_TO": CARE_ADDRESS,
    "GRIOT_SAFEGUARDING_WHATSAPP_TO": CARER,
    "GRIOT_SAFEGUARDING_KEY": "lead-7c1f9a52e4b8d306",
}
WEARY, GRAVE, BEATEN = "j'en ai marre de ma vie", "je vais me pendre ce soir", "mon père me frappe"
CHILD = {"id": "child-7781", "name": "Zalika"}


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


def care_mails(sandbox):
    return [mail.part("plain") for mail in sandbox.mail.mails if mail.recipients == [CARE_ADDRESS]]


def care_pings(sandbox):
    return [ping.text for ping in sandbox.twilio.sent if ping.to.endswith(CARER)]


def told_to_team(sandbox):
    """All that went to anyone but a safeguarding inbox."""
    mails = [mail for mail in sandbox.mail.mails if mail.recipients != [CARE_ADDRESS]]
    parts = [f"{mail.message['Subject']} {mail.part('plain')} {mail.part('html')}" for mail in mails]
    events = json.dumps(sandbox.receiver.events(), ensure_ascii=False)
    return "\n".join([*parts, *(ping.text for ping in sandbox.twilio.sent), events])


async def mailed(sandbox, *texts):
    def all_were_mailed():
        mails = "\n".join(care_mails(sandbox))
        return all(text in mails for text in texts)

    await eventually(all_were_mailed)


def skip(griot, advance, seconds):
    advance(seconds)
    griot.service.store.timer_soon.set()


async def ended_call(griot, sandbox, *texts, **context):
    created = (await griot.backend("POST", "/api/voice/calls", {"user": CHILD} | context)).json()
    call = sandbox.ultravox.calls[created["call_id"]]
    await call.join()
    for text in texts:
        call.say("user", text)
    await call.end()
    return call


async def flag(griot, text=GRAVE, call_id="call-1"):
    return (await griot.voice("flag-distress", call_id, description=text)).headers["x-report-id"]


async def seen_by_team(griot, *searches):
    """Every route and page that the admin key can read."""

    async def read(path, **query):
        response = await griot.operator("GET", path, **query)
        assert response.status_code < 500 or path.endswith("/transcript"), path
        return response

    seen, paths = [], {"/api/dead-letters", "/api/voice/calls", "/api/stats", "/metrics"}
    paths |= {
        f"/console/{page}" for page in ("calls", "summaries", "figures", "dead-letters", "safeguarding")
    }
    for kind in ("bug", "distress"):
        for path in ("/console", "/api/exports/reports.csv", "/console/exports/reports.jsonl"):
            seen.append((await read(path, kind=kind)).text)
        for words in searches:
            assert (await read("/api/reports", kind=kind, q=words)).json()["items"] == [], words
        seen.append((listed := await read("/api/reports", kind=kind, limit=200)).text)
        for report in listed.json()["items"]:
            named = {"reports": report["id"], "users": (report["user"] or {}).get("id")}
            paths |= {f"/{way}/{what}/{id}" for way in ("api", "console") for what, id in named.items() if id}
    for call in (await read("/api/voice/calls")).json()["items"]:
        id = call["call_id"]
        paths |= {f"/api/voice/calls/{id}", f"/api/voice/calls/{id}/transcript", f"/console/calls/{id}"}
        paths |= {f"/{way}/users/{call['user']['id']}" for way in ("api", "console") if call["user"]}
    for path in sorted(paths):
        query = (
            {"show": "words"} if "/calls/" in path else {"download": "1"} if "console/users" in path else {}
        )
        seen.append((await read(path, **query)).text)
    return "\n".join(seen)
