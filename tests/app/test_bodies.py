"""A JSON body is read as its sender meant it, or the reply names the cause."""

import gzip
import json
import sys
import tracemalloc
import zlib

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from griot.app.http.bodies import MAX_BODY, MAX_DEPTH, read_object
from griot.app.http.problems import Problem

WORDS = "L'écran est cassé\u00a0» ça"
WINDOWS = "L’œuf coûte 5 €"
GZIP = {"Content-Encoding": "gzip"}
NAMES_THE_COMMA = sys.version_info >= (3, 13)  # Older parsers point at the bracket after it.


def report(description=WORDS):
    return json.dumps({"description": description}, ensure_ascii=False)


def charset(name):
    return {"Content-Type": f"application/json; charset={name}"}


@pytest.fixture
async def griot(start):
    return await start(worker=False)


async def post(griot, content, headers=None, path="/api/reports"):
    return await griot.request("POST", path, content=content, headers=griot.as_backend | (headers or {}))


async def filed(griot, response):
    assert response.status_code == 202, response.text
    return (await griot.report(response.json()["id"]))["description"]


async def test_a_report_keeps_its_words_however_it_was_packed_or_labelled(griot):
    zipped = gzip.compress(report().encode())
    for content, headers, description in [
        (zipped, GZIP, WORDS),
        (zipped, {}, WORDS),
        (report().encode(), GZIP, WORDS),
        (report().encode(), {"Content-Encoding": "UTF-8"}, WORDS),
        (report().encode("latin-1"), charset("ISO-8859-1"), WORDS),
        (gzip.compress(report().encode("latin-1")), GZIP | charset('"iso-8859-1"'), WORDS),
        (report(WINDOWS).encode("cp1252"), charset("ISO-8859-1"), WINDOWS),
        (report(WINDOWS).encode("cp1252"), charset("windows-1252"), WINDOWS),
        (report().encode(), charset("ISO-8859-1"), WORDS),
        (report().encode(), charset("unheard-of"), WORDS),
        (report().encode("utf-8-sig"), charset("utf-8"), WORDS),
        (report().encode("utf-16"), charset("utf-16"), WORDS),
        (report().encode("utf-16-le"), {}, WORDS),
        (b'{"description": "un\r\ndeux", "score": NaN}', {}, "un\ndeux"),
        (rb'{"description": "\ud83d\ude00 \ud83d \\ud83d", "\ude00": ["\ud83d"]}', {}, "😀 \ufffd \\ud83d"),
    ]:
        response = await post(griot, content, headers)
        assert await filed(griot, response) == description, (content, headers)
        assert "utf-8" not in response.headers.get("x-griot-ignored", "")


async def test_bytes_that_cannot_be_read_are_marked_and_named_and_the_rest_is_filed(griot, caplog):
    for content, headers, description in [
        (report("cassé").encode("latin-1"), {}, "cass\ufffd"),
        (report("cassé").encode("latin-1"), charset("unheard-of"), "cass\ufffd"),
        (report("5 €").encode("iso-8859-15"), charset("ISO-8859-15"), "5 \ufffd"),
        (report("cassé ?").encode().replace(b"?", b"\xf0\x9f"), charset("utf-8"), "cassé \ufffd"),
    ]:
        response = await post(griot, content, headers)
        assert await filed(griot, response) == description
        assert response.headers["x-griot-ignored"] == "bytes-that-are-not-utf-8"
    assert [each.field for each in caplog.records if each.msg == "request.ignored"] == [
        "bytes-that-are-not-utf-8"
    ]


async def test_a_body_that_cannot_be_read_is_refused_with_its_cause_and_none_of_its_words(griot):
    zipped = gzip.compress(b'{"description": "Awa"}')
    for content, cause in [
        (b'{\n  "description": "Awa",\n}', "line 2, column 23" if NAMES_THE_COMMA else "line 3, column 1"),
        (
            b'{"description": "Awa", "turns": [1, ]}',
            "line 1, column 35" if NAMES_THE_COMMA else "line 1, column 37",
        ),
        (b'{\n  "description": Awa}', "line 2, column 18: Expecting value."),
        (b'{"description": "Awa', "line 1, column 17: Unterminated string"),
        (b'{"description": "\\Awa"}', "line 1, column 18: Invalid \\escape."),
        (b'{"description": "Awa"} Awa', "line 1, column 24: Extra data."),
        (b'["Awa"]', "should be a JSON object"),
        (b'{"description": "Awa", "n": %s}' % (b"9" * 5000), "a number with too many digits"),
        (b'{"description": ' + b"[" * 100_000, "nested over 200 deep"),
        (zipped[:-4], "gzip"),
        (zipped[:-8] + bytes(8), "gzip"),
        (zipped + zipped, "gzip"),
    ]:
        response = await post(griot, content)
        assert response.status_code == 400 and cause in response.json()["detail"], response.text
        assert "Awa" not in response.text
    assert await griot.reports() == []


async def test_another_compression_is_refused_by_name(griot):
    response = await post(griot, zlib.compress(report().encode()), {"Content-Encoding": "deflate"})
    assert (response.status_code, response.headers["accept-encoding"]) == (415, "gzip")
    assert response.json()["detail"].startswith("Content-Encoding: deflate")


async def test_the_deepest_body_that_is_read_can_be_stored(griot):
    def nested(depth):
        return b'{"description": %s}' % (b"[" * depth + b"]" * depth)

    assert (await filed(griot, await post(griot, nested(MAX_DEPTH)))).startswith("[[[")
    assert "nested over" in (await post(griot, nested(MAX_DEPTH + 1))).json()["detail"]


async def test_tools_and_conversations_read_gzip_too(griot):
    body = gzip.compress(json.dumps({"conversation_id": "c-1", "description": WORDS}).encode())
    response = await post(griot, body, GZIP, "/api/chat/tools/report-bug")
    assert (await griot.report(response.headers["x-report-id"]))["description"] == WORDS
    response = await post(griot, gzip.compress(b'{"agent": "pro"}'), GZIP, "/api/conversations/c-2/config")
    assert response.json()["agent"] == "pro"


async def post_within(limit, content):
    async def read(request):
        try:
            return JSONResponse(await read_object(request, limit))
        except Problem as problem:
            return problem.response()

    transport = httpx.ASGITransport(Starlette(routes=[Route("/", read, methods=["POST"])]))
    async with httpx.AsyncClient(transport=transport) as http:
        return await http.post("http://griot/", content=content)


@pytest.mark.parametrize(
    ("limit", "named"),
    [(MAX_BODY, "1 MiB"), (5 * MAX_BODY, "5 MiB"), (1536 * 1024, "1536 KiB"), (1000, "1000 bytes")],
)
async def test_a_routes_limit_holds_before_and_after_inflating_and_is_named(limit, named):
    fits, over = b'{"a": 1}'.ljust(limit), b'{"a": 1}'.ljust(limit + 1)
    for content in (fits, gzip.compress(fits)):
        assert (await post_within(limit, content)).json() == {"a": 1}
    for content, detail in [(over, named), (gzip.compress(over), f"{named} once inflated")]:
        response = await post_within(limit, content)
        assert (response.status_code, response.json()["detail"]) == (
            413,
            f"body: is over the limit of {detail}",
        )


async def test_no_more_is_inflated_than_the_limit():
    content = gzip.compress(bytes(64 * MAX_BODY), compresslevel=1)
    tracemalloc.start()
    try:
        response = await post_within(MAX_BODY, content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert response.json()["detail"].endswith("once inflated") and peak < 16 * MAX_BODY
