"""Ruling out most regular expressions without compiling or running them.

"(hurt|kill) myself" can match only a text that has " myself ", and " hurt " or " kill ". Such stems are
read from the patterns themselves, so a profile's own need nothing more. A space stands for a word's edge.

How that pattern is read, with `\\b` at each end:

    _plain      " (hurt|kill) myself "               what is not literal becomes a space, a letter or a dot
    _outline    [" (0) myself "], ["hurt|kill"]      its branches, and the groups that they number
    _PIECE      " ", "(0)", " myself "               a branch's parts, in order
    _STEM       " myself "                           from each word of literal text
    _choices    (" hurt ", " kill "), (" myself ",)  a text needs one stem of each
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

Choice = tuple[str, ...]
"""Stems of which a text must have at least one, sorted."""
Group = tuple[str, ...]
Branch = tuple[int, tuple[Choice, ...]]
"""One way for a group to match: its position, and what a text needs besides the rarest choice."""

_LONGEST = 12
_STEM = re.compile(rf"(?=( ?[^\W_]{{1,{_LONGEST - 2}}} ?)) ?[^\W_]+")
"""The start of each word, with the spaces around it: " am disappearing" has " am " and " disappeari"."""
_NOT_PLAIN = re.compile(
    r"""
      (?P<comment> \(\?\# [^)]* \) )            # (?#note) is dropped
    | (?P<edge> \\b )                           # \b becomes a space
    | \[ (?P<letter> \w ) (?P=letter)* \]       # [e] becomes e
    | \\ [xuUN\d] [\w{}, -]*                    # \u00e9, with whatever may be part of it, becomes a dot
    | \\ .                                      # and so does \w
    | \[ \^? \]? (?: \\. | [^\]\\] )* \]        # and [a-z]
    """,
    re.VERBOSE,
)
_PARENTHESIS = re.compile(r"[()]")
_PIECE = re.compile(
    r"""
    (?: ([\w ]+) (?! [?*+{] )                   # Literal text: of "hurts?", only "hurt"
      | \( (\d+) \) (?= ( [ ] (?! [?*{] ) )? )  # A numbered group, "(0)", and the space after it, if any
      | .                                       # Anything else, which gives no stem
    )
    ( [?*] | \{ [\d,]* \} )?                    # What may make that part optional
    """,
    re.VERBOSE,
)
_ANYTHING: Choice = ("",)
"""What a pattern with no stem needs. Every text has it."""


class Stems:
    def __init__(self, groups: Iterable[Group]) -> None:
        self._groups = list(groups)
        self._branches: dict[str, tuple[Branch, ...]] = {}
        """By each stem of their rarest choice."""
        self._known: dict[str, str] = {}
        """Every stem, under itself, so that all who use it share one copy."""
        shared = cache(lambda choice: tuple(map(self._known.setdefault, choice, choice)))
        for position, group in enumerate(self._groups):
            first, *others = map(_plain, group)
            for_others = [choice for other in others for choice in _needed(other, "", "")]
            for own in _needed_by_branch(first):
                choices = set(map(shared, [*own, *for_others]))
                rarest = _rarest(choices)
                branch = ((position, tuple(choices - {rarest})),)
                for stem in rarest:
                    self._branches[stem] = self._branches.get(stem, ()) + branch
        _needed.cache_clear()
        self._lengths: dict[str, tuple[int, ...]] = {}
        """How long a stem may be, by its first three characters. Any two characters may be one."""
        for stem in self._known:
            self._lengths[stem[:3]] = tuple({*self._lengths.get(stem[:3], (2,)), len(stem)})
        self._stems_in = lru_cache(maxsize=4096)(self._find_stems)

    def possible(self, folded: str) -> list[Group]:
        """The groups whose patterns may all match somewhere in a text, in their order."""
        found = set(_ANYTHING).union(*map(self._stems_in, folded.split()))
        positions = {
            position
            for stem in found
            for position, choices in self._branches.get(stem, ())
            if not any(map(found.isdisjoint, choices))
        }
        return [self._groups[each] for each in sorted(positions)]

    def _find_stems(self, word: str) -> tuple[str, ...]:
        word = f" {_caseless(word)} "
        parts = [
            word[start : start + length]
            for start in range(len(word) - 1)
            for length in self._lengths.get(word[start : start + 3], (2,))
        ]
        return tuple(self._known[stem] for stem in self._known.keys() & parts)


def _plain(pattern: str) -> str:
    """With a space for a word's edge, its letter for a set of one, and a dot for any other escape or set."""

    def replace(found: re.Match[str]) -> str:
        return "" if found["comment"] else " " if found["edge"] else found["letter"] or "."

    return _NOT_PLAIN.sub(replace, pattern)


def _caseless(text: str) -> str:
    return text.casefold().replace("ı", "i")  # A search that ignores case takes these two for one.


def _rarest(choices: Iterable[Choice]) -> Choice:
    """Taken to be the one whose shortest stem is longest."""
    return max(choices, key=lambda choice: min(map(len, map(str.strip, choice))), default=_ANYTHING)


def _needed_by_branch(pattern: str) -> list[Iterable[Choice]]:
    """A phrase is a group of branches between two edges. Each needs more than they all have in common."""
    outline, groups = _outline(pattern)
    if outline != [" (0) "] or groups[0].startswith("?"):
        return [_needed(pattern, "", "")]
    branches, groups = _outline(groups[0])
    return [_choices(branch + " ", groups, " ") for branch in branches]


@lru_cache(maxsize=256)  # Most groups are classes, which recur.
def _needed(pattern: str, before: str, after: str) -> tuple[Choice, ...]:
    """`before` is the literal text that leads into a plain pattern, and `after` any space that follows."""
    if pattern.startswith("?"):  # A lookaround or the like.
        return ()
    branches, groups = _outline(pattern)
    if len(branches) == 1:
        return tuple(_choices(branches[0] + after, groups, before))
    needs = [_rarest(_choices(branch + after, groups, before)) for branch in branches]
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


def _choices(branch: str, groups: list[str], before: str) -> list[Choice]:
    choices: list[Choice] = []
    for text, number, after, optional in _PIECE.findall(branch):
        if text:
            before += text
            choices += [(stem,) for stem in _STEM.findall(_caseless(before)) if len(stem) > 1]
            before = before[max(before.rfind(" "), 0) :]
            continue
        if number and not optional:
            choices += _needed(groups[int(number)], before, after)
        before = ""
    return choices
