"""Ruling out most regular expressions without compiling or running them.

"(hurt|kill) myself" can match only a text that has "myself", and "hurt" or "kill". Such stems are read from
the patterns themselves, so a profile's own need nothing more.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache, reduce
from operator import or_

Choice = tuple[str, ...]
"""Stems of which a text must have at least one, sorted."""
Group = tuple[str, ...]

_LONGEST = 12
_STEM = re.compile(rf"[^\W_]{{2,{_LONGEST}}}")
_ESCAPE_OR_SET = re.compile(r"\\[xuUN\d][\w{} ]*|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]")
_PARENTHESIS = re.compile(r"[()]")
_PIECE = re.compile(r"(?:([\w ]+)(?![?*+{])|\((\d+)\)|.)([?*]|\{[\d,]*\})?")
"""Literal text, a numbered group or anything else, and then what may make it optional."""
_ANYTHING: Choice = ()
"""What a pattern with no stem needs. Every text meets it."""


class Stems:
    """Each choice is one bit, so that what a text meets and what a group needs are two integers."""

    def __init__(self, groups: Iterable[Group]) -> None:
        bits: dict[Choice, int] = {}
        self._groups = list(groups)
        self._needs: list[int] = []
        self._by_rarest: defaultdict[int, list[int]] = defaultdict(list)
        for position, group in enumerate(self._groups):
            plain = (_ESCAPE_OR_SET.sub(".", pattern) for pattern in group)
            choices = {_ANYTHING, *(choice for pattern in plain for choice in _needed(pattern, ""))}
            self._needs.append(sum(bits.setdefault(choice, 1 << len(bits)) for choice in choices))
            self._by_rarest[bits[_rarest(choices - {_ANYTHING})]].append(position)
        self._rarest = sum(self._by_rarest)
        _needed.cache_clear()
        self._always = bits.get(_ANYTHING, 0)
        self._met_by_stem: dict[str, int] = {}
        for choice, bit in bits.items():
            for stem in choice:  # Most meet only one, and then share its integer.
                self._met_by_stem[stem] = self._met_by_stem[stem] | bit if stem in self._met_by_stem else bit
        self._met_by = lru_cache(maxsize=4096)(self._met_by_word)

    def possible(self, folded: str) -> list[Group]:
        """The groups whose patterns may all match somewhere in a text, in their order."""
        met = reduce(or_, map(self._met_by, folded.split()), self._always)
        candidates: list[int] = []
        untried = met & self._rarest
        while untried:
            bit = 1 << (untried.bit_length() - 1)
            candidates += self._by_rarest[bit]
            untried -= bit
        needs = self._needs
        return [self._groups[each] for each in sorted(candidates) if needs[each] & met == needs[each]]

    def _met_by_word(self, word: str) -> int:
        spans = (
            (start, end)
            for end in range(2, len(word) + 1)
            for start in range(max(end - _LONGEST, 0), end - 1)
        )
        return reduce(or_, (self._met_by_stem.get(word[start:end], 0) for start, end in spans), 0)


def _rarest(choices: Iterable[Choice]) -> Choice:
    """Taken to be the one whose shortest stem is longest."""
    return max(choices, key=lambda choice: min(map(len, choice)), default=_ANYTHING)


@lru_cache(maxsize=512)  # Most groups are classes, which recur.
def _needed(pattern: str, before: str) -> tuple[Choice, ...]:
    """What a pattern with no escapes or sets needs. `before` is the literal text that leads into it."""
    if pattern.startswith("?"):  # A lookaround or the like.
        return ()
    branches, groups = _outline(pattern)
    if len(branches) == 1:
        return tuple(_choices(branches[0], groups, before))
    last_word = before.rpartition(" ")[2]
    needs = [_rarest(_choices(branch, groups, last_word)) for branch in branches]
    return () if _ANYTHING in needs else (tuple(sorted(set().union(*needs))),)


def _outline(pattern: str) -> tuple[list[str], list[str]]:
    """Its branches, with each group written as its number, and what each group holds."""
    outline, depth, start = "", 0, 0
    groups: list[str] = []
    for mark in _PARENTHESIS.finditer(pattern):
        depth += 1 if mark[0] == "(" else -1
        if mark[0] == "(" and depth == 1:
            outline += f"{pattern[start : mark.start()]}({len(groups)})"
            start = mark.end()
        elif depth == 0:
            groups.append(pattern[start : mark.start()].removeprefix("?:"))
            start = mark.end()
    return (outline + pattern[start:]).split("|"), groups


def _choices(branch: str, groups: list[str], before: str) -> Iterator[Choice]:
    for text, number, optional in _PIECE.findall(branch):
        if text:
            before += text
            yield from ((stem,) for stem in _STEM.findall(before.casefold()))
            continue
        if number and not optional:
            yield from _needed(groups[int(number)], before)
        before = ""
