"""Finding a plain calculation in prose: one that is asked, or one that is stated with its result."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from griot.tutor.arithmetic import check_answer, numbers_in
from griot.tutor.arithmetic.words.prose import may_change_value
from griot.tutor.review.wording import TutorWording

_SENTENCE = re.compile(
    r"(?:[^.!?\n]|(?<=\d)\.(?=\d)|(?<=\d)!(?= ?[-+×*/=?])|(?<=[-−+×x*÷:] )(?:\?|\.\.\.)(?= =))+[.!?]*"
)
_CLAUSE_END = re.compile(r",(?!\d)|(?<!\d),|;|(?<![\d ]):|:(?! ?\d)|(?<=[^\d ] ):")
_POWER = re.compile(r"(?<=[\d)])(?:\*\*| \*\* )(?=[\d(])")
_OPTION = re.compile(r"\b[A-Ea-e] ?[).:—–-] *[-−]?\d[\d,./]*")
_BULLET = re.compile(r"^[-−–*] +(?=\S)")
_ONLY_A_SHARE = re.compile(r"[^=+×÷^√/]*% = [^=]*")
_CODE = re.compile(r"`{1,3}([^`]+)`{1,3}")
_MARKUP = re.compile(r"\*\*|__(?=\w)|\$|\\[()\[\]]")
_EMOJI_OPERATORS = str.maketrans("➕➖✖✕➗", "+−××÷", "\ufe0f")
_SYMBOLS = re.compile(r"(?: ?[\U0001f300-\U0001faff☀-➿]\u200d?)+|(?<=[\d)]) ?\$(?= ?[\d(])")
_DECORATION = re.compile(r"(?<![^\n.,;:!?])(?!(?<=\d[.,]) ★\d) ★| ★(?= ?(?:[.,;:!?](?!\d)|\n|$))")
_SPACES = re.compile(r"[^\S\n]{2,}")
_TIMES_X = re.compile(r"(?<=[\d)])\s*[xX]\s*(?=[\d(])")
_UNKNOWN = re.compile(r"(?<![^\W\d_])(?<!['’])[a-zA-Z](?![^\W\d_²³]|['’])|[…_]")
_ONLY_MATHS = re.compile(r"[^=a-zA-Z]*\d[^=a-zA-Z]* [-−+×x*÷] [^=a-zA-Z]+")
_IN_SYMBOLS = re.compile(r"(?:^|[a-z]{2} )(\d[-−+×x*÷/:\d., ]{2,60})= ?(\d+(?:[.,/]\d+)?)(?: [^\W\d]{2}|$)")
_MATHS = re.compile(r"(?<!\w)(?:[-−(√]|\\[a-z]|\d|[a-z] ?[-−+=/×]).*")
_OPERATION = re.compile(r"[+×*÷^√²³=%]|\\[a-z]|\d ?x ?\d| [-−–/] ")
_GAP = re.compile(r"[…_□]|\.\.|\? *[-−+×x*÷=]|[-−+×x*÷] *\?")
_NUMBER = re.compile(r"(?:(?<![\w ])[-−]|(?<=\D )[-−])?(?<![^\Wx])\d+(?:[.,/]\d+)?")
_MAX_LENGTH = 120


class Asked(NamedTuple):
    expression: str
    working: str
    is_sure: bool = True
    """If not, it has another reading, so no answer to it is called wrong."""


class Equation(NamedTuple):
    is_true: bool
    computation: str
    is_alone: bool = False
    """Its message has no other number or operation."""


def sentences(text: str) -> list[str]:
    return [each.strip() for each in _SENTENCE.findall(plain(text)) if each.strip(" .!?")]


def clauses(sentence: str) -> list[str]:
    return _CLAUSE_END.split(sentence)


def plain(text: str) -> str:
    """Without Markdown, LaTeX's delimiters, runs of spaces, or the emoji that open or close a clause.

    Those within a clause may be operators, so they become a star, which the checker does not read past.
    """
    text = _POWER.sub("^", _CODE.sub(r"\1", text)).translate(_EMOJI_OPERATORS)
    text = _MARKUP.sub("", _SYMBOLS.sub(" ★", text))
    return _DECORATION.sub("", _SPACES.sub(" ", text))


def without_options(text: str) -> str:
    """Without a quiz's choices, such as "A) 36 B) 42"."""
    return _OPTION.sub("", text)


def has_number(text: str, languages: Sequence[str]) -> bool:
    return bool(re.search("[0-9]", text) or numbers_in(text, languages))


def asked_in(sentence: str, wording: TutorWording, languages: Sequence[str]) -> Asked | None:
    """The calculation that a sentence asks for, if it asks for nothing else."""
    unlisted = _BULLET.sub("", sentence)
    for candidate in dict.fromkeys(_candidates(symbols := wording.in_symbols(unlisted), wording)):
        if not 1 < len(candidate) <= _MAX_LENGTH or may_change_value(
            symbols.replace(candidate, " ", 1), languages
        ):
            continue
        if working := _worked(candidate, languages):
            return Asked(candidate, working, is_sure=unlisted == sentence)  # The dash may be a minus.
    return None


def shown_in(turn: Sequence[str], wording: TutorWording, languages: Sequence[str]) -> Asked | None:
    """The last calculation in a turn's sentences, if no known word asks for it but nothing else is asked.

    As in "Seven times twelve, go!" and "Your turn with 305 - 127."
    """
    for sentence in reversed(turn):
        parts = clauses(wording.in_symbols(_BULLET.sub("", sentence)).rstrip(" .!?"))
        for clause in reversed(parts[-4:]):
            if len(clause) > _MAX_LENGTH:
                return None
            if has_number(clause, languages):
                return _ending(wording.without_fillers(clause), wording, languages)
            if may_change_value(clause, languages) or (
                sentence.endswith("?") and not _only_asks(clause, wording)
            ):
                return None
    return None


def _only_asks(clause: str, wording: TutorWording) -> bool:
    """Whether a question is about the calculation before it, as "Ready?" and "What is the answer?" are."""
    return len(clause.split()) <= 1 or bool(wording.find("prompt", clause))


def _ending(clause: str, wording: TutorWording, languages: Sequence[str]) -> Asked | None:
    """The calculation that is the whole clause, or ends it after words that do not change it."""
    if ask := wording.asks.search(clause):
        clause = wording.without_fillers(clause[: ask.start()]) or clause[ask.end() :]
    if (maths := _MATHS.search(clause)) and _OPERATION.search(maths[0]):
        before = clause[: maths.start()]
        if wording.links.search(before) or has_number(before, languages):
            return None
        clause = maths[0]
    has_result = re.search(r"= *[-−]?\d", clause) and not _UNKNOWN.search(_TIMES_X.sub("*", clause))
    if (has_result and not _GAP.search(clause)) or len(clause) < 2:
        return None
    working = _worked(clause, languages)
    return Asked(clause, working) if working else None


def _candidates(sentence: str, wording: TutorWording) -> Iterator[str]:
    body = sentence.rstrip(" .!?")
    if ask := wording.asks.search(body):
        after, *rest = clauses(body[ask.end() :])
        if not re.search(r"\d", "".join(rest)):  # A name may follow, but no more of the exercise.
            yield after.strip()
        if len(after.strip()) <= 1:  # As in "7 × 8, how much is that?" and "If 2y = 8, what is y?".
            yield _last_clause(body[: ask.start()].rstrip(" ,="), wording)
        if rest and not re.search(r"\d", after):  # As in "Solve this equation: 3x = 21".
            yield rest[-1].strip()
    elif sentence.endswith("?") or body.endswith("="):
        last = _last_clause(body, wording).rstrip(" =")
        if "=" not in last:
            yield last
    elif ":" in body and (last := clauses(body)[-1].strip()) and _is_only_maths(last):
        yield last  # As in "Next one: 81 - 18."


def _is_only_maths(text: str) -> bool:
    return len(text) <= _MAX_LENGTH and bool(_ONLY_MATHS.fullmatch(text))


def _last_clause(text: str, wording: TutorWording) -> str:
    return wording.without_fillers(clauses(text)[-1])


def _worked(expression: str, languages: Sequence[str]) -> str | None:
    """The checker's working, if it can compute the expression and that is more than a lone number."""
    if not has_number(expression, languages):
        return None
    computation = check_answer("987654", expression, None, languages).computation
    return computation if "=" in computation and not _ONLY_A_SHARE.fullmatch(computation) else None


def stated_in(message: str, wording: TutorWording, languages: Sequence[str]) -> Equation | None:
    """The one equation that a message states, such as "non, 3 + 5 = 8". None if it states several."""
    found = []
    for sentence in sentences(message)[:6]:
        for clause in clauses(sentence.rstrip(" .!?")):
            bare = wording.without_fillers(clause)
            if bare.count("=") > 1:
                return None
            sign = re.search("=", bare) or wording.equals.search(bare)
            if equation := sign and _judge(bare[: sign.start()], bare[sign.end() :], languages):
                rest = plain(message).replace(clause, " ", 1)
                found.append(equation._replace(is_alone=not may_change_value(rest, languages)))
            elif equation := _true_within(bare, languages):
                found.append(equation)
    return found[0] if len(found) == 1 else None


def _true_within(clause: str, languages: Sequence[str]) -> Equation | None:
    """An equation in symbols, among other words. If it seems false, those words may be part of it."""
    found = _IN_SYMBOLS.search(clause)
    equation = _judge(found[1], found[2], languages) if found else None
    return equation if equation and equation.is_true else None


def recalled_in(message: str, languages: Sequence[str]) -> str | None:
    """The working, if a message's only numbers are a calculation and its result: "81 for 9 × 9"."""
    numbers = list(_NUMBER.finditer(message))
    if not 3 <= len(numbers) <= 5:
        return None
    for answer, terms in ((numbers[0], numbers[1:]), (numbers[-1], numbers[:-1])):
        equation = _judge(message[terms[0].start() : terms[-1].end()], answer[0], languages)
        if equation and equation.is_true and "/" not in answer[0]:  # A fraction may be refused for its form.
            return equation.computation
    return None


def differs(text: str, result: str, languages: Sequence[str]) -> bool:
    """Whether a text begins with a value, and that is not `result`."""
    value = clauses(text.rstrip(" .!"))[0]
    return len(value.split()) <= 2 and check_answer(value, result, None, languages).status == "incorrect"


def _judge(left: str, right: str, languages: Sequence[str]) -> Equation | None:
    if not 2 <= len(left.strip()) <= _MAX_LENGTH or _UNKNOWN.search(_TIMES_X.sub("*", left)):
        return None
    verdict = check_answer(right, left, None, languages)
    if verdict.status in ("correct", "incorrect") and "=" in verdict.computation:
        return Equation(verdict.status == "correct", verdict.computation)
    if verdict.status == "correct" and "/" in left and left.strip() != right.strip():  # As in "1/2 = 0.5".
        other = check_answer(left, right, None, languages).computation.partition(" = ")[0]
        return Equation(True, f"{verdict.computation} = {other}") if other else None
    return None
