"""The OpenAPI document, generated from the routes' signatures."""

import inspect
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter
from starlette.responses import Response

from griot.app import __version__
from griot.app.http.problems import MEDIA_TYPE, ProblemDocument
from griot.app.http.routing import Endpoint
from griot.app.service import Service
from griot.config.profile import fill

_REFERENCE = "#/components/schemas/{model}"


def document(service: Service, endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    headers = {
        "tool": service.profile.secret_header,
        "ultravox": "X-Ultravox-Webhook-Signature",
        "twilio": "X-Twilio-Signature",
    }
    schemes, paths = {}, dict[str, Any]()
    schemas: dict[str, Any] = {}
    for endpoint in endpoints:
        operations = paths.setdefault(endpoint.path.replace(":path", ""), {})
        operations[endpoint.method.lower()] = _operation(endpoint, schemas)
        for credential in endpoint.credentials:
            header = headers.get(credential.name)
            how = (
                {"type": "apiKey", "in": "header", "name": header}
                if header
                else {"type": "http", "scheme": "bearer"}
            )
            schemes[credential.name] = how | {"description": fill(credential.description, header=header)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Griot", "version": __version__},
        "servers": [{"url": service.settings.public_url or "/"}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": schemes},
    }


def _operation(endpoint: Endpoint, schemas: dict[str, Any]) -> dict[str, Any]:
    def schema(hint: Any, mode: Any = "validation") -> dict[str, Any]:
        found = TypeAdapter(hint).json_schema(ref_template=_REFERENCE, mode=mode)
        schemas.update(found.pop("$defs", {}))
        return found

    parameters = []
    for name in endpoint.inputs.keys() - {"body"}:
        if name == "query":
            fields = schema(endpoint.hints[name])["properties"]
            parameters += [{"name": key, "in": "query", "schema": each} for key, each in fields.items()]
        else:
            parameters.append(
                {"name": name, "in": "path", "required": True, "schema": schema(endpoint.hints[name])}
            )

    success: dict[str, Any] = {"description": "Success"}
    if (returned := endpoint.reply or endpoint.hints["return"]) not in (type(None), Response):
        success["content"] = {"application/json": {"schema": schema(returned, "serialization")}}
    schemas["Problem"] = schema(ProblemDocument)
    problem = {
        "description": "A problem",
        "content": {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}},
    }
    operation = {
        "description": inspect.getdoc(endpoint.handler),
        "tags": [credential.name for credential in endpoint.credentials] or ["anyone"],
        "security": [{credential.name: []} for credential in endpoint.credentials],
        **endpoint.openapi,
        "parameters": [*parameters, *endpoint.openapi.get("parameters", ())],
        "responses": {
            str(endpoint.status): success,
            "default": problem,
            **endpoint.openapi.get("responses", {}),
        },
    }
    if sent := endpoint.sent or endpoint.hints.get("body"):
        operation["requestBody"] = {"content": {"application/json": {"schema": schema(sent)}}}
    if endpoint.example is not None:
        operation["requestBody"]["content"]["application/json"]["example"] = endpoint.example
    return operation
