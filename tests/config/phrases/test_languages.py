"""Every shipped pattern has an example that it matches, and that its rule takes as the list says."""

import re

import pytest

from griot.config.phrases.matching import Phrases
from griot.config.review import Words, expanded, shipped_table
from griot.config.text import fold
from griot.tutor.review.wording import TutorWording

FILES = [file for folder in TutorWording.folders for file in sorted(folder.glob("*/*.toml"))]
COUNTING = ("any", "weak", "together")
CANCELLING = ("unless", "not_after", "ignore", "outweighed_by", "weak_after")
AS_WRITTEN = ("asks", "equals", "corrects", "concludes", "fillers", "links")
each_file = pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")


def table_of(file):
    table, classes = shipped_table(file), {}
    for name, members in table.pop("classes").items():
        classes[name] = f"(?:{'|'.join(expanded(members, classes))})"
    return expanded(table, classes)


def is_plain(entry):
    """Plain words are their own example."""
    return isinstance(entry, str) and re.fullmatch(r"[\w' -]+", entry)


def faults_of(entries, matches):
    for entry in entries:
        if isinstance(entry, dict):
            yield from (
                [] if matches(entry["match"], entry["example"]) else [f"not matched: {entry['example']}"]
            )
        elif not is_plain(entry):
            yield f"no example: {str(entry)[:80]}"


def phrase_matches(match, example):
    patterns = [match] if isinstance(match, str) else match
    return all(
        Phrases(any=[each]).find(example) or Phrases(any=[each]).find(fold(example)) for each in patterns
    )


@each_file
def test_every_pattern_compiles(file):
    """Start-up takes that on trust."""
    words = Words.model_validate(shipped_table(file))
    assert words.phrases or words.classes


@each_file
def test_every_pattern_matches_its_example(file):
    table, faults = table_of(file), []
    for name in AS_WRITTEN:
        faults += faults_of(table.get(name, ()), lambda match, text: re.search(rf"(?i)\b(?:{match})", text))
    for pattern, to in table.get("rewrites", {}).items():
        entry = to | {"match": pattern} if isinstance(to, dict) else pattern
        faults += faults_of([entry], lambda match, text: re.search(rf"(?i)\b(?:{match})", text))
    for phrases in table.get("phrases", {}).values():
        for name, entries in (phrases if isinstance(phrases, dict) else {"any": phrases}).items():
            faults += faults_of(entries, phrase_matches) if name in COUNTING + CANCELLING else ()
    assert faults == []


@each_file
def test_a_rule_finds_the_examples_that_count_and_not_those_that_cancel(file):
    wording, faults = TutorWording(["fr", "en"], Words()), []
    for topic, phrases in table_of(file).get("phrases", {}).items():
        for name, entries in (phrases if isinstance(phrases, dict) else {"any": phrases}).items():
            if name in COUNTING + CANCELLING and name != "weak_after":
                examples = [entry["example"] for entry in entries if isinstance(entry, dict)]
                faults += [
                    (name, each) for each in examples if bool(wording.find(topic, each)) != (name in COUNTING)
                ]
    assert faults == []


def test_a_text_is_searched_as_it_is_and_as_each_language_respells_it():
    english = Phrases(any=["you and me"], spellings={"u": "you", "n": "and"})
    both = english.joined(Phrases(any=["je n'ai pas peur"], spellings={"pa": "pas"}))
    assert both.find("U n me!") and both.find("Je n'ai pa peur") and not both.find("u n him")
