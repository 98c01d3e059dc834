"""An unknown symbol between numbers may be an operator, so neither side of it is judged alone."""

import random
import unicodedata

import pytest

from benchmarks.review import wording
from griot.config.env import Env
from griot.config.profile import load_profile
from griot.notifications.reports.turns import Turn
from griot.tutor.arithmetic import check_answer, check_quiz
from griot.tutor.review.reader import Reader

LANGUAGES = ("fr", "en")
KNOWN = "+−➕＋➖×✕✖⋅∙∗⁄∕÷➗^=∈√∛±∅⌀□☐▢⬜$€£₦¢°⁺⁻"
UNKNOWN = [c for c in map(chr, range(0x20000)) if unicodedata.category(c)[0] == "S" and c not in KNOWN]
AWKWARD = ["❌", "`", "🟰", "→", "★", "⊕", "👩‍🏫", "👍🏽", "🇸🇳", "🍎 🍎"]
PAIRS = [("12", "4"), ("4", "4"), ("12", "400"), ("vingt", "deux"), ("(10 + 2)", "(3 + 1)"), ("12", "-4")]


@pytest.fixture(scope="module")
def reviewed():
    words = wording(load_profile(Env({})))

    def status(question, answer):
        reader = Reader(words)
        reader.read(Turn(role="agent", text=question))
        reader.read(Turn(role="user", text=answer))
        return reader.verdict and reader.verdict.status

    return status


@pytest.mark.parametrize("seed", range(4))
def test_an_unknown_symbol_between_numbers_gives_no_verdict(reviewed, seed):
    rng = random.Random(seed)
    for symbol in [*rng.sample(UNKNOWN, 40), *AWKWARD]:
        left, right = rng.choice(PAIRS)
        sign = rng.choice(["", " "]) + symbol + rng.choice(["", "\ufe0f", "\ufe0e"]) + rng.choice(["", " "])
        text = f"{left}{sign}{right} + 1"
        for question in (f"Combien font {text} ?", f"{text} = ?", f"À toi avec {text}."):
            assert [reviewed(question, answer) for answer in ("4", "5")] == [None, None], question
        for answer in (text, f"{text} = 5"):
            assert reviewed("Combien font 1 + 1 ?", answer) is None, answer
        assert check_answer("4", text, None, LANGUAGES).status == "cannot_check", text
        assert check_quiz(f"Combien font {text} ?", ["4", "5"], 0, text, LANGUAGES).status == "unverified"
        for answer in (text, f"{text} = 5", f"donc elle a {text} = 5 pièces", f"x = {text}"):
            for expression in ("1 + 1", "2 + 3", "2x = 4"):
                assert check_answer(answer, expression, None, LANGUAGES).status == "clarify", answer


@pytest.mark.parametrize("sum_", ["12➗4 + 1", "12 ➗️ 4 + 1", "2✖️2", "1 ➕ 3", "➖1 + 5", "5➖1"])
def test_an_emoji_operator_is_read(reviewed, sum_):
    assert [reviewed(f"Combien font {sum_} ?", answer) for answer in ("4", "7")] == ["correct", "incorrect"]


@pytest.mark.parametrize(
    "question",
    ["👉 3 + 5 ?", "Bravo ! 🎉 Combien font 3 + 5 🤔 ?", "Oui 🎉 Calcule : ✏️ **3 + 5** 😊😊", "`3 + 5` ?"],
)
@pytest.mark.parametrize("answer", ["8 😊", "🤔 8", "`8`"])
def test_decoration_changes_nothing(reviewed, question, answer):
    assert reviewed(question, answer) == "correct"


@pytest.mark.parametrize("price", ["12€50", "12$50", "1 $250"])
def test_a_currency_sign_does_not_join_two_numbers(reviewed, price):
    assert check_answer(price, "1250", None, LANGUAGES).status != "correct"
    assert reviewed("Combien font 1000 + 250 ?", price) != "correct"


def test_a_price_with_its_sign_in_the_middle_is_not_rejected():
    assert check_answer("12€50", "10 € + 2,5 €", None, LANGUAGES).status != "incorrect"
