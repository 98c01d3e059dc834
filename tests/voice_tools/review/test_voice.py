"""The review of a call's transcript once the call has ended."""

import json

from tests.harness import cli_process, eventually


async def call_in_which(griot, sandbox, *texts):
    response = await griot.backend("POST", "/api/voice/calls", {"user": {"id": "u-42"}})
    call = sandbox.ultravox.calls[response.json()["call_id"]]
    await call.join()
    call.say("user", "(New Call) Respond as if you are answering the phone.")
    for n, text in enumerate(texts):
        call.say(("agent", "user")[n % 2], text)
    return call


async def test_only_a_transcript_with_a_finding_is_stored(griot, sandbox):
    sound = await call_in_which(
        griot, sandbox, "Combien font sept fois huit ?", "cinquante-six", "Bravo Zoumana !"
    )
    await sound.end()
    bad = await call_in_which(griot, sandbox, "Combien font trois plus cinq ?", "huit", "Pas tout à fait !")
    await bad.end()

    [report] = await eventually(griot.reports)

    async def transcript():
        return (await griot.report(report["id"]))["transcript"]

    assert (report["call_id"], report["rule"], report["automatic"]) == (bad.id, "answer_rejected", True)
    assert (await eventually(transcript))[-1]["text"] == "Pas tout à fait !"
    assert "New Call" not in json.dumps(await griot.report(report["id"]))
    store = griot.service.store
    for key in await store.call("KEYS", f"{store.keys.root}:*"):
        if await store.call("TYPE", key) == "hash":
            assert "Zoumana" not in str(await store.call("HGETALL", key))


async def test_a_complaint_that_the_model_reported_is_not_reported_again(griot, sandbox):
    call = await call_in_which(griot, sandbox, "Bonjour !", "le micro ne marche pas")
    id = (await call.use("report_bug", description="Le micro ne marche pas")).headers["x-report-id"]
    await call.end()

    async def reviewed():
        return (await griot.report(id))["transcript"]

    await eventually(reviewed)
    assert [each["id"] for each in await griot.reports()] == [id]


async def test_the_sandbox_plays_the_incident_by_chat_and_by_voice(shared_redis):
    result = await cli_process(
        "dev", "--once", "--play", "incident", settings={"REDIS_URL": shared_redis.url}
    )

    assert result.returncode == 0, result.stdout + result.stderr
    chat, voice = result.stdout.split("By voice")
    assert "caught before it is shown" in chat
    assert all("Email    to" in each and "WhatsApp to" in each for each in (chat, voice))
