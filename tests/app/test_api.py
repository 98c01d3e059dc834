"""The API as a whole, driven from its own OpenAPI document."""

import asyncio
import re
import subprocess
import sys

import pytest

from tests.harness import process_env

OPEN = {"/healthz", "/readyz"}


@pytest.fixture
async def griot(start):
    return await start(
        worker=False,
        GRIOT_SAFEGUARDING_EMAIL_TO="care@example.com",
        GRIOT_DIAL_FROM="+15550100000",
        GRIOT_DIAL_PREFIXES="+1555",
    )


async def test_no_credential_opens_anothers_routes(griot):
    token = (await griot.backend("POST", "/api/report-tokens", {})).json()["token"]
    secret = griot.settings["GRIOT_TOOL_SECRET"]
    credentials = {
        "tool": griot.as_tool,
        "backend": griot.as_backend,
        "operator": griot.as_operator,
        "report_token": {"Authorization": f"Bearer {token}"},
        "nothing": {},
        "tool secret as bearer": {"Authorization": f"Bearer {secret}"},
        "backend key as tool secret": {"X-Deblo-Tool-Secret": griot.settings["GRIOT_API_KEY"]},
        "forged signatures": {"X-Twilio-Signature": secret, "X-Ultravox-Webhook-Signature": secret},
    }
    paths = (await griot.request("GET", "/openapi.json")).json()["paths"]
    assert len(paths) > 25
    for path, methods in paths.items():
        for method, operation in methods.items():
            allowed = {name for option in operation["security"] for name in option}
            assert bool(allowed) != (path in OPEN)
            for name, headers in credentials.items():
                response = await griot.request(
                    method, re.sub(r"\{\w+\}", "x", path), json={}, headers=headers
                )
                assert (response.status_code == 401) == bool(allowed and name not in allowed), (
                    method,
                    path,
                    name,
                )


async def test_unknown_paths_and_methods_get_problem_documents(griot):
    for method, path, status in [
        ("GET", "/nope", 404),
        ("POST", "/webhooks/ultravox/", 404),
        ("PUT", "/api/reports", 405),
    ]:
        response = await griot.request(method, path)
        assert (response.status_code, response.json()["status"]) == (status, status)
        assert response.headers["content-type"] == "application/problem+json"


async def test_five_hundred_concurrent_connections_produce_no_error(spawn):
    client = (await spawn("serve", "--no-worker")).client

    async def report(n):
        reader, writer = await asyncio.open_connection("127.0.0.1", int(client.url.rpartition(":")[2]))
        await connected.wait()
        body = f'{{"call_id": "c{n}", "description": "x"}}'
        head = f"X-Deblo-Tool-Secret: {client.settings['GRIOT_TOOL_SECRET']}\r\nContent-Length: {len(body)}"
        async with at_once:
            writer.write(f"POST /api/voice/tools/report-bug HTTP/1.0\r\n{head}\r\n\r\n{body}".encode())
            answer = await reader.read()
        writer.close()
        return b'"status":"reported"' in answer

    connected = asyncio.Barrier(500)
    at_once = asyncio.Semaphore(20)  # Whether 500 fit in one deadline is speed, which `soak` measures.
    assert all(await asyncio.gather(*map(report, range(500))))


@pytest.mark.slow
@pytest.mark.parametrize("who", ["as_backend", "as_operator"])
async def test_schemathesis_finds_no_server_error_and_no_undocumented_reply(griot, sandbox, tmp_path, who):
    sandbox.ultravox._refusal = lambda fields, known: None  # Its refusal would rightly be a 502.
    await griot.file()
    headers = [f"--header={name}: {value}" for name, value in (getattr(griot, who) | griot.as_tool).items()]
    posts = "--include-path-regex" if who == "as_backend" else "--exclude-path-regex"
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{griot.url}/openapi.json", *headers),
        *(
            posts,
            "^/api/(voice|chat|conversations|report-tokens|reports$)"
            if who == "as_backend"
            else "^/api/(voice|chat|conv)",
        ),
        *("--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"),
        *(
            "--phases",
            "coverage,fuzzing",
            "--max-examples",
            "15",
            "--seed",
            "1",
            "--generation-database",
            "none",
        ),
    ]
    result = await asyncio.to_thread(
        subprocess.run, command, env=process_env({}), cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"\d{3,} generated", result.stdout)


async def test_unknown_fields_and_parameters_are_accepted_named_and_logged_once(griot, caplog):
    async def ignored(sending):
        return (await sending).raise_for_status().headers.get("x-griot-ignored")

    for _ in range(2):
        created = griot.backend("POST", "/api/voice/calls?x=1", {"maxDuration": "9s", "agent": "k12"})
        assert await ignored(created) == "maxDuration, x"
    assert await ignored(griot.operator("GET", "/api/reports", sate="open", limit=1)) == "sate"
    assert await ignored(griot.backend("POST", "/api/reports", {"description": "x", "colour": 1})) == "colour"
    odd = {"j'ai mal\r\nX-Evil: é": 1}
    assert (
        await ignored(griot.voice("report-bug", description="x", **odd))
        == "j%27ai%20mal%0D%0AX-Evil%3A%20%C3%A9"
    )
    assert await ignored(griot.chat("check-answer", answer="8", turns=[], generation_id="g")) is None
    logged = [record.field for record in caplog.records if record.message == "request.ignored"]
    assert logged == ["maxDuration", "x", "sate", "colour", "?"]


async def test_every_field_and_parameter_of_the_backends_routes_is_described(griot):
    api = (await griot.request("GET", "/openapi.json")).json()

    def fields(node):
        if isinstance(node, dict):
            if "$ref" in node:
                yield from fields(api["components"]["schemas"][node["$ref"].rpartition("/")[2]])
            yield from node.get("properties", {}).items()
            yield from ((each["name"], each["schema"]) for each in node.get("parameters", ()))
        for each in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            yield from fields(each)

    found = list(
        fields(
            [each for path in api["paths"].values() for each in path.values() if "backend" in each["tags"]]
        )
    )
    assert len(found) > 150 and [name for name, schema in found if not schema.get("description")] == []


@pytest.mark.parametrize(("path", "more"), [("calls", {}), ("outbound-calls", {"to": "+15550100123"})])
async def test_a_new_calls_model_and_prompt_are_not_offered_and_are_named_if_sent(griot, path, more):
    operation = (await griot.request("GET", "/openapi.json")).json()["paths"][f"/api/voice/{path}"]["post"]

    created = await griot.backend("POST", f"/api/voice/{path}", {"model": "m", "prompt_version": "v"} | more)

    offered = operation["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert "user" in offered and not offered.keys() & {"model", "prompt_version"}
    assert (created.status_code, created.headers["x-griot-ignored"]) == (201, "model, prompt_version")
