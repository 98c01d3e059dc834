"""Signing in by a link that is sent to a contact's email address."""

import secrets
from typing import NamedTuple

from griot.app.service import Service
from griot.config.log import log
from griot.notifications.retry import SendError
from griot.notifications.signing import Signer
from griot.notifications.storage.keys import HOUR, Key
from griot.notifications.storage.store import StoreError
from griot.notifications.storage.transaction import spend_one, start_afresh

PER_HOUR = 3
"""A link lasts as long, so a stranger who uses up this limit has left the contact links that work."""


class EmailLink(NamedTuple):
    address: str
    id: str
    then: str
    """The page to open."""


async def send(service: Service, typed: str, then: str) -> None:
    """After the reply has gone, so that not even its timing tells who is a contact."""
    address, words = typed.strip().lower(), service.profile.page_words
    if not (mailbox := service.roles.mailboxes.get(address)):
        log.info("console.sign_in_link", extra={"outcome": "not_a_contact"})
        return
    token = _signer(service, address).sign([secrets.token_urlsafe(9), then])
    text = f"{words.email_text}\n\n{service.settings.public_url}/console/sign-in/{token}"
    facts = {"destination": mailbox.id}
    try:
        if may_send := await spend_one(service.store, _limit(service, address), PER_HOUR):
            await mailbox.send_text(f"{words.sign_in} · {service.profile.title}", text, service.clients)
        log.info("console.sign_in_link", extra=facts | {"outcome": "sent" if may_send else "limited"})
    except (SendError, StoreError) as error:
        cause = error.reason if isinstance(error, SendError) else "redis"
        log.error("console.sign_in_link", extra=facts | {"outcome": "not_sent", "reason": cause})


def read(service: Service, token: str) -> EmailLink | None:
    for address in service.roles.mailboxes:
        if signed := _signer(service, address).read(token):
            return EmailLink(address, *signed)
    return None


async def use(service: Service, link: EmailLink) -> bool:
    """False if it has been used before."""
    if is_new := await spend_one(
        service.store, service.store.keys.quota("link-used", link.id, seconds=HOUR), 1
    ):
        await start_afresh(service.store, _limit(service, link.address))
    return is_new


def _signer(service: Service, address: str) -> Signer:
    return Signer(service.settings.signing_key, f"sign-in:{address}", HOUR)


def _limit(service: Service, address: str) -> Key:
    return service.store.keys.quota("sign-in-link", address, seconds=HOUR)
