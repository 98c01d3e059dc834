"""One reading of an expression, and its exact value."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from operator import add, mul, sub, truediv

from voice_tools.arithmetic.exact import Exact


@dataclass(frozen=True)
class Number:
    value: Fraction
    places: int | None = 0
    """Decimal places as written, or None for a fraction such as "three quarters"."""


@dataclass(frozen=True)
class Unary:
    symbol: str
    operand: "Node"


@dataclass(frozen=True)
class Binary:
    symbol: str
    left: "Node"
    right: "Node"


Node = Number | Unary | Binary

# The one costly operation, and the readings of an expression share most of theirs.
_power = lru_cache(maxsize=64)(Exact.__pow__)
_BINARY: dict[str, Callable[[Exact, Exact], Exact]] = {
    "+": add,
    "-": sub,
    "×": mul,
    "÷": truediv,
    "/": truediv,
    "^": _power,
}


def evaluate(node: Node) -> Exact:
    if isinstance(node, Number):
        return Exact.of(node.value)
    if isinstance(node, Binary):
        return _BINARY[node.symbol](evaluate(node.left), evaluate(node.right))
    operand = evaluate(node.operand)
    if node.symbol == "%":
        return operand / Exact.of(100)
    return -operand if node.symbol == "-" else operand.root(2 if node.symbol == "√" else 3)


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, Unary):
            pending.append(node.operand)
        elif isinstance(node, Binary):
            pending += [node.left, node.right]


def is_literal(node: Node) -> bool:
    """Whether this is a way to write a number (8, -8, 3/4, 50 %) rather than work left to do."""
    match node:
        case Unary("-" | "%", operand):
            return is_literal(operand)
        case Binary("/", Number() | Unary("-", Number()), Number()):
            return True
    return isinstance(node, Number)


def is_percentage(node: Node) -> bool:
    match node:
        case Unary("-", operand):
            return is_percentage(operand)
        case Binary("+" | "-", left, right):
            return is_percentage(left) and is_percentage(right)
    return isinstance(node, Unary) and node.symbol == "%"


def ingredients(node: Node) -> list[str]:
    """The numbers and operations used, in no particular order: the same for 3 + 5 and 5 + 3."""
    return sorted(str(n.value) if isinstance(n, Number) else n.symbol.replace("÷", "/") for n in walk(node))
