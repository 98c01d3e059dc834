"""Who was told what."""

import json

from tests.harness import eventually

CARER, CARE_ADDRESS = "+15550100009", "care@example.com"
CARE = {"GRIOT_SAFEGUARDING_EMAIL_TO": CARE_ADDRESS, "GRIOT_SAFEGUARDING_WHATSAPP_TO": CARER}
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
