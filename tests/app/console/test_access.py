import asyncio
import logging
import time
from collections import Counter

import pytest
from itsdangerous import TimestampSigner

from griot.app.console.access import COOKIE, FAILURES, SESSION_SECONDS
from tests.app.console.seed import link_to, stored

PAGES = ["", "/", "/figures", "/dead-letters", "/exports/reports.csv", "/exports/reports.jsonl"]


async def test_only_the_admin_key_opens_a_page(griot):
    id = await stored(griot, "secret words")
    token = link_to(griot, id).rpartition("/")[2]
    others = [{}, griot.as_backend, griot.as_tool, {"Authorization": f"Bearer {token}"}]
    others += [{"Cookie": f"{COOKIE}={value}"} for value in (token, "forged")]

    for page in [*PAGES, f"/reports/{id}"]:
        assert (await griot.operator("GET", f"/console{page}")).status_code == 200
        for headers in others:
            response = await griot.request("GET", f"/console{page}", headers=headers)
            assert response.status_code == 401
            assert 'type="password"' in response.text and "secret words" not in response.text


@pytest.mark.parametrize("setting", ["GRIOT_API_KEY", "GRIOT_TOOL_SECRET", "GRIOT_SIGNING_KEY"])
async def test_no_other_secret_signs_in(griot, visit, setting):
    response = await visit(griot).try_key(griot.settings[setting])

    assert response.status_code == 401 and "set-cookie" not in response.headers


@pytest.mark.parametrize("setting", ["GRIOT_ADMIN_KEY", "GRIOT_SIGNING_KEY"])
async def test_nobody_signs_in_while_a_key_is_unset(start, visit, setting):
    visitor = visit(await start(**{setting: ""}))

    response = await visitor.try_key(visitor.key)

    assert response.status_code == 401 and setting in response.text and not visitor.cookies
    assert (await visitor.get("/console", headers={"Authorization": "Bearer"})).status_code == 401


@pytest.mark.parametrize(
    ("url", "secure", "path"),
    [("http://griot.example", False, "/console"), ("https://example.com/griot", True, "/griot/console")],
)
async def test_the_cookie_is_private_and_follows_the_public_url(start, visit, url, secure, path):
    visitor = visit(await start(worker=False, GRIOT_PUBLIC_URL=url))

    response = await visitor.try_key(visitor.key)

    value, *rules = response.headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=lax", f"Path={path}", f"Max-Age={SESSION_SECONDS}"} <= set(rules)
    assert ("Secure" in rules) is secure and visitor.key not in value
    assert response.headers["location"] == path


async def test_a_session_expires(operator, monkeypatch):
    for age, status in ((SESSION_SECONDS - 600, 200), (SESSION_SECONDS + 1, 401)):
        monkeypatch.setattr(TimestampSigner, "get_timestamp", lambda _, age=age: int(time.time()) + age)
        assert (await operator.get("/console")).status_code == status


async def test_withdrawing_a_key_ends_its_sessions_and_no_others(start, visit):
    new, old = "la-clé-toute-neuve", "la-clé-qui-est-retirée"
    before, after = await start(GRIOT_ADMIN_KEY=f"{new},{old}"), await start(GRIOT_ADMIN_KEY=new)

    for key, status in ((old, 401), (new, 200)):
        visitor = await visit(before).sign_in(key)
        assert (await visitor.get(f"{after.url}/console")).status_code == status


async def test_signing_out_ends_copies_of_the_cookie_too(griot, operator, visit):
    copy, other = {"Cookie": f"{COOKIE}={operator.cookies[COOKIE]}"}, await visit(griot).sign_in()
    assert (await griot.request("GET", "/console", headers=copy)).status_code == 200

    await operator.press("/console/sign-out")

    assert not operator.cookies
    assert (await griot.request("GET", "/console", headers=copy)).status_code == 401
    assert (await other.get("/console")).status_code == 200


@pytest.mark.parametrize(
    ("then", "location"),
    [
        ("/figures?days=7", "/console/figures?days=7"),
        ("//elsewhere.example", "/console"),
        ("/../metrics", "/console"),
        ("?a\r\nb: c", "/console"),
    ],
)
async def test_signing_in_leads_back_to_the_console_only(griot, visit, then, location):
    visitor = visit(griot)

    assert (await visitor.try_key(visitor.key, then=then)).headers["location"] == location


async def test_failed_sign_ins_are_counted_exactly_across_processes(spawn, visit):
    visitors = [visit((await spawn("serve", "--no-worker")).client) for _ in range(2)]

    replies = await asyncio.gather(*(visitors[n % 2].try_key(f"wrong-{n}") for n in range(30)))

    assert Counter(reply.status_code for reply in replies) == {401: FAILURES, 429: 30 - FAILURES}
    right = await visitors[0].try_key(visitors[0].key)
    assert right.status_code == 429 and int(right.headers["retry-after"]) > 0


async def test_the_limit_spares_successes_other_addresses_and_open_sessions(griot, operator, visit):
    for _ in range(FAILURES + 1):
        await operator.sign_in()
    guesser = visit(griot)
    statuses = [(await guesser.try_key("wrong")).status_code for _ in range(FAILURES + 1)]

    assert statuses == [401] * FAILURES + [429]
    assert (await operator.get("/console")).status_code == 200
    guesser.headers["X-Forwarded-For"] = "127.0.0.2"  # As a proxy on loopback would say.
    await guesser.sign_in()


async def test_a_change_needs_the_sessions_own_token(griot, operator, visit):
    id, other = await stored(griot), await visit(griot).sign_in()

    for path in (f"/reports/{id}/ack", f"/reports/{id}/replay", "/dead-letters/replay", "/sign-out"):
        for form in ({}, {"csrf": ""}, {"csrf": other.csrf}):
            assert (await operator.post(f"/console{path}", data=form)).status_code == 403
        assert (await griot.operator("POST", f"/console{path}")).status_code == 401
    assert (await griot.report(id))["state"] == "open"


@pytest.mark.parametrize(
    "headers", [{"Sec-Fetch-Site": "same-site"}, {"Origin": "https://elsewhere.example"}, {"Origin": "null"}]
)
async def test_a_form_from_another_site_is_refused(griot, operator, headers):
    id, form = await stored(griot), {"csrf": operator.csrf, "key": operator.key}
    paths = ["/console/sign-in", f"/console/reports/{id}/ack", f"{link_to(griot, id)}/ack"]

    for path in paths:
        assert (await operator.post(path, data=form, headers=headers)).status_code == 403
    assert (await griot.report(id))["state"] == "open"
    assert (await operator.post(paths[1], data=form, headers={"Origin": griot.url})).status_code == 303


async def test_every_answer_is_uncached_unframed_and_without_scripts(griot, operator):
    for path in [*PAGES, "/sign-in", "/reports/NONE", "/link/none", "?state=wrong"]:
        headers = (await operator.get(f"/console{path}")).headers
        policy = headers["content-security-policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        assert (headers["cache-control"], headers["referrer-policy"]) == ("no-store", "same-origin")


async def test_logs_hold_no_key_token_or_words(griot, visit, caplog):
    caplog.set_level(logging.INFO, "griot")
    id, visitor = await stored(griot, "secret words"), visit(griot)
    link = link_to(griot, id)

    await visitor.try_key("mistyped-key")
    await visitor.sign_in()
    await visitor.post(f"{link}/ack")

    logged = str([vars(line) for line in caplog.records if line.name == "griot"])
    assert "refused" in logged and "console.action" in logged
    for secret in ("mistyped-key", visitor.key, visitor.csrf, link.rpartition("/")[2], "secret words"):
        assert secret not in logged
