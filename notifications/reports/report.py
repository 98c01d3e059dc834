"""A report: what someone said, who they were, and what they were talking to."""

import json
import secrets
import unicodedata
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema, computed_field

from griot.config.context import Context, user_id_of
from griot.config.profile import Profile
from griot.config.schema import SEVERITIES, Severity, Source
from griot.config.text import clean, cut, fold, one_line
from griot.notifications.clock import now
from griot.notifications.reports.kinds import POLICIES, Policy, ReportKind
from griot.notifications.reports.turns import Turn
from griot.notifications.storage.keys import Conversation, conversations_of, digest

MAX_DESCRIPTION = 8000
MODEL_ALARM = "model_alarm"

State = Literal["open", "acknowledged", "resolved"]
STATES: tuple[State, ...] = get_args(State)

# No vowels, so no words; nothing that reads as something else on a phone (0, O, 1, I, L).
_LETTERS = "BCDFGHJKMNPQRSTVWXZ"
_SYMBOLS = _LETTERS + "23456789"


def new_reference() -> str:
    number, first = divmod(secrets.randbits(64), len(_LETTERS))
    base = len(_SYMBOLS)
    return _LETTERS[first] + "".join(
        [_SYMBOLS[number // base**conversation % base] for conversation in range(5)]
    )


def reference(typed: str) -> str:
    """A reference as someone typed it, in its stored form."""
    return fold(typed).replace(" ", "").upper()


def is_reference(text: str) -> bool:
    return len(text) == 6 and set(text) <= set(_SYMBOLS)


def as_text(value: object) -> str:
    """Whatever a model sent where text was expected."""
    if value is None or isinstance(value, str):
        return clean(value or "")
    return json.dumps(value, ensure_ascii=False) if value not in ([], {}) else ""


def fingerprint(text: str) -> str:
    """The same for texts that differ only in case and spacing."""
    return digest(_compact(text))


def _compact(text: str) -> str:
    return "".join(unicodedata.normalize("NFC", text).casefold().split())


AnyText = Annotated[str, BeforeValidator(as_text), WithJsonSchema({"type": "string"})]


class Statement(NamedTuple):
    """Words of distress."""

    text: str
    flagged: bool = False
    """By the model. Else Griot's rules found it."""
    from_history: bool = False
    """It came in a history, so it may have been said long ago."""


class FurtherWords(BaseModel, frozen=True):
    """Words that joined a report."""

    number: int
    """The report's description is number 0."""
    at: datetime
    text: str
    flagged: bool = False
    """They are the model's. Else Griot found them."""


class Report(BaseModel, frozen=True):
    id: str = Field(default_factory=new_reference)
    created_at: datetime = Field(default_factory=now)
    kind: ReportKind = "bug"
    source: Source
    severity: Severity
    category: str
    description: str
    truncated: bool = False
    original_severity: str | None = None
    original_category: str | None = None
    identified: bool = False
    user: dict[str, str] | None = None
    agent: str | None = None
    call_id: str | None = None
    conversation_id: str | None = None
    model: str | None = None
    prompt_version: str | None = None
    generation_id: str | None = None
    app_version: str | None = None
    platform: str | None = None
    screen: str | None = None
    occurred_at: datetime | None = None
    """When the fault was seen, if an app says."""
    turns: list[Turn] = []
    rule: str | None = None
    """What made Griot file it: a rule of the review, or `MODEL_ALARM`."""
    further_words: list[FurtherWords] = []
    """The newest, oldest first."""
    safeguarding_id: str | None = None
    """Of a bug report that came with distress: the report that has those words."""

    @property
    def user_id(self) -> str | None:
        return user_id_of(self.user)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def automatic(self) -> bool:
        """Griot filed it, not a person or a model."""
        return self.source == "system"

    @property
    def policy(self) -> Policy:
        return POLICIES[self.kind]

    @property
    def last_number(self) -> int:
        return self.further_words[-1].number if self.further_words else 0

    @property
    def words_dropped(self) -> int:
        return self.last_number - len(self.further_words)

    @property
    def conversations(self) -> list[Conversation]:
        return conversations_of(self.call_id, self.conversation_id)

    @property
    def conversation(self) -> Conversation | None:
        """Where it was filed from: its call if it has one, else its conversation."""
        return next(iter(self.conversations), None)

    def number_of(self, text: str) -> int | None:
        """Where it has these words, if it does: 0 for its description, or the number of further words."""
        wanted = _compact(text[:MAX_DESCRIPTION])
        is_cut = len(text) > MAX_DESCRIPTION  # A label then follows it.
        for number, stored in [
            *((each.number, each.text) for each in self.further_words),
            (0, self.description),
        ]:
            if _compact(stored[:MAX_DESCRIPTION] if is_cut else stored) == wanted:
                return number
        is_quoted = self.rule == "distress" and f"“{wanted}”" in _compact(self.description)
        return 0 if is_quoted else None

    def to_stored(self) -> str:
        empty = None if self.further_words else {"further_words"}
        return self.model_dump_json(exclude=empty, exclude_none=True, exclude_computed_fields=True)


def draft(
    profile: Profile,
    context: Context,
    source: Source,
    description: str,
    severity: str = "",
    category: str = "",
    **known: Any,
) -> Report:
    """Make a report of what was sent, however untidy: nothing here refuses."""
    rules = profile.reports
    labelled: dict[str, str] = {name: getattr(profile.labels, name) for name in SEVERITIES}
    level = _choose(severity, labelled)
    topic = _choose(category, rules.categories)
    return Report(
        source=source,
        severity=level or "medium",
        category=topic or rules.default_category,
        description=as_stored(profile, description),
        truncated=len(description) > MAX_DESCRIPTION,
        original_severity=None if level else short(severity),
        original_category=None if topic else short(category),
        identified=context.user_id is not None,
        **context.__dict__ | known,
    )


def as_stored(profile: Profile, text: str) -> str:
    return f"{text[:MAX_DESCRIPTION]} {profile.labels.truncated}" if len(text) > MAX_DESCRIPTION else text


def short(text: str) -> str | None:
    return cut(one_line(text[:1000]), 200) or None


def _choose(given: str, labels: dict[str, str]) -> str | None:
    """The name that `given` spells, or whose label it spells."""
    if given in labels:
        return given
    wanted = reference(given[:200])
    spelt = (name for name, label in labels.items() if wanted in (reference(name), reference(label)))
    return next(spelt, None) if wanted else None
