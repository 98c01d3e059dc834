import asyncio
import json
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Annotated

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from griot.notifications.figures.counts import Measure
from griot.notifications.reports.report import AnyText
from griot.notifications.storage.store import StoreError
from griot.tutor import arithmetic
from griot.tutor.computing import compute
from griot.tutor.tools.check_answer import QUIZ, Expression, Form, Places
from griot.voice_tools.runtime.definition import ToolCall, built_in
from griot.voice_tools.runtime.functions import tool
from griot.voice_tools.runtime.reply import Reply

_COUNTED: dict[str, list[Measure]] = {"verified": ["quizzes"], "corrected": ["quizzes", "corrections"]}
_SENTENCES = {
    "verified": "The quiz is verified. Present the question and the lettered options, without giving away "
    "the right one.",
    "corrected": "Your index was wrong and has been corrected: trust only the one returned. Present the "
    "question and the lettered options, without giving away the right one.",
    "unverified": "This quiz could not be checked by a calculation. Check the right option again yourself, "
    "then present the quiz without giving it away.",
    "no_match": "No option equals the result. Do not present this quiz: fix the options and call again.",
    "several_match": "Several options equal the result. Do not present this quiz: keep only one of them, or "
    "give the form that is asked for, and call again.",
    "bad_index": "The index is not that of an option: it counts from zero. Fix it and call again.",
}


def _list(value: object) -> object:
    """Some models send a list as a string of JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(value) if isinstance(value, str) else value
    return value


def _index(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """A letter is read as its index. Anything else unreadable is left for the computation to settle."""
    if isinstance(value, str) and (letter := value.strip().upper()) in list("ABCDE"):
        return "ABCDE".index(letter)
    with suppress(ValidationError):
        return validate(value)
    return None


class Arguments(BaseModel):
    question: AnyText = Field(description="The question as it will be put")
    options: Annotated[list[AnyText], Field(min_length=2, max_length=5), BeforeValidator(_list)] = Field(
        description="The choices in order, without their letters"
    )
    correct_index: Annotated[int | None, WrapValidator(_index)] = Field(
        None, description="The right choice's position, from 0"
    )
    expression: Expression = Field(
        "",
        description="The calculation, equation or polynomial that the right choice answers, if there is one",
    )
    form: Form = None
    places: Places = None


@built_in(default_sentences=_SENTENCES, needs_redis=False)
@tool
async def interactive_quiz(arguments: Arguments, call: ToolCall) -> Reply:
    """Checks a multiple-choice quiz before it is shown, and remembers it."""
    if not all(0 < len(option) <= 500 for option in arguments.options):
        return call.say("invalid", fields="options")
    check = await compute(
        partial(
            arithmetic.check_quiz,
            arguments.question[:2000],
            arguments.options,
            arguments.correct_index,
            arguments.expression[:2000] or None,
            call.profile.number_languages,
            form=arguments.form,
            places=arguments.places,
        )
    )
    if not check.quiz:
        return Reply("invalid", call.sentence(check.reason), {"reason": check.reason})
    data = {"correct_index": check.quiz.correct_index, "computation": check.computation or None}
    try:
        async with asyncio.timeout_at(call.started + call.tool.deadline - 0.2):
            await asyncio.gather(
                call.remember(QUIZ, json.dumps(asdict(check.quiz))),
                call.state.count(_COUNTED.get(check.status, []), call.context),
            )
    except (StoreError, TimeoutError):
        # The index is still right, but a later answer would be checked against an older quiz.
        return Reply("unavailable", call.sentence("unavailable"), data)
    return Reply(check.status, call.sentence(check.status), data)
