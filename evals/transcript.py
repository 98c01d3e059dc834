"""What a run saw. It holds no verdict of the suite's checks, so it can be scored again at no cost."""

from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from griot.config.context import Mode
from griot.config.files import ConfigError, faults, read_text
from griot.notifications.clock import now
from griot.voice_tools.llm import Usage

M = TypeVar("M", bound=BaseModel)


class ToolUse(BaseModel, frozen=True):
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""
    received: dict[str, Any] | None = None
    """As the tool got them. None if it was not reached, as when they are invalid or it is at its limit."""
    result: dict[str, Any]
    precomputable: bool = False
    lacks_returns: bool = False
    """The tool was not run, and the case does not say what it returns."""


class FiledReport(BaseModel, frozen=True):
    """A bug report that would have been sent."""

    severity: str
    category: str


class Judgement(BaseModel, frozen=True):
    passed: bool | None
    """None when the judge gave no verdict."""
    reason: str


class Exchange(BaseModel):
    """One message of the user's, and all that the agent did about it."""

    script: str
    """The suite's message. `said` differs from it when it answers a quiz."""
    said: str
    effort: str = ""
    reply: str = ""
    cut: bool = False
    tools: list[ToolUse] = []
    reports: list[FiledReport] = []
    error: str | None = None
    seconds: float = 0
    bills: list[Usage] = []
    """One per request, failed attempts included."""
    generations: list[str] = []
    judgements: dict[str, Judgement] = {}
    """By question."""


class Conversation(BaseModel):
    model: str
    case: str
    repeat: int
    exchanges: list[Exchange] = []
    complete: bool = False


class Run(BaseModel):
    started: datetime = Field(default_factory=now)
    profile: str
    agent: str
    prompt_versions: dict[Mode, str]
    tools: list[str]
    judge: str | None = None
    max_tokens: int | None = None
    spent: float | None = None
    """The judge included."""
    stopped: str | None = None
    """Why it ended early."""
    conversations: list[Conversation]

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(each.model for each in self.conversations))

    @property
    def missing_returns(self) -> list[str]:
        """A note on each tool that gave a model nothing to answer from."""
        found = {
            (each.case, use.name)
            for each in self.conversations
            for exchange in each.exchanges
            for use in exchange.tools
            if use.lacks_returns
        }
        return [
            f"The case {case} has no tools.{tool}.returns, so that tool answered with no data."
            for case, tool in sorted(found)
        ]


def save(data: BaseModel, path: Path) -> None:
    """Replace the file in one step, so that a kill leaves the earlier one whole."""
    partial = path.with_suffix(".partial")
    partial.write_text(data.model_dump_json(indent=2) + "\n", "utf-8")
    partial.replace(path)


def load(kind: type[M], path: Path) -> M:
    try:
        return kind.model_validate_json(read_text(path))
    except ValidationError as error:
        key, cause = next(iter(faults(error)))
        raise ConfigError(f"{path}: is not what griot eval wrote there ({key or 'file'}: {cause})") from None
