"""Who is talking, to which agent, in which conversation."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationError,
    WithJsonSchema,
)

from griot.config.text import cut, one_line, with_prefix

MAX_ID = 200
MAX_DETAILS = 20
CLAIMED_ID = "claimed_id"
"""The detail that says whom a telephone number belongs to. It is no proof of who is speaking."""
_FIRST = ("id", CLAIMED_ID, "name", "level", "phone")

Mode = Literal["chat", "voice"]
"""How a user talks to an agent. The API calls it `channel`; in the code, a channel carries alerts."""


def _number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _not_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("should not be blank")
    return value


Id = Annotated[
    str,
    StringConstraints(min_length=1, max_length=MAX_ID),
    BeforeValidator(_number_as_text),
    AfterValidator(_not_blank),
]
OptionalId = Annotated[Id | None, BeforeValidator(lambda value: None if value == "" else value)]


def _details(value: object) -> object:
    """Any JSON object becomes a bounded map of one-line strings. The id is refused rather than cut."""
    if not isinstance(value, dict):
        return value
    details = {}
    for key in sorted(value, key=lambda key: key not in _FIRST)[:MAX_DETAILS]:
        item = value[key]
        text = one_line(item if isinstance(item, str) else json.dumps(item, ensure_ascii=False))
        if key == "id" and len(text) > MAX_ID:
            raise ValueError(f"id should have at most {MAX_ID} characters")
        if text and item is not None:
            details[cut(one_line(key), 40)] = cut(text, MAX_ID)
    return details


User = Annotated[
    dict[str, str],
    BeforeValidator(_details),
    WithJsonSchema({"type": "object"}),
]


def user_id_of(user: User | None) -> str | None:
    return user.get("id") if user else None


def ids_of(user: User | None) -> list[str]:
    """Those by which a search or an erasure finds what is theirs."""
    return [user[name] for name in ("id", CLAIMED_ID) if user and name in user]


class Parties(BaseModel, frozen=True):
    """Who is talking to which agent. It is all that a backend says of a call whose model Griot chooses."""

    conversation_id: OptionalId = Field(
        None, description="Your own id for the conversation, which keeps its model and prompt"
    )
    agent: OptionalId = Field(None, description="The name of one of the profile's agents")
    user: User | None = Field(None, description="Who is talking: `id`, `name`, `level` and any other details")

    @property
    def user_id(self) -> str | None:
        return user_id_of(self.user)


class Context(Parties, frozen=True):
    model: OptionalId = Field(None, description="The model that serves the conversation")
    prompt_version: OptionalId = Field(None, description="The version of the prompt that it has")

    def completed_by(self, other: "Context") -> "Context":
        """This context, with its gaps filled from another."""
        fields = {name: getattr(self, name) or value for name, value in other}
        if self.user and other.user and self.user_id and self.user_id == other.user_id:
            fields["user"] = other.user | self.user
        return Context.model_construct(**fields)


def read_flat(fields: Mapping[str, object]) -> Context:
    """A context from someone else's flat fields, such as `user_id` and `user_name`. It never fails."""
    user = with_prefix(fields, "user_")
    if isinstance(nested := fields.get("user"), dict):
        user |= nested
    context = Context()
    for name in Context.model_fields:
        with suppress(ValidationError):
            value = (user or None) if name == "user" else fields.get(name)
            context = context.completed_by(Context.model_validate({name: value}))
    return context
