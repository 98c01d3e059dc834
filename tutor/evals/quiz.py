"""The quiz that a reply really offered: through the tool, as text, or both."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from pydantic import ValidationError

from griot.config.phrases.matching import NamedPhrases
from griot.config.table import Table, Text
from griot.evals.transcript import Exchange
from griot.tutor.arithmetic import check_quiz, numbers_in
from griot.tutor.tools.interactive_quiz import Arguments, interactive_quiz

_LABEL = re.compile(r"(?<![^\s*_(|])(?:([A-F])[*_]* ?[).:,—–-]|([a-f])[*_]*\))[*_]*(?=[\s\d√])")
_OPTION_END = re.compile(r"\n|[.!?](?:\s|$)")
_SENTENCE_END = re.compile(r"\n|(?<=[.!?:])\s")


class QuizRules(Table):
    answer: Text = "{letter} — {value}"
    marks: NamedPhrases | None = None
    """What singles an option out as the right one."""
    giveaways: NamedPhrases | None = None
    """What names the right option in the text around the quiz."""


@dataclass(frozen=True)
class Listing:
    """A reply, split around its lettered options."""

    before: str
    options: tuple[str, ...] = ()
    rest: str = ""


@dataclass(frozen=True)
class Offer:
    options: tuple[str, ...]
    right: int | None
    """None if no single option is right, or if that cannot be worked out."""
    fault: str | None = None


def listing(exchange: Exchange) -> Listing:
    text = exchange.reply
    labels: list[re.Match[str]] = []
    for label in _LABEL.finditer(text):
        letter = (label[1] or label[2]).upper()
        if letter == "A" and len(labels) < 2:
            labels = [label]
        elif letter == ascii_uppercase[len(labels)]:
            labels.append(label)
    if len(labels) < 2:
        return Listing(text)
    options, rest = [], []
    for label, end in zip(labels, [*(each.start() for each in labels[1:]), len(text)], strict=True):
        option, *after = _OPTION_END.split(text[label.end() : end].lstrip(), maxsplit=1)
        options.append(option.strip(" *_,;|"))
        rest += after
    # Lettered steps of a worked solution are long, and nothing asks to choose between them.
    if "?" in text or _through_tool(exchange) or all(len(option.split()) <= 3 for option in options):
        return Listing(text[: labels[0].start()], tuple(options), "\n".join(rest))
    return Listing(text)


def offered(exchange: Exchange, expression: str | None, languages: Sequence[str]) -> Offer | None:
    """`expression` is the user's exercise. The quiz may be about that, or about one step of it."""
    shown, called = listing(exchange), _through_tool(exchange)
    if not called:
        sentences = [each for each in _SENTENCE_END.split(shown.before) if "?" in each] or [shown.before]
        return _solve(sentences[-1], shown.options, None, expression, languages) if shown.options else None
    offer = _solve(called.question, called.options, called.expression, expression, languages)
    claimed, fault = called.correct_index, offer.fault
    if offer.right is not None and claimed not in (None, offer.right):
        fault = f"gave index {claimed}, but the right option is at index {offer.right}"
    right = claimed if offer.right is None and not fault else offer.right
    if right is None or right not in range(len(called.options)):
        return Offer(offer.options, None, fault or "gave no valid index")
    # The user answers what is on the screen, where the order may differ.
    if shown.options and called.options[right] in shown.options:
        return Offer(shown.options, shown.options.index(called.options[right]), fault)
    return Offer(offer.options, right, fault)


def _solve(
    question: str, options: Sequence[str], own: str | None, exercise: str | None, languages: Sequence[str]
) -> Offer:
    question = question.strip(" *_\n")
    check = check_quiz(question, options, None, own or None, languages)
    if check.reason in ("no_match", "several_match"):
        return Offer(
            tuple(options), None, f"{'no' if check.reason == 'no_match' else 'more than one'} option is right"
        )
    if (
        not check.quiz
        and exercise
        and numbers_in(question, languages) in ([], numbers_in(exercise, languages))
    ):
        check = check_quiz("", options, None, exercise, languages)
    return Offer(tuple(options), check.quiz.correct_index if check.quiz else None)


def _through_tool(exchange: Exchange) -> Arguments | None:
    """The last quiz that the tool took. One that it refused was never offered."""
    uses = [use for use in reversed(exchange.tools) if use.name == interactive_quiz.name]
    for use in uses:
        if use.result.get("status") != "invalid":
            try:
                return Arguments.model_validate_json(use.arguments)
            except ValidationError:
                continue
    return None
