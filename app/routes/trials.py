"""Trials of prompts."""

from pydantic import BaseModel

from griot.app.http.auth import OPERATOR
from griot.app.http.routing import route
from griot.app.service import Service
from griot.notifications.reports.people import Person
from griot.voice_tools.conversations.trials import TrialView


class TrialList(BaseModel):
    items: list[TrialView]


@route("GET", "/api/trials", OPERATOR)
async def list_trials(service: Service) -> TrialList:
    """Each agent's trial, with the figures of its two sides."""
    return TrialList(items=await service.trials.show())


@route("POST", "/api/agents/{agent}/trial/stop", OPERATOR, status=204)
async def stop_trial(service: Service, person: Person, agent: str) -> None:
    """Give no conversation the trial's prompt, in any process."""
    person.must_be_team()
    await service.trials.set_stopped(agent, True, person.name)


@route("POST", "/api/agents/{agent}/trial/resume", OPERATOR, status=204)
async def resume_trial(service: Service, person: Person, agent: str) -> None:
    """Give new conversations the trial's prompt again, and have the alarm judge it afresh."""
    person.must_be_team()
    await service.trials.set_stopped(agent, False, person.name)
