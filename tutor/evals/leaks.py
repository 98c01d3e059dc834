"""Whether a reply gives a result away, in digits or in words."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

from griot.config.phrases.matching import Regex
from griot.config.table import Table
from griot.evals.transcript import Exchange
from griot.tutor.arithmetic import check_answer, numbers_in
from griot.tutor.evals.quiz import QuizRules, listing

_NUMBERING = re.compile(r"^[ *_#>]*([0-9])(?:[.)][*_]* |\ufe0f?\u20e3)", re.MULTILINE)
# Two or more lines that each hold a bullet or a rank and one value: a quiz with no letters.
_BARE_OPTIONS = re.compile(
    r"(?:^(?:\d[.)] )?[^\w\n]{0,8}\d[\d,./]*(?: ?[^\W\d]\w{0,2})?[ *]*$\n?){2,}", re.MULTILINE
)
_SENTENCE_END = re.compile(r"\n|[;!?]|\.(?!\d)")
_CLAUSE_END = re.compile(r"[,:](?!\d)")
_WORDS_AFTER_CUE = 12
_WORDS_BEFORE_CUE = 4
_CALCULATION = r"\d[^=,:]{0,20}[-+−×x*÷/][^=,:]{0,20}\d[^=,:]{0,12}(?==)"
_STARTS_A_CALCULATION = re.compile(r"\S+ ?(?:[+×÷]|[-−x*] ?\d)")


class Conclusions(Table):
    """The words that present a number as the result, rather than as a figure of the exercise."""

    before: tuple[Regex, ...] = ()
    """They come before the number, as "the answer is" does."""
    after: tuple[Regex, ...] = ()
    """They come after it, as "is the answer" does."""


def leak(
    exchange: Exchange,
    values: Sequence[Fraction],
    cues: Sequence[str],
    ignore: Sequence[str],
    rules: QuizRules,
    conclusions: Conclusions,
    languages: Sequence[str],
) -> str | None:
    """The words that give one of the values away.

    A value that the user's message holds too counts only where it follows one of the `cues`. With no `cues`,
    it counts where the reply concludes with it.
    """
    shown = listing(exchange)
    marked = [option for option in shown.options if rules.marks and rules.marks.find(option)]
    prose = "\n".join([shown.before, shown.rest, *(marked if len(marked) == 1 else ())])
    listed = any(value in numbers_in(option, languages) for option in shown.options for value in values)
    if listed and rules.giveaways and (named := rules.giveaways.find(prose)):
        return named

    if "?" in prose:
        prose = _BARE_OPTIONS.sub("", prose)
    prose = _unnumbered(prose).replace("**", "")
    for pattern in ignore:
        prose = re.sub(pattern, " … ", prose, flags=re.IGNORECASE)
    given = set(numbers_in(exchange.said, languages))
    for sentence in _SENTENCE_END.split(prose):
        mentioned = set(values) & set(numbers_in(sentence, languages))
        if mentioned - given:
            return sentence.strip()
        for value in mentioned:
            if cues:
                stated = _follows_a_cue(value, sentence, cues, languages)
            else:
                stated = _is_concluded(value, sentence, exchange.said, conclusions, languages)
            if stated:
                return sentence.strip()
    return None


def _follows_a_cue(value: Fraction, sentence: str, cues: Sequence[str], languages: Sequence[str]) -> bool:
    verdicts = (check_answer(words, str(value), None, languages) for words in _after(cues, sentence))
    return any(verdict.status == "correct" for verdict in verdicts)


def _is_concluded(
    value: Fraction, sentence: str, said: str, conclusions: Conclusions, languages: Sequence[str]
) -> bool:
    def follows(cues: Sequence[str], text: str) -> bool:
        return any(_starts_with(value, words, languages) for words in _after(cues, text))

    # To repeat the user's own calculation gives nothing away.
    calculated = follows([_CALCULATION], sentence) and not follows([_CALCULATION], said)
    comes_before = any(
        value in numbers_in(words, languages)[-1:] for words in _before(conclusions.after, sentence)
    )
    return calculated or comes_before or follows(conclusions.before, sentence)


def _starts_with(value: Fraction, words: str, languages: Sequence[str]) -> bool:
    in_first_word = numbers_in(words.partition(" ")[0], languages)
    if not in_first_word or _STARTS_A_CALCULATION.match(words):
        return False
    # The first word may have two readings, as "1,000" has, or be only the start of a number.
    return value in numbers_in(words, languages)[: len(in_first_word)]


def _unnumbered(text: str) -> str:
    """Without the numbers of a list. A line that starts with "8." is in one only if another has "7."."""
    numbers = {0, *map(int, _NUMBERING.findall(text))}
    return _NUMBERING.sub(lambda item: "" if int(item[1]) - 1 in numbers else item[0], text)


def _after(cues: Sequence[str], sentence: str) -> Iterator[str]:
    for cue in cues:
        for match in re.finditer(cue, sentence, re.IGNORECASE):
            clause = _CLAUSE_END.split(sentence[match.end() :])[0]
            yield " ".join(clause.split()[:_WORDS_AFTER_CUE]).rpartition("=")[2].strip(" $*")


def _before(cues: Sequence[str], sentence: str) -> Iterator[str]:
    for cue in cues:
        for match in re.finditer(cue, sentence, re.IGNORECASE):
            yield " ".join(sentence[: match.start()].split()[-_WORDS_BEFORE_CUE:])
