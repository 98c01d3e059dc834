"""Stems may only rule out a pattern that cannot match."""

import json
import random
import re

import pytest

from benchmarks.review import CORPUS
from griot.config.env import Env
from griot.config.phrases.matching import Phrases
from griot.config.phrases.stems import Stems
from griot.config.profile import load_profile
from griot.config.text import fold

WORDS = ["ab", "abc", "cab", "b", "ca", "abcabcabcabcab", "c a"]
ODD = ["(?<!b)", "ab?", "cab*", "bc+", "ab{0,2}", "ab+?", r"\x61b", r"\141", r"\(?", "[(|a]", "[]a)]", r"\|?"]


def pattern(rng, depth=0):
    def part():
        if depth > 1 or rng.random() < 0.5:
            return rng.choice([*WORDS, " ", r"\w", "[ab]", r"\b", "AB", ".", "[aa]", "[b]?", " ?", *ODD])
        inner = "|".join(pattern(rng, depth + 1) for _ in range(rng.randint(1, 3)))
        return rng.choice(["(?:{})", "({})", "(?:{})?", "(?:{}){{1,2}}", "(?!{})", "(?={})"]).format(inner)

    return "".join(part() for _ in range(rng.randint(1, 3)))


@pytest.mark.parametrize("seed", range(5))
def test_a_random_pattern_that_matches_is_never_ruled_out(seed):
    rng = random.Random(seed)
    bare = [pattern(rng) for _ in range(200)]
    phrases = [rf"\b(?:{pattern(rng)}|{pattern(rng)})\b" for _ in range(200)]
    patterns = {each: re.compile(each, re.IGNORECASE) for each in bare + phrases}
    stems, ruled_out = Stems((each,) for each in patterns), 0
    for _ in range(100):
        text = "".join(rng.choices([*WORDS, " ", " "], k=rng.randint(1, 6)))
        possible = set(stems.possible(text))
        assert {(each,) for each, compiled in patterns.items() if compiled.search(text)} <= possible, text
        ruled_out += len(patterns) - len(possible)
    assert ruled_out


@pytest.mark.parametrize(
    ("text", "is_possible"),
    [
        ("il me tape", True),
        ("tu frappes", True),
        ("il me frappe", True),
        ("meme etape", False),
        ("tu tapes", False),
    ],
)
def test_stems_keep_to_the_edges_of_words_and_to_their_own_branch(text, is_possible):
    assert bool(Stems([(r"\b(?:(me|nous) tap[ee]|frapp\w+)\b",)]).possible(text)) == is_possible


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"n(o)\1{2,20} stop", "noooo stop"),
        (r"\x61ie{1,10}", "aiee"),
        ("hurts(?#plural)? me", "hurt me"),
        ("hurt(?# or :( ) me", "hurt me"),
        ("KIZ", "kız"),
        ("Kız", "kiz"),
        ("aß?b", "ab"),
    ],
)
def test_a_profiles_unusual_pattern_still_finds_its_text(pattern, text):
    assert Phrases.model_validate({"any": [pattern]}).find(text) == text


@pytest.mark.parametrize("topic", ["distress", "complaint"])
def test_no_shipped_phrase_is_ruled_out_of_a_text_that_has_it(topic):
    phrases = load_profile(Env({})).wording.phrases[topic]
    patterns = {each: re.compile(each) for each in (*phrases.any, *phrases.weak)}
    rows = map(json.loads, (CORPUS / "tuning.jsonl").read_text().splitlines())
    stems, matched = Stems((each,) for each in patterns), 0
    for text in {fold(turn["content"]) for row in rows for turn in row["turns"] if turn["role"] == "user"}:
        matching = {(each,) for each, compiled in patterns.items() if compiled.search(text)}
        assert matching <= set(stems.possible(text)), text
        matched += bool(matching)
    assert matched > 50
