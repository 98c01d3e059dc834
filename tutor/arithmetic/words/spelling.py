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
    " ": '«»"“”\u200b',
    "=": "∈",
    "?": "□☐▢⬜",
    "∅": "Øø⌀",
    "π": "𝜋",
    "1": "₁",
    "2": "₂",
    "(": "[",
    ")": "]",
}
_PLAIN = {ord(variant): plain for plain, variants in _LOOK_ALIKES.items() for variant in variants}
_PLAIN |= {ord("０") + digit: str(digit) for digit in range(10)}
_PLAIN |= {ord(c): " " + unicodedata.normalize("NFKD", c).replace("⁄", "/") + " " for c in "¼½¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"}
_PLAIN |= dict.fromkeys(map(ord, "\ufe0f\u20e3\ufeff\u200c\u200d\u200e\u200f\u2060"), "")

_HYPHEN = "\u2010"  # Free for our own use, since `_PLAIN` has replaced any in the text.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<![\w)])\*\*([^*]+)\*\*(?![\w(])", r"\1"),
        (r"`{1,3}([^`]+)`{1,3}", r" \1 "),
        (r"(?<![\d$])(?<!\d )\$\$?([^$]+)\$\$?(?!\d)", r"\1"),
        (r"&nbsp;|\\+\s*$|\\q?quad\b", " "),
        (r"\\(?:[lc]?dots|dotfill)", "…"),
        (r"\\(?:square|Box)\b", "?"),
        (r"\\pi(?![a-z])", "π"),
        (r"\\pm(?![a-z])|\+/-", "±"),
        (r"\\approx", "≈"),
        (r"\\(?:emptyset|varnothing)", "∅"),
        (r"\\(?=[{}])|(?<=[a-zA-Z])_(?=[12]\b)", ""),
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
        (r"(?<!\d)(?<!\d )([$€£₦])(\.?\d+(?:[.,]\d+)*)", r"\2\1"),
        # A hyphen between two words joins them: "quatre-vingt-dix" holds no minus.
        (r"(?<=[^\W\d])-(?=[^\W\d])", _HYPHEN),
    ]
]
_ATOM = re.compile(rf"([\s{_HYPHEN}]*)([0-9]+|[^\W\d_π]+(?:'(?=[^\W\d_]))?|\S)")


class Atom(NamedTuple):
    text: str
    """Lower case, without accents or a closing apostrophe."""
    written: str
    spaced: bool
    follows_hyphen: bool = False

    @property
    def is_digits(self) -> bool:
        return self.text.isascii() and self.text.isdigit()


def atoms(text: str) -> list[Atom]:
    text = unicodedata.normalize("NFC", text).translate(_PLAIN)
    text = re.sub(r"(?:(?<=[\d)])|(?!³√))[⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺]+", _exponent, text)
    if "\\" in text:  # LaTeX's tie is a space, not "about".
        text = re.sub(r"(?<=[^\s=])~", " ", text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    found = _ATOM.findall(text.rstrip())
    return [Atom(_fold(written), written, bool(space), space == _HYPHEN) for space, written in found]


def _exponent(match: re.Match[str]) -> str:
    exponent = match[0].translate(_SUPERSCRIPTS)
    return f"^{exponent} " if len(exponent) == 1 else f"^({exponent})"


def _fold(written: str) -> str:
    word = written.removesuffix("'").lower()
    if not word.isalpha():
        return written
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
