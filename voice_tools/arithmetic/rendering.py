"""Our own spelling of a computation. It is built from the tree, so it never repeats anyone's text."""

from fractions import Fraction

from voice_tools.arithmetic.exact import Exact
from voice_tools.arithmetic.tree import Binary, Node, Number, Unary, evaluate, is_literal, walk

_SUM, _PRODUCT, _FRACTION, _POWER, _ROOT, _ATOM = range(6)
_LEVELS = {"+": _SUM, "-": _SUM, "×": _PRODUCT, "÷": _PRODUCT, "/": _FRACTION, "^": _POWER}
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_MAX_PLACES = 12


def computation(node: Node, decimal_mark: str) -> str:
    """The expression, its operands' values where that adds a step, and the result."""
    numbers = [n for n in walk(node) if isinstance(n, Number)]
    has_fractions = any(n.places is None for n in numbers) or any(
        isinstance(n, Binary) and n.symbol == "/" for n in walk(node)
    )
    decimals = not has_fractions or any(n.places for n in numbers)
    stages = (node, _step(node, decimals), as_tree(evaluate(node), decimals))
    return " = ".join(dict.fromkeys(map(render, stages))).replace(".", decimal_mark)


def as_tree(value: Exact, decimals: bool = False) -> Node:
    tree: Node | None = None
    for radicand, coefficient in value.terms:
        term = _term(radicand, abs(coefficient), decimals)
        if tree is None:
            tree = Unary("-", term) if coefficient < 0 else term
        else:
            tree = Binary("-" if coefficient < 0 else "+", tree, term)
    return tree or Number(Fraction(0))


def render(node: Node) -> str:
    match node:
        case Number(value, places):
            if not places:
                return str(value)
            digits = str(int(value * 10**places)).zfill(places + 1)
            return f"{digits[:-places]}.{digits[-places:]}"
        case Unary("%", operand):
            return f"{_operand(operand, _ATOM)} %"
        case Unary(symbol, operand):
            return symbol + _operand(operand, _FRACTION if symbol == "-" else _ATOM)
        case Binary("^", left, right):
            base, exponent = _operand(left, _ATOM), _operand(right, _ATOM)
            return base + (exponent.translate(_SUPERSCRIPTS) if exponent.isdigit() else f"^{exponent}")
        case Binary("/", left, right):
            return f"{_operand(left, _POWER)}/{_operand(right, _POWER)}"
        case Binary("×", Number(places=0) as left, Unary("√") as right):
            return render(left) + render(right)
    level = _LEVELS[node.symbol]
    first = render(node.left) if level == _SUM else _operand(node.left, level)
    return f"{first} {node.symbol} {_operand(node.right, level + 1)}"


def _operand(node: Node, minimum: int) -> str:
    if isinstance(node, Number):
        level = _FRACTION if node.places is None else _ATOM
    elif isinstance(node, Unary):
        level = {"-": _SUM, "%": _FRACTION}.get(node.symbol, _ROOT)
    else:
        level = _LEVELS[node.symbol]
    return render(node) if level >= minimum else f"({render(node)})"


def _step(node: Node, decimals: bool) -> Node:
    def solved(operand: Node) -> Node:
        return operand if is_literal(operand) else as_tree(evaluate(operand), decimals)

    if is_literal(node) or isinstance(node, Number):
        return node
    if isinstance(node, Unary):
        return Unary(node.symbol, solved(node.operand))
    chained = isinstance(node.left, Binary) and _LEVELS[node.left.symbol] == _LEVELS[node.symbol] == _SUM
    return Binary(
        node.symbol, _step(node.left, decimals) if chained else solved(node.left), solved(node.right)
    )


def _term(radicand: int, size: Fraction, decimals: bool) -> Node:
    if radicand == 1:
        candidates = range(_MAX_PLACES + 1 if decimals else 1)
        return Number(size, next((n for n in candidates if 10**n % size.denominator == 0), None))
    term: Node = Unary("√", Number(Fraction(radicand)))
    if size.numerator != 1:
        term = Binary("×", Number(Fraction(size.numerator)), term)
    return term if size.denominator == 1 else Binary("/", term, Number(Fraction(size.denominator)))
