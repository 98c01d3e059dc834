import json
from functools import partial
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from griot.notifications.reports.report import AnyText
from griot.tutor import arithmetic
from griot.tutor.computing import compute
from griot.voice_tools.review.judge import Memory
from griot.voice_tools.runtime.definition import ToolCall, built_in
from griot.voice_tools.runtime.functions import tool
from griot.voice_tools.runtime.reply import Reply

QUIZ = "quiz"
"""The name under which the latest quiz is remembered."""
_CHECK_YOURSELF = "Work it out yourself before judging, and if in doubt do not reject the answer."
_SENTENCES = {
    "correct": "The answer is right, and the calculation proves it. Say so clearly. If you had rejected it, "
    "admit your mistake.",
    "incorrect": "The answer is not right. Say so gently, without giving the result or the calculation, then "
    "ask about the first step.",
    "several_answers": "The pupil gave several answers. Do not judge: ask which one they choose.",
    "negation": "The pupil said what the answer is not. Do not judge: ask for their answer.",
    "ambiguous": "This can be read in several ways. Do not judge: ask what the pupil means, or call again "
    "with brackets in the expression.",
    "rounded": "The pupil gave an approximate value. Do not reject it: ask for the exact value, or call "
    "again with places if rounding was asked for.",
    "letter_value_mismatch": "The letter and the value do not go together. Do not judge: ask once which of "
    "the two the pupil chooses.",
    "unknown_option": "That letter is not one of the options. Do not judge: repeat the options and ask the "
    "pupil to choose one.",
    "no_answer": "The pupil has not given a result yet. Do not judge: ask what they find.",
    "form": "The value is right, but it is not in the form that was asked for. Do not reject it: say that "
    "the value is right, and ask for that form without giving it.",
    "incomplete": "What the pupil gave is right, but there is another solution. Do not reject it: ask them "
    "to look for the other one, without giving it.",
    "no_expression": "There is no quiz in progress. Call again with the expression to compute.",
    "not_arithmetic": f"The tool cannot check this. {_CHECK_YOURSELF}",
    "too_large": f"This is beyond the limits of the tool. {_CHECK_YOURSELF}",
    "undefined": "This expression has no value, as with a division by zero. Read the exercise again with the "
    "pupil, without rejecting their answer.",
    "unverified_quiz": f"This quiz could not be checked by a calculation. {_CHECK_YOURSELF}",
}


def _is_left_out(value: object) -> bool:
    """Some models write a word for an argument that they mean to leave out."""
    return isinstance(value, str) and value.strip().lower() in ("", "null", "none")


def _optional(value: object) -> object:
    if _is_left_out(value):
        return None
    return value.strip().lower() if isinstance(value, str) else value


Expression = Annotated[AnyText, BeforeValidator(lambda value: "" if _is_left_out(value) else value)]
Form = Annotated[
    arithmetic.FormName | None,
    BeforeValidator(_optional),
    Field(description="Only if the exercise asks for the result in this form"),
]
Places = Annotated[
    int | None,
    BeforeValidator(_optional),
    Field(description="Only if the exercise asks to round: the number of decimal places"),
]


class Arguments(BaseModel):
    answer: AnyText = Field(description="The answer exactly as the user said or typed it")
    expression: Expression = Field(
        "",
        description="The calculation, equation or polynomial that was asked; leave out for the latest quiz",
    )
    form: Form = None
    places: Places = None


def latest_quiz(memory: Memory) -> arithmetic.Quiz | None:
    if not (stored := memory.get(QUIZ)):
        return None
    fields = json.loads(stored)
    return arithmetic.Quiz(**fields | {"options": tuple(fields["options"])})


@built_in(default_sentences=_SENTENCES, needs_redis=False)
@tool
async def check_answer(arguments: Arguments, call: ToolCall) -> Reply:
    """Checks an answer to a calculation or to the latest quiz, exactly."""
    if not arguments.answer:
        return call.say("invalid", fields="answer")
    if not (arguments.expression or call.session):
        return call.say("unavailable")
    verdict = await compute(
        partial(
            arithmetic.check_answer,
            arguments.answer,
            arguments.expression or None,
            latest_quiz(call.session.memory if call.session else {}),
            call.profile.number_languages,
            form=arguments.form,
            places=arguments.places,
        )
    )
    data = {"computation": verdict.computation} if verdict.computation else {"reason": verdict.reason}
    return Reply(verdict.status, call.sentence(verdict.reason or verdict.status), data)
