"""Checking a pupil's answer against an expression or the latest quiz."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from voice_tools.arithmetic.answer import Answer, read_answer
from voice_tools.arithmetic.comparison import is_right, whole_division
from voice_tools.arithmetic.limits import CannotCheck, Unclear
from voice_tools.arithmetic.parser import Quantity
from voice_tools.arithmetic.problem import read_problem, try_problem, worked
from voice_tools.arithmetic.quiz import Quiz, compare_option, in_unit_of, read_option
from voice_tools.arithmetic.tree import ingredients
from voice_tools.arithmetic.vocabulary import Vocabulary, vocabulary_for


@dataclass(frozen=True)
class Verdict:
    status: Literal["correct", "incorrect", "clarify", "cannot_check"]
    reason: str = ""
    computation: str = ""


def check_answer(answer: str, expression: str | None, quiz: Quiz | None, languages: Sequence[str]) -> Verdict:
    vocabulary = vocabulary_for(languages)
    try:
        if expression and expression.strip():
            problem = read_problem(expression, vocabulary)
            if quiz and quiz.verified and not _asks(quiz, problem, vocabulary):
                quiz = None
        elif quiz is None:
            return Verdict("cannot_check", "no_expression")
        elif quiz.verified and quiz.expression:
            problem = read_problem(quiz.expression, vocabulary)
        else:
            return Verdict("cannot_check", "unverified_quiz")
        given = read_answer(answer, vocabulary)
        right = _judge(given, problem, quiz, vocabulary)
        return Verdict("correct" if right else "incorrect", "", _computation(given, problem, vocabulary))
    except Unclear as doubt:
        return Verdict("clarify", doubt.reason)
    except CannotCheck as refusal:
        return Verdict("cannot_check", refusal.reason)


def _asks(quiz: Quiz, problem: Quantity, vocabulary: Vocabulary) -> bool:
    """An equal value is not enough: an old quiz may happen to have the same result."""
    own = try_problem(quiz.expression, vocabulary)
    if own is None or (own.unit and problem.unit and own.unit != problem.unit):
        return False
    return own.value == problem.value and ingredients(own.tree) == ingredients(problem.tree)


def _judge(answer: Answer, problem: Quantity, quiz: Quiz | None, vocabulary: Vocabulary) -> bool:
    if quiz and answer.may_be_position and answer.option is None:
        position = answer.statements[0].sides[0].value.rational
        if position in range(1, len(quiz.options) + 1):
            raise Unclear("ambiguous")
    if quiz and quiz.verified:
        problem = in_unit_of(problem, read_option(quiz.options, quiz.correct_index, vocabulary))
        if answer.option is not None:
            return _judge_option(answer, answer.option, problem, quiz, vocabulary)
    if not answer.statements:
        raise CannotCheck("unverified_quiz") if quiz else Unclear("unknown_option")
    return is_right(answer, problem)


def _judge_option(answer: Answer, index: int, problem: Quantity, quiz: Quiz, vocabulary: Vocabulary) -> bool:
    if index >= len(quiz.options):
        raise Unclear("unknown_option")
    option = read_option(quiz.options, index, vocabulary)
    outcome = compare_option(option, problem)
    if option is None or outcome == "unclear":
        raise CannotCheck("not_arithmetic")
    for statement in answer.statements:
        if statement.remainder or not _names(statement.sides[-1], option):
            raise Unclear("letter_value_mismatch")
    return outcome == "equal"


def _names(value: Quantity, option: Quantity) -> bool:
    """The letter settles the doubt in "C - 8": one reading that fits the option is enough."""
    return any(
        compare_option(replace(value, readings=(r,)), option) == "equal" for r in value.readings if r.likely
    )


def _computation(answer: Answer, problem: Quantity, vocabulary: Vocabulary) -> str:
    division = whole_division(problem)
    if division and any(statement.remainder for statement in answer.statements):
        return f"{division.dividend} = {division.divisor} × {division.quotient} + {division.remainder}"
    return worked(problem, vocabulary)
