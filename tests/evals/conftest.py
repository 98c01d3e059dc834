import asyncio
import threading
import uuid
from dataclasses import replace

import pytest
from starlette.routing import Router

from griot.app.configuration import offline_agents
from griot.app.server import listen, serving, url_of
from griot.config.env import Env
from griot.config.schema import Retry
from griot.evals.endpoint import Endpoint, Limits
from griot.evals.results import assess
from griot.evals.runner import plan, play
from griot.evals.suite import load_suite
from griot.notifications.http import new_client
from griot.voice_tools.llm import EndpointSettings
from tests.evals.openrouter import KEY, OpenRouter

LIMITS = Limits(5, 60, 30, retries=2, concurrency=1, backoff=Retry(first=0.001))


@pytest.fixture(scope="session")
def agents():
    return offline_agents(Env({}))


@pytest.fixture(scope="session")
def suite(agents):
    return load_suite(agents.profile)


@pytest.fixture(scope="session")
def server():
    """One for every test, in a thread: stopping a server takes longer than most of them."""
    app, listener, done = Router(), listen(), threading.Event()

    async def serve():
        async with serving(app, listener):
            await asyncio.to_thread(done.wait)

    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    yield app, url_of(listener)
    done.set()
    thread.join()


@pytest.fixture
def router(server):
    (app, url), router, prefix = server, OpenRouter(), f"/{uuid.uuid4().hex}"
    app.mount(prefix, router.app)
    router.settings = {"OPENROUTER_API_KEY": KEY, "OPENROUTER_BASE_URL": f"{url}{prefix}/api/v1"}
    yield router
    router.released.set()


@pytest.fixture
async def evaluate(router, agents, suite):
    """`await evaluate("good", cases=["core"], max_cost=1)` gives the run and its results."""
    async with new_client() as http:

        async def evaluate(
            *models, agent=None, cases=None, repeat=1, judge=None, agents=agents, suite=suite, **limits
        ):
            agent = agents.profile.agent_name(agent)
            run = plan(agents, agent, models, cases or suite.of_agent(agent), repeat, judge)
            endpoint = Endpoint(Env(router.settings).read(EndpointSettings), replace(LIMITS, **limits), http)
            await play(run, agents, suite, endpoint, lambda: None)
            return run, assess(run, suite)

        yield evaluate
