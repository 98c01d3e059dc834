"""From atoms to tokens: each number, symbol and phrase is given its role in the sentence."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from griot.tutor.arithmetic.values.exact import PI
from griot.tutor.arithmetic.values.limits import MAX_DIGITS
from griot.tutor.arithmetic.values.units import TIMES, Unit
from griot.tutor.arithmetic.words.language import Kind
from griot.tutor.arithmetic.words.numerals import Numeral, read_numeral
from griot.tutor.arithmetic.words.spelling import Atom
from griot.tutor.arithmetic.words.vocabulary import Vocabulary

LETTERS = tuple("abcde")
BLANK_MARKS = {"?", "…", "_", "."}
PREFIXES = {Kind.ROOT, Kind.CUBE_ROOT, Kind.SQUARE_OF, Kind.CUBE_OF, Kind.FRACTION}
OPERAND_STARTS = PREFIXES | {Kind.NUMBER, Kind.SYMBOL, Kind.OPEN}
OPERAND_ENDS = {Kind.NUMBER, Kind.SYMBOL, Kind.UNIT, Kind.CLOSE, Kind.PERCENT, Kind.SQUARED, Kind.CUBED}
OPERATORS = {Kind.PLUS, Kind.MINUS, Kind.DASH, Kind.TIMES, Kind.OF, Kind.DIVIDE, Kind.OVER, Kind.POWER}
MATHS = OPERAND_STARTS | OPERAND_ENDS | OPERATORS | {Kind.GCD, Kind.LCM}

_SYMBOLS = {
    "+": Kind.PLUS,
    "-": Kind.MINUS,
    "—": Kind.DASH,
    "*": Kind.TIMES,
    "x": Kind.TIMES,
    "÷": Kind.DIVIDE,
    ":": Kind.DIVIDE,
    "/": Kind.OVER,
    "^": Kind.POWER,
    "%": Kind.PERCENT,
    "√": Kind.ROOT,
    "∛": Kind.CUBE_ROOT,
    "⅟": Kind.FRACTION,
    "(": Kind.OPEN,
    ")": Kind.CLOSE,
    "=": Kind.EQUALS,
    "±": Kind.PLUS_OR_MINUS,
    "∅": Kind.NO_SOLUTION,
    PI: Kind.SYMBOL,
    **dict.fromkeys("≠❌👎", Kind.NEGATION),
    **dict.fromkeys("≈≃~", Kind.APPROXIMATION),
    **dict.fromkeys(".,;?!…", Kind.PAUSE),
}


@dataclass(frozen=True)
class Token:
    kind: Kind
    text: str = ""
    spaced: bool = True
    numeral: Numeral | None = None
    unit: Unit | None = None

    @property
    def spoken(self) -> bool:
        """Speech has no brackets, so operations in words group less firmly than symbols."""
        return self.text[:1].isalpha() and self.text != "x" and self.kind is not Kind.SYMBOL


EDGE = Token(Kind.PAUSE)


def token_at(tokens: Sequence[Token], index: int) -> Token:
    return tokens[index] if 0 <= index < len(tokens) else EDGE


def kinds_of(tokens: Sequence[Token]) -> set[Kind]:
    return {token.kind for token in tokens}


def has_unknown_operator(tokens: Sequence[Token]) -> bool:
    """Whether a symbol with no known meaning stands between numbers, as in "12 ★ 4"."""
    has_value = False
    for token, following in pairwise(tokens):
        is_unknown = token.kind in (Kind.PAUSE, Kind.DOUBT) and token.text not in _SYMBOLS
        if has_value and is_unknown and not token.text[:1].isalnum() and following.kind in MATHS:
            return True
        has_value |= token.kind in (Kind.NUMBER, Kind.SYMBOL)
    return False


def tokenize(
    source: list[Atom], vocabulary: Vocabulary, letters: frozenset[str] = frozenset()
) -> list[Token]:
    """`letters` stand for numbers, whatever else they could mean."""
    source = _with_letters_apart(source, letters, vocabulary)
    tokens: list[Token] = []
    start = 0
    while start < len(source):
        follows_hyphen = source[start].follows_hyphen
        token, start = _read(source, start, tokens, vocabulary, letters)
        if follows_hyphen and tokens and Kind.SYMBOL in (token.kind, tokens[-1].kind):  # "3x-y"
            tokens.append(Token(Kind.MINUS, "-", spaced=False))
        if token.kind in (Kind.GCD, Kind.LCM):
            _separate_arguments(source, start)
        if token.kind is Kind.UNIT and tokens[-1].kind is Kind.OF:
            tokens.pop()
        tokens.append(token)
    settled: list[Token] = []
    for index, token in enumerate(tokens):
        following = token_at(tokens, index + 1)
        is_article = token.kind in (Kind.POINTER, Kind.FILLER) and following.kind in OPERAND_STARTS
        if is_article and settled and settled[-1].kind in OPERATORS - {Kind.DASH}:
            continue
        kind = _in_context(token, settled, following, token_at(tokens, index + 2))
        if kind is not token.kind:
            token = replace(token, kind=kind, unit=TIMES if kind is Kind.UNIT else None)
        settled.append(token)
    return settled


def _with_letters_apart(source: list[Atom], letters: frozenset[str], vocabulary: Vocabulary) -> list[Atom]:
    apart: list[Atom] = []
    for index, atom in enumerate(source):
        is_product = atom.text not in letters and 1 < len(set(atom.text) & letters) == len(atom.written)
        if is_product and atom.written.isascii() and not vocabulary.phrases.match(source, index):  # "xy"
            apart.append(atom._replace(text=atom.text[0], written=atom.text[0]))
            apart += [Atom(letter, letter, False) for letter in atom.text[1:]]
        else:
            apart.append(atom)
    return apart


def _separate_arguments(source: list[Atom], start: int) -> None:
    """The comma of "gcd(12,18)" is no decimal mark."""
    written = "".join(" " * atom.spaced + atom.text for atom in source[start : start + 20])
    if match := re.match(r" ?\([1-9]\d*(,[1-9]\d*)+\)", written):
        for index in range(start + 2, start + 2 * match[0].count(",") + 1, 2):
            source[index] = Atom(";", ";", False)


def _read(
    source: list[Atom], start: int, before: list[Token], vocabulary: Vocabulary, letters: frozenset[str]
) -> tuple[Token, int]:
    atom = source[start]
    previous = token_at(before, len(before) - 1)
    if previous.kind is Kind.OF:
        previous = token_at(before, len(before) - 2)
    follows_number = previous.kind in (Kind.NUMBER, Kind.CLOSE) or previous.text == PI
    counts = follows_number and not atom.written.endswith("'")

    def token(kind: Kind, end: int, numeral: Numeral | None = None, unit: Unit | None = None) -> Token:
        return Token(kind, " ".join(a.text for a in source[start:end]), atom.spaced, numeral, unit)

    phrase = vocabulary.phrases.match(source, start)
    phrase_end = phrase[1] if phrase else start
    if atom.written.lower() in letters and phrase_end <= start + 1:
        return token(Kind.SYMBOL, start + 1), start + 1
    if phrase and phrase[0] is Kind.SYMBOL:
        return Token(Kind.SYMBOL, PI, atom.spaced), phrase_end
    if (
        (counts or _ends_with_blank(before))
        and (unit := vocabulary.units.match(source, start))
        and unit[1] >= phrase_end
    ):
        return token(Kind.UNIT, unit[1], unit=unit[0]), unit[1]
    if (numeral := read_numeral(source, start, vocabulary)) and numeral.end >= phrase_end:
        return token(Kind.NUMBER, numeral.end, numeral), numeral.end
    letter = vocabulary.letter_names.get(atom.written.lower(), atom.written.lower())
    if letter in LETTERS and phrase_end <= start + 1:
        return Token(Kind.LETTER, letter, atom.spaced), start + 1
    if phrase:
        return token(phrase[0], phrase_end), phrase_end
    after_digits = source[start - 1].is_digits and atom.spaced
    is_word = counts and atom.text.isalpha()
    if is_word and (noun := vocabulary.counted_noun(atom.text, after_digits=after_digits)):
        return token(Kind.UNIT, start + 1, unit=noun), start + 1
    return token(_lone_atom(atom, vocabulary), start + 1), start + 1


def _ends_with_blank(tokens: list[Token]) -> bool:
    """As "2 m = ?" does, before its "cm"."""
    last = next((token for token in reversed(tokens) if token.text not in BLANK_MARKS), EDGE)
    return last.text == "=" and last is not tokens[-1]


def _lone_atom(atom: Atom, vocabulary: Vocabulary) -> Kind:
    if atom.text in _SYMBOLS:
        return _SYMBOLS[atom.text]
    if atom.is_digits and len(atom.text) > MAX_DIGITS:
        return Kind.HUGE
    if atom.text.isascii() and atom.text.isalpha():
        return Kind.MODIFIER if vocabulary.is_number_word(atom.text) else Kind.UNKNOWN
    is_emoji = unicodedata.category(atom.written[0]) in ("So", "Sk") and atom.written[0] >= "☀"
    return Kind.PAUSE if is_emoji else Kind.DOUBT


@dataclass(frozen=True)
class _Context:
    """The tokens around one token. Those `before` it already have their final roles."""

    before: list[Token]
    following: Token
    after: Token

    @property
    def previous(self) -> Token:
        return token_at(self.before, len(self.before) - 1)

    @property
    def follows_operand(self) -> bool:
        return self.previous.kind in OPERAND_ENDS

    @property
    def precedes_operand(self) -> bool:
        return self.following.kind in OPERAND_STARTS


def _in_context(token: Token, before: list[Token], following: Token, after: Token) -> Kind:
    """Decide between the roles of a symbol or word that has several."""
    rule = _RULES_BY_TEXT.get(token.text) or _RULES_BY_KIND.get(token.kind)
    return rule(token, _Context(before, following, after)) if rule else token.kind


def _colon_role(token: Token, context: _Context) -> Kind:
    """A division in "12 : 4", a pause in "answer: 3", and perhaps the time in "12:30"."""
    has_divisor = context.precedes_operand or context.following.kind is Kind.MINUS
    if not (context.follows_operand and has_divisor):
        return Kind.PAUSE
    is_clock = re.fullmatch(r"([01]?\d|2[0-4]):[0-5]\d", f"{context.previous.text}:{context.following.text}")
    return Kind.DOUBT if is_clock and not token.spaced else Kind.DIVIDE


def _x_role(token: Token, context: _Context) -> Kind:
    """A letter of the problem may still multiply, and a sign of multiplication may be a letter."""
    following = context.following
    if token.kind is Kind.SYMBOL:
        if context.follows_operand and context.precedes_operand and token.spaced and following.spaced:
            return Kind.TIMES if following.kind is Kind.NUMBER else Kind.DOUBT  # "2 x 3", "2 x (x + 1)"
    elif following.kind in (Kind.PLUS, Kind.MINUS) and (context.after.spaced or not token.spaced):
        return Kind.DOUBT  # "2x - 3" is algebra
    return token.kind


def _comma_role(token: Token, context: _Context) -> Kind:
    """The comma of ",5" may be a decimal mark."""
    hugs_number = context.following.kind is Kind.NUMBER and not context.following.spaced
    starts_word = token.spaced or not context.before
    return Kind.DOUBT if hugs_number and starts_word else token.kind


def _hyphen_role(token: Token, context: _Context) -> Kind:
    """A minus in "answer -8", and perhaps mere punctuation in "answer - 8"."""
    previous = context.previous
    if not context.before or previous.kind in MATHS:
        return token.kind
    hugs_number = not context.following.spaced and (token.spaced or not previous.spoken)
    return Kind.MINUS if hugs_number or previous.text in ("=", ":") else Kind.DASH


def _times_role(token: Token, context: _Context) -> Kind:
    """A unit in "3 fois" and "3 fois par jour", and an everyday word in "la prochaine fois"."""
    numeral = context.previous.numeral
    follows_count = len(context.before) == 1 and numeral and numeral.number.value > 1
    ends_value = context.following is EDGE or context.following.kind is Kind.COMPLEMENT
    if token.spoken and follows_count and ends_value:
        return Kind.UNIT
    return _operator_role(token, context)


def _operator_role(token: Token, context: _Context) -> Kind:
    """An everyday word when it has nothing to operate on: "sur mes doigts"."""
    is_lone_word = token.spoken and not context.follows_operand and context.following.kind not in MATHS
    return Kind.UNKNOWN if is_lone_word else token.kind


def _complement_role(token: Token, context: _Context) -> Kind:
    return Kind.DOUBT if context.precedes_operand else token.kind  # "8 par 8" is an operation


def _because_role(token: Token, context: _Context) -> Kind:
    return Kind.DOUBT if context.following is EDGE else token.kind  # "trois car" is "trois quarts" misheard


def _of_role(token: Token, context: _Context) -> Kind:
    """A multiplication in "20 % de 50", and a filler in "24 sacs de riz"."""
    has_whole = context.precedes_operand or context.after.kind in OPERAND_STARTS
    if _follows_portion(context) and has_whole:
        return Kind.OF
    names_contents = context.previous.kind is Kind.UNIT and context.following.kind is Kind.UNKNOWN
    return Kind.DOUBT if context.follows_operand and not names_contents else Kind.FILLER


def _follows_portion(context: _Context) -> bool:
    """Such as "20 %", "la moitié" or "3/4"."""
    previous = context.previous
    if previous.kind is Kind.PERCENT or (previous.numeral and previous.numeral.is_portion):
        return True
    return context.follows_operand and token_at(context.before, len(context.before) - 2).kind is Kind.OVER


_RULES_BY_TEXT = {":": _colon_role, "x": _x_role, ",": _comma_role, "-": _hyphen_role}
_RULES_BY_KIND = {
    Kind.TIMES: _times_role,
    Kind.OVER: _operator_role,
    Kind.COMPLEMENT: _complement_role,
    Kind.BECAUSE: _because_role,
    Kind.OF: _of_role,
}
