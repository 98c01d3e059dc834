"""The templates, the words and numbers in them, and the static files."""

from datetime import datetime, timedelta, tzinfo
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

import jinja2

from griot.app.console import chart
from griot.config.page_words import PageWords
from griot.config.profile import fill
from griot.config.schema import SEVERITIES
from griot.config.text import cut, one_line
from griot.notifications.clock import now
from griot.notifications.oncall.views import unsigned_note
from griot.notifications.reports.kinds import POLICIES
from griot.notifications.reports.report import STATES
from griot.notifications.reports.summaries import TRAITS
from griot.notifications.storage.keys import DAY, HOUR, digest
from griot.voice_tools.conversations.records import Facts, moment

_FOLDER = Path(__file__).parent
STATIC = _FOLDER / "static"
ENGLISH = PageWords(state_open="open", state_acknowledged="acknowledged", state_resolved="resolved")
"""For the team's pages, where they say what a lead's do."""


def ago(at: datetime) -> str:
    seconds = (now() - at).total_seconds()
    for size, unit in ((DAY, "d"), (HOUR, "h"), (60, "min")):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"


def number(value: float) -> str:
    """No more digits than a rate from counts deserves."""
    if value >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 1 else f"{value:.2g}"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def day(zone: tzinfo, days_ago: int) -> str:
    return str(now().astimezone(zone).date() - timedelta(days_ago))


def talk_time(call: Facts) -> str:
    joined, ended = moment(call.joined_at), moment(call.ended_at)
    if not (joined and ended):
        return ""
    minutes, seconds = divmod(max(round((ended - joined).total_seconds()), 0), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def query(given: dict[str, str], **changes: str | None) -> str:
    """The same filters from their first page, with some changed, or dropped where the change is None."""
    kept = {name: value for name, value in {**given, "cursor": None, **changes}.items() if value}
    return f"?{urlencode(kept)}" if kept else ""


def html_templates(folder: Path) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


@cache
def templates() -> jinja2.Environment:
    environment = html_templates(_FOLDER / "templates")
    environment.filters |= {
        "ago": ago,
        "number": number,
        "counted": counted,
        "query": query,
        "fill": fill,
        "unsigned_note": unsigned_note,
        "talk_time": talk_time,
        "labelled": lambda words: {word: word.replace("_", " ").capitalize() for word in words},
        "brief": lambda text: cut(one_line(text), 160),
    }
    environment.globals |= {
        "SEVERITIES": SEVERITIES,
        "STATES": STATES,
        "TRAITS": TRAITS,
        "POLICIES": POLICIES,
        "ENGLISH": ENGLISH,
        "chart": chart,
        "day": day,
        "style_version": digest((STATIC / "console.css").read_text("utf-8")),
    }
    return environment
