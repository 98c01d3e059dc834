"""What `griot dev` plays against the mocks. Each scene tells what happens, and says whether it worked."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from functools import partial

import httpx

from griot.app.http.examples import example_of
from griot.app.sandbox.call import FakeCall
from griot.app.sandbox.line import FakeLine
from griot.app.sandbox.stage import CALLER, SAMPLE_NAME, Stage, cause_of, within
from griot.config.hours import is_open
from griot.notifications.clock import now
from griot.voice_tools.runtime.definition import Tool
from griot.voice_tools.runtime.schemas import parameters


class NoSuchScene(Exception):
    """The message says what the profile lacks for it."""


async def play(stage: Stage, name: str) -> bool:
    stage.scene, stage.told = name, []
    stage.begin()
    try:
        return await SCENES[name](stage)
    except NoSuchScene as lack:
        stage.tell(f"The profile {stage.service.profile.name} has no {name} scene, since it lacks {lack}.")
    except httpx.HTTPError as error:
        stage.tell(f"The sample call failed: {cause_of(error)}")
    return False


async def report(stage: Stage) -> bool:
    """A backend creates a call, and the caller reports a problem. With no such tool, it tries the others."""
    if not stage.can_report:
        await (call := await stage.create_call()).join()
        tools = stage.service.toolbox.of_agent(stage.agent)
        return all([await _try_tool(stage, call, tool) for tool in tools])
    response = await stage.place_call(stage.sample)
    took = response.elapsed.total_seconds() * 1000
    stage.tell(f"\nCaller   {stage.sample.text}\nAgent    {response.json()['message']}  ({took:.0f} ms)")
    return await stage.show_alerts(response.headers.get("x-report-id", ""))


async def phone(stage: Stage) -> bool:
    """Someone rings the number: a greeting, the team's precomputable tools, a report, a hang-up."""
    if not (call := (await _ring(stage, stage.agent)).call):
        return False
    profile, tools = stage.service.profile, stage.service.toolbox.of_agent(stage.agent)
    worked = all([await _try_tool(stage, call, tool) for tool in tools if not profile.is_built_in(tool.name)])
    ref = None
    if stage.can_report:
        response = await stage.report(call, stage.sample)
        stage.tell(f"Caller   {stage.sample.text}\nAgent    {response.json()['message']}")
        ref = response.headers.get("x-report-id", "")
    call.facts["summary"] = "The caller rang the line."
    try:
        await call.hang_up()
        stage.tell("Agent    (hangs up)")
    except LookupError:
        await call.end()
        stage.tell("Caller   (hangs up, since the agent has no hangUp tool)")
    await call.bill()
    return (ref is None or await stage.show_alerts(ref)) and worked


async def _ring(stage: Stage, agent: str) -> FakeLine:
    line = await stage.sandbox.twilio.call_in(f"{stage.url}/webhooks/twilio/voice?agent={agent}", CALLER)
    if not line.call:
        stage.tell(f"The caller was not connected, and heard: {' '.join(line.heard)}")
        return line
    stage.tell(f"\nTwilio   {CALLER} is ringing; Griot connects it to {line.call.json['joinUrl']}")
    stage.tell(
        f"Agent    {line.call.messages[0]['text'] if line.call.messages else '(a greeting of the model)'}"
    )
    return line


async def transfer(stage: Stage) -> bool:
    """A caller asks for a person. Nobody answers, so they come back to the agent. The second try works."""
    profile = stage.service.profile
    agents = [name for name in profile.agents if stage.service.toolbox.names(name, telephone_only=True)]
    if not agents:
        raise NoSuchScene("an agent with transfer_call; GRIOT_PROFILE=clinic has one")
    destinations, local = profile.tools["transfer_call"].destinations, now().astimezone(profile.time_zone)
    name = max(destinations, key=lambda each: is_open(destinations[each].hours, local))
    line = await _ring(stage, agents[0])

    for status in ("no-answer", "completed"):
        if not (call := line.call):
            return False
        stage.sandbox.twilio.answers[destinations[name].number] = status
        call.say("user", "Can I speak to someone?")
        reply = (await call.use("transfer_call", destination=name)).raise_for_status().json()
        stage.tell(f"Caller   Can I speak to someone?\nTool     transfer_call {name}: {reply['message']}")
        if reply["status"] != "transferring":
            return bool(reply["status"] == "closed")
        await asyncio.gather(*stage.sandbox.twilio.callbacks)
        stage.tell(f"Twilio   dials {destinations[name].number}: {status}")
        if line.call is not call and line.call:
            stage.tell(f"Agent    is back, and is told: {profile.sentences.transfer_failed}")
        stage.tell_page(call.id)
    return len(line.dialled) == 2 and line.status == "completed"


async def outbound(stage: Stage) -> bool:
    """A backend has three people rung: one answers, one line is busy, and one goes to voicemail."""
    twilio, calls, outcomes = stage.sandbox.twilio, {}, []
    for answer in ("human", "busy", "machine_start"):
        twilio.answers[to := f"+1555010{secrets.randbelow(9000) + 1000}"] = answer
        body = {"agent": stage.agent, "to": to, "brief": "A reminder of Monday's visit, at nine."}
        call = await stage.post_call(body, "/api/voice/outbound-calls")
        calls[call] = to
        await asyncio.gather(*twilio.callbacks)
        stage.tell(f"\nBackend  rings {to}: {body['brief']}\nTwilio   {answer}")
        if call.is_live:
            call.say("agent", "Hello, I am ringing about Monday's visit.")
            call.facts["summary"] = "The agent gave a reminder."
            await call.end()
    stage.tell("\nGriot    waits a few seconds for any last report from these calls")
    for call, to in calls.items():
        if not await within(20, partial(stage.has_completed, call.id)):
            stage.tell(f"Subscribers were not told the outcome of the call to {to}.")
            return False
        outcomes.append(stage.completed(call.id)[0]["outcome"])
        stage.tell(f"Griot    rang {to}, and tells subscribers the outcome: {outcomes[-1]}")
        stage.tell_page(call.id)
    return outcomes == ["answered", "busy", "voicemail"]


async def _try_tool(stage: Stage, call: FakeCall, tool: Tool) -> bool:
    """With made-up arguments, so a team's own tool is run only if it has no side effect."""
    profile = stage.service.profile
    if not (tool.precomputable or profile.is_built_in(tool.name)):
        stage.tell(
            f"Tool     {tool.name} is not run, since it may act. Try it in a call on the sandbox's page."
        )
        return True
    arguments = example_of(parameters(tool, profile))
    reply = (await call.use(tool.name, **arguments)).raise_for_status().json()
    stage.tell(f"Tool     {tool.name} {arguments}\nAgent    {reply.get('message', '')}")
    return bool(reply.get("status") != "unavailable")


async def incident(stage: Stage) -> bool:
    """A stubborn model rejects a right answer and calls no tool. The child reports nothing."""
    profile = stage.service.profile
    if len(script := profile.review.sample) < 3 or "answer_rejected" not in profile.review.rules:
        raise NoSuchScene("the rule answer_rejected with a review.sample; GRIOT_PROFILE=deblo has both")
    by_chat = await _incident_by_chat(stage, *script[:3]) and await _paged(stage)

    stage.tell("\nBy voice")
    call = await stage.create_call()
    await call.join()
    for index, text in enumerate(script):
        call.say(role := ("agent", "user")[index % 2], text)
        stage.tell(f"{role.title():8} {text}")
    await call.end()
    stage.tell("Griot    reviews the transcript once the call has ended")
    return await _paged(stage) and by_chat


async def _incident_by_chat(stage: Stage, question: str, answer: str, rejection: str) -> bool:
    path, user = f"/api/conversations/chat-{secrets.token_hex(4)}", {"id": "sample-user", "name": SAMPLE_NAME}
    turns = [{"role": "assistant", "content": question}, {"role": "user", "content": answer}]
    stage.tell(f"\nBy chat\nAgent    {question}\nUser     {answer}")
    config = await stage.post(f"{path}/config", {"user": user, "message": answer, "turns": turns})
    if config["verdict"]:
        stage.tell(f"Griot    tells the model: {config['request']['messages'][0]['content'][-1]['text']}")
    review = await stage.post(
        f"{path}/review", {"turns": [*turns, {"role": "assistant", "content": rejection}]}
    )
    if not review["retry"]:
        stage.tell(f"Agent    {rejection}\nThe rejection was not caught.")
        return False
    stage.tell(
        f"Model    {rejection}  (caught before it is shown)\nGriot    has it try again: {review['retry']}"
    )
    return True


async def _paged(stage: Stage) -> bool:
    async def arrived() -> bool:
        filed = [each["data"]["id"] for each in stage.events if each["type"] == "report.created"]
        return bool(filed) and await stage.has_alerted(filed[0])

    worked = await within(20, arrived)
    stage.tell_alerts()
    stage.begin()
    if not worked:
        stage.tell("The engineer was not paged.")
    return worked


SCENES: dict[str, Callable[[Stage], Awaitable[bool]]] = {
    each.__name__: each for each in (report, phone, transfer, outbound, incident)
}
