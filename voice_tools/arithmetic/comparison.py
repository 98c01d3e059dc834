"""Whether an answer is proven right or proven wrong. Anything less raises `Unclear`."""

from fractions import Fraction
from typing import NamedTuple

from voice_tools.arithmetic.answer import Answer, Statement
from voice_tools.arithmetic.exact import Exact
from voice_tools.arithmetic.limits import Unclear
from voice_tools.arithmetic.parser import Quantity, Reading
from voice_tools.arithmetic.rendering import as_tree, render
from voice_tools.arithmetic.tree import (
    Binary,
    Node,
    Number,
    Unary,
    ingredients,
    is_literal,
    is_percentage,
    walk,
)
from voice_tools.arithmetic.units import conversions


def equals(given: Quantity, expected: Quantity) -> bool:
    """True if equal under every likely reading, False if different under every possible one."""
    factor, rescalings = Fraction(1), set[Fraction]()
    if given.unit and expected.unit:
        if (ratio := given.unit.ratio(expected.unit)) is None:
            raise Unclear("ambiguous")
        factor = ratio
    elif given.unit:  # "1 m" may be the 100 of an expression in centimetres
        rescalings = conversions(given.unit)
    elif expected.unit:
        rescalings = {1 / ratio for ratio in conversions(expected.unit)}
    if is_percentage(given.tree) != is_percentage(expected.tree):  # "25 %" for 25
        rescalings.add(Fraction(100) if is_percentage(given.tree) else Fraction(1, 100))

    values, likely_values = _values(given, factor)
    targets, likely_targets = _values(expected, Fraction(1))
    if len(likely_values | likely_targets) == 1:
        return True
    if values & targets or any(_values(given, ratio)[0] & targets for ratio in rescalings):
        raise Unclear("ambiguous")
    if any(_is_rounding(reading, factor, target) for reading in given.readings for target in targets):
        raise Unclear("rounded")
    return False


def _values(quantity: Quantity, factor: Fraction) -> tuple[set[Exact], set[Exact]]:
    scaled = [(r.value if factor == 1 else r.value * Exact.of(factor), r.likely) for r in quantity.readings]
    return {value for value, _ in scaled}, {value for value, likely in scaled if likely}


def _is_rounding(reading: Reading, factor: Fraction, target: Exact) -> bool:
    """Whether the target, rounded either way to the decimals written, gives this reading."""
    node, step = reading.tree, factor
    while isinstance(node, Unary) and node.symbol in "-%":
        step /= 100 if node.symbol == "%" else 1
        node = node.operand
    if not isinstance(node, Number) or node.places is None:
        return False
    return bool(abs(reading.value.approximate() * factor - target.approximate()) < step / 10**node.places)


def is_right(answer: Answer, problem: Quantity) -> bool:
    """Judge the values in an answer, leaving out those that only restate or work through the problem."""
    claims = [s for s in answer.statements if s.remainder or not _is_working(s, problem)]
    if not claims:
        raise Unclear("no_answer")
    last = answer.statements[-1]
    if last is not claims[-1] and not _leads_back(last, problem):
        raise Unclear("several_answers")  # "3 × 4 = 12, 12 + 2 = 14" has moved on from 12
    if len({_result(statement).value for statement in claims}) > 1:
        raise Unclear("several_answers")
    division = whole_division(problem)
    if answer.mentions_remainder and not claims[-1].remainder and division and division.remainder:
        raise Unclear("ambiguous")  # "il reste 2" is half of an answer
    outcomes = {_judge(statement, problem) for statement in claims}
    if len(outcomes) > 1:
        raise Unclear("several_answers")
    return outcomes.pop()


class Division(NamedTuple):
    dividend: int
    divisor: int
    quotient: int
    remainder: int


def whole_division(problem: Quantity) -> Division | None:
    match problem.readings:
        case (Reading(Binary("÷" | "/", Number(dividend, 0), Number(divisor, 0))),):
            return Division(int(dividend), int(divisor), dividend // divisor, int(dividend % divisor))
    return None


def _result(statement: Statement) -> Quantity:
    first, last = statement.sides[0], statement.sides[-1]
    return first if isinstance(first.tree, Number) and not is_literal(last.tree) else last


def _is_working(statement: Statement, problem: Quantity) -> bool:
    result = _result(statement)
    if ingredients(result.tree) == ingredients(problem.tree) and not _is_finished(result):
        return True
    if len({side.value for side in statement.sides}) > 1 or result.value == problem.value:
        return False
    operations = [side.tree for side in statement.sides if not is_literal(side.tree)]
    if len(statement.sides) == 1:
        return bool(operations) and _is_part(result.tree, problem)
    if not operations:
        return _is_part(statement.sides[0].tree, problem)  # "1/2 = 2/4"
    # A true equation is a step or a proof, unless it puts all the problem's numbers to the wrong use.
    return _is_part(operations[0], problem) or _numbers(operations[0]) != _numbers(problem.tree)


def _is_part(node: Node, problem: Quantity) -> bool:
    used = ingredients(node)
    return any(ingredients(part) == used for part in walk(problem.tree))


def _numbers(tree: Node) -> list[Fraction]:
    return sorted(node.value for node in walk(tree) if isinstance(node, Number))


def _leads_back(working: Statement, problem: Quantity) -> bool:
    """Whether this is a part of the problem, or ends on one of its numbers as a proof does."""
    return _is_part(working.sides[0].tree, problem) or _is_part(_result(working).tree, problem)


def _is_finished(quantity: Quantity) -> bool:
    """Whether nothing is left to compute: 3/4 answers "3 ÷ 4", but 12/4 only repeats "12 ÷ 4"."""
    node: Node = quantity.tree
    while isinstance(node, Unary) and node.symbol in "-%":
        node = node.operand
    if isinstance(node, Number):
        return True
    simplest = as_tree(quantity.value)
    return _bare(quantity.tree) == _bare(simplest)


def _bare(node: Node) -> str:
    return render(node).replace("(", "").replace(")", "")


def _judge(statement: Statement, problem: Quantity) -> bool:
    result = _result(statement)
    if result.loosely_punctuated:
        raise Unclear("ambiguous")
    if statement.remainder:
        division = whole_division(problem)
        if division is None or len(result.readings) > 1 or len(statement.remainder.readings) > 1:
            raise Unclear("ambiguous")
        given = result.value, statement.remainder.value
        return given == (Exact.of(division.quotient), Exact.of(division.remainder))
    others = [side for side in statement.sides if side is not result]
    if equals(result, problem):
        # A right result at the end of a false equation proves nothing either way.
        if not all(_may_equal(side, problem) for side in others):
            raise Unclear("ambiguous")
        return True
    rivals = [side for side in others if ingredients(side.tree) != ingredients(problem.tree)]
    if any(is_literal(side.tree) and side.value != result.value for side in rivals):
        raise Unclear("several_answers")
    match result.tree:
        case Binary("-", Number(), Number()):  # "7-8" may be a range
            raise Unclear("several_answers")
        case Binary("+" | "×" | "÷", Number(), Number()):  # a first step, or 5 × 4 = 20 heard as 5 × 80
            raise Unclear("no_answer")
    return False


def _may_equal(side: Quantity, problem: Quantity) -> bool:
    try:
        return equals(side, problem)
    except Unclear:
        return True
