"""The job for a background tool: run it once, then send its result, or its failure, into the call."""

import asyncio
import logging
from functools import partial

from pydantic_core import to_json

from griot.config.log import log
from griot.notifications.clock import later, now
from griot.notifications.reports.turns import TOOL_RESULT
from griot.notifications.retry import SendError
from griot.notifications.storage.jobs import RunTool
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import RESTART_SECONDS, in_time, keep_trying
from griot.voice_tools.conversations.agents import NotConfigured
from griot.voice_tools.conversations.recorder import Recorder
from griot.voice_tools.conversations.sessions import call_conversation
from griot.voice_tools.runtime import tasks
from griot.voice_tools.runtime.definition import Reply
from griot.voice_tools.runtime.limits import REPLY, is_done
from griot.voice_tools.runtime.state import ToolState
from griot.voice_tools.runtime.tasks import Task
from griot.voice_tools.runtime.toolbox import Toolbox
from griot.voice_tools.ultravox.client import CallNotLive, Ultravox

_PAUSES = (0, 0.5, 2, 5)
"""Before each try at sending. Later than that, the conversation has moved on."""


async def run_tool(
    toolbox: Toolbox, state: ToolState, ultravox: Ultravox, recorder: Recorder, job: RunTool
) -> None:
    store, conversation = state.store, call_conversation(job.call_id)
    assert store
    task = await tasks.take(store, conversation, job.task)
    if not task or task.state == "sent":  # Erased, or done already.
        return
    reply = await _reply(toolbox, state, conversation, task)
    use = reply.as_use(task.tool, task.queued_at, (now() - task.queued_at).total_seconds())
    task.state, task.failed = "finished", not is_done(reply)
    task.result = REPLY.dump_python(reply, mode="json")
    save = partial(tasks.save, store, conversation, job.task, task)
    await in_time(save())  # The caller does not wait for Redis.

    tool = toolbox.tools.get(task.tool)
    explanation = tool.sentence(toolbox.profile, "background_result") if tool else ""
    outcome = await _send(ultravox, conversation.id, _data_message(task.tool, reply, explanation))
    if outcome == "not_sent":
        use = use.model_copy(update={"status": outcome, "failed": True})
    recorder.add(conversation.id, use)
    task.state = "sent"
    await keep_trying(save, RESTART_SECONDS)
    facts = {"tool": task.tool, "voice": conversation.id, "failed": task.failed, "outcome": outcome}
    log.log(logging.WARNING if outcome == "not_sent" else logging.INFO, "tool.finished", extra=facts)


async def _reply(toolbox: Toolbox, state: ToolState, conversation: Conversation, task: Task) -> Reply:
    """A run that was cut short may have had its effect, so it is not repeated. Nor does one start late."""
    if task.result:
        return REPLY.validate_python(task.result)
    tool = toolbox.tools.get(task.tool)
    if tool and task.state == "queued" and now() < later(tool.deadline, task.queued_at):
        return await toolbox.run_task(task, state, conversation)
    return Reply("unavailable", toolbox.profile.sentences.unavailable)


def _data_message(tool: str, reply: Reply, explanation: str) -> dict[str, str]:
    if reply.response_type == "hang-up":
        return {"type": "hang_up", "message": reply.voice_body["message"]}
    # With no "<" in it, the result cannot close its tag and pose as something else.
    result = to_json(reply.body).decode().replace("<", "\\u003c")
    text = f'{TOOL_RESULT} name="{tool}">{result}</tool_result> {explanation}'
    return {
        "type": "user_text_message",
        "text": text,
        "urgency": "later" if reply.reaction == "listens" else "soon",
    }


async def _send(ultravox: Ultravox, call_id: str, message: dict[str, str]) -> str:
    for pause in _PAUSES:
        await asyncio.sleep(pause)
        try:
            await ultravox.send_into_call(call_id, message)
            return "sent"
        except CallNotLive:
            return "call_ended"
        except NotConfigured:
            break
        except SendError as error:
            if error.permanent or error.may_have_arrived:
                break
    return "not_sent"
