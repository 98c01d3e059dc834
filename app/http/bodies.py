"""Reading request bodies: bounded, and forgiving of what real clients send."""

import asyncio
import json
import re
import zlib
from contextlib import suppress
from typing import Any, cast
from urllib.parse import parse_qsl

from starlette.requests import Request

from griot.app.http import ignored
from griot.app.http.problems import Problem

MAX_BODY = 1024 * 1024
MAX_FORM = 64 * 1024
MAX_FORM_FIELDS = 200
MAX_DEPTH = 200
BODY_SECONDS = 15
MAX_LARGE_BODIES = 32
"""How many bodies over `MAX_FORM` may be arriving at once. This bounds what slow clients can hold."""
_UNITS = ((1024 * 1024, "MiB"), (1024, "KiB"), (1, "bytes"))
_GZIP = b"\x1f\x8b"
_OTHER_CODINGS = ("br", "compress", "deflate", "zstd")
_LATIN_1 = re.compile(r'charset="?(iso-?8859-1|latin-?1|windows-1252|cp1252)\b', re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")
_CLOSE = {"Connection": "close"}
_NO_ROOM = "body: too many large ones are arriving; try again"

_large_bodies: list[asyncio.Timeout] = []
"""Their deadlines, oldest first."""


async def read_bytes(request: Request, limit: int = MAX_BODY) -> bytes:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise _too_large(limit)
    seconds = BODY_SECONDS * max(limit // MAX_BODY, 1)  # A phone's link is slow, and a screenshot is large.
    body, is_large, deadline = bytearray(), False, asyncio.timeout(seconds)
    try:
        async with deadline:
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise _too_large(limit)
                if not is_large and len(body) > MAX_FORM and str(len(body)) != declared:
                    is_large = True
                    _make_room_for(deadline)
    except TimeoutError:
        if is_large and deadline not in _large_bodies:
            raise Problem(503, _NO_ROOM, retry_after=1, headers=_CLOSE) from None
        raise Problem(408, f"body: did not arrive within {seconds} s", headers=_CLOSE) from None
    finally:
        if deadline in _large_bodies:
            _large_bodies.remove(deadline)
    return bytes(body)


def _make_room_for(deadline: asyncio.Timeout) -> None:
    """The oldest gives way, so that stalled strangers cannot shut out a tool call with a long history."""
    _large_bodies.append(deadline)
    if len(_large_bodies) > MAX_LARGE_BODIES and not (oldest := _large_bodies.pop(0)).expired():
        oldest.reschedule(0)


def _too_large(limit: int, when: str = "") -> Problem:
    size, unit = next(each for each in _UNITS if limit % each[0] == 0)
    return Problem(413, f"body: is over the limit of {limit // size} {unit} {when}".strip())


async def read_form(request: Request, limit: int = MAX_FORM) -> dict[str, str]:
    """Blank fields are kept, because Twilio signs them."""
    text = (await read_bytes(request, limit)).decode(errors="replace")
    try:
        return dict(parse_qsl(text, keep_blank_values=True, max_num_fields=MAX_FORM_FIELDS))
    except ValueError:
        raise Problem(413, f"body: is over the limit of {MAX_FORM_FIELDS} form fields") from None


async def read_object(request: Request, limit: int = MAX_BODY, advice: str = "") -> dict[str, Any]:
    """The body's JSON object, which is empty if there is no body. `advice` follows the cause of a 400."""
    return parse_object(request, await read_bytes(request, limit) or b"{}", limit, advice)


def parse_object(request: Request, body: bytes, limit: int = MAX_BODY, advice: str = "") -> dict[str, Any]:
    """For a handler that has read the bytes itself."""
    try:
        value = _json(request, _inflated(request, body, limit))
        if isinstance(value, dict):
            return cast(dict[str, Any], _storable(value))
        cause = "should be a JSON object"
    except json.JSONDecodeError as error:
        cause = f"is not JSON at line {error.lineno}, column {error.colno}: {error.msg.removesuffix(' at')}"
    except ValueError:
        cause = "has a number with too many digits"
    except RecursionError:
        cause = f"is nested over {MAX_DEPTH} deep"
    raise Problem(400, f"body: {cause}. {advice}".strip())


def _inflated(request: Request, body: bytes, limit: int) -> bytes:
    """The first bytes say what is gzip, since a proxy may inflate a body and leave its header."""
    if not body.startswith(_GZIP):
        if (coding := request.headers.get("content-encoding", "").lower()) in _OTHER_CODINGS:
            detail = f"Content-Encoding: {coding} cannot be read; use gzip, or none"
            raise Problem(415, detail, headers={"Accept-Encoding": "gzip"})
        return body
    gzip = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
    with suppress(zlib.error):
        inflated = gzip.decompress(body, max_length=limit + 1)
        if len(inflated) > limit:
            raise _too_large(limit, "once inflated")
        if gzip.eof and not gzip.unused_data:
            return inflated
    raise Problem(400, "body: is not one whole gzip stream; it is damaged, cut short or followed by more.")


def _json(request: Request, body: bytes) -> object:
    """A declared charset counts only for what is not Unicode: some clients label UTF-8 as ISO-8859-1."""
    with suppress(UnicodeDecodeError):
        return _loads(body)
    # As in browsers: what is labelled ISO-8859-1 often has the ’, œ and € of Windows.
    is_latin_1 = _LATIN_1.search(request.headers.get("content-type", ""))
    text = body.decode("cp1252" if is_latin_1 else "utf-8-sig", errors="replace")
    if "\ufffd" in text:
        ignored.note(request, ["bytes-that-are-not-utf-8"])
    return _loads(text)


def _loads(body: bytes | str) -> object:
    """A raw line break or a NaN must not lose a report."""
    return json.loads(body, strict=False, parse_constant=lambda _: None)


def _storable(value: object, depth: int = 0) -> object:
    """pydantic can write neither half an emoji, which becomes U+FFFD, nor a value of any depth."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_storable(name): _storable(each, depth + 1) for name, each in value.items()}
    if isinstance(value, list):
        return [_storable(each, depth + 1) for each in value]
    return value
