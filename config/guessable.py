"""Telling a secret that someone made from one that anyone could guess."""

import re

MIN_SECRET = 16

_STOCK_WORDS = (
    "griot ultravox tool api admin signing webhook forward backend subscriber secret key token password "
    "my our the a an new old some another super very top long strong secure random enough "
    "default dummy example sample test dev local prod production value goes here motdepasse"
)
_FORMS = (
    r"\$\{.*\}|\$\(.*\)|\{\{.*\}\}|(?-i:\$[A-Z_][A-Z\d_]*|%[A-Z\d_]+%)",  # A variable that was not expanded.
    r"<[\w '’.,-]*>|.*(\.\.\.|…)",  # A blank to fill in.
    r"(replace|change|your|insert|votre|todo|fixme)[-_ ].*|.*(placeholder|(change|replace)[-_ ]?(me|this)).*",
    r"(python3?|openssl|griot) .*",  # The command that makes one.
    rf"(({'|'.join(sorted(_STOCK_WORDS.split(), key=len, reverse=True))})[-_ .!]*)++\d{{0,6}}!?",
    r"(?P<unit>.{1,8})(?P=unit)+|(0?123456789|abcdefghij).*",  # xxxxxxxxxxxxxxxx, or counting.
)
_PLACEHOLDER = re.compile("|".join(_FORMS), re.IGNORECASE)


def weakness(secret: str, unit: str = "characters") -> str | None:
    """What makes a secret guessable, in words that quote none of it."""
    if len(secret) < MIN_SECRET:
        return f"a secret of under {MIN_SECRET} {unit}"
    if _PLACEHOLDER.fullmatch(secret):
        return "a placeholder or an unexpanded variable"
    return None
