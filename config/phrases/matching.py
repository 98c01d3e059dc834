"""Finding what a text says, clause by clause. The evals and the review of conversations share this."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from griot.config.phrases.stems import Group, Stems
from griot.config.table import Table, Text
from griot.config.text import fold, unaccented

_CLAUSE = re.compile(r"((?:[^.,;:!?…()—–\n]|(?<=\d)[.,](?=\d))+)([.,;:!?…()—–\n]*)")
_SENTENCE = re.compile(r"(?:[^.!?\n]|(?<=\d)\.(?=\d))+[.!?]*")
_WORD = re.compile(r"(\w+)")
_QUOTED = re.compile(r'«[^»\n]*»|“[^”\n]*”|"[^"\n]*"')
TESTED: dict[str, "Phrases"] = {}
"""The validation context of the shipped phrases. A test compiles those, so that start-up need not."""


def _compiles(pattern: str, info: ValidationInfo) -> str:
    try:
        if info.context is not TESTED:
            re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return pattern


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """It searches folded text, so only a pattern with a capital needs the slower search."""
    return re.compile(pattern, 0 if pattern == pattern.casefold() else re.IGNORECASE)


def _folded(pattern: str, info: ValidationInfo) -> str:
    """Spell a pattern as `fold` spells a reply, keeping its syntax."""
    plain = unaccented(pattern)
    return _compiles(r"\b(?:" + re.sub(r"['’]|-(?![^\[]*\])", " ", _compiles(plain, info)) + r")\b", info)


def _named(value: object, info: ValidationInfo) -> object:
    """A name stands for a table under `[phrases]`, and a list for `{ any = […] }`."""
    if isinstance(value, str):
        if value not in (known := info.context or {}):
            raise ValueError(f"{value} is not defined under [phrases] before this point")
        return known[value]
    return {"any": value} if isinstance(value, list) else value


def _without_example(value: object) -> object:
    """A pattern, or a set of them, may be written `{ match = …, example = "…" }`."""
    return value["match"] if isinstance(value, dict) and value.keys() == {"match", "example"} else value


def _in_a_list(value: object) -> object:
    return [value] if isinstance(value, dict) else value


Regex = Annotated[str, Field(min_length=1), AfterValidator(_compiles), BeforeValidator(_without_example)]
Phrase = Annotated[Text, AfterValidator(_folded), BeforeValidator(_without_example)]
PhraseSet = Annotated[tuple[Phrase, ...], Field(min_length=2), BeforeValidator(_without_example)]


class Phrases(Table):
    """Regular expressions, matched on whole words without regard to case, accents or punctuation."""

    any: tuple[Phrase, ...] = Field(min_length=1)
    together: tuple[PhraseSet, ...] = ()
    """Sets of phrases that count if the text has all of one set, in any of its clauses."""
    weak: tuple[Phrase, ...] = ()
    """These count only if the reply has nothing of `outweighed_by`."""
    outweighed_by: "NamedPhrases | None" = None
    weak_after: tuple[Phrase, ...] = ()
    """Nor do they count if the previous turn has one of these."""
    unless: tuple[Phrase, ...] = ()
    """What cancels every phrase, from anywhere in the text."""
    not_after: tuple[Phrase, ...] = ()
    """What cancels a phrase from earlier in its clause, such as a negation."""
    ignore: tuple[Phrase, ...] = ()
    """Idioms and the like, whose words are no part of any phrase."""
    asserted: bool = False
    """If so, questions and quotations do not count."""
    by_sentence: bool = False
    """If so, `unless` and `outweighed_by` reach only as far as their own sentence."""
    spellings: Annotated[tuple[dict[Text, Text], ...], BeforeValidator(_in_a_list)] = ()
    """Words as people type them, each with its usual spelling. A text is searched in both forms."""
    symbols: str = ""

    def find(self, text: str, previous: str = "") -> str | None:
        """A clause or symbol that counts, as it was written."""
        for form in self._forms(text):
            if possible := self._stems.possible(fold(form)):
                parts = _SENTENCE.findall(form) if self.by_sentence else [form]
                if (clause := next(self._saying(parts, possible, previous), None)) is not None:
                    return clause
        return next((c for c in self.symbols if c in text and unicodedata.category(c)[0] == "S"), None)

    def count(self, text: str) -> int:
        """How many of the phrases in `any` the text has."""
        clauses = [words for _, words in self._read(text)]
        return sum(any(self._says((phrase,), words) for words in clauses) for phrase in self.any)

    def joined(self, other: "Phrases") -> "Phrases":
        """The phrases of both. What cancels a phrase in one then cancels those of the other too."""
        lists = {name: own + getattr(other, name) for name, own in self if isinstance(own, tuple | str)}
        ours, theirs = self.outweighed_by, other.outweighed_by
        outweighed_by = ours.joined(theirs) if ours and theirs else ours or theirs
        flags: dict[str, Any] = {
            name: own or getattr(other, name) for name, own in self if isinstance(own, bool)
        }
        return Phrases.model_construct(None, **lists, **flags, outweighed_by=outweighed_by)

    @cached_property
    def _stems(self) -> Stems:
        return _indexed((*((phrase,) for phrase in (*self.any, *self.weak)), *self.together))

    @cached_property
    def _stems_of_idioms(self) -> Stems:
        return _indexed(tuple((idiom,) for idiom in self.ignore))

    def _forms(self, text: str) -> Iterator[str]:
        """Each language respells on its own: the English "n" for "and" must not spoil the French "n'ai"."""
        yield text
        for usual in self.spellings:
            if not usual.keys().isdisjoint(fold(text).split()):
                yield "".join(usual.get(part, part) for part in _WORD.split(unaccented(text).casefold()))

    def _saying(self, parts: list[str], possible: list[Group], previous: str) -> Iterator[str]:
        alone = [group[0] for group in possible if len(group) == 1]
        strong = [phrase for phrase in alone if phrase in self.any]
        weak = [phrase for phrase in alone if phrase in self.weak]
        read = [(part, self._read(part)) for part in parts]

        def saying(phrases: Sequence[str]) -> Iterator[tuple[str, str]]:
            for part, clauses in read:
                first = next((clause for clause, words in clauses if self._says(phrases, words)), None)
                if first is not None and not _has_any(self.unless, fold(part)):
                    yield part, first

        yield from (clause for _, clause in saying(strong))
        yield from (clause for part, clause in saying(weak) if not self._is_outweighed(part, previous))
        for phrases in possible:
            if len(phrases) > 1 and all(any(saying([phrase])) for phrase in phrases):
                yield from (clause for _, clause in saying(phrases[:1]))

    def _read(self, text: str) -> list[tuple[str, str]]:
        clauses = _clauses(text, self.asserted)
        for (idiom,) in self._stems_of_idioms.possible(fold(text)):
            clauses = [(clause, _compiled(idiom).sub("_", words)) for clause, words in clauses]
        return clauses

    def _says(self, phrases: Iterable[str], words: str) -> bool:
        matches = (match for phrase in phrases for match in _compiled(phrase).finditer(words))
        return any(not _has_any(self.not_after, words[: match.start()]) for match in matches)

    def _is_outweighed(self, text: str, previous: str) -> bool:
        if self.outweighed_by and self.outweighed_by.find(text):
            return True
        return _has_any(self.weak_after, fold(previous))


def _has_any(phrases: tuple[str, ...], words: str) -> bool:
    return any(_compiled(phrase).search(words) for phrase in phrases)


@lru_cache(maxsize=4)  # One turn is searched for several things in a row.
def _clauses(text: str, asserted: bool) -> list[tuple[str, str]]:
    """Each as it was written, and folded."""
    found = _CLAUSE.findall(_QUOTED.sub(" ", text) if asserted else text)
    return [(clause.strip(), fold(clause)) for clause, end in found if not (asserted and "?" in end)]


NamedPhrases = Annotated[Phrases, BeforeValidator(_named)]
Phrases.model_rebuild()


@lru_cache(maxsize=128)
def _indexed(groups: tuple[Group, ...]) -> Stems:
    """This takes a fifth of a second for distress, and a reloaded profile has the same phrases."""
    return Stems(groups)
