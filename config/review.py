"""The profile's `[review]` table, and the words that its rules look for."""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from griot.config.files import read_toml
from griot.config.phrases.matching import TESTED, NamedPhrases, Phrases, Regex
from griot.config.table import Count, Name, Seconds, Table, Text

Rule = Literal["answer_rejected", "complaint", "distress"]
Topic = Literal[
    "form",
    "simplest",
    "prompt",
    "aside",
    "blame",
    "protest",
    "rejection",
    "doubt",
    "sign",
    "denial",
    "acceptance",
    "complaint",
    "distress",
    "negation",
    "courtesy",
]

LANGUAGES = Path(__file__).parent / "phrases/languages"
_CLASS = re.compile(r"\{([a-z_]+)\}")


Replacement = Annotated[Text, BeforeValidator(lambda to: to.get("to") if isinstance(to, dict) else to)]
"""It may be written `{ to = …, example = "…" }`."""


class Words(Table):
    """One language's words, or those that a profile adds. The language files say what each is for."""

    asks: tuple[Regex, ...] = ()
    equals: tuple[Regex, ...] = ()
    corrects: tuple[Regex, ...] = ()
    concludes: tuple[Regex, ...] = ()
    fillers: tuple[Regex, ...] = ()
    links: tuple[Regex, ...] = ()
    rewrites: dict[Regex, Replacement] = {}
    classes: dict[str, tuple[Regex, ...]] = {}
    """Named lists, written `{name}` in the other patterns and in later classes."""
    phrases: dict[Topic, NamedPhrases] = {}

    @model_validator(mode="before")
    @classmethod
    def _expand_classes(cls, table: object) -> object:
        if not isinstance(table, dict) or not isinstance(classes := table.get("classes", {}), dict):
            return table
        known: dict[str, str] = {}
        for name, members in classes.items():
            if isinstance(members, list | tuple):
                known[name] = f"(?:{'|'.join(str(expanded(each, known)) for each in members)})"
        return expanded(table, known)

    @model_validator(mode="after")
    def _check_rewrites(self, info: ValidationInfo) -> Self:
        for pattern, symbols in self.rewrites.items() if info.context is not TESTED else ():
            try:
                re.sub(pattern, symbols, "")
            except (re.error, IndexError) as error:
                raise ValueError(f"{symbols} cannot replace its pattern: {error}") from None
        return self


def expanded(value: object, classes: dict[str, str]) -> object:
    if isinstance(value, dict):
        return {expanded(key, classes): expanded(each, classes) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [expanded(each, classes) for each in value]
    if not isinstance(value, str):
        return value
    if unknown := set(_CLASS.findall(value)) - set(classes):
        raise ValueError(f"{min(unknown)} is not defined under [classes] before this point")
    return _CLASS.sub(lambda name: classes[name[1]], value)


class ReviewSentences(Table):
    """What the model is told. `{computation}` is the checker's own text, never the user's."""

    correct: Text = (
        "Checked by calculation: the user's answer is right. {computation}. Say so, and do not reject it."
    )
    step: Text = (
        "Checked by calculation: what the user wrote is true. {computation}. "
        "It may be only a step, so confirm this calculation, and no more than that."
    )
    incorrect: Text = (
        "Checked by calculation: the user's answer is wrong. Guide them without giving the result."
    )
    retry: Text = (
        "Your last reply was not shown, because it rejects what is right: {computation}. "
        "Write it again, and confirm that this is right."
    )


class Review(Table):
    rules: tuple[Rule, ...] = ()
    """Any of `answer_rejected`, `complaint` and `distress`."""
    grace: Seconds = 45
    """How long a complaint in a chat waits for the model's own report."""
    per_hour: Count = 20
    """The most reports that each rule but `distress` files in an hour."""
    keep_chats: int = Field(0, ge=0, le=1000)
    """How many chats a day are kept to be read, up to 1,000."""
    category: Name = "answer_rejected"
    """The category of the reports of `answer_rejected`."""
    words: Words = Words()
    """More phrases, in the form of those in `config/phrases/languages`."""
    say: ReviewSentences = ReviewSentences()
    """What a tutor is told: `correct`, `step`, `incorrect` and `retry`."""
    sample: tuple[Text, ...] = ()
    """The turns that `griot dev --play incident` plays, starting with the agent's."""


class Wording:
    """The words of a profile's languages and its own, together. Distress is read in every language."""

    folders: tuple[Path, ...] = (LANGUAGES,)

    def __init__(self, languages: Sequence[str], own: Words) -> None:
        self.languages = languages
        self._own = own

    def find(self, topic: Topic, text: str, previous: str = "") -> str | None:
        """The first clause that says it. `previous` is the turn before."""
        return self.phrases[topic].find(text, previous) if topic in self.phrases else None

    @cached_property
    def phrases(self) -> dict[Topic, Phrases]:
        """Joined, since languages share words: the French "pas" must cancel the English "correct"."""
        joined: dict[Topic, Phrases] = {}
        for words in self._all:
            for topic, phrases in words.phrases.items():
                joined[topic] = joined[topic].joined(phrases) if topic in joined else phrases
        return joined

    @cached_property
    def _all(self) -> list[Words]:
        folders = (folder / code for code in self.languages for folder in self.folders)
        files = [file for folder in folders for file in sorted(folder.glob("*.toml"))]
        files += [LANGUAGES / code / "distress.toml" for code in shipped_languages()]
        return [self._own, *map(_shipped, dict.fromkeys(files))]


def shipped_languages() -> list[str]:
    return sorted(file.parent.name for file in LANGUAGES.glob("*/distress.toml"))


def shipped_table(file: Path) -> dict[str, Any]:
    """One of a language's files, with the classes that they share."""
    table = read_toml(file)
    shared = read_toml(LANGUAGES / file.parent.name / "classes.toml")
    return table | {"classes": shared["classes"] | table.get("classes", {})}


@cache
def _shipped(file: Path) -> Words:
    words = Words.model_validate(shipped_table(file), context=TESTED)
    return words.model_copy(update={"classes": {}})  # The patterns now hold them, and they are large.
