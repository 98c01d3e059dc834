"""The sandbox's front page: the story of each alert, and the forms that start one."""

import asyncio
from functools import partial
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from griot.app.http.problems import Problem
from griot.app.sandbox import ON_CALL, reference, scenes
from griot.app.sandbox.forms import FOLDER, METHODS, PATH, Action, Form, Submissions, render
from griot.app.sandbox.playground import Playground
from griot.app.sandbox.stage import Complaint, Exchange, Stage, within
from griot.app.sandbox.stories import MAX_REPORTS, recent_stories
from griot.notifications.storage.store import StoreError

_MAX_EVENTS = 50


class Page:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._complaint = Complaint("", "medium", stage.service.profile.reports.default_category)
        """What the form shows: the last one sent, so that one tap sends another."""
        self._playing = asyncio.Lock()
        self._playground, submissions = Playground(stage), Submissions()

        def form(name: str, action: Action) -> Route:
            return Route(f"{PATH}/{name}", partial(submissions.take, action, self._refuse), methods=METHODS)

        self.routes = [
            *(Route(path, lambda request: RedirectResponse(PATH)) for path in ("/", f"{PATH}/")),
            Route(PATH, self._page),
            Route(f"{PATH}/api", partial(reference.page, stage)),
            Route(f"{PATH}/news", self._news),
            form("call", self._call),
            form("answer", self._answer),
            form("scene", self._play),
            form("start", self._playground.start),
            *self._playground.routes,
            Mount(f"{PATH}/static", StaticFiles(directory=FOLDER / "static")),
        ]

    async def _page(self, request: Request) -> Response:
        return await self._render(
            opened=request.query_params.get("story", ""), shows_scene="scene" in request.query_params
        )

    async def _news(self, request: Request) -> Response:
        """What has happened since a page was made, which that page asks for."""
        query = request.query_params
        here = f"{PATH}/{quote(query.get('page', ''))}".rstrip("/")
        return render(
            self._stage, "news", here=here, alerts=query.get("alerts"), reloads=query.get("reloads")
        )

    async def _refuse(self, form: Form, status: int, problem: str) -> Response:
        return await self._render(status, problem=problem)

    async def _render(
        self, status: int = 200, *, opened: str = "", problem: str = "", shows_scene: bool = False
    ) -> Response:
        alerts = self._stage.alerts
        try:
            stories = await recent_stories(self._stage)
        except StoreError:
            stories, status, problem = [], 503, "Redis is unavailable, so the calls cannot be shown."
        return render(
            self._stage,
            "page",
            status,
            complaint=self._complaint,
            problem=problem,
            alerts=alerts,
            stories=stories,
            max_reports=MAX_REPORTS,
            opened=opened,
            shows_scene=shows_scene,
            scenes=scenes.SCENES,
            talks=self._playground.talks,
            events=self._stage.sandbox.receiver.events()[-_MAX_EVENTS:],
        )

    async def _call(self, form: Form) -> Response:
        self._complaint = Complaint(
            form.get("text", "").strip(), form.get("severity", ""), form.get("category", "")
        )
        if not self._complaint.text:
            raise Problem(422, "Type what the caller says.")
        if not self._stage.can_report:
            raise Problem(422, "No agent of this profile has report_bug.")
        response = await self._stage.place_call(self._complaint)
        if not (id := response.headers.get("x-report-id")):
            raise Problem(422, f"No report was filed: {response.json()['message']}")
        await within(5, partial(self._stage.has_alerted, id))
        return RedirectResponse(f"{PATH}#latest", 303)

    async def _answer(self, form: Form) -> Response:
        stage, text, quoted = self._stage, form.get("text", ""), form.get("quoted", "")
        phones = {"": ON_CALL} | {each.sid: each.to for each in stage.sandbox.twilio.sent}
        if quoted not in phones:
            # Griot would take a reply to a message that it does not know to be about its latest alert.
            raise Problem(409, "That ping is from an earlier run of the sandbox, so the reply was not sent.")
        phone = phones[quoted].removeprefix("whatsapp:")
        reply = await stage.sandbox.twilio.write(stage.url, phone, text, OriginalRepliedMessageSid=quoted)
        stage.exchanges.append(Exchange(quoted, text, reply))
        story, talk = quote(form.get("story", "")), quote(form.get("talk", ""), safe="")
        page = f"{PATH}/talk/{talk}" if talk else f"{PATH}?story={story}"
        return RedirectResponse(f"{page}#reply-{story}-{quote(quoted)}", 303)

    async def _play(self, form: Form) -> Response:
        if (name := form.get("scene", "")) not in scenes.SCENES:
            raise Problem(422, f"The scenes are {', '.join(scenes.SCENES)}.")
        async with self._playing:
            await scenes.play(self._stage, name)
        return RedirectResponse(f"{PATH}?scene={name}#scene", 303)
