"""Checking a quiz before it is shown: the right option is the one that equals the expression."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from griot.tutor.arithmetic.expressions.quantity import Quantity
from griot.tutor.arithmetic.judges.forms import FORMS, Form
from griot.tutor.arithmetic.judging import worked
from griot.tutor.arithmetic.options import compare_option, in_unit_of, read_option
from griot.tutor.arithmetic.problem import Problem, read_problem, try_problem
from griot.tutor.arithmetic.values.limits import MAX_OPTIONS, CannotCheck
from griot.tutor.arithmetic.values.tree import Number, is_literal
from griot.tutor.arithmetic.words.vocabulary import Vocabulary, vocabulary_for

_NOTED_FORM = re.compile(rf"(.*?)(?: \| form=({'|'.join(FORMS)}))?(?: \| places=(\d\d?))?", re.DOTALL)


@dataclass(frozen=True)
class Quiz:
    question: str
    options: tuple[str, ...]
    correct_index: int
    expression: str | None
    """Ends with the form if one was asked for: "30/36 | form=simplified". It is stored so."""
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
    *,
    form: str | None = None,
    places: int | None = None,
) -> QuizCheck:
    vocabulary = vocabulary_for(languages)
    try:
        source, problem = _problem(question, expression, vocabulary, Form.of(form, places))
    except CannotCheck:
        source, problem = None, None
    if problem and len(options) <= MAX_OPTIONS:
        outcomes = [compare_option(options, index, problem, vocabulary) for index in range(len(options))]
        if outcomes.count("equal") == 1:
            measured = in_unit_of(problem, read_option(options, outcomes.index("equal"), problem, vocabulary))
            if measured != problem:
                outcomes = [compare_option(options, i, measured, vocabulary) for i in range(len(options))]
        computation = worked(problem, vocabulary)
        if outcomes.count("equal") > 1:
            return QuizCheck("invalid", "several_match", None, computation)
        if "equal" in outcomes:
            index = outcomes.index("equal")
            # The model's own choice is overruled only when it is known not to be the exact value.
            if not any(i == correct_index and o == "unclear" for i, o in enumerate(outcomes)):
                quiz = Quiz(question, tuple(options), index, _noting(source, problem.form), verified=True)
                return QuizCheck(
                    "verified" if correct_index in (index, None) else "corrected", "", quiz, computation
                )
        elif set(outcomes) <= {"different"}:
            return QuizCheck("invalid", "no_match", None, computation)
    if correct_index is None or not 0 <= correct_index < len(options):
        return QuizCheck("invalid", "bad_index")
    return QuizCheck("unverified", quiz=Quiz(question, tuple(options), correct_index, expression, False))


def _noting(expression: str | None, form: Form) -> str:
    name = f" | form={form.name}" if form.name else ""
    return f"{expression}{name}" + ("" if form.places is None else f" | places={form.places}")


def problem_of(quiz: Quiz, vocabulary: Vocabulary, form: Form) -> Problem:
    """In the quiz's own form, unless another is given."""
    match = _NOTED_FORM.fullmatch(quiz.expression or "")
    assert match, "every text matches"
    expression, name, places = match.groups()
    return read_problem(
        expression, vocabulary, Form.of(name, int(places) if places else None) if form == Form() else form
    )


def _problem(
    question: str, expression: str | None, vocabulary: Vocabulary, form: Form
) -> tuple[str | None, Problem | None]:
    """The pupil answers the question, so a plain one outranks an expression that contradicts it."""
    asked, stated = try_problem(question, vocabulary, form), try_problem(expression, vocabulary, form)
    if asked is None:
        return expression, stated
    if stated and stated.form == Form():
        stated = replace(stated, form=asked.form)
    goal = asked.goal
    if not isinstance(goal, Quantity):
        return question, asked
    if is_literal(goal.tree) and (stated or goal.unit or isinstance(goal.tree, Number)):
        return expression, stated
    if stated and asked.letters and not (stated.letters and isinstance(stated.goal, Quantity)):
        return expression, stated  # "Calcule 2x + 3", where x was given earlier
    if (
        stated
        and isinstance(stated.goal, Quantity)
        and any(r.value == stated.goal.value for r in goal.readings)
    ):
        return expression, stated
    return question, asked
