"""Mail servers' rules: the greeting, few connections, and refusals that pass."""

import asyncio

import pytest

from griot.notifications.channels import smtp
from griot.notifications.channels.semaphore import PrioritySemaphore
from griot.notifications.retry import SendError
from tests.harness import QUICK_RETRIES, eventually

MAIL_ONLY = {"oncall.first": ["email"]}


@pytest.mark.parametrize(
    ("sender", "greeting"),
    [('"Griot, alerts" <griot@example.com>', "example.com"), ("griot@localhost", "[127.0.0.1]")],
)
async def test_a_strict_relay_accepts_the_greeting(start, sandbox, sender, greeting):
    sandbox.mail.is_strict = True
    greetings, accept = [], sandbox.mail.handle_DATA

    async def note_the_greeting(server, session, envelope):
        greetings.append(session.host_name)
        return await accept(server, session, envelope)

    sandbox.mail.handle_DATA = note_the_greeting
    griot = await start(GRIOT_EMAIL_FROM=sender)
    await griot.delivery(await griot.file(), "email", "sent")
    assert greetings == [greeting]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Doe, Jo", "The screen stays black after the second question, and then the voice stops"),
        ("Équipe d’astreinte, Côte d’Ivoire", "L’écran reste figé après ça, même à l’école 😀 où ça gèle"),
        ("Alerts, " * 12 + "all", "x" * 70),
        ("Équipe, " * 12 + "été", "画面が固まる" * 11),
    ],
)
async def test_a_long_or_accented_name_and_subject_arrive_as_written(start, sandbox, name, words):
    griot = await start(MAIL_ONLY, GRIOT_EMAIL_FROM=f'"{name}" <griot@example.com>')
    await griot.delivery(await griot.file(words), "email", "sent")
    [mail] = sandbox.mail.mails
    [sender] = mail.message["From"].addresses
    assert (sender.display_name, sender.addr_spec) == (name, "griot@example.com")
    assert mail.message["Subject"].endswith(f": {words}") and mail.raw.isascii()


@pytest.mark.parametrize(("allowed", "overrides"), [(3, {}), (1, {"SMTP_MAX_CONNECTIONS": "1"})])
async def test_a_burst_stays_within_the_servers_connections(start, sandbox, allowed, overrides):
    sandbox.mail.max_connections, sandbox.mail.faults.delay = allowed, lambda: 0.02
    griot = await start(MAIL_ONLY, **overrides)
    ids = await asyncio.gather(*(griot.file(severity=each) for each in ["low", "critical"] * 15))
    for id in ids:
        assert len((await griot.delivery(id, "email", "sent"))["attempts"]) == 1


async def test_waiting_for_a_slow_servers_connections_is_not_a_failure(start, sandbox, monkeypatch):
    monkeypatch.setattr(smtp, "_WAIT_SECONDS", 0.05)
    sandbox.mail.faults.delay = lambda: 0.1
    griot = await start(MAIL_ONLY)
    for id in await asyncio.gather(*(griot.file() for _ in range(12))):
        assert len((await griot.delivery(id, "email", "sent"))["attempts"]) == 1


async def test_too_many_connections_are_retried_and_the_setting_is_named(start, sandbox):
    griot = await start(QUICK_RETRIES)
    sandbox.mail.faults.queue.append("432 4.3.2 Concurrent connections limit exceeded")
    first, _ = (await griot.delivery(await griot.file(), "email", "sent"))["attempts"]
    assert "SMTP_MAX_CONNECTIONS" in first["error"]


async def test_an_urgent_mail_does_not_wait_for_ordinary_ones(start, sandbox):
    griot = await start(MAIL_ONLY)
    sandbox.mail.faults.delay = lambda: 3600
    await asyncio.gather(*(griot.file(severity="low") for _ in range(10)))
    await eventually(lambda: sandbox.mail.faults.requests == 2)
    sandbox.mail.faults.delay = lambda: 0
    await griot.delivery(await griot.file(severity="critical"), "email", "sent")
    assert len(sandbox.mail.mails) == 1


async def test_a_send_that_gets_no_connection_is_known_not_to_have_arrived(sandbox, settings, monkeypatch):
    monkeypatch.setattr(smtp, "_WAIT_SECONDS", 0.05)
    client = smtp.SmtpClient(smtp.SmtpSettings.model_validate(settings | {"SMTP_MAX_CONNECTIONS": "1"}))
    mail = ("griot@example.com", "oncall@example.com", b"Subject: x\n\nx")
    sandbox.mail.faults.delay = lambda: 3600
    first = asyncio.create_task(client.send(*mail, urgent=False))
    await eventually(lambda: sandbox.mail.faults.requests)

    with pytest.raises(SendError, match="busy") as raised:
        await client.send(*mail, urgent=False)

    assert not (raised.value.may_have_arrived or raised.value.permanent)
    sandbox.mail.faults.release()
    await first
    await client.aclose()


async def test_the_semaphore_admits_urgent_work_first_and_survives_a_waiter_that_leaves():
    semaphore, order = PrioritySemaphore(1), []

    async def work(name, urgent):
        async with semaphore.take(urgent=urgent):
            order.append(name)

    async with semaphore.take(urgent=False):
        waiters = {name: asyncio.create_task(work(name, name.isupper())) for name in "abCDe"}
        await asyncio.sleep(0)
        waiters["b"].cancel()
    waiters["C"].cancel()  # Just as it was admitted.
    await asyncio.wait(waiters.values())
    assert order == ["D", "a", "e"]


@pytest.mark.parametrize(
    ("reply", "state"),
    [
        ("550 5.4.5 Daily user sending limit exceeded.", "sent"),
        ("554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException", "sent"),
        ("552 5.2.2 The recipient's inbox is out of storage space", "sent"),
        ("552 5.3.4 Message size exceeds fixed limit", "dead"),
        ("550 5.1.1 No such user", "dead"),
    ],
)
async def test_a_spent_quota_is_retried_although_it_is_a_5xx(start, sandbox, reply, state):
    griot = await start(QUICK_RETRIES)
    sandbox.mail.faults.queue.append(reply)
    delivery = await griot.delivery(await griot.file(), "email", "sent", "dead")
    assert delivery["state"] == state and reply in delivery["attempts"][0]["error"]
