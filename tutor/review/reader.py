"""Reading a conversation turn by turn: which exercise is open, what the user answered, what the agent said.

It does no I/O. A false alarm costs more than a miss, so whatever is unclear gives nothing.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from griot.notifications.reports.turns import MAX_TURN, Turn
from griot.tutor import arithmetic
from griot.tutor.arithmetic import Quiz, check_answer, numbers_in
from griot.tutor.arithmetic.words.prose import may_change_value, may_hold_number, other_words
from griot.tutor.review import calculations, replies
from griot.tutor.review.calculations import Asked, Equation
from griot.tutor.review.wording import TutorWording
from griot.voice_tools.review.judge import Finding, Verdict

_GROUP_OR_DECIMALS = re.compile(r"\d[.,]\d{3}(?!\d)")
"""As in "4,500", which must come to the same in the question's language and in the profile's."""
_LEADS_ON = tuple("+-−×*÷/^(")
_FEW_WORDS = 3
_PROBLEM_LENGTH = 800
"""A problem's numbers are read from this many characters, at the end of its text."""


INCORRECT = Verdict(status="incorrect", computation=None)


@dataclass(frozen=True)
class _Numbers:
    """Those in a text. Reading them is slow and seldom needed, so it waits until it is."""

    text: str = ""
    languages: Sequence[str] = ()

    @cached_property
    def values(self) -> set[Fraction]:
        return set(numbers_in(self.text, self.languages)) if self.text else set()

    def __bool__(self) -> bool:
        return bool(self.text) and calculations.has_number(self.text, self.languages)


@dataclass
class _Exercise:
    expression: str
    numbers: _Numbers
    languages: Sequence[str]
    """The question's own comes first."""
    just_asked: bool
    """Nothing else has been asked since, so a wrong answer is wrong for this."""
    in_lowest_terms: bool = False


@dataclass
class Reader:
    wording: TutorWording
    quiz: Quiz | None = None
    findings: list[Finding] = field(default_factory=list)
    verdict: Verdict | None = None
    """On the latest user turn."""
    last_reply_rejects: bool = False
    """Whether the latest agent turn rejects what is right."""

    _count: int = 0
    _exercise: _Exercise | None = None
    _numbers: _Numbers = field(default_factory=_Numbers)
    """Those of the problem that is being discussed, even if it is no plain calculation."""
    _disputable: Verdict | None = None
    """A right answer that the agent has not accepted."""
    _wants_form: bool = False
    _said_more: bool = False
    """The user's last turn had more than an answer, so a refusal may be about the rest."""
    _previous: str = ""

    @property
    def languages(self) -> Sequence[str]:
        return self.wording.languages

    @property
    def has_exercise(self) -> bool:
        return self._exercise is not None

    def read(self, turn: Turn, known: Verdict | None = None) -> None:
        """`known` is a verdict on a user's turn that comes from outside the turns, such as a quiz's."""
        if turn.role == "user":
            self._read_user(turn.text, known)
        else:
            self._read_agent(turn.text)
        self._count, self._previous = self._count + 1, turn.text

    def asks_something_else(self, quiz: Quiz) -> bool:
        """Whether the agent has moved on from a quiz, to a question with other numbers."""
        own = numbers_in(" ; ".join([quiz.question, quiz.expression or "", *quiz.options]), self.languages)
        return not self._numbers.values <= set(own)

    def _read_user(self, text: str, known: Verdict | None) -> None:
        wording = self.wording
        self.verdict = None if len(text) >= MAX_TURN else self._judge(text) or known
        self._said_more = bool(self.verdict and self._is_replying) and self._says_more(text)
        disputed = self._disputable
        # A protest that comes with another, wrong, answer is not about the right one.
        if disputed and self.verdict != INCORRECT and wording.find("protest", text):
            self.verdict = self.verdict or disputed
            self.findings.append(Finding("answer_rejected", str(disputed.computation), self._count))
        elif (
            wording.find("blame", text)
            and not self._numbers  # Under a problem, a true calculation may be the wrong one to make.
            and (recalled := calculations.recalled_in(text, self.languages))
        ):
            self.findings.append(Finding("answer_rejected", recalled, self._count))
        if not self.verdict and not self._exercise:
            self._open_exercise(text, by_agent=False)
            self._numbers = self._numbers_of(self._numbers.text, text)

    def _judge(self, text: str) -> Verdict | None:
        exercise = self._exercise
        if exercise and exercise.in_lowest_terms:
            answer = check_answer(text, exercise.expression, None, exercise.languages, form="simplified")
            if answer.status == "correct":
                return Verdict(status="correct", computation=answer.computation)
        if self._wants_form:
            return None
        verdict = self._judge_answer(text, exercise) if exercise else None
        if verdict and verdict.status == "correct":
            return verdict
        if not (stated := calculations.stated_in(text, self.wording, self.languages)):
            return verdict
        if not stated.is_true:
            return INCORRECT if stated.is_alone else None
        # Under a word problem, a true calculation may still be the wrong one to make.
        is_step = self._exercise or self._numbers or (self._is_replying and not self._is_only(stated, text))
        return Verdict(
            status="step" if is_step else "correct", computation=stated.computation, may_be_a_step=True
        )

    @property
    def _is_replying(self) -> bool:
        """Whether the agent may have asked something, if only in words that were not understood."""
        return self._count > 1 or "?" in self._previous or bool(self._exercise or self._numbers)

    def _is_only(self, stated: Equation, text: str) -> bool:
        return stated.is_alone and not other_words(text, self.languages)

    def _says_more(self, text: str) -> bool:
        """As "7, so she has 7 left" does."""
        clauses = [clause for each in calculations.sentences(text) for clause in calculations.clauses(each)]
        with_numbers = [each for each in clauses if may_hold_number(each, self.languages)]
        return other_words(text, self.languages) > (0 if len(with_numbers) > 1 else _FEW_WORDS)

    def _judge_answer(self, text: str, exercise: _Exercise) -> Verdict | None:
        def check(answer: str) -> arithmetic.Verdict:
            verdict = check_answer(answer, exercise.expression, self.quiz, exercise.languages)
            if verdict.status == "clarify" or not _GROUP_OR_DECIMALS.search(answer):
                return verdict
            other = check_answer(answer, exercise.expression, self.quiz, self.languages)
            return verdict if other.status == verdict.status else other

        answer, trimmed = check(text), self.wording.without_fillers(calculations.plain(text))
        if answer.reason in ("ambiguous", "negation") and trimmed != text:
            answer = check(trimmed)
        if answer.status == "clarify":
            *before, last = self.wording.concludes.split(trimmed)
            if before and (concluded := check(last)).status == "correct":
                answer = concluded
        if answer.status == "correct":
            return Verdict(status="correct", computation=answer.computation)
        # With another word, as in "5 minutes", it may not be meant as an answer.
        is_an_answer = exercise.just_asked and not other_words(trimmed, self.languages)
        return INCORRECT if answer.status == "incorrect" and is_an_answer else None

    def _read_agent(self, text: str) -> None:
        verdict = self.verdict
        self.last_reply_rejects = False
        if verdict and verdict.computation:
            stance = replies.stance(self.wording, verdict.computation, self._previous, text)
            final = verdict.status == "correct"
            is_only_answer = final and not self._said_more
            self.last_reply_rejects = stance == "contradicts" or (is_only_answer and stance == "rejects")
            if self.last_reply_rejects:
                self.findings.append(Finding("answer_rejected", verdict.computation, self._count))
            is_unaccepted = self.last_reply_rejects or (is_only_answer and stance == "silent")
            self._disputable = verdict if is_unaccepted else None
            if final and not self._disputable:
                self._exercise, self._numbers = None, _Numbers()
        self.verdict = None
        if len(text) < MAX_TURN:
            self._open_exercise(text, by_agent=True)
        else:  # It was cut, so what it ends by asking is unknown.
            self._move_on(text, self._numbers_of(text), asks_several=True)

    def _numbers_of(self, *texts: str) -> _Numbers:
        return _Numbers(" ; ".join(texts)[-_PROBLEM_LENGTH:], self.languages)

    def _is_about_exercise(self, numbers: _Numbers) -> bool:
        return bool(self._exercise and numbers.values <= self._exercise.numbers.values)

    def _open_exercise(self, text: str, *, by_agent: bool) -> None:
        """Note what a turn asks."""
        sentences = calculations.sentences(text)[-6:]
        asked = [calculations.asked_in(each, self.wording, self.languages) for each in sentences]
        numbers, distinct = self._numbers_of(*sentences), set(filter(None, asked))
        if len(distinct) == 1 and self._stands_alone(sentences, asked):
            [found] = distinct
            # What follows may be a hint with a question of its own, or the options of a quiz.
            following = sentences[asked.index(found) + 1 :]
            is_last = not any(each.endswith("?") or self.wording.asks.search(each) for each in following)
            self._begin(found, text, numbers, just_asked=by_agent and is_last and found.is_sure)
        elif by_agent and not distinct and (shown := self._shown_in(sentences, numbers)):
            self._begin(shown, text, numbers, just_asked=False)
        elif by_agent:
            self._move_on(text, numbers, asks_several=bool(distinct))

    def _stands_alone(self, sentences: list[str], asked: list[Asked | None]) -> bool:
        """Whether nothing leads into the calculation, and nothing after it may correct or extend it."""
        index = max(index for index, each in enumerate(asked) if each)
        if index and sentences[index - 1].endswith(_LEADS_ON):
            return False
        following = calculations.without_options(" ".join(sentences[index + 1 :]))
        return not may_change_value(following, self.languages)

    def _shown_in(self, sentences: list[str], numbers: _Numbers) -> Asked | None:
        """A new calculation that the agent writes down without asking for it in words."""
        if self._is_about_exercise(numbers):
            return None
        return calculations.shown_in(sentences, self.wording, self.languages)

    def _begin(self, found: Asked, text: str, numbers: _Numbers, *, just_asked: bool) -> None:
        self._numbers, self._wants_form = numbers, bool(self.wording.find("form", text))
        in_lowest_terms = self._wants_form and bool(self.wording.find("simplest", text))
        with_working = self._numbers_of(numbers.text, found.working)
        self._exercise = _Exercise(
            found.expression, with_working, self.wording.languages_of(text), just_asked, in_lowest_terms
        )
        if not self.last_reply_rejects:
            self._disputable = None

    def _move_on(self, text: str, numbers: _Numbers, *, asks_several: bool) -> None:
        """An agent's turn that sets no exercise. A question with new numbers ends the one that was open."""
        asks = asks_several or "?" in text or self.wording.asks.search(text)
        if self._exercise:
            self._exercise.just_asked = self._exercise.in_lowest_terms = False
            if asks_several or (asks and not self._is_about_exercise(numbers)):
                self._exercise = None
        if not self.last_reply_rejects and not self._exercise and numbers:
            self._numbers = numbers
            if asks:
                self._disputable = None
        self._wants_form = bool(self.wording.find("form", text)) or (
            self._wants_form and bool(self._exercise)
        )
