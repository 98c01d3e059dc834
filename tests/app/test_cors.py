"""What a page on another origin may call."""

import pytest

APP = "https://app.example"
STATUS = "/api/reports/BCDFGH/status"
FOR_APPS = [("POST", "/api/reports"), ("GET", STATUS)]
ASKED = "authorization,baggage,content-type,idempotency-key,sentry-trace"


@pytest.fixture
async def griot(start):
    return await start(worker=False, GRIOT_CORS_ORIGINS=APP)


async def preflight(griot, method, path, origin=APP):
    headers = {"Access-Control-Request-Method": method, "Access-Control-Request-Headers": ASKED}
    return await griot.request("OPTIONS", path, headers=headers | {"Origin": origin})


async def may_read(griot, method, path, origin=APP):
    response = await griot.request(method, path, headers={"Origin": origin})
    return response.headers.get("access-control-allow-origin") == origin


async def test_an_allowed_origin_may_file_and_ask_for_a_status_with_any_headers(griot):
    for method, path in FOR_APPS:
        response = await preflight(griot, method, path)
        allowed = [
            response.headers[f"access-control-allow-{each}"] for each in ("origin", "methods", "headers")
        ]
        assert (response.status_code, allowed) == (200, [APP, method, ASKED])
        assert "access-control-allow-credentials" not in response.headers
        assert await may_read(griot, method, path)


async def test_another_origin_may_do_neither(griot):
    for method, path in FOR_APPS:
        assert (await preflight(griot, method, path, "https://other.example")).status_code == 400
        assert not await may_read(griot, method, path, "https://other.example")


async def test_an_allowed_origin_may_call_nothing_else(griot):
    for method, path in [
        ("GET", "/api/reports"),
        ("GET", "/api/reports/BCDFGH"),
        ("DELETE", "/api/reports/BCDFGH"),
        ("POST", "/api/reports/BCDFGH/resolve"),
        ("POST", STATUS),
        ("GET", f"{STATUS}/more"),
        ("GET", "/api/reports/BCDFGH/more/status"),
        ("POST", "/api/report-tokens"),
        ("GET", "/console"),
    ]:
        assert not (await preflight(griot, method, path)).is_success, (method, path)
        assert not await may_read(griot, method, path), (method, path)
