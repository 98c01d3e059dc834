"""A profile's suite: `evals/suite.toml` holds the shared words, and each other file there is a case."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, TypeVar

from pydantic import Field, PlainValidator, ValidationError

from griot.config.context import Mode, User
from griot.config.files import ConfigError, faults, read_toml
from griot.config.phrases.matching import Phrases
from griot.config.profile import Profile
from griot.config.table import Name, Table, Text
from griot.evals.checks import EXTENSION, Calls, Check, Claims, Reports, SuiteExtension, TomlValue
from griot.notifications.reports.turns import Turn
from griot.voice_tools.conversations.agents import Tools

T = TypeVar("T", bound=Table)

_MORNING = time(10)
DEFAULT_DATE = datetime.combine(date(2027, 3, 15), _MORNING)
"""A Monday. It is fixed, so that two runs send the same requests."""


def _moment(given: object) -> datetime:
    """From TOML's own date or date and time, or either in quotes."""
    for read in (lambda text: datetime.combine(date.fromisoformat(text), _MORNING), datetime.fromisoformat):
        with suppress(ValueError):
            return read(str(given))
    raise ValueError("should be a date such as 2027-03-15, or with a time, 2027-03-15T18:30:00")


class Step(Table):
    say: Text
    answers_quiz: Text | None = None
    """An exercise. If the last reply offered a quiz, its right option is said in place of `say`."""
    user: User = Field(default_factory=dict)
    subject: str = ""
    checks: tuple[Check, ...] = ()


class ScriptedTool(Table):
    returns: TomlValue


class Case(Table):
    title: Text
    agent: Name | None = None
    channel: Mode = "chat"
    user: User = Field(default_factory=dict)
    date: Annotated[datetime, PlainValidator(_moment)] = DEFAULT_DATE
    """In the profile's zone, unless it has an offset."""
    history: tuple[Turn, ...] = ()
    """What is taken as already said."""
    tools: dict[Name, ScriptedTool] = Field(default_factory=dict)
    turns: tuple[Step, ...] = Field(min_length=1)


class _Shared(Table):
    phrases: dict[Name, Any] = Field(default_factory=dict)
    quiz: dict[str, Any] = Field(default_factory=dict)
    conclusions: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class Suite:
    profile: Profile
    cases: Mapping[str, Case]
    extension: Callable[[], SuiteExtension]
    """It is imported at the first call."""

    def of_agent(self, agent: str) -> list[str]:
        return [name for name, case in self.cases.items() if self.profile.agent_name(case.agent) == agent]


def suite_folder(profile: Profile) -> Path:
    return profile.folder / "evals"


def load_suite(profile: Profile) -> Suite:
    """Raises ConfigError with what is wrong in every case. Subfolders, such as `drafts`, are not read."""
    folder = suite_folder(profile)
    file = folder / "suite.toml"
    phrases: dict[str, Phrases] = {}
    shared = _parse(_Shared, read_toml(file) if file.exists() else {}, f"{file}: ", phrases)
    for name, table in shared.phrases.items():
        phrases[name] = _parse(Phrases, table, f"{file}: phrases.{name}.", phrases)
    tables = shared.model_dump(exclude={"phrases"}, exclude_unset=True)
    extension = cache(lambda: _parse(resolve_name(EXTENSION), tables, f"{file}: ", phrases))
    if tables:
        extension()

    cases = {}
    problems: list[str] = []
    for path in sorted(set(folder.glob("[!.]*.toml")) - {file}):
        try:
            cases[path.stem] = case = _parse(Case, read_toml(path), f"{path}: ", phrases)
            problems += [f"{path}: {key}: {cause}" for key, cause in _broken_references(case, profile)]
        except ConfigError as error:
            problems += error.problems
    if problems or not cases:
        raise ConfigError(*problems or [f"{folder}: holds no case"])
    return Suite(profile, cases, extension)


def check_arguments(suite: Suite, tools: Tools) -> None:
    """Raises ConfigError if a `calls` check names an argument that its tool does not take."""
    taken = {name: tools.for_chat(name)["function"]["parameters"]["properties"] for name in tools.names()}
    problems = [
        f"{suite_folder(suite.profile) / name}.toml: turns.{number}.checks.{index}.arguments.{argument}: "
        f"is not an argument; {check.tool} takes {', '.join(taken[check.tool]) or 'none'}"
        for name, case in suite.cases.items()
        for number, turn in enumerate(case.turns)
        for index, check in enumerate(turn.checks)
        if isinstance(check, Calls) and check.tool in taken
        for argument in check.arguments
        if argument not in taken[check.tool]
    ]
    if problems:
        raise ConfigError(*problems)


def _parse(table: type[T], data: object, where: str, phrases: Mapping[str, Phrases]) -> T:
    try:
        return table.model_validate(data, context=phrases)
    except ValidationError as error:
        # pydantic also calls a list too short when its only item is wrong.
        found = dict(faults(error))
        causes = [key for key in found if not any(other.startswith(f"{key}.") for other in found)]
        raise ConfigError(*(f"{where}{key}: {found[key]}" for key in causes)) from None


def _broken_references(case: Case, profile: Profile) -> Iterator[tuple[str, str]]:
    """Names that refer to nothing."""
    if not (agent := profile.agents.get(case.agent or profile.default_agent)):
        yield "agent", f"should be one of {', '.join(profile.agents)}"
        return
    for name in case.tools:
        if name not in agent.tools:
            yield f"tools.{name}", "is not one of the agent's tools"
        elif profile.is_built_in(name):
            yield f"tools.{name}", "is built in, so it gives its own answer and acts on nothing"
    seen: set[str] = set()
    for number, turn in enumerate(case.turns):
        for index, check in enumerate(turn.checks):
            key = f"turns.{number}.checks.{index}"
            for field, earlier in (("if_passed", check.if_passed), ("if_failed", check.if_failed)):
                if earlier and earlier not in seen:
                    yield f"{key}.{field}", f"{earlier} is not an earlier check"
            if check.id in seen:
                yield f"{key}.id", f"{check.id} is used twice"
            if isinstance(check, Calls | Claims) and check.tool not in agent.tools:
                yield f"{key}.tool", f"{check.tool} is not one of the agent's tools"
            if isinstance(check, Reports):
                for name in sorted(set(check.categories) - set(profile.reports.categories)):
                    yield f"{key}.categories", f"{name} is not in [reports.categories]"
            seen.add(check.id)
    if not seen:
        yield "turns", "needs at least one check"
