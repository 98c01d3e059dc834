"""The arguments `form` and `places`, and algebra, through the routes of the two tutoring tools."""

import json

import pytest

from griot.tutor import arithmetic
from griot.tutor.tools.check_answer import check_answer
from griot.tutor.tools.interactive_quiz import interactive_quiz
from griot.voice_tools.runtime.definition import ToolCall


async def outcome(griot, **arguments):
    reply = (await griot.chat("check-answer", **arguments)).json()
    assert reply["message"]
    return reply.get("reason", reply["status"])


async def test_a_form_a_rounding_and_an_equation_are_checked(griot):
    for arguments, expected in [
        ({"answer": "9/12", "expression": "18/24", "form": "simplified"}, "form"),
        ({"answer": "3/4", "expression": "18/24", "form": " Simplified"}, "correct"),
        ({"answer": "3 mangues", "expression": "23 ÷ 5", "form": "remainder"}, "correct"),
        ({"answer": "0,71", "expression": "5/7", "places": "2"}, "correct"),
        ({"answer": "1", "expression": "5/7", "places": 0}, "correct"),
        ({"answer": "5", "expression": "x² = 25"}, "incomplete"),
        ({"answer": "1", "expression": "1", "places": 99}, "too_large"),
        ({"answer": "1", "expression": "1", "form": "roman"}, "invalid"),
        ({"answer": "1", "expression": "1", "places": "two"}, "invalid"),
    ]:
        assert await outcome(griot, **arguments) == expected, arguments


async def test_a_word_for_nothing_leaves_an_argument_out(griot):
    for nothing in ("null", "None", "", None):
        optional = dict.fromkeys(("expression", "form", "places"), nothing)
        quiz = {"question": "3 + 5 ?", "options": ["8", "9"], "correct_index": nothing}
        assert (await griot.chat("interactive-quiz", **quiz, **optional)).json()["status"] == "verified"
        assert await outcome(griot, answer="A", **optional) == "correct"


async def test_a_quiz_keeps_its_form_in_its_stored_fields(griot, monkeypatch):
    stored, remember = [], ToolCall.remember

    async def spy(call, name, value):
        stored.append(json.loads(value))
        await remember(call, name, value)

    monkeypatch.setattr(ToolCall, "remember", spy)
    quiz = {"question": "Irréductible ?", "options": ["9/12", "3/4"], "expression": "18/24"}
    reply = (await griot.chat("interactive-quiz", **quiz, correct_index=0, form="simplified")).json()
    assert (reply["status"], reply["correct_index"]) == ("corrected", 1)
    assert [await outcome(griot, answer=answer) for answer in ("A", "B", "6/8")] == [
        "form",
        "correct",
        "form",
    ]
    assert [set(fields) for fields in stored] == [
        {"question", "options", "correct_index", "expression", "verified"}
    ]


@pytest.mark.parametrize("tool", [check_answer, interactive_quiz])
def test_a_profile_need_not_give_any_sentence(tool):
    assert set(tool.sentences) <= tool.default_sentences.keys()


def test_every_reason_has_a_default_sentence():
    assert check_answer.default_sentences.keys() == {"correct", "incorrect", *arithmetic.REASONS}
