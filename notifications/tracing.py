"""OpenTelemetry spans, through its API alone. They hold no words unless the operator opts in."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pydantic_core import to_json

from griot.notifications.storage.keys import Conversation

if TYPE_CHECKING:
    from opentelemetry import trace

_OPT_IN = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_OPTED_IN = ("span_only", "span_and_event", "true")


class Span:
    def __init__(self, span: "trace.Span | None" = None) -> None:
        self._span = span

    @property
    def takes_words(self) -> bool:
        return bool(self._span and self._span.is_recording() and os.getenv(_OPT_IN, "").lower() in _OPTED_IN)

    def add_words(self, values: Mapping[str, object]) -> None:
        if self._span and self.takes_words:
            self._span.set_attributes(
                {key: to_json(each, fallback=str).decode() for key, each in values.items()}
            )

    def fail(self, error_type: str, error: Exception | None = None) -> None:
        if not self._span:
            return
        from opentelemetry.trace import StatusCode

        self._span.set_status(StatusCode.ERROR)
        self._span.set_attribute("error.type", error_type)
        if error and self.takes_words:
            self._span.record_exception(error)


@contextmanager
def span(name: str, conversation: Conversation | None, attributes: Mapping[str, str]) -> Iterator[Span]:
    """The conversation is its session."""
    # Whoever sets up a provider imports the API. Until there is one, a server is spared its cost.
    api = sys.modules.get("opentelemetry.trace")
    if not api or isinstance(api.get_tracer_provider(), api.ProxyTracerProvider):
        yield Span()
        return
    session = (
        {"session.id": conversation.id, "gen_ai.conversation.id": conversation.id} if conversation else {}
    )
    with api.get_tracer("griot").start_as_current_span(
        name, attributes={**attributes, **session}, record_exception=False, set_status_on_exception=False
    ) as started:
        yield Span(started)
