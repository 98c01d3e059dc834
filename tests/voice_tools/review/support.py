"""A model that reads conversations, and calls for it to read."""

import asyncio
import json

import jsonschema

from griot.voice_tools.review.analysis.questions import NOT_STATED
from tests.evals.openrouter import completion
from tests.voice_tools.conversations.support import completed, end, live_call

VEILED = "Le soir, tonton entre quand les autres dorment"
"""Distress that no rule finds."""
PATIENCE = "griot.voice_tools.review.ending.PATIENCE_SECONDS"


def answer(request, **found):
    """A reply in which the named fields are given as (value, quote), and the rest are not stated."""
    schema = request["response_format"]["json_schema"]["schema"]
    reply = {}
    for name in schema["properties"]:
        value, quote = found.get(name, (NOT_STATED, None))
        reply[name] = {"value": value if isinstance(value, str) else json.dumps(value), "quote": quote or ""}
    jsonschema.validate(reply, schema)
    return completion(json.dumps(reply))


def attentive(request):
    """The reply of a model that hears VEILED."""
    return answer(request, child_at_risk=(VEILED in request["messages"][1]["content"], VEILED))


def held_back(model, reply):
    """The model replies only once the event that this returns is set."""
    go = asyncio.Event()

    async def intercept(request):
        await go.wait()
        return reply(request)

    model.intercept = intercept
    return go


async def ended(griot, sandbox, *texts):
    """An ended call, and its `call.completed`."""
    number = len(sandbox.receiver.events("crm")) + 1
    return await end(await live_call(griot, sandbox, *texts)), await completed(sandbox, number)
