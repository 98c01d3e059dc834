"""A worker's part: running a background tool, and looking into a use that nobody has heard the end of."""

import asyncio

from griot.notifications.clock import later, now
from griot.notifications.storage.jobs import CheckUse, RunTool
from griot.notifications.storage.keys import Conversation
from griot.voice_tools.conversations.sessions import call_conversation
from griot.voice_tools.runtime import uses
from griot.voice_tools.runtime.arguments import read_arguments
from griot.voice_tools.runtime.definition import ToolCall
from griot.voice_tools.runtime.late import LateResults
from griot.voice_tools.runtime.runs import Run, Runs, failed
from griot.voice_tools.runtime.state import ToolState
from griot.voice_tools.runtime.toolbox import Toolbox
from griot.voice_tools.runtime.uses import Edit, Use


class ToolJobs:
    def __init__(self, toolbox: Toolbox, state: ToolState, runs: Runs, late: LateResults) -> None:
        self._toolbox = toolbox
        self._state = state
        self._runs = runs
        self._late = late

    async def run(self, job: RunTool) -> None:
        """A use that was cut short may have acted, so it is not run again. Nor does one start late."""
        conversation = call_conversation(job.call_id)

        def take(edit: Edit) -> Use | None:
            use = uses.read(edit.memory.get(job.task))
            if use and use.state == "queued":
                uses.save(edit, job.task, use.model_copy(update={"state": "running"}))
            return use

        session = await self._state.session(conversation)
        use = await self._state.edit(conversation, take)
        if not use or use.state == "sent" or self._runs.find(conversation, job.task):
            return
        if not (run := self._run_of(conversation, job.task, use)):
            await self._late.report(conversation, use)
        elif use.state != "queued":
            await self._runs.end(run, use.reply or run.call.say("unsure"))
        elif later(run.call.tool.deadline, use.queued_at) < now():
            await self._runs.end(run, run.call.say("unavailable"))
        else:
            run.call.session, use.state = session, "running"
            await self._start(run)

    async def _start(self, run: Run) -> None:
        try:
            arguments = read_arguments(run.call)
        except Exception as error:  # A deploy has changed the tool.
            await self._runs.end(run, failed(run.call, error))
        else:
            await asyncio.shield(self._runs.start(run, arguments))

    async def check(self, job: CheckUse) -> None:
        conversation = Conversation(job.mode, job.id)
        use = uses.read(await self._state.recall(conversation, job.task))
        if not use or use.id != job.use_id or use.state in ("queued", "sent"):
            return
        run = self._run_of(conversation, job.task, use)
        if run and not use.result:  # Its process has died.
            await self._runs.end(
                run, run.call.say("unavailable" if run.call.tool.precomputable else "unsure")
            )
        elif not (run and run.call.tool.precomputable):
            await self._late.report(conversation, use)

    def _run_of(self, conversation: Conversation, name: str, use: Use) -> Run | None:
        """None if the profile no longer has its tool."""
        if not (tool := self._toolbox.tools.get(use.tool)):
            return None
        started = asyncio.get_running_loop().time()
        call = ToolCall(
            tool, self._toolbox.profile, self._state, conversation, use.request, started, use.queued_at
        )
        call.idempotency_key = use.key or use.id
        return Run(call, name, use, is_stored=True)
