"""The `Idempotency-Key` header."""

from starlette.requests import Request

HEADER = {
    "name": "Idempotency-Key",
    "in": "header",
    "schema": {
        "type": "string",
        "description": "A new random text for each request. A repeat with the same one does nothing twice",
    },
}
"""As OpenAPI describes it."""


def idempotency_key(request: Request) -> str:
    return request.headers.get("idempotency-key", "").strip('" ')
