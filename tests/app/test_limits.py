"""What one client may cost: the size of a form, the time and room for a body, and guesses at the key."""

import asyncio
import json
from contextlib import AsyncExitStack, suppress
from urllib.parse import urlencode, urlsplit

import httpx
import pytest

from griot.app.console.access import FAILURE_SECONDS, FAILURES, FAILURES_OF_ALL_STRANGERS
from griot.app.http.bodies import MAX_LARGE_BODIES
from tests.harness import eventually

KIB = 1024
SIGN_IN, TOOL, ULTRAVOX = "/console/sign-in", "/api/voice/tools/report-bug", "/webhooks/ultravox"
FORM_PATHS = [*(f"/webhooks/twilio/{name}" for name in ("voice", "status", "inbound", "keypress")), SIGN_IN]
WRONGLY_SIGNED = {"X-Twilio-Signature": "wrong", "X-Ultravox-Webhook-Signature": "wrong"}


class Connection:
    """A client that sends exactly what it is told to."""

    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    def post(self, path, headers, declared, body):
        fields = {"Host": "griot", "Content-Length": declared} | headers
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self.writer.write(f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + body)

    async def status(self):
        """Reads one whole reply."""
        first, *lines = (await eventually_read(self.reader.readuntil(b"\r\n\r\n"))).decode().splitlines()
        headers = dict(line.lower().split(": ", 1) for line in lines if line)
        await self.reader.readexactly(int(headers["content-length"]))
        return int(first.split()[1])

    async def is_closed(self):
        with suppress(ConnectionResetError):
            return await eventually_read(self.reader.read()) == b""
        return True


async def eventually_read(read):
    return await asyncio.wait_for(read, 30)


@pytest.fixture
async def griot(start):
    return await start(worker=False)


@pytest.fixture
async def connect(griot):
    writers = []

    async def connect():
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(griot.url).port)
        writers.append(writer)
        return Connection(reader, writer)

    yield connect
    for writer in writers:
        writer.transport.abort()


@pytest.fixture
def short_deadline(monkeypatch):
    monkeypatch.setattr("griot.app.http.bodies.BODY_SECONDS", 0.2)


@pytest.fixture
async def skip():
    """`await skip(seconds)` moves the clock of this test's event loop, on which connections are timed."""
    loop, ahead = asyncio.get_running_loop(), []
    time = loop.time
    loop.time = lambda: time() + sum(ahead)

    async def skip(seconds):
        ahead.append(seconds)
        await asyncio.sleep(0.001)  # The timers that are now due run first.

    return skip


def tool_call(size=0):
    return json.dumps({"call_id": "call-1", "description": "Le bouton ne marche pas"}).encode().ljust(size)


async def in_chunks(body):
    yield body


@pytest.mark.parametrize("path", FORM_PATHS)
async def test_a_form_is_refused_once_it_is_over_64_kibibytes_or_200_fields(griot, path):
    async def status(content):
        return (await griot.request("POST", path, content=content, headers=WRONGLY_SIGNED)).status_code

    longest, widest = b"a=".ljust(64 * KIB, b"b"), b"&".join(b"a%d=" % n for n in range(200))

    assert [await status(form) for form in (longest, in_chunks(longest), widest)] == [401] * 3
    too_large = (longest + b"b", in_chunks(longest + b"b"), widest + b"&b=", b"a=bc&" * 180_000)
    assert [await status(form) for form in too_large] == [413] * 4


async def test_the_longest_whatsapp_message_with_ten_attachments_is_still_read(griot, sandbox):
    """WhatsApp allows 4,096 characters, and a form spells an emoji in twelve bytes."""
    id, sender = await griot.file(), griot.settings["GRIOT_WHATSAPP_TO"]
    text, sid = f"ack {id} ".ljust(4096, "👍"), "0" * 32
    media = f"https://api.twilio.com/2010-04-01/Accounts/AC{sid}/Messages/MM{sid}/Media/ME{sid}"
    fields = {"NumMedia": "10", "ProfileName": "👍" * 25, "OriginalRepliedMessageSid": f"SM{sid}"}
    for number in range(10):
        fields |= {f"MediaUrl{number}": media, f"MediaContentType{number}": "image/jpeg"}
    fields |= {f"Future{number}": "x" * 64 for number in range(50)}  # Twilio adds fields without notice.
    assert len(urlencode(fields | {"Body": text})) > 50 * KIB

    await sandbox.twilio.write(griot.url, sender, text, **fields)

    assert (await griot.report(id))["state"] == "acknowledged"


@pytest.mark.parametrize("path", [TOOL, ULTRAVOX, *FORM_PATHS])
async def test_a_body_that_stops_short_gets_408_and_is_disconnected(griot, connect, short_deadline, path):
    client = await connect()

    client.post(path, griot.as_tool | WRONGLY_SIGNED, 100, b"a=b")

    assert await client.status() == 408
    assert await client.is_closed()


async def test_a_body_that_trickles_in_has_the_same_deadline(griot, connect, short_deadline):
    client = await connect()
    client.post(TOOL, griot.as_tool, 60 * KIB, b"")
    reply = asyncio.create_task(client.reader.readexactly(len(b"HTTP/1.1 408")))

    def is_answered_after_one_more_byte():
        return reply.done() or client.writer.write(b" ")

    await eventually(is_answered_after_one_more_byte)
    with suppress(ConnectionError):  # A byte that crosses the reply resets the connection.
        assert await reply == b"HTTP/1.1 408"


@pytest.mark.parametrize(("path", "refusal"), [("/api/reports", 401), (SIGN_IN, 413), ("/nowhere", 404)])
async def test_a_body_that_was_refused_unread_has_a_deadline_too(connect, short_deadline, path, refusal):
    client = await connect()
    client.post(path, {}, 100 * KIB, b"a=b")
    assert await client.status() == refusal

    client.writer.write(b"c")

    assert await client.is_closed()


async def test_a_client_that_finishes_a_refused_body_keeps_its_connection(griot, connect, skip):
    client, other = await connect(), await connect()
    for each in (client, other):
        each.post(SIGN_IN, {}, 100 * KIB, b"")
        assert await each.status() == 413
    client.writer.write(b"a" * 100 * KIB)
    client.post(TOOL, griot.as_tool, len(tool_call()), tool_call())
    assert await client.status() == 200

    await skip(20)

    assert await other.is_closed()
    client.post(TOOL, griot.as_tool, len(tool_call()), tool_call())
    assert await client.status() == 200


async def stall_large_bodies(connect, extra):
    """Fill the room for large bodies, and more. Returns once the extra ones have been turned away."""
    clients = [await connect() for _ in range(MAX_LARGE_BODIES + extra)]
    for client in clients:
        client.post(ULTRAVOX, WRONGLY_SIGNED, 100 * KIB, b" " * (100 * KIB - 1))
    replies = {client: asyncio.create_task(client.status()) for client in clients}
    await eventually(lambda: sum(reply.done() for reply in replies.values()) >= extra)
    return replies


async def test_only_so_many_large_bodies_may_be_unfinished(connect):
    for _ in range(2):  # The second round finds all the room given back.
        replies = await stall_large_bodies(connect, extra=5)

        for client, reply in replies.items():
            if reply.done():
                assert await client.is_closed()
            else:
                client.writer.write(b" ")

        assert sorted(await asyncio.gather(*replies.values())) == [401] * MAX_LARGE_BODIES + [503] * 5


@pytest.mark.parametrize("size", [KIB, 64 * KIB, 1024 * KIB])
async def test_stalled_bodies_do_not_shut_out_a_tool_call(griot, connect, size):
    replies = await stall_large_bodies(connect, extra=1)

    reply = await griot.request("POST", TOOL, content=in_chunks(tool_call(size)), headers=griot.as_tool)

    for each in replies.values():
        each.cancel()
    assert reply.json()["status"] == "reported"


async def test_a_small_tool_call_is_never_dropped_to_make_room(griot, connect):
    client, body = await connect(), tool_call(64 * KIB)
    client.post(TOOL, griot.as_tool, len(body), body[:-1])

    for reply in (await stall_large_bodies(connect, extra=5)).values():
        reply.cancel()
    client.writer.write(body[-1:])

    assert await client.status() == 200


async def test_an_idle_connection_outlasts_herokus_90_seconds_but_not_for_ever(griot, connect, skip):
    client = await connect()
    for idle_seconds in (91, 120):
        client.post(TOOL, griot.as_tool, len(tool_call()), tool_call())
        assert await client.status() == 200
        await skip(idle_seconds)

    assert await client.is_closed()


@pytest.fixture
async def browser(start, monkeypatch):
    """`browser()` keeps its cookies, and reaches a Griot that trusts any proxy, as on Heroku."""
    monkeypatch.setenv("FORWARDED_ALLOW_IPS", "*")
    griot = await start(worker=False)
    right_key = griot.settings["GRIOT_ADMIN_KEY"]

    async with AsyncExitStack() as stack:

        def browser(**cookies):
            http = httpx.AsyncClient(base_url=griot.url, cookies=cookies, trust_env=False, verify=False)
            stack.push_async_callback(http.aclose)

            async def sign_in(*forwarded_for, key=right_key):
                headers = [("X-Forwarded-For", each) for each in forwarded_for]
                return (await http.post(SIGN_IN, data={"key": key}, headers=headers)).status_code

            return sign_in

        yield browser


@pytest.mark.parametrize("forwarded_for", [["192.0.2.{}, 203.0.113.1"], ["192.0.2.{}", "203.0.113.1"]])
async def test_a_forged_address_before_the_proxys_own_earns_no_more_guesses(browser, forwarded_for):
    guess = browser()

    statuses = [
        await guess(*(each.format(number) for each in forwarded_for), key="wrong")
        for number in range(FAILURES + 1)
    ]

    assert statuses == [401] * FAILURES + [429]
    assert await browser()("192.0.2.1, 203.0.113.2") == 303


async def test_guesses_are_limited_even_if_the_whole_header_and_the_cookie_are_forged(browser, advance):
    statuses = [
        await browser(griot_browser=f"made-up-{number}")(f"192.0.2.{number}", key="wrong")
        for number in range(FAILURES_OF_ALL_STRANGERS + 1)
    ]

    assert statuses == [401] * FAILURES_OF_ALL_STRANGERS + [429]
    assert await browser()("203.0.113.1") == 429
    advance(FAILURE_SECONDS)
    assert await browser()("203.0.113.1") == 303


async def test_strangers_cannot_lock_out_a_browser_that_signed_in_before(browser):
    known, stranger = browser(), browser()
    assert await known("192.0.2.0") == 303

    for number in range(FAILURES_OF_ALL_STRANGERS):
        await stranger(f"192.0.2.{number // FAILURES}", key="wrong")

    assert await stranger("203.0.113.1") == 429
    assert await known("192.0.2.0") == 303


async def test_a_browser_that_signed_in_before_has_a_limit_of_its_own(browser):
    known = browser()
    assert await known("192.0.2.0") == 303

    statuses = [await known(f"192.0.2.{number}", key="wrong") for number in range(FAILURES + 1)]

    assert statuses == [401] * FAILURES + [429]
    assert await browser()("192.0.2.0") == 303


async def test_a_report_has_longer_to_arrive_since_a_phone_may_be_sending_a_screenshot(start, skip):
    griot, body = await start(worker=False), b'{"description": "Vide"}'
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(griot.url).port)
    head = f"Host: x\r\nAuthorization: {griot.as_backend['Authorization']}\r\nContent-Length: {len(body)}"
    writer.write(f"POST /api/reports HTTP/1.1\r\n{head}\r\nExpect: 100-continue\r\n\r\n".encode())
    await reader.readuntil(b"100 Continue\r\n\r\n")
    await skip(60)
    writer.write(body)
    assert b" 202 " in await reader.readline()
    writer.close()
