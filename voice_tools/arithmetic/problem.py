"""The expression to compute, as a model writes it or as a plain question asks it."""

from itertools import dropwhile

from voice_tools.arithmetic.language import Kind
from voice_tools.arithmetic.limits import CannotCheck
from voice_tools.arithmetic.parser import Quantity, parse
from voice_tools.arithmetic.rendering import computation
from voice_tools.arithmetic.tokens import Token, tokenize_within_limits
from voice_tools.arithmetic.tree import is_literal
from voice_tools.arithmetic.vocabulary import Vocabulary

_OPENINGS = {Kind.ASK, Kind.FILLER, Kind.POINTER, Kind.EQUALS}


def read_problem(text: str, vocabulary: Vocabulary) -> Quantity:
    """Accepts "Combien font 3 + 5 ?" and "3 + 5 = 9", whose stated result is ignored."""
    tokens = tokenize_within_limits(text, vocabulary)
    tokens = list(dropwhile(lambda token: token.kind in _OPENINGS or token.text in (":", ","), tokens))
    while tokens and _is_closing(tokens[-1]):
        tokens.pop()
    sides: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == "=":
            sides.append([])
        else:
            sides[-1].append(token)
    # Every side must parse: in "3/4 = ?/8" the unknown is not the value of the left side.
    quantities = [parse(side) for side in sides]
    return next((quantity for quantity in quantities if not is_literal(quantity.tree)), quantities[0])


def _is_closing(token: Token) -> bool:
    if token.text == "!" and not token.spaced:
        return False  # a factorial
    return token.kind in _OPENINGS or token.kind is Kind.PAUSE or token.text == "_"


def worked(problem: Quantity, vocabulary: Vocabulary) -> str:
    likely = (reading.tree for reading in problem.readings if reading.likely)
    return " ; ".join(dict.fromkeys(computation(tree, vocabulary.decimal_mark) for tree in likely))


def try_problem(text: str | None, vocabulary: Vocabulary) -> Quantity | None:
    try:
        return read_problem(text or "", vocabulary)
    except CannotCheck:
        return None
