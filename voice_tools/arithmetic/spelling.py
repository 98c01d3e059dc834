"""From raw text to atoms (words, digit runs, symbols), with Unicode and LaTeX spellings made plain."""

import re
import unicodedata
from typing import NamedTuple

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")
_LOOK_ALIKES = {
    "-": "−–‐‑‒➖－",
    "+": "➕＋",
    "*": "×✕✖·⋅∙∗",
    "/": "⁄∕",
    "÷": "➗",
    "'": "’‘ʼ´",
    " ": '«»"“”`\u200b',
    "(": "[",
    ")": "]",
}
_PLAIN = {ord(variant): plain for plain, variants in _LOOK_ALIKES.items() for variant in variants}
_PLAIN |= {ord("０") + digit: str(digit) for digit in range(10)}
_PLAIN |= {ord(c): " " + unicodedata.normalize("NFKD", c).replace("⁄", "/") + " " for c in "¼½¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"}
_PLAIN |= dict.fromkeys(map(ord, "\ufe0f\u20e3\ufeff\u200c\u200d\u200e\u200f\u2060"), "")

_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<![\w)])\*\*([^*]+)\*\*(?![\w(])", r"\1"),
        (r"(?<![\d$])(?<!\d )\$\$?([^$]+)\$\$?(?!\d)", r"\1"),
        (r"\\(?:left|right|displaystyle)\b|\\[(),;! ]", " "),
        (r"\\(?:text|mathrm|boxed)\{([^{}]*)\}", r" \1"),
        (r"\{,\}", ","),
        (r"\\(?:times|cdot)", "*"),
        (r"\\div", "÷"),
        (r"\\%", "%"),
        (r"(?<=\d) ?\\[dt]?frac\{(\d+)\}\{(\d+)\}", r" \1/\2 "),
        (r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"(\1/\2)"),
        (r"\\[dt]?frac", "⅟"),
        (r"\\sqrt\(3\)(?=\{)|\bcbrt|(?<![\d)])³√", "∛"),
        (r"\\sqrt\(\d+\)(?=\{)", "∜"),
        (r"(?:\\|math\.)?sqrt", "√"),
        (r"\{", "("),
        (r"\}", ")"),
        (r"\*\*", "^"),
        (r"==", "="),
        (r"(?<![^\W\d])([kcdm]?m)([23])\b", r"\1^\2"),
        (r"([$€£₦])(\d+(?:[.,]\d+)*)", r"\2\1"),
        # A hyphen between two words joins them: "quatre-vingt-dix" holds no minus.
        (r"(?<=[^\W\d])-(?=[^\W\d])", " "),
    ]
]
_ATOM = re.compile(r"(\s*)([0-9]+|[^\W\d_]+(?:'(?=[^\W\d_]))?|\S)")


class Atom(NamedTuple):
    text: str
    """Lower case, without accents or a closing apostrophe."""
    written: str
    spaced: bool

    @property
    def is_digits(self) -> bool:
        return self.text.isascii() and self.text.isdigit()


def atoms(text: str) -> list[Atom]:
    text = unicodedata.normalize("NFC", text).translate(_PLAIN)
    text = re.sub(r"(?:(?<=[\d)])|(?!³√))[⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺]+", _exponent, text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return [Atom(_fold(written), written, bool(space)) for space, written in _ATOM.findall(text.rstrip())]


def _exponent(match: re.Match[str]) -> str:
    exponent = match[0].translate(_SUPERSCRIPTS)
    return f"^{exponent} " if len(exponent) == 1 else f"^({exponent})"


def _fold(written: str) -> str:
    word = written.removesuffix("'").lower()
    if not word.isalpha():
        return written
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
