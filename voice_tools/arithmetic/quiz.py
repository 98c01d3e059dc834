"""Checking a quiz before it is shown: the right option is the one that equals the expression."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase
from typing import Literal

from voice_tools.arithmetic.answer import Statement, read_answer
from voice_tools.arithmetic.comparison import equals
from voice_tools.arithmetic.limits import MAX_OPTION_CHARACTERS, MAX_OPTIONS, CannotCheck, Unclear
from voice_tools.arithmetic.parser import Quantity
from voice_tools.arithmetic.problem import try_problem, worked
from voice_tools.arithmetic.tree import Number, is_literal
from voice_tools.arithmetic.vocabulary import Vocabulary, vocabulary_for


@dataclass(frozen=True)
class Quiz:
    question: str
    options: tuple[str, ...]
    correct_index: int
    expression: str | None
    verified: bool


@dataclass(frozen=True)
class QuizCheck:
    status: Literal["verified", "corrected", "unverified", "invalid"]
    reason: str = ""
    """For `invalid`: no_match, several_match or bad_index."""
    quiz: Quiz | None = None
    computation: str = ""


def check_quiz(
    question: str,
    options: Sequence[str],
    correct_index: int | None,
    expression: str | None,
    languages: Sequence[str],
) -> QuizCheck:
    vocabulary = vocabulary_for(languages)
    source, problem = _problem(question, expression, vocabulary)
    if problem and len(options) <= MAX_OPTIONS:
        quantities = [read_option(options, index, vocabulary) for index in range(len(options))]
        outcomes = [compare_option(quantity, problem) for quantity in quantities]
        if outcomes.count("equal") == 1 and any(quantity and quantity.unit for quantity in quantities):
            problem = in_unit_of(problem, quantities[outcomes.index("equal")])
            outcomes = [compare_option(quantity, problem) for quantity in quantities]
        computation = worked(problem, vocabulary)
        if outcomes.count("equal") > 1:
            return QuizCheck("invalid", "several_match", None, computation)
        if "equal" in outcomes:
            index = outcomes.index("equal")
            # The model's own choice is overruled only when it is known not to be the exact value.
            if not any(i == correct_index and o == "unclear" for i, o in enumerate(outcomes)):
                quiz = Quiz(question, tuple(options), index, source, verified=True)
                return QuizCheck(
                    "verified" if correct_index in (index, None) else "corrected", "", quiz, computation
                )
        elif set(outcomes) <= {"different"}:
            return QuizCheck("invalid", "no_match", None, computation)
    if correct_index is None or not 0 <= correct_index < len(options):
        return QuizCheck("invalid", "bad_index")
    return QuizCheck("unverified", quiz=Quiz(question, tuple(options), correct_index, expression, False))


def _problem(
    question: str, expression: str | None, vocabulary: Vocabulary
) -> tuple[str | None, Quantity | None]:
    """The pupil answers the question, so a plain one outranks an expression that contradicts it."""
    asked, stated = try_problem(question, vocabulary), try_problem(expression, vocabulary)
    if asked is None or (is_literal(asked.tree) and (stated or asked.unit or isinstance(asked.tree, Number))):
        return expression, stated
    if stated and any(reading.value == stated.value for reading in asked.readings):
        return expression, stated
    return question, asked


def read_option(options: Sequence[str], index: int, vocabulary: Vocabulary) -> Quantity | None:
    """An option's value, without its own label such as "A)" or "1."; None if it is not one value."""
    letter = ascii_lowercase[index]
    label = rf"\s*(?:\(?{letter} ?(?:[).:—]|[-–]\s)|{index + 1}[).]\s)"
    text = options[index]
    if len(text) > MAX_OPTION_CHARACTERS:
        return None
    if match := re.match(label, text, re.IGNORECASE):
        text = text[match.end() :]
    try:
        answer = read_answer(text, vocabulary)
    except (Unclear, CannotCheck):
        return None
    match answer.statements:
        case [Statement([quantity], None)] if answer.option is None:
            return quantity
    return None


def in_unit_of(problem: Quantity, right_option: Quantity | None) -> Quantity:
    """A bare expression is in the unit of the option that it matches."""
    return replace(problem, unit=right_option.unit) if right_option and not problem.unit else problem


def compare_option(
    option: Quantity | None, problem: Quantity
) -> Literal["equal", "different", "near", "unclear"]:
    if option is None:
        return "unclear"
    try:
        return "equal" if equals(option, problem) else "different"
    except Unclear as doubt:
        return "near" if doubt.reason == "rounded" else "unclear"
    except CannotCheck:
        return "unclear"
