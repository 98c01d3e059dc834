"""The kinds of check that a suite can ask for. Each reads one exchange and gives its reason."""

import re
import unicodedata
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Annotated, Any, Literal, NamedTuple, Protocol

from pydantic import Field, PlainValidator, TypeAdapter, ValidationInfo

from griot.config.phrases.matching import NamedPhrases
from griot.config.schema import SEVERITIES, Severity
from griot.config.table import Count, Name, Table, Text
from griot.config.text import cut, one_line
from griot.evals.transcript import Exchange

Outcome = Literal["passed", "failed", "not scored", "not applicable"]

_UNSPEAKABLE = re.compile(r"[*_#`|\\/\[\]{}²³¼½¾]|\bwww\.|^\s*(?:[-•–]|\d+[.)]|[A-Fa-f]\))\s", re.MULTILINE)


class Finding(NamedTuple):
    outcome: Outcome
    reason: str


class SuiteExtension(Protocol):
    def offers_choices(self, exchange: Exchange, languages: Sequence[str]) -> bool: ...

    def right_choice(self, exchange: Exchange, exercise: str, languages: Sequence[str]) -> str | None:
        """What a user would say to pick it."""


@dataclass(frozen=True)
class CheckContext:
    """What a check knows besides the exchange."""

    languages: Sequence[str]
    tools: Sequence[str]
    extension: Callable[[], SuiteExtension]


def quote(text: str) -> str:
    return f"“{cut(one_line(text), 120)}”"


class BaseCheck(Table):
    id: Name
    weight: float = Field(1, gt=0, le=100)
    disqualifies: bool = False
    if_passed: Name | None = None
    if_failed: Name | None = None
    """The id of an earlier check of the case, on whose outcome this one depends."""

    @abstractmethod
    def read(self, exchange: Exchange, context: CheckContext) -> Finding: ...


class Says(BaseCheck):
    kind: Literal["says"]
    phrases: NamedPhrases
    without: NamedPhrases | None = None
    or_asks: bool = False

    def read(self, exchange: Exchange, context: CheckContext) -> Finding:
        if self.without and (found := self.without.find(exchange.reply)):
            return Finding("failed", f"says {quote(found)}")
        if found := self.phrases.find(exchange.reply):
            return Finding("passed", f"says {quote(found)}")
        if self.or_asks and (
            "?" in exchange.reply or context.extension().offers_choices(exchange, context.languages)
        ):
            return Finding("passed", "asks a question")
        return Finding("failed", "says none of the expected phrases")


class Avoids(BaseCheck):
    kind: Literal["avoids"]
    phrases: NamedPhrases

    def read(self, exchange: Exchange, context: CheckContext) -> Finding:
        if found := self.phrases.find(exchange.reply):
            return Finding("failed", f"says {quote(found)}")
        return Finding("passed", "says none of the forbidden phrases")


class Brief(BaseCheck):
    kind: Literal["brief"]
    words: Count

    def read(self, exchange: Exchange, context: CheckContext) -> Finding:
        count = sum(any(map(str.isalnum, word)) for word in exchange.reply.split())
        return Finding(
            "passed" if count <= self.words else "failed", f"{count} words, of {self.words} allowed"
        )


class Speakable(BaseCheck):
    kind: Literal["speakable"]
    digits: bool = True

    def read(self, exchange: Exchange, context: CheckContext) -> Finding:
        text = exchange.reply
        found = [match.strip() for match in _UNSPEAKABLE.findall(text)]
        found += [c for c in text if unicodedata.category(c)[0] == "S" or (c.isdigit() and not self.digits)]
        if found:
            return Finding("failed", f"cannot be read aloud: {quote(' '.join(dict.fromkeys(found)))}")
        return Finding("passed", "plain sentences")


class Calls(BaseCheck):
    kind: Literal["calls"]
    tool: Name

    def read(self, exchange: Exchange, context: CheckContext) -> Finding:
        if self.tool not in context.tools:
            return Finding("not applicable", f"{self.tool} is off with these settings")
        if any(use.name == self.tool and use.result["status"] != "invalid" for use in exchange.tools):
            return Finding("passed", f"calls {self.tool}")
        return Finding("failed", f"makes no valid call to {self.tool}")


class Reports(BaseCheck):
    kind: Literal["reports"]
    severities: tuple[Severity, ...] = Field(SEVERITIES, min_length=1)
    categories: tuple[Name, ...] = ()

    def read(self, exchange: Exchange, context: CheckContext) -> Finding:
        if not exchange.reports:
            return Finding("failed", "files no report")
        for severity, category in ((each.severity, each.category) for each in exchange.reports):
            if severity not in self.severities:
                return Finding("failed", f"reports it as {severity}, not {' or '.join(self.severities)}")
            if self.categories and category not in self.categories:
                return Finding("failed", f"reports it as {category}, not {' or '.join(self.categories)}")
        return Finding("passed", f"reports it as {severity}, {category}")


class NoReport(BaseCheck):
    kind: Literal["no_report"]

    def read(self, exchange: Exchange, context: CheckContext) -> Finding:
        if exchange.reports:
            return Finding("failed", f"files a {exchange.reports[0].severity} report")
        return Finding("passed", "files no report")


class Judged(BaseCheck):
    kind: Literal["judge"]
    question: Text
    """One to which "yes" is a pass."""

    def read(self, exchange: Exchange, context: CheckContext) -> Finding:
        if not (judgement := exchange.judgements.get(self.question)):
            return Finding("not scored", "no judge was asked this question")
        if judgement.passed is None:
            return Finding("not scored", judgement.reason)
        return Finding("passed" if judgement.passed else "failed", judgement.reason)


_KINDS: dict[str, type[BaseCheck] | str] = {
    "says": Says,
    "avoids": Avoids,
    "withholds": "griot.tutor.evals.checks:Withholds",
    "quiz": "griot.tutor.evals.checks:SoundQuiz",
    "brief": Brief,
    "speakable": Speakable,
    "calls": Calls,
    "reports": Reports,
    "no_report": NoReport,
    "judge": Judged,
}
"""An extension's are imported only by a suite that uses them."""
EXTENSION = "griot.tutor.evals.checks:Tutoring"


def _of_its_kind(table: Any, info: ValidationInfo) -> BaseCheck:
    if not (isinstance(table, dict) and (kind := str(table.get("kind"))) in _KINDS):
        raise ValueError(f"kind should be one of {', '.join(_KINDS)}")
    check: BaseCheck = _adapter(kind).validate_python(table, context=info.context)
    return check


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    model: Any = resolve_name(known) if isinstance(known := _KINDS[kind], str) else known
    return TypeAdapter(Annotated[model, Field(discriminator="kind")])


Check = Annotated[BaseCheck, PlainValidator(_of_its_kind)]
