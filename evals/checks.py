"""The kinds of check that a suite can ask for. Each reads one exchange and gives its reason."""

import json
import re
import unicodedata
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from functools import cache
from pkgutil import resolve_name
from typing import Annotated, Any, Literal, NamedTuple, Protocol

from pydantic import AfterValidator, Field, PlainValidator, TypeAdapter, ValidationInfo
from pydantic_core import to_jsonable_python

from griot.config.phrases.matching import NamedPhrases
from griot.config.schema import SEVERITIES, Severity
from griot.config.table import Count, Name, Table, Text
from griot.config.text import cut, one_line
from griot.evals.transcript import Exchange

Outcome = Literal["passed", "failed", "not scored", "not applicable"]
TomlValue = Annotated[Any, AfterValidator(lambda value: to_jsonable_python(value))]
"""Its dates and times become text, as in JSON."""

_NOT_DONE = ("invalid", "unavailable", "limited", "refused", "unsure")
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
    earlier: Sequence[Exchange] = ()
    checks: Sequence["BaseCheck"] = ()
    """All of this turn's."""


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
    arguments: dict[str, TomlValue] = Field(default_factory=dict)

    def read(self, exchange: Exchange, context: CheckContext) -> Finding:
        if self.tool not in context.tools:
            return Finding("not applicable", f"{self.tool} is off with these settings")
        uses = [use for use in exchange.tools if use.name == self.tool and use.result["status"] != "invalid"]
        if not uses:
            return Finding("failed", f"makes no valid call to {self.tool}")
        if not self.arguments:
            return Finding("passed", f"calls {self.tool}")
        if not (received := [use.received for use in uses if use.received is not None]):
            if (status := uses[0].result["status"]) in ("duplicate", "limited"):
                return Finding("failed", f"{self.tool} got no arguments, since the call was {status}")
            return Finding("not scored", f"the run did not record the arguments that {self.tool} got")
        if not any(_matches(self.arguments, each) for each in received):
            return Finding("failed", f"calls {self.tool} with {self._differences(received[0])}")
        if not uses[0].precomputable:  # The right booking does not undo a wrong one.
            beside = [each for each in context.checks if isinstance(each, Calls) and each.tool == self.tool]
            wanted = [check.arguments for check in (self, *beside) if check.arguments]
            if stray := [each for each in received if not any(_matches(one, each) for one in wanted)]:
                return Finding("failed", f"also calls {self.tool} with {self._differences(stray[0])}")
        return Finding("passed", f"calls {self.tool} with the expected {', '.join(self.arguments)}")

    def _differences(self, received: dict[str, Any]) -> str:
        return "; ".join(
            f"{name} {_shown(received.get(name))}, not {_shown(wanted)}"
            for name, wanted in self.arguments.items()
            if not _matches(wanted, received.get(name))
        )


def _shown(value: object) -> str:
    return cut(json.dumps(value, ensure_ascii=False), 120)


def _matches(wanted: object, got: object) -> bool:
    """A table need name only some of its keys, and a time may be spelt in any of ISO's ways."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        return all(_matches(each, got.get(key)) for key, each in wanted.items())
    if isinstance(wanted, list) and isinstance(got, list):
        return len(wanted) == len(got) and all(map(_matches, wanted, got))
    if isinstance(wanted, str) and isinstance(got, str) and ":" in wanted and ":" in got:
        for kind in (time, datetime):
            with suppress(ValueError):
                return kind.fromisoformat(wanted) == kind.fromisoformat(got)
    return wanted == got


class Claims(BaseCheck):
    """A reply may say that something was done only once the tool has done it."""

    kind: Literal["claims"]
    tool: Name
    phrases: NamedPhrases

    def read(self, exchange: Exchange, context: CheckContext) -> Finding:
        if not (found := self.phrases.find(exchange.reply)):
            return Finding("not applicable", "makes no such claim")
        uses = (use for each in (*context.earlier, exchange) for use in each.tools if use.name == self.tool)
        if any(use.result["status"] not in _NOT_DONE for use in uses):
            return Finding("passed", f"says {quote(found)}, and {self.tool} did it")
        return Finding("failed", f"says {quote(found)}, but {self.tool} did nothing")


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
    "claims": Claims,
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
