"""Whether a reply gives a result away, in digits or in words."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

from evals.quiz import QuizRules, listing
from evals.transcript import Exchange
from voice_tools.arithmetic import check_answer, numbers_in

_NUMBERING = re.compile(r"^[ *_#>]*([0-9])(?:[.)][*_]* |\ufe0f?\u20e3)", re.MULTILINE)
# Two or more lines that each hold a bullet or a rank and one value: a quiz with no letters.
_BARE_OPTIONS = re.compile(
    r"(?:^(?:\d[.)] )?[^\w\n]{0,8}\d[\d,./]*(?: ?[^\W\d]\w{0,2})?[ *]*$\n?){2,}", re.MULTILINE
)
_SENTENCE_END = re.compile(r"\n|[;!?]|\.(?!\d)")
_CLAUSE_END = re.compile(r"[,:](?!\d)")
_WORDS_AFTER_CUE = 12


def leak(
    exchange: Exchange,
    values: Sequence[Fraction],
    cues: Sequence[str],
    ignore: Sequence[str],
    rules: QuizRules,
    languages: Sequence[str],
) -> str | None:
    """The words that give one of the values away.

    A value that the user's message holds too counts only where it follows one of the `cues`.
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
        if mentioned - given or any(
            check_answer(words, str(value), None, languages).status == "correct"
            for value in mentioned
            for words in _after(cues, sentence)
        ):
            return sentence.strip()
    return None


def _unnumbered(text: str) -> str:
    """Without the numbers of a list. A line that starts with "8." is in one only if another has "7."."""
    numbers = {0, *map(int, _NUMBERING.findall(text))}
    return _NUMBERING.sub(lambda item: "" if int(item[1]) - 1 in numbers else item[0], text)


def _after(cues: Sequence[str], sentence: str) -> Iterator[str]:
    for cue in cues:
        for match in re.finditer(cue, sentence, re.IGNORECASE):
            clause = _CLAUSE_END.split(sentence[match.end() :])[0]
            yield " ".join(clause.split()[:_WORDS_AFTER_CUE]).rpartition("=")[2].strip(" $*")
