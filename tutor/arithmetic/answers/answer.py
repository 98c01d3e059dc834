"""What a pupil's sentence commits to: an option's letter, values, or both.

Words are allowed by list, not refused by list. An unknown word is tolerated only where it cannot change
the value: in the subject of a verb ("Awa has 8"), after a counted thing ("8 mangoes today"), in a complement
("8 per child") or in a reason ("8 because roots come first").
"""

from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from griot.tutor.arithmetic.answers.appeals import without_appeals
from griot.tutor.arithmetic.answers.small_talk import is_small_talk
from griot.tutor.arithmetic.answers.statements import Statement, read_statements
from griot.tutor.arithmetic.answers.story import working_in_story
from griot.tutor.arithmetic.expressions.notation import read_tokens
from griot.tutor.arithmetic.values.limits import Unclear
from griot.tutor.arithmetic.values.tree import Number
from griot.tutor.arithmetic.words.language import Cue, Kind
from griot.tutor.arithmetic.words.numerals import Numeral
from griot.tutor.arithmetic.words.tokens import (
    EDGE,
    LETTERS,
    MATHS,
    Token,
    has_unknown_operator,
    kinds_of,
    token_at,
)
from griot.tutor.arithmetic.words.vocabulary import Vocabulary

VALUES = {Kind.NUMBER, Kind.SYMBOL, Kind.LETTER}
_VERBS = {Kind.EQUALS, Kind.REMAINDER}
_DOUBTS = {
    Kind.DOUBT,
    Kind.MODIFIER,
    Kind.PLUS_OR_MINUS,
    Kind.NO_SOLUTION,
    Kind.ASK,
    Kind.WHY,
    Kind.APPEAL,
    Kind.QUOTE,
}


@dataclass(frozen=True)
class Answer:
    option: int | None
    statements: list[Statement]
    may_be_position: bool
    """In "option 2" the number may be a rank instead of a value."""
    mentions_remainder: bool
    has_subject: bool
    """Whether it speaks of someone or something, as "Awa a 8 mangues" does."""
    concludes: bool
    """Whether its working ends a word problem, as in "donc elle a 40 + 30 = 70 pièces"."""


def answer_tokens(
    text: str, vocabulary: Vocabulary, letters: frozenset[str] = frozenset(), *, may_round: bool = False
) -> list[Token]:
    tokens = read_tokens(text, vocabulary, letters)
    if has_unknown_operator(tokens):
        raise Unclear("ambiguous")
    tokens = without_appeals(tokens, vocabulary)
    if may_round:
        return [replace(t, kind=Kind.EQUALS) if t.kind is Kind.APPROXIMATION else t for t in tokens]
    return tokens


def without_name(tokens: list[Token]) -> list[Token]:
    """Drop the letter of "T = 8"."""
    name = token_at(tokens, 0)
    is_name = len(name.text) == 1 and name.text.isalpha() and name.kind is not Kind.SYMBOL
    return tokens[1:] if is_name and token_at(tokens, 1).text == "=" else tokens


def read_answer(tokens: list[Token], vocabulary: Vocabulary) -> Answer:
    if token_at(tokens, 0).kind is not Kind.LETTER:
        tokens = without_name(tokens)
    tokens = _settle_conjunctions(_settle_letters(tokens, vocabulary), vocabulary)
    try:
        option, statements = _read_every_word(tokens, vocabulary)
    except Unclear:
        if (story := working_in_story(tokens, vocabulary)) is None:
            raise
        option, statements = None, [story]
    if option is None and len(statements) > 1 and (story := working_in_story(tokens, vocabulary)):
        statements = [story]
    opening = takewhile(lambda token: token.kind not in VALUES, tokens)
    has_subject = any(t.kind is Kind.UNKNOWN or vocabulary.has(Cue.SOMEONE, t.text) for t in opening)
    cues = {cue for cue in Cue for token in tokens if vocabulary.has(cue, token.text)}
    return Answer(
        option=option,
        statements=statements,
        may_be_position=any(a.kind is Kind.POINTER and b.kind is Kind.NUMBER for a, b in pairwise(tokens)),
        mentions_remainder=Kind.REMAINDER in kinds_of(tokens),
        has_subject=has_subject,
        concludes=has_subject and Cue.CONCLUSION in cues and not cues & {Cue.STEP, Cue.MYSELF},
    )


def _read_every_word(tokens: list[Token], vocabulary: Vocabulary) -> tuple[int | None, list[Statement]]:
    tokens = _without_articles(tokens, vocabulary)
    _require_commitment(tokens)
    _require_known_words(tokens, vocabulary)
    if is_small_talk(tokens, vocabulary):
        raise Unclear("ambiguous")
    letters = {token.text for token in tokens if token.kind is Kind.LETTER}
    if len(letters) > 1:
        raise Unclear("several_answers")
    return LETTERS.index(letters.pop()) if letters else None, read_statements(tokens)


def _settle_letters(tokens: list[Token], vocabulary: Vocabulary) -> list[Token]:
    """Tell the option A from the verb or article "a", and set a letter apart from its punctuation."""
    tokens = list(tokens)
    for index, token in enumerate(tokens):
        if token.kind is not Kind.LETTER:
            continue
        previous, following = token_at(tokens, index - 1), token_at(tokens, index + 1)
        announced = previous.kind is Kind.POINTER
        opens = announced or previous.kind is Kind.PAUSE
        if token.text in vocabulary.wordlike_letters:
            before_word = following.spoken and following.kind not in MATHS | {Kind.PAUSE, Kind.ALTERNATIVE}
            if (before_word and not announced) or (following.kind is Kind.NUMBER and not opens):
                tokens[index] = replace(token, kind=Kind.EQUALS)
                continue
        if previous.kind in MATHS - {Kind.OPEN, Kind.DASH}:
            tokens[index] = replace(token, kind=Kind.DOUBT)  # "5e", "2a"
            continue
        if previous.kind is Kind.OPEN and following.kind is Kind.CLOSE:
            tokens[index - 1] = replace(previous, kind=Kind.PAUSE)
        if following.kind is Kind.CLOSE or following.text == "—":
            tokens[index + 1] = replace(following, kind=Kind.PAUSE)
    return tokens


def _settle_conjunctions(tokens: list[Token], vocabulary: Vocabulary) -> list[Token]:
    """The word after the first number adds in "6 et 7 font 13" and in "7 kilos et demi"."""
    start = next((index for index, token in enumerate(tokens) if token.numeral), 0)
    index = start + 1 + (token_at(tokens, start + 1).kind is Kind.UNIT)
    first, second = token_at(tokens, start).numeral, token_at(tokens, index + 1).numeral
    if not (first and second and token_at(tokens, index).text in vocabulary.conjunctions):
        return tokens
    is_whole = first.number.places == 0 and first.number.value < 1000
    if is_whole and tokens[index - 1].unit and second.is_portion and second.number.value < 1:
        mixed = Numeral(second.end, Number(first.number.value + second.number.value, None))
        return [
            *tokens[:start],
            replace(tokens[start], numeral=mixed),
            tokens[index - 1],
            *tokens[index + 2 :],
        ]
    rest = [
        token.kind for token in tokens[index + 2 :] if token.kind not in (Kind.UNIT, Kind.FILLER, Kind.PAUSE)
    ]
    if rest[:2] == [Kind.EQUALS, Kind.NUMBER] and token_at(tokens, start - 1).kind not in MATHS:
        return [*tokens[:index], replace(tokens[index], kind=Kind.PLUS), *tokens[index + 1 :]]
    return tokens


def _without_articles(tokens: list[Token], vocabulary: Vocabulary) -> list[Token]:
    """Drop the article of "c'est un 8", and doubt the number in "une minute" or "le cahier est neuf"."""
    has_unknown_words = any(token.kind is Kind.UNKNOWN for token in tokens)
    kept = []
    for index, token in enumerate(tokens):
        previous, following = token_at(tokens, index - 1), token_at(tokens, index + 1)
        if token.numeral and token.text in vocabulary.homonyms and previous.kind not in MATHS:
            is_article = token.numeral.number.value == 1
            if is_article and previous.kind is Kind.EQUALS and following.text.isdigit():
                if token_at(tokens, index + 2).kind not in MATHS:
                    continue
            elif is_article and following.unit:
                is_counted = (
                    following.unit.dimension in vocabulary.nouns and previous.kind is not Kind.REMAINDER
                )
                if is_counted or following.unit.is_time or has_unknown_words:
                    token = replace(token, kind=Kind.DOUBT)
            elif has_unknown_words and following.kind not in MATHS:
                token = replace(token, kind=Kind.DOUBT)
        kept.append(token)
    return kept


def _require_commitment(tokens: list[Token]) -> None:
    kinds = {token.kind for token in tokens}
    if not kinds & VALUES:
        raise Unclear("no_answer")
    if kinds & {Kind.NEGATION, Kind.OBJECTION}:
        raise Unclear("negation")
    if Kind.ALTERNATIVE in kinds:
        raise Unclear("several_answers")
    if kinds & _DOUBTS:
        raise Unclear("ambiguous")
    if Kind.APPROXIMATION in kinds:
        raise Unclear("rounded")


def _require_known_words(tokens: list[Token], vocabulary: Vocabulary) -> None:
    unexplained = counted = has_value = False
    for previous, token in pairwise([EDGE, *tokens]):
        if token.kind is Kind.UNKNOWN:
            may_hedge = previous.kind is Kind.UNIT and vocabulary.is_misspelt(token.text)  # "8 kg environs"
            unexplained = unexplained or not counted or may_hedge
        elif token.kind is Kind.COMPLEMENT and not has_value:
            unexplained = True
        elif token.kind in _VERBS and not has_value:
            unexplained = False
        elif token.kind is Kind.UNIT or (token.kind in (Kind.BECAUSE, Kind.COMPLEMENT) and has_value):
            counted = True
        elif token.kind in VALUES:
            counted, has_value = False, True
    kinds = {token.kind for token in tokens}
    if unexplained or {Kind.LETTER, Kind.UNKNOWN} <= kinds:
        raise Unclear("ambiguous")
