"""Drafting a case from a report, without what identifies the user."""

import json
import re
import unicodedata
from collections.abc import Iterator

from griot.config.text import clean, fold, one_line
from griot.notifications.oncall.views import ReportView
from griot.notifications.reports.turns import Turn

REMOVED = "[…]"
_KEPT_DETAILS = ("level",)
_ADDRESS = re.compile(r"(?:https?://|www\.)\S+|[\w.+-]*@[\w-]+(?:\.[\w-]+)*")
_PHONE = re.compile(r"\+?\(?\d(?:\)?[ .-]?\(?\d){7,}")
_HEADER = """\
# A draft: nothing in this folder is run. To finish it:
# 1. Read every line. Known identifiers were replaced by […], but a friend's name or a school's is not known.
# 2. Give it a title, end it on the message that the agent got wrong, and write that turn's checks.
# 3. Move it up one folder, and run `griot eval check`.
"""


def draft_case(report: ReportView) -> str:
    """TOML in which the user's last message is the turn to play, and what came before is its history."""
    turns = report.turns or report.transcript or []
    if not any(turn.role == "user" for turn in turns):
        turns = [*turns, Turn(role="user", text=report.description)]
    last = max(index for index, turn in enumerate(turns) if turn.role == "user")
    identifiers = sorted(set(_identifiers(report)), key=len, reverse=True)

    def quoted(text: str) -> str:
        return json.dumps(_scrub(text, identifiers), ensure_ascii=False)

    lines = [
        _HEADER,
        f"# Reported as {report.severity}, {report.category}: {quoted(one_line(report.description))}",
        f'title = "Report {report.id}"',
        *([f"agent = {json.dumps(report.agent)}"] if report.agent else []),
        f'channel = "{"voice" if report.call_id or report.source == "voice" else "chat"}"',
        *(
            f"user.{key} = {quoted(value)}"
            for key, value in (report.user or {}).items()
            if key in _KEPT_DETAILS
        ),
        "history = [",
        *(f'    {{ role = "{turn.role}", text = {quoted(turn.text)} }},' for turn in turns[:last]),
        "]\n\n[[turns]]",
        f"say = {quoted(turns[last].text)}",
        *(f"# The agent replied: {quoted(turn.text)}" for turn in turns[last + 1 :]),
        "checks = [",
        '    # { id = "…", kind = "avoids", phrases = ["…"], disqualifies = true },',
        "]\n",
    ]
    return "\n".join(lines)


def _identifiers(report: ReportView) -> Iterator[str]:
    """Folded. A short number is left out: in a lesson it is more likely a result than an id."""
    details = {key: value for key, value in (report.user or {}).items() if key not in _KEPT_DETAILS}
    known = [*details.values(), report.call_id, report.conversation_id, report.generation_id]
    known += [part for key, value in details.items() if "name" in key.lower() for part in fold(value).split()]
    for value in map(fold, filter(None, known)):
        if len(value) > (3 if value.isdigit() else 1):
            yield value


def _scrub(text: str, identifiers: list[str]) -> str:
    text = unicodedata.normalize("NFC", clean(text))
    text = _ADDRESS.sub(REMOVED, text)
    for identifier in identifiers:
        # One character for each of the text's, so that a match's position holds in both.
        plain = "".join(fold(character)[:1] or " " for character in text)
        pattern = r"\b" + " *".join(map(re.escape, identifier.split())) + r"\b"
        for match in reversed(list(re.finditer(pattern, plain))):
            text = text[: match.start()] + REMOVED + text[match.end() :]
    return _PHONE.sub(REMOVED, text)
