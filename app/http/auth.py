"""Who may call a route. It is checked before the body is read, and an unset secret admits nobody."""

import hashlib
import hmac
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from starlette.requests import Request

from griot.app.http.problems import Problem
from griot.app.service import Service
from griot.config.profile import fill
from griot.notifications.reports.people import Person


@dataclass(frozen=True)
class Credential:
    name: str
    description: str
    admits: Callable[[Service, Request], bool]


def matches(given: str, secrets: Sequence[str], encoding: str = "latin-1") -> bool:
    """In constant time; comparing digests hides the lengths too. Starlette gives headers as Latin-1."""
    digest = hashlib.sha256(given.encode(encoding, "replace")).digest()
    return (
        sum(hmac.compare_digest(digest, hashlib.sha256(secret.encode()).digest()) for secret in secrets) > 0
    )


def bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip(" ") if scheme.lower() == "bearer" else ""


def operator_of(service: Service, request: Request) -> Person | None:
    return holder_of(service, bearer(request))


def holder_of(service: Service, given: str, encoding: str = "latin-1") -> Person | None:
    found = [person for key, person in service.roles.by_key.items() if matches(given, [key], encoding)]
    return found[0] if found else None


def refusal(service: Service, name: str, wanted: str) -> Problem:
    service.metrics.auth_failures.labels(name).inc()
    service.refusals.log(name)
    detail = fill(f"This route needs {wanted}.", header=service.profile.secret_header)
    return Problem(401, detail, headers={"WWW-Authenticate": "Bearer"})


def _has_report_token(service: Service, request: Request) -> bool:
    request.state.report_token = service.report_tokens.read(bearer(request))
    return request.state.report_token is not None


TOOL = Credential(
    "tool",
    "GRIOT_TOOL_SECRET in the header {header}",
    lambda service, request: matches(
        request.headers.get(service.profile.secret_header, ""), service.settings.tool_secret
    ),
)
BACKEND = Credential(
    "backend",
    "GRIOT_API_KEY as a bearer token",
    lambda service, request: matches(bearer(request), service.settings.api_key),
)
OPERATOR = Credential(
    "operator",
    "GRIOT_ADMIN_KEY or GRIOT_SAFEGUARDING_KEY as a bearer token",
    lambda service, request: operator_of(service, request) is not None,
)
REPORT_TOKEN = Credential(
    "report_token",
    "an unexpired report token as a bearer token",
    _has_report_token,
)
# A provider signs the body, so these only turn away unsigned requests. The route checks the rest.
ULTRAVOX = Credential(
    "ultravox",
    "a fresh signature made with ULTRAVOX_WEBHOOK_SECRET",
    lambda service, request: "x-ultravox-webhook-signature" in request.headers,
)
TWILIO = Credential(
    "twilio",
    "Twilio's signature over GRIOT_PUBLIC_URL and the form",
    lambda service, request: "x-twilio-signature" in request.headers,
)
