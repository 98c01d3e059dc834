"""The tool gets what the model meant, or the model is told why not."""

import json
from datetime import date
from enum import Enum
from typing import Annotated, Literal

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field, create_model
from pydantic_core import to_jsonable_python

from griot.config.env import Env
from griot.config.profile import load_profile
from griot.config.text import chosen
from griot.testing import OfflineCall
from griot.voice_tools.runtime.definition import Tool
from griot.voice_tools.runtime.schemas import parameters

SOURCE = """
    class Room(BaseModel, extra="forbid"):
        name: str
        floor: int | None = 1

    class Cat(BaseModel):
        kind: Literal["cat"] = "cat"
        chip: str

    class Dog(BaseModel):
        kind: Literal["dog"]
        born: date

    class All(BaseModel, extra="forbid", strict=True):
        day: date = date(2000, 1, 1)
        at: Time | None = None
        when: datetime | None = None
        guests: int = 2
        phone: str = "unset"
        blood: Literal["A+", "A-", "O+", "O-", "follow-up", "None"] = "O+"
        room: Room | None = None
        rooms: list[Room] = []
        pet: Annotated[Cat | Dog, Field(discriminator="kind")] | None = None

        @field_validator("day")
        def open(cls, day):
            if day.weekday() == 6:
                raise ValueError("We are closed on Sundays.")
            return day

        @model_validator(mode="after")
        def fits(self):
            assert self.guests < 9 or self.room, "Nine guests need a room."
            return self

    @tool
    async def take(given: All):
        return {"got": given.model_dump(mode="json", exclude_defaults=True)}
"""


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ({"day": "2027-01-04"}, {"day": "2027-01-04"}),
        ({"day": "20270104"}, {"day": "2027-01-04"}),
        ({"day": 20270104}, {"day": "2027-01-04"}),
        ({"at": 1800}, {"at": "18:00:00"}),
        ({"day": "", "guests": None, "at": "null", "blood": "", "room": "None", "rooms": None}, {}),
        ({"phone": 5550100}, {"phone": "5550100"}),
        ({"phone": ""}, {"phone": ""}),
        ({"blood": "A+"}, {"blood": "A+"}),
        ({"blood": " a- "}, {"blood": "A-"}),
        ({"blood": "Follow up"}, {"blood": "follow-up"}),
        ({"blood": "None"}, {"blood": "None"}),
        ({"room": '{"name": 12, "floor": "null"}'}, {"room": {"name": "12"}}),
        ({"rooms": '[{"name": "a", "floor": null}]'}, {"rooms": [{"name": "a", "floor": None}]}),
        ({"pet": {"kind": "Dog", "born": "20200101"}}, {"pet": {"kind": "dog", "born": "2020-01-01"}}),
        ({"turns": [], "generation_id": "g", "conversation_history": []}, {}),
    ],
)
async def test_it_gets_what_the_model_meant(tools, sent, meant):
    assert (await OfflineCall.of(tools(SOURCE).folder).use("take", **sent)).body.get("got") == meant


@pytest.mark.parametrize(
    ("sent", "field"),
    [
        ({"day": 1798761600}, "day"),
        ({"day": "0"}, "day"),
        ({"when": "86400"}, "when"),
        ({"at": 900}, "at"),
        ({"blood": "A"}, "blood"),
        ({"blood": "B+"}, "blood"),
        ({"room": {"floor": 2}}, "room.name"),
        ({"nmae": "x"}, "nmae"),
    ],
)
async def test_the_model_is_told_what_to_fix(tools, sent, field):
    reply = await OfflineCall.of(tools(SOURCE).folder).use("take", **sent)
    assert reply.status == "invalid" and field in reply.message and reply.body["errors"][field]


@pytest.mark.parametrize(
    ("sent", "reason"),
    [({"day": "2027-01-03"}, "We are closed on Sundays."), ({"guests": 9}, "Nine guests need a room.")],
)
async def test_a_validators_reason_is_for_the_caller_too(tools, sent, reason):
    reply = await OfflineCall.of(tools(SOURCE).folder).use("take", **sent)
    assert (reply.status, reply.body["reason"]) == ("invalid", reason) and "Tell the caller" in reply.message


async def test_a_forwarded_tool_gets_the_very_choice_under_any_name(start, sandbox):
    arguments = {
        "blood": {"description": "Group", "choices": ["A+", "A-", "O+", "O-"]},
        "startTime": {"description": "When"},
    }
    griot = await start(
        {"tools.request_callback.arguments": arguments, "tools.request_callback.limit": 9},
        base="clinic",
        GRIOT_FORWARD_SECRET=sandbox.receiver.secret,
        CLINIC_REQUEST_CALLBACK_URL=sandbox.receiver.url("desk"),
    )
    for blood in ("A+", "a-", "O"):
        await griot.voice("request-callback", blood=blood, startTime=9)
    sent = [json.loads(each.body)["arguments"] for each in sandbox.receiver.received]
    assert sent == [{"blood": blood, "startTime": "9"} for blood in ("A+", "A-")]


@given(st.lists(st.text("aAbé+-. 1", min_size=1, max_size=4), min_size=1, max_size=5, unique=True))
def test_a_choice_is_always_taken_for_itself(choices):
    assert [chosen(each, choices) for each in choices] == choices


class Size(Enum):
    small = "small"
    large = "large"


def model(**fields):
    return create_model(f"M{abs(hash(repr(fields)))}", **fields)


def holding(inner):
    """Each of a type, a right value and a wrong one, inside something else."""
    kind, right, wrong = inner
    one, other = model(tag=(Literal["a"], "a"), it=(kind, ...)), model(tag=(Literal["b"], ...))
    return st.sampled_from(
        [
            (list[kind], [right], [wrong]),
            (dict[str, kind], {"k": right}, {"k": wrong}),
            (tuple[int, kind], [1, right], [1, wrong]),
            (list[kind | None], [right, None], [wrong]),
            (model(title=(kind, ...)), {"title": right}, {"title": wrong}),
            (model(default=(kind | None, None)), {"default": right}, {"default": wrong}),
            (Annotated[one | other, Field(discriminator="tag")], {"tag": "a", "it": right}, {"it": right}),
            (Annotated[one | other, Field(discriminator="tag")], {"tag": "b"}, {"tag": "a", "it": wrong}),
        ]
    )


LEAVES = st.sampled_from(
    [(Size, "small", "tiny"), (int, 1, "x"), (date, "2027-01-04", 1), (Literal[1, 2], 2, 3)]
)
PROFILE = load_profile(Env({}))


@settings(max_examples=150)
@given(st.data(), st.integers(0, 7))
def test_every_schema_is_whole_and_agrees_with_the_tool(data, depth):
    example = data.draw(LEAVES)
    for _ in range(depth):
        example = data.draw(holding(example))
    kind, right, wrong = example
    arguments = model(it=(kind, ...))

    schema = parameters(Tool("own", "", arguments, None), PROFILE)

    assert "#/" not in json.dumps(schema)
    jsonschema.Draft202012Validator.check_schema(schema)
    checker = jsonschema.Draft202012Validator(schema)
    assert checker.is_valid(to_jsonable_python({"it": right})) and not checker.is_valid({"it": wrong})
    arguments.model_validate({"it": right})
