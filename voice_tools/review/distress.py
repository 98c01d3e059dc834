"""Reading a user's text for distress. Every route does so first, before it cuts or queues anything."""

import asyncio
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, pairwise
from typing import Any, Protocol

from griot.config.context import Context
from griot.config.log import log
from griot.config.pace import Pace
from griot.config.profile import Profile, fill
from griot.config.schema import SEVERITIES, Source
from griot.notifications.clock import now
from griot.notifications.reports.report import MAX_DESCRIPTION, Statement, as_text, draft, fingerprint
from griot.notifications.reports.submission import Submission, Submitted, Token
from griot.notifications.reports.turns import HISTORY_FIELDS, MAX_TURN, Turn, last_turns, read_long_history
from griot.notifications.safeguarding.submission import DistressSubmission
from griot.notifications.storage import users
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.store import Store, in_time
from griot.notifications.storage.transaction import UserErased
from griot.voice_tools.conversations.sessions import Session

_NOT_SAID = {*HISTORY_FIELDS, "call_id", *Context.model_fields}
_BASE64 = re.compile(r"[A-Za-z0-9+/=]{1000,}")
_OVERLAP = 300
"""A long text is read in pieces, which overlap so that no sentence is only ever seen in halves."""


class Reporter(Protocol):
    """What reporting distress needs. Either method may raise StoreError."""

    store: Store | None
    """None offline."""

    async def session(self, conversation: Conversation) -> Session: ...

    async def submit(self, submission: Submission) -> Submitted:
        """Raises LimitReached."""


@dataclass
class Distress:
    """The distress in one request or transcript."""

    statements: list[Statement] = field(default_factory=list)
    texts: set[str] = field(default_factory=set)
    """The fields and turns that it was in."""
    turns: list[Turn] = field(default_factory=list)
    """Those that lead up to it."""
    latest: frozenset[str] = frozenset()
    """The statements of the user's last turn, if nothing says whether that is new."""
    at: datetime = field(default_factory=now)
    """When reading began. An erasure since then covers it."""
    submitted: Submitted | None = None
    """Set by `report_distress`."""

    @property
    def report_id(self) -> str | None:
        return (self.submitted and self.submitted.id) or None

    def keep_out(self, profile: Profile, description: str, **fields: str) -> dict[str, Any]:
        """A bug report's fields, without any that has distress."""
        if description in self.texts:
            description = fill(profile.labels.withheld, ref=self.report_id or "-")
        kept = {name: value for name, value in fields.items() if value not in self.texts}
        return kept | {"description": description, "safeguarding_id": self.report_id}


async def read_distress(
    profile: Profile,
    history: Sequence[Turn],
    fields: Iterable[object] = (),
    *,
    ends_now: bool = False,
    flagged: str | None = None,
) -> Distress | None:
    """`fields` are said now, and so is the last turn if the history `ends_now`. `flagged` needs no rule."""
    found, end, pace = Distress(), 0, Pace()
    if flagged:
        found.statements.append(Statement(flagged, flagged=True))
    for whole, piece, index in chain(_pieces(history, fields), _pairs(history, found.texts)):
        in_history = index < len(history)
        previous = history[index - 1].text[-MAX_TURN:] if in_history and index else ""
        if not _BASE64.fullmatch(piece) and profile.wording.find("distress", piece, previous):
            is_from_history = index < len(history) - ends_now
            if not (whole == flagged and piece in whole[:MAX_DESCRIPTION]):
                found.statements.append(Statement(piece, from_history=is_from_history))
            found.texts.add(whole)
            end = max(end, index + 2)  # With the reply to it.
        await pace.give_way()
    if not found.statements and flagged is None:
        return None
    found.statements = distinct(found.statements)
    found.turns = last_turns(history[:end] if flagged is None else history, profile.reports.turns)
    if not ends_now:
        last = next((turn.text for turn in reversed(history) if turn.role == "user"), "")
        found.latest = frozenset(each.text for each in found.statements if each.text in last)
    return found


async def read_request(
    profile: Profile, request: Mapping[str, Any], flagged: str | None = None
) -> Distress | None:
    """The distress in any of a request's text, whichever field it is in."""
    history = [turn for name in HISTORY_FIELDS for turn in await read_long_history(request.get(name))]
    fields = [value for name, value in request.items() if name not in _NOT_SAID and value not in SEVERITIES]
    return await read_distress(profile, history, fields, flagged=flagged)


def _pairs(history: Sequence[Turn], found: set[str]) -> Iterator[tuple[str, str, int]]:
    """Where two messages in a row meet, since a sentence may be split between them."""
    for index, (first, second) in enumerate(pairwise(history), 1):
        if first.role == second.role == "user" and found.isdisjoint([first.text, second.text]):
            text = f"{first.text[-_OVERLAP:]} {second.text[:_OVERLAP]}"
            yield text, text, index


def _pieces(history: Sequence[Turn], fields: Iterable[object]) -> Iterator[tuple[str, str, int]]:
    """Each with the text that it is from, and that text's place in the history. Fields come after it."""
    said = ((turn.text, turn.text, index) for index, turn in enumerate(history) if turn.role == "user")
    given = ((as_text(value), "\n".join(_strings(value)), len(history)) for value in fields)
    for whole, text, index in chain(said, given):
        for start in range(0, max(len(text) - _OVERLAP, bool(text)), MAX_TURN - _OVERLAP):
            yield whole, text[start : start + MAX_TURN], index


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield as_text(value)
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def distinct(statements: list[Statement]) -> list[Statement]:
    """Of equal ones, the model's counts, and else the latest."""
    kept: dict[str, Statement] = {}
    for each in statements:
        earlier = kept.get(key := fingerprint(each.text))
        kept[key] = earlier if earlier and earlier.flagged else each
    return list(kept.values())


async def report_distress(
    state: Reporter,
    profile: Profile,
    distress: Distress,
    conversation: Conversation | None,
    *,
    named: Context | None = None,
    source: Source | None = None,
    owner: str | None = None,
    session: Session | None = None,
    token: Token | None = None,
    occurred_at: datetime | None = None,
) -> None:
    """Tell the safeguarding contacts. `named` is who the request says that it is from.

    Nothing is raised: without Redis, the alerts go directly. A job gives the `session` that it read.
    """
    waiting_since = asyncio.get_running_loop().time()
    found = replace(distress, texts=set())  # This may be held for long, and a whole text may be a megabyte.

    async def reread() -> DistressSubmission:
        known = await state.session(conversation) if conversation else Session()
        # The mark outlives the session, and a backend may send an old history weeks later.
        was_erased = bool(conversation and state.store and await users.was_erased(state.store, conversation))
        return made_with(replace(known, was_erased=known.was_erased or was_erased, read_at=found.at))

    def made_with(known: Session | None) -> DistressSubmission:
        context = (known or Session()).completing(named or Context())
        where = conversation.as_field if conversation else {}
        statements, turns = found.statements, found.turns
        if not known or known.was_erased:  # Its history could bring back what was erased.
            turns = []
        if known and known.was_erased:
            latest = found.latest if known.exists else ()
            statements = [each for each in statements if not each.from_history or each.text in latest]
        by = source or (conversation.mode if conversation else "system")
        fields: dict[str, Any] = where | {"kind": "distress", "turns": turns, "created_at": found.at}
        template = draft(profile, context, by, "", "critical", occurred_at=occurred_at, **fields)
        conversation_state = known.conversation_state if known else None
        return DistressSubmission(
            template,
            owner=owner,
            conversation_state=conversation_state,
            waiting_since=waiting_since,
            token=token,
            statements=statements,
            latest=found.latest,
        )

    submission = made_with(session) if session else await in_time(reread())
    try:
        distress.submitted = await state.submit(submission or replace(made_with(None), reread=reread))
    except UserErased:
        log.info(
            "report.erased_before_stored", extra={conversation.mode: conversation.id} if conversation else {}
        )
    else:
        if distress.submitted.status != "duplicate":
            log.info("distress.reported", extra={"report": distress.report_id})
