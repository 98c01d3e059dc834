"""Exact numbers of the form a + b√m + c√n, with rational coefficients and square-free radicands.

That form is unique, so two values are equal exactly when their terms are.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from math import gcd, isqrt

from voice_tools.arithmetic.limits import MAX_DIGITS, MAX_RADICAND, MAX_TERMS, CannotCheck

_CEILING: int = 10**MAX_DIGITS


@dataclass(frozen=True)
class Exact:
    terms: tuple[tuple[int, Fraction], ...]
    """Pairs of radicand and coefficient, by rising radicand. Zero has none."""

    @staticmethod
    def of(value: Fraction | int) -> "Exact":
        return _sum([(1, Fraction(value))])

    @property
    def rational(self) -> Fraction | None:
        match self.terms:
            case ():
                return Fraction(0)
            case ((1, coefficient),):
                return coefficient
        return None

    def approximate(self) -> Fraction:
        """Close enough to recognise a rounded decimal. Never used to prove equality."""
        scale = _CEILING**2
        return sum((c * Fraction(isqrt(r * scale**2), scale) for r, c in self.terms), Fraction(0))

    def __neg__(self) -> "Exact":
        return Exact(tuple((r, -c) for r, c in self.terms))

    def __add__(self, other: "Exact") -> "Exact":
        return _sum(self.terms + other.terms)

    def __sub__(self, other: "Exact") -> "Exact":
        return self + -other

    def __mul__(self, other: "Exact") -> "Exact":
        return _sum(
            (r * s // gcd(r, s) ** 2, c * d * gcd(r, s)) for r, c in self.terms for s, d in other.terms
        )

    def __truediv__(self, other: "Exact") -> "Exact":
        match other.terms:
            case ():
                raise CannotCheck("undefined")
            case ((r, c),):
                return self * Exact(((r, 1 / (c * r)),))
            case (first, (r, c)):
                conjugate = Exact((first, (r, -c)))
                return self * conjugate / (other * conjugate)
        raise CannotCheck("too_large")

    def __pow__(self, other: "Exact") -> "Exact":
        exponent = other.rational
        if exponent is None or exponent.denominator > 3:
            raise CannotCheck("not_arithmetic")
        if not self.terms and exponent <= 0:
            raise CannotCheck("undefined")
        if abs(exponent.numerator) > _CEILING.bit_length() and self.rational not in (0, 1, -1):
            raise CannotCheck("too_large")
        base = self if exponent.denominator == 1 else self.root(exponent.denominator)
        result = Exact.of(1)
        for bit in f"{abs(exponent.numerator):b}":
            result = result * result * base if bit == "1" else result * result
        return result if exponent >= 0 else Exact.of(1) / result

    def root(self, degree: int) -> "Exact":
        """The square or cube root. A cube root must be rational."""
        value = self.rational
        if value is None:
            raise CannotCheck("not_arithmetic")
        if degree == 3:
            return Exact.of(Fraction(_cube_root(value.numerator), _cube_root(value.denominator)))
        if value < 0:
            raise CannotCheck("undefined")
        return _square_root(value.numerator) / _square_root(value.denominator)


def _sum(terms: Iterable[tuple[int, Fraction]]) -> Exact:
    """Every value is built here, so none outgrows the limits by more than one operation."""
    totals: dict[int, Fraction] = {}
    for radicand, coefficient in terms:
        totals[radicand] = totals[radicand] + coefficient if radicand in totals else coefficient
    kept = sorted((r, c) for r, c in totals.items() if c)
    if len(kept) > MAX_TERMS or any(max(r, abs(c.numerator), c.denominator) > _CEILING for r, c in kept):
        raise CannotCheck("too_large")
    return Exact(tuple(kept))


@lru_cache(maxsize=256)
def _square_root(n: int) -> Exact:
    if isqrt(n) ** 2 == n:
        return Exact.of(isqrt(n))
    if n > MAX_RADICAND:
        raise CannotCheck("too_large")
    outside, inside, factor = 1, 1, 2
    while factor**3 <= n:
        while n % factor**2 == 0:
            n, outside = n // factor**2, outside * factor
        if n % factor == 0:
            n, inside = n // factor, inside * factor
        factor += 1
    # At most two primes are left, so n is either a square or square-free.
    if isqrt(n) ** 2 == n:
        n, outside = 1, outside * isqrt(n)
    return Exact(((inside * n, Fraction(outside)),))


def _cube_root(n: int) -> int:
    if n < 0:
        return -_cube_root(-n)
    root = 1 << (n.bit_length() // 3 + 1)
    while root**3 > n:
        root = (2 * root + n // root**2) // 3
    if root**3 != n:
        raise CannotCheck("not_arithmetic")
    return root
