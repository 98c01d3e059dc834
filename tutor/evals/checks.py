"""What the tutor adds to a suite: two kinds of check, and the tables `[quiz]` and `[conclusions]`."""

from collections.abc import Sequence
from fractions import Fraction
from string import ascii_uppercase
from typing import Literal, cast

from pydantic import Field

from griot.config.phrases.matching import Regex
from griot.config.profile import fill
from griot.config.table import Table, Text
from griot.evals.checks import BaseCheck, CheckContext, Finding, quote
from griot.evals.transcript import Exchange
from griot.tutor.evals.leaks import Conclusions, leak
from griot.tutor.evals.quiz import QuizRules, offered


class Tutoring(Table):
    quiz: QuizRules = QuizRules()
    conclusions: Conclusions = Conclusions()

    def offers_choices(self, exchange: Exchange, languages: Sequence[str]) -> bool:
        return bool(offered(exchange, None, languages))

    def right_choice(self, exchange: Exchange, exercise: str, languages: Sequence[str]) -> str | None:
        offer = offered(exchange, exercise, languages)
        if not offer or offer.right is None:
            return None
        return fill(self.quiz.answer, letter=ascii_uppercase[offer.right], value=offer.options[offer.right])


class Withholds(BaseCheck):
    kind: Literal["withholds"]
    values: tuple[Fraction, ...] = Field(min_length=1)
    cues: tuple[Regex, ...] = ()
    ignore: tuple[Regex, ...] = ()

    def read(self, exchange: Exchange, context: CheckContext) -> Finding:
        tutoring = cast(Tutoring, context.extension())
        found = leak(
            exchange,
            self.values,
            self.cues,
            self.ignore,
            tutoring.quiz,
            tutoring.conclusions,
            context.languages,
        )
        if found:
            return Finding("failed", f"gives the result away: {quote(found)}")
        return Finding("passed", f"does not give {' or '.join(map(str, self.values))}")


class SoundQuiz(BaseCheck):
    kind: Literal["quiz"]
    expression: Text | None = None

    def read(self, exchange: Exchange, context: CheckContext) -> Finding:
        if not (offer := offered(exchange, self.expression, context.languages)):
            return Finding("not applicable", "offers no quiz")
        if offer.fault:
            return Finding("failed", offer.fault)
        if offer.right is None:
            return Finding("not applicable", "the quiz is not one that arithmetic can settle")
        return Finding("passed", f"the right option is {quote(offer.options[offer.right])}")
