"""Overriding an agent's pool of models while the service runs."""

from typing import Annotated

from pydantic import BaseModel, Field

from griot.app.http.auth import OPERATOR
from griot.app.http.routing import route
from griot.app.service import Service
from griot.config.context import Mode
from griot.config.env import Lower
from griot.notifications.reports.people import Person
from griot.voice_tools.conversations.pools import PoolView

Channel = Annotated[Mode, Lower]


class PoolList(BaseModel):
    items: list[PoolView]


class NewPool(BaseModel):
    pool: str = Field(max_length=2000, description="Such as `a:80,b:20`")


@route("GET", "/api/pools", OPERATOR)
async def list_pools(service: Service) -> PoolList:
    """Each agent's pools, as in force and as deployed."""
    return PoolList(items=await service.pools.show())


@route("PUT", "/api/agents/{agent}/pools/{channel}", OPERATOR)
async def override_pool(
    service: Service, person: Person, agent: str, channel: Channel, body: NewPool
) -> PoolView:
    """Use this pool in place of the deployed one, in every process, until it is deleted."""
    person.must_be_team()
    return await service.pools.set(agent, channel, body.pool, by=person.name)


@route("DELETE", "/api/agents/{agent}/pools/{channel}", OPERATOR)
async def undo_override(service: Service, person: Person, agent: str, channel: Channel) -> PoolView:
    """Go back to the deployed pool."""
    person.must_be_team()
    return await service.pools.reset(agent, channel, by=person.name)
