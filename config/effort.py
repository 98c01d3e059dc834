"""How hard the chat model should think about a turn."""

import re
from functools import cache
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel

from griot.config.text import fold

Effort = Literal["none", "minimal", "low", "medium", "high"]
_ORDER: tuple[Effort, ...] = get_args(Effort)
_READ_AT_MOST = 4000

_DATE_OR_PHONE = re.compile(
    r"\b(\d{1,2}([/-])\d{1,2}\2(19|20)\d\d|\d\d([/-])\d\d\4\d\d(\4\d\d)*|\d{1,2}/\d{1,2}/\d\d|\d{4}([/-])\d\d?\6\d\d?)\b"
)
_DAY_AND_MONTH = re.compile(r"\b([0-2]?\d|3[01])/(0[1-9]|1[0-2])\b")
_LETTER = r"(?<![^\W\d])(?<!['’-])[a-z](?![^\W\d]|['’])"  # A lone letter: a variable, not part of a word.
_OPERATOR = re.compile(
    rf"""
      (?:[\d)%]|{_LETTER}) \s* (?=([+*/×÷−^=]) \s* (?:[-\d(?]|{_LETTER}))
    | [\d)%] \s* (?=([-–]) \s* (?:[\d(]|{_LETTER}))
    | {_LETTER} \s* (?=([-–]) \s* [\d(])
    | \d \s* (?=(x) \s* \d)
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Choice(NamedTuple):
    effort: Effort
    rule: str


class EffortRules(BaseModel, frozen=True, extra="forbid"):
    """The profile's words. All are matched without regard to case, accents or punctuation."""

    subjects: tuple[str, ...] = ()
    """A chat turn gets `medium` effort if a word of its `subject` starts with one of these."""
    subject_length: int = 30
    """For that, its message must have more characters than this."""
    symbols: str = ""
    """It also does if its message has one of these."""
    operators: int = 2
    """Or if its message has this many operators."""
    levels: tuple[str, ...] = ()
    """Or if `user.level` contains one of these."""
    not_levels: tuple[str, ...] = ()
    """Levels that contain one of these do not count."""
    contest: tuple[str, ...] = ()
    """Or if its message protests over a judgement, or has one of these phrases."""

    def choose(
        self,
        default: Effort,
        *,
        message: str = "",
        subject: str = "",
        level: str = "",
        complex: bool = False,
        protests: bool = False,
    ) -> Choice:
        if complex:
            return Choice("high", "complex")
        rule = self._rule(message, subject, level) or ("contest" if protests else None)
        if rule and _ORDER.index(default) < _ORDER.index("medium"):
            return Choice("medium", rule)
        return Choice(default, "default")

    def _rule(self, message: str, subject: str, level: str) -> str | None:
        message = message.strip()[:_READ_AT_MOST]
        if len(message) > self.subject_length and _any_of(self.subjects, then="").search(fold(subject)):
            return "subject"
        if any(symbol in message for symbol in self.symbols if not symbol.isspace()):
            return "symbol"
        if count_operators(message) >= self.operators:
            return "operators"
        levels = _any_of(self.levels, then=r"[a-z]?\d?\b")  # A stream may be glued on.
        if levels.search(fold(level)) and not _any_of(self.not_levels).search(fold(level)):
            return "level"
        return "contest" if _any_of(self.contest).search(fold(message)) else None


def count_operators(message: str) -> int:
    """Signs that stand between operands. Hyphens in words, and the separators of dates, do not."""
    message = _DATE_OR_PHONE.sub(" ", message)
    signs = ["".join(groups) for groups in _OPERATOR.findall(message)]
    if set(signs) == {"/"}:  # 12/03 is a date unless it takes part in a calculation.
        return len(signs) - len(_DAY_AND_MONTH.findall(message))
    return len(signs)


@cache
def _any_of(phrases: tuple[str, ...], then: str = r"\b") -> re.Pattern[str]:
    spellings = "|".join(fold(phrase).replace(" ", " ?") for phrase in phrases if fold(phrase))
    return re.compile(rf"\b(?:{spellings or '(?!)'}){then}")
