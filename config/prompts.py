"""System prompts: a stable part that providers can cache, then the date and what is known of the user."""

import hashlib
import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from griot.config.table import Table, Text
from griot.config.text import cut

_DETAIL_LENGTH = 80
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
SLOT = re.compile(r"\{(\w+)\}")


def _with_slots(*needed: str) -> AfterValidator:
    def check(sentence: str) -> str:
        if set(SLOT.findall(sentence)) - {"zone"} != set(needed):
            slots = " and ".join(f"{{{name}}}" for name in needed)
            raise ValueError(f"should have {slots}, and no other slot but {{zone}}")
        return sentence

    return AfterValidator(check)


class Calendar(Table):
    """The words in which an agent is told the date. They are no part of a prompt's version."""

    today: Annotated[Text, _with_slots("weekday", "date")] = "Today is {weekday} {date} ({zone})."
    """How an agent is told the date."""
    time: Annotated[Text, _with_slots("time")] = "The time at the start of this call is {time}."
    """What a call is told as well."""
    weekdays: tuple[Text, ...] = Field(_WEEKDAYS, min_length=7, max_length=7)
    """From Monday."""


class Prompt(BaseModel, frozen=True):
    stable: str
    known_user: str
    guest: str
    tools: str = ""
    """A digest of what the tools tell the model. Version 0.1 stored none."""

    @cached_property
    def version(self) -> str:
        text = "\0".join(filter(None, (self.stable, self.known_user, self.guest, self.tools)))
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def with_tools(self, digest: str) -> "Prompt":
        return Prompt(stable=self.stable, known_user=self.known_user, guest=self.guest, tools=digest)

    def about(self, user: Mapping[str, str] | None, fields: tuple[str, ...]) -> str:
        """The tail of the prompt."""
        details = {name: cut(user[name], _DETAIL_LENGTH) for name in fields if user and name in user}
        if not details:
            return self.guest
        return f"{self.known_user}\n{as_data(details)}"


def as_data(value: object) -> str:
    """One line of JSON with no tag in it, so that it cannot pose as an instruction."""
    return json.dumps(value, ensure_ascii=False).replace("<", "\\u003c").replace(">", "\\u003e")
