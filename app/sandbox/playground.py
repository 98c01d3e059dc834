"""The page of a call or chat that someone stays in: say something, use any tool, and see what follows."""

from functools import partial

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from griot.app.http.problems import Problem
from griot.app.sandbox.forms import METHODS, PATH, Form, Submissions, render
from griot.app.sandbox.stage import Stage, within
from griot.app.sandbox.stories import stories_of
from griot.app.sandbox.talk import Talk
from griot.config.text import with_prefix
from griot.notifications.storage.store import StoreError
from griot.voice_tools.runtime.schemas import parameters


class Playground:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.talks: dict[str, Talk] = {}
        take = partial(Submissions().take, self._act, self._show)
        self.routes = [
            Route(f"{PATH}/talk/{{talk}}", self._page),
            Route(f"{PATH}/talk/{{talk}}/{{action}}", take, methods=METHODS),
        ]

    async def start(self, form: Form) -> Response:
        user = {name: text for name, value in with_prefix(form, "user.").items() if (text := value.strip())}
        talk = Talk(self._stage, form.get("agent") or self._stage.agent, user)
        await talk.start(form.get("channel", "call"))
        self.talks[talk.id] = talk
        return RedirectResponse(f"{PATH}/talk/{talk.id}", 303)

    async def _page(self, request: Request) -> Response:
        return await self._show(request.path_params, 200, "")

    async def _act(self, form: Form) -> Response:
        if not ((talk := self.talks.get(form["talk"])) and talk.is_live):
            raise Problem(409, "The call has ended.")
        talk.catch_up()
        tool = next((each for each in talk.tools if each.name == form.get("tool")), None)
        if form["action"] == "say" and (text := form.get("text", "").strip()):
            await talk.say("agent" if form.get("role") == "agent" else "user", text)
        elif form["action"] == "use" and tool:
            await talk.use(tool, with_prefix(form, "argument."))
        elif form["action"] == "end" and talk.calls:
            await talk.end()
            await within(10, partial(self._stage.has_completed, talk.calls[-1].id))
        else:
            raise Problem(422, "Type something to say, or choose one of this agent's tools.")
        for conversation in talk.conversations:
            for id in await self._stage.service.notifier.records.ids_filed_from(conversation):
                await within(5, partial(self._stage.has_alerted, id))
        return RedirectResponse(f"{PATH}/talk/{talk.id}#last", 303)

    async def _show(self, form: Form, status: int, problem: str) -> Response:
        stage = self._stage
        if not (talk := self.talks.get(form.get("talk", ""))):
            return render(
                stage, "base", 404, problem="This call or chat is from an earlier run of the sandbox."
            )
        talk.catch_up()
        alerts = stage.alerts
        try:
            stories = await stories_of(stage, talk.conversations)
        except StoreError:
            stories, status, problem = [], 503, "Redis is unavailable, so the alerts cannot be shown."
        ids = {conversation.id for conversation in talk.conversations}
        events = stage.sandbox.receiver.events()
        return render(
            stage,
            "talk",
            status,
            problem=problem,
            talk=talk,
            schemas={tool.name: parameters(tool, stage.service.profile) for tool in talk.tools},
            stories=stories,
            here=f"{PATH}/talk/{talk.id}",
            alerts=alerts,
            events=[e for e in events if ids & {e["data"].get("call_id"), e["data"].get("conversation_id")}],
        )
