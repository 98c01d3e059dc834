"""What reads a conversation for an extension's rules, and what it may find."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from griot.config.review import Rule
from griot.notifications.reports.turns import Turn

Memory = Mapping[str, str]


class Verdict(BaseModel, frozen=True):
    status: Literal["correct", "incorrect", "step"] = Field(
        description="`step` is a true equation that is not the open exercise's answer"
    )
    computation: str | None = Field(
        description="Null for a wrong answer, whose result must not be given away"
    )
    may_be_a_step: bool = Field(False, exclude=True)
    """A true equation, when the turns do not show what was asked."""


class Finding(NamedTuple):
    rule: Rule
    evidence: str
    """The computation, or the user's clause."""
    turn: int


@dataclass(frozen=True)
class Judgement:
    findings: Sequence[Finding] = ()
    verdict: Verdict | None = None
    """On the user's last message."""
    retry: str | None = None
    """What the model is told, if its last reply must not be shown."""
    remember: Memory = field(default_factory=dict)


class Judge:
    """Reads turns, with what the conversation's tools remember. It does no I/O. This one finds nothing."""

    async def before_reply(self, turns: Sequence[Turn], memory: Memory, agent: str) -> Judgement:
        return Judgement()

    async def after_reply(self, turns: Sequence[Turn], memory: Memory) -> Judgement:
        return Judgement()

    async def after_call(self, turns: Sequence[Turn], memory: Memory) -> Judgement:
        return Judgement()

    async def warm_up(self) -> None:
        pass
