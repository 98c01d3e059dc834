"""Email: HTML with a text part, one message per recipient."""

import asyncio
import re
from collections.abc import Iterator
from datetime import datetime
from email.header import Header
from email.mime.base import MIMEBase
from email.mime.image import MIMEImage
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from email.utils import format_datetime, formataddr, make_msgid, parseaddr
from functools import partial
from typing import Annotated
from urllib.request import parse_http_list

from pydantic import AfterValidator, BeforeValidator, Field

from griot.config.env import tidy_items, visible
from griot.config.log import log
from griot.config.profile import Profile
from griot.config.text import cut, one_line
from griot.notifications.channels.clients import Clients
from griot.notifications.channels.destination import Destination, Setup
from griot.notifications.channels.message import Alert, Message, report_alert
from griot.notifications.channels.smtp import LANE, SmtpSettings
from griot.notifications.clock import now
from griot.notifications.reports.kinds import SAFEGUARDING
from griot.notifications.reports.report import Report
from griot.notifications.reports.screenshot import Screenshot
from griot.notifications.reports.turns import Turn
from griot.notifications.retry import SendError

GROUPS = ("email", SAFEGUARDING)

_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[A-Za-z0-9.-]+", re.ASCII)
_STRAIGHT_QUOTES = str.maketrans("“”", '""')
_TRIES_WITH_SCREENSHOT = 2
_MAX_HTML = 80_000  # Gmail clips at about 100 kB.


def _mailbox(typed: str) -> str:
    typed = one_line(visible(typed)).translate(_STRAIGHT_QUOTES)
    name, address = parseaddr(typed)
    is_one = re.sub(r'"[^"]*"', "", typed).count("@") == 1  # parseaddr would drop a second address.
    if not (is_one and _ADDRESS.fullmatch(address)):
        raise ValueError('should be an address such as oncall@example.com or "Doe, Jo" <jo@example.com>')
    return formataddr((name, address))


def _listed(typed: str) -> tuple[str, ...]:
    """Commas and semicolons separate addresses, except within a quoted name.

    Not `getaddresses`: what it makes of a trailing comma depends on Python's patch release.
    """
    return tidy_items(parse_http_list(typed.translate(_STRAIGHT_QUOTES).replace(";", ",")))


Mailbox = Annotated[str, AfterValidator(_mailbox)]
Mailboxes = Annotated[tuple[Mailbox, ...], BeforeValidator(_listed)]


class EmailSettings(SmtpSettings):
    email_from: Mailbox
    """The sender's address."""
    email_to: Mailboxes = Field(min_length=1)
    """The group `email`."""
    safeguarding_email_to: Mailboxes = ()
    """The safeguarding contacts' addresses."""


class Email(Destination):
    channel = "email"
    masks = False

    def __init__(self, group: str, recipient: str, settings: EmailSettings) -> None:
        super().__init__(group, parseaddr(recipient)[1], LANE)
        self._settings = settings
        self._return_path = parseaddr(settings.email_from)[1]

    async def send(self, message: Message, clients: Clients) -> None:
        urgent = message.record.is_urgent(message.delivery)
        send = partial(clients.smtp(self._settings).send, self._return_path, self.address, urgent=urgent)
        if message.screenshot:
            try:
                return await send(await asyncio.to_thread(self._compose, message, message.screenshot))
            except SendError as error:  # A server that cannot take its size must not cost the alert.
                if not error.permanent and message.delivery.failures < _TRIES_WITH_SCREENSHOT:
                    raise
                log.warning("screenshot.refused", extra={"report": message.record.id})
        return await send(self._compose(message))

    async def send_text(self, subject: str, text: str, clients: Clients) -> None:
        """Something other than an alert. Raises SendError."""
        mail, domain = _part("plain", text), self._return_path.partition("@")[2]
        self._address(
            mail, Header(subject, "utf-8", header_name="Subject").encode(), now(), make_msgid(domain=domain)
        )
        await clients.smtp(self._settings).send(
            self._return_path, self.address, mail.as_bytes(), urgent=False
        )

    def prepare(self, clients: Clients) -> None:
        clients.smtp(self._settings)

    async def check(self, clients: Clients) -> None:
        await clients.smtp(self._settings).sign_in(self._return_path)

    def _compose(self, message: Message, screenshot: Screenshot | None = None) -> bytes:
        """Not with `EmailMessage`, which can change the spaces of a long subject as it folds it."""
        alert, profile = message.alert, message.profile
        text = profile.render("email.txt", alert=alert, turns=alert.turns)
        mail = MIMEMultipart("alternative")
        mail.attach(_part("plain", text))
        mail.attach(_html_part(profile, alert))
        if screenshot:
            image = MIMEImage(screenshot.content, screenshot.format)
            image.add_header("Content-Disposition", "attachment", filename=f"{alert.ref}.{screenshot.format}")
            mail = MIMEMultipart("mixed", _subparts=[mail, image])
        id = f"<{message.id}@{self._return_path.partition('@')[2]}>"
        self._address(mail, _subject(alert), message.delivery.since, id)
        mail["Importance"] = "high" if alert.severity == "critical" else "normal"
        return mail.as_bytes()

    def _address(self, mail: MIMEBase, subject: str, at: datetime, id: str) -> None:
        mail["From"] = self._settings.email_from
        mail["To"] = self.address
        mail["Subject"] = subject
        mail["Date"] = format_datetime(at)
        mail["Message-ID"] = id
        mail["Auto-Submitted"] = "auto-generated"
        mail["X-Auto-Response-Suppress"] = "All"


def _subject(alert: Alert) -> str:
    # Python decodes "=?…?=" in a header, which would let a user's text start a new one.
    text = one_line(f"[{alert.ref}] {alert.headline}: {alert.brief[:200]}").replace("=?", "= ?")
    return Header(cut(text, 110), "utf-8", header_name="Subject").encode()


def _html_part(profile: Profile, alert: Alert) -> MIMEText:
    """Without its oldest turns, if it would be too long with them."""
    turns = list(alert.turns)
    while True:
        part = _part("html", profile.render("email.html", alert=alert, turns=turns))
        if len(part.get_payload()) <= _MAX_HTML or not turns:
            return part
        del turns[0]


def _part(subtype: str, text: str) -> MIMEText:
    return MIMEText(f"{text}\n".replace("\n", "\r\n"), subtype, "utf-8")


def destinations(setup: Setup) -> Iterator[Destination]:
    sample = report_alert(setup.profile, Report(source="voice", severity="low", category="", description="-"))
    setup.require_templates(["email.html", "email.txt"], alert=sample, turns=[Turn(role="user", text="-")])
    is_asked_for = any(
        map(setup.env.get, ["GRIOT_EMAIL_FROM", "GRIOT_EMAIL_TO", "GRIOT_SAFEGUARDING_EMAIL_TO"])
    )
    if not (is_asked_for or setup.profile.needs_alerts):  # Any SMTP_ settings are the host project's own.
        return
    if settings := setup.env.optional(EmailSettings):
        for group, recipients in (
            ("email", settings.email_to),
            (SAFEGUARDING, settings.safeguarding_email_to),
        ):
            yield from (Email(group, recipient, settings) for recipient in recipients)
