"""Errors, as RFC 9457 problem documents."""

import math
from collections.abc import Mapping
from http import HTTPStatus
from typing import TypeVar

from pydantic import BaseModel, Field, ValidationError
from starlette.responses import Response

from griot.config.files import faults

MEDIA_TYPE = "application/problem+json"

Model = TypeVar("Model", bound=BaseModel)


class Fault(BaseModel):
    field: str = Field(description="Its name, with dots if it is nested")
    cause: str = Field(description="What is wrong with it")


class ProblemDocument(BaseModel):
    type: str = Field("about:blank", description="Always `about:blank`")
    title: str = Field(description="The name of the HTTP status")
    status: int = Field(description="The HTTP status")
    detail: str = Field(description="What went wrong, for a developer")
    errors: list[Fault] | None = Field(None, description="Each field that is wrong")
    message: str | None = Field(None, description="A sentence for the user, where there is one")


class Problem(Exception):
    def __init__(
        self,
        status: int,
        detail: str,
        *,
        errors: list[Fault] | None = None,
        message: str | None = None,
        retry_after: float = 0,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.document = ProblemDocument(
            title=HTTPStatus(status).phrase, status=status, detail=detail, errors=errors, message=message
        )
        self.headers = dict(headers or {})
        if retry_after:
            self.headers["Retry-After"] = str(math.ceil(retry_after))

    def response(self) -> Response:
        body = self.document.model_dump_json(exclude_none=True)
        return Response(body, self.document.status, self.headers, MEDIA_TYPE)


def bad_field(field: str, cause: str) -> Problem:
    return Problem(400, f"{field}: {cause}", errors=[Fault(field=field, cause=cause)])


def invalid(error: ValidationError, name: str = "body") -> Problem:
    errors = [Fault(field=field or name, cause=cause) for field, cause in faults(error)][:20]
    return Problem(400, "; ".join(f"{fault.field}: {fault.cause}" for fault in errors), errors=errors)


def checked(model: type[Model], given: object, name: str = "body", context: object = None) -> Model:
    """Raises Problem, naming each field that is wrong."""
    try:
        return model.model_validate(given, context=context)
    except ValidationError as error:
        raise invalid(error, name) from None
