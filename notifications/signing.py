"""Tokens and links that we sign, and webhooks signed to the Standard Webhooks specification."""

import base64
import hmac
import secrets
import time
from collections.abc import Sequence
from typing import Annotated, Any

from itsdangerous import BadData, URLSafeTimedSerializer
from pydantic import BeforeValidator, Field, ValidationInfo

from griot.config.env import note_guessable, split_secrets
from griot.config.guessable import weakness
from griot.config.settings import Settings


class Signer:
    """Expiring tokens for one purpose. With no key it signs nothing and accepts nothing."""

    def __init__(self, keys: Sequence[str], purpose: str, seconds: int) -> None:
        self.seconds = seconds
        # itsdangerous signs with the last key of its list, and accepts them all.
        self._serializer = URLSafeTimedSerializer(keys[::-1], salt=purpose) if keys else None

    def sign(self, value: object) -> str | None:
        return self._serializer.dumps(value) if self._serializer else None

    def read(self, token: str, *, however_old: bool = False) -> Any:
        """The signed value, or None if the token is forged, expired or meant for another purpose."""
        max_age = None if however_old else self.seconds
        try:
            return self._serializer.loads(token, max_age=max_age) if self._serializer else None
        except (BadData, UnicodeError):
            return None


class Links:
    """The links in alerts. Each is its recipient's own, and opens one record for a limited time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def signer(self, destination_id: str) -> Signer:
        settings = self._settings
        return Signer(settings.signing_key, f"report-link:{destination_id}", settings.link_hours * 3600)

    def to(self, record_id: str, destination_id: str) -> str | None:
        base, token = self._settings.public_url, self.signer(destination_id).sign(record_id)
        return f"{base}/console/link/{token}" if base and token else None


def webhook_secret() -> str:
    """A new key, written as the specification asks."""
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def _webhook_key(secret: str, info: ValidationInfo) -> bytes:
    encoded = secret.removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise ValueError("should be whsec_ followed by base64; griot webhook-secret makes one")
    # A weak secret is no stronger for being written in base64.
    note_guessable(
        info, weakness(key.decode("latin-1"), "bytes") or weakness(encoded), "griot webhook-secret"
    )
    return key


def _webhook_keys(value: object, info: ValidationInfo) -> object:
    listed = split_secrets(value)
    return tuple(_webhook_key(secret, info) for secret in listed) if isinstance(listed, tuple) else listed


WebhookKeys = Annotated[tuple[bytes, ...], Field(min_length=1), BeforeValidator(_webhook_keys)]


def webhook_headers(keys: Sequence[bytes], id: str, body: bytes) -> dict[str, str]:
    timestamp = str(int(time.time()))
    signed = f"{id}.{timestamp}.".encode() + body
    signatures = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys)
    return {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }
