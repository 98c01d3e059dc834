"""Exporting spans as the standard `OTEL_*` variables say. Only for a process that is all Griot's."""

import os

from griot.config.env import Env
from griot.config.log import log


def configure(env: Env) -> None:
    """The SDK reads the variables itself, and sends what it still holds when the process exits."""
    os.environ.update({name: value for name, value in env.values.items() if name.startswith("OTEL_")})
    endpoint = env.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or env.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    if not endpoint or env.get("OTEL_TRACES_EXPORTER") == "none":
        return
    try:
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        _warn("no traces are sent until the extra is installed: pip install 'griot-gateway[otel]'")
        return
    if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):  # A launcher has set one up.
        return
    if "grpc" in (env.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), env.get("OTEL_EXPORTER_OTLP_PROTOCOL")):
        _warn("traces are sent as http/protobuf, not by gRPC; the usual port for that is 4318")
    is_named = str(Resource.create().attributes["service.name"]).partition(":")[0] != "unknown_service"
    provider = TracerProvider(resource=Resource.create({} if is_named else {"service.name": "griot"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def _warn(detail: str) -> None:
    log.warning("settings.warning", extra={"detail": detail})
