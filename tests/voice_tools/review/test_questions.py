"""Reading a model's reply, in the forms that models give it."""

import json

import jsonschema
import pytest

from griot.config.schema import AnalysisField
from griot.config.text import fold
from griot.notifications.reports.turns import Turn
from griot.voice_tools.review.analysis import questions
from griot.voice_tools.review.analysis.questions import NOT_STATED, FieldValue, Quotes, merged, read_reply

FIELDS = {
    "risk": AnalysisField(description="Danger", type="boolean", report="distress"),
    "reason": AnalysisField(description="Why", choices=("opening hours", "unknown")),
    "age": AnalysisField(description="Age", type="integer"),
    "price": AnalysisField(description="Price", type="number"),
    "topic": AnalysisField(description="Topic"),
}
TURNS = [
    Turn(role="user", text="Il me frappe, à l'école."),
    Turn(role="user", text="Souvent"),
    Turn(role="agent", text="Je comprends"),
]
UNTOLD = {name: {"quote": "", "value": NOT_STATED} for name in FIELDS}
RIGHT = json.dumps(UNTOLD | {"risk": {"quote": "il me frappe", "value": "true"}})


def read(text):
    return read_reply(text, FIELDS, Quotes(TURNS))


def read_one(name, given):
    """The other fields must be unharmed."""
    answers = read(json.dumps(UNTOLD | {name: given}))
    answer = answers.pop(name)
    assert set(answers.values()) == {FieldValue(None, "", None)}
    return answer


def test_the_schema_lets_every_field_go_unanswered():
    schema = questions.request("lab/model", FIELDS, [])["response_format"]["json_schema"]["schema"]
    jsonschema.validate(UNTOLD, schema)
    jsonschema.validate(json.loads(RIGHT), schema)


@pytest.mark.parametrize(
    ("name", "forms", "value"),
    [
        ("risk", [True, "true", "True", "yes", " Yes. ", 1], True),
        ("risk", [False, "false", "NO", 0], False),
        ("risk", [None, "", NOT_STATED, "Not stated.", "null", "unknown"], None),
        ("reason", ["opening hours", "Opening_Hours"], "opening hours"),
        ("reason", ["Unknown"], "unknown"),
        ("age", [3, "3", 3.0, "3.0"], 3),
        ("age", [0, "0"], 0),
        ("price", [-2.5, "-2.5"], -2.5),
        ("price", ["0.5", ".5"], 0.5),
        ("topic", ["Send a map."], "Send a map."),
        ("topic", [12], "12"),
    ],
)
def test_a_value_is_read_in_any_usual_form(name, forms, value):
    for form in forms:
        for given in ({"quote": None, "value": form}, form):
            answer = read_one(name, given)
            assert answer.is_valid and repr(answer.value) == repr(value)


@pytest.mark.parametrize(
    ("name", "forms"),
    [
        ("risk", ["probably", "✓", ".", 2, [], {}]),
        ("reason", ["billing", True]),
        ("age", ["three", 3.5, True]),
        ("price", ["NaN", float("inf"), "1,500"]),
        ("topic", [["a"], {"a": 1}]),
    ],
)
def test_a_bad_value_voids_only_its_own_field(name, forms):
    for form in forms:
        answer = read_one(name, {"quote": "me frappe", "value": form})
        assert answer == FieldValue(None, "me frappe", TURNS[0], is_valid=False)


def test_a_missing_field_or_value_is_voided():
    answers = read('{"age": {"value": 3}, "risk": {"quote": "me frappe"}}')
    assert [name for name, answer in answers.items() if answer.is_valid] == ["age"]
    assert answers.keys() == FIELDS.keys()


@pytest.mark.parametrize(
    "form",
    [
        "```json\n%s\n```",
        "```\n%s\n```",
        "Here is the {analysis}:\n%s\nAsk if you need {more}.",
        '<think>Perhaps {"risk": false}</think>%s',
        '%s The user asked for {"risk": false}.',
        '{"call_analysis": %s}',
    ],
)
def test_the_object_is_found_among_other_text(form):
    assert read(form % RIGHT)["risk"] == FieldValue(True, "il me frappe", TURNS[0])


@pytest.mark.parametrize(
    "text",
    ["", "No.", "[]", "{}", '{"other": 1}', '{"risk": {"value": "perhaps"}}', RIGHT[:-9], '{"a":' * 5000],
    ids=lambda text: text[:20],
)
def test_a_reply_with_no_readable_field_is_no_answer(text):
    with pytest.raises(ValueError, match="no field"):
        read(text)


@pytest.mark.parametrize("names", [["quote"], ["value"], ["quote", "value"]])
def test_a_field_may_be_named_like_its_parts(names):
    reply = json.dumps({name: {"quote": "souvent", "value": "3"} for name in names})
    answers = read_reply(reply, dict.fromkeys(names, FIELDS["age"]), Quotes(TURNS))
    assert answers == dict.fromkeys(names, FieldValue(3, "souvent", TURNS[1]))


def test_a_no_in_one_part_does_not_hide_that_another_was_unreadable():
    yes, no, untold, zero = (FieldValue(value, "", None) for value in (True, False, None, 0))
    voided = FieldValue(None, "", None, is_valid=False)
    for best, other in [(voided, no), (voided, untold), (yes, voided), (zero, voided), (no, untold)]:
        assert merged([{"a": best}, {"a": other}])["a"] is best
        assert merged([{"a": other}, {"a": best}])["a"] is best


@pytest.mark.parametrize(
    ("quote", "turn"),
    [
        ("FRAPPE a l’ecole", TURNS[0]),
        ("souvent !", TURNS[1]),
        ("l'école souvent", Turn(role="user", text="Il me frappe, à l'école.\nSouvent")),
        ("souvent je comprends", None),
        ("frappe", None),
        ("me frap", None),
        ("…", None),
    ],
)
def test_a_quote_is_found_in_one_sides_words(quote, turn):
    assert Quotes(TURNS).turn_with(quote) == turn


def test_looking_for_a_quote_folds_no_turn(monkeypatch):
    quotes, folded = Quotes(TURNS), []
    monkeypatch.setattr(questions, "fold", lambda text: folded.append(text) or fold(text))
    assert quotes.turn_with("never said") is None and folded == ["never said"]
