"""Spans from request through worker to tool. They carry ids and names, never messages, arguments or results."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from django.conf import settings

from apps.core.observability import traceparent

current: ContextVar[str | None] = ContextVar("traceparent", default=None)


@contextmanager
def span(name: str, parent: str | None = None, **attributes: Any) -> Iterator[dict[str, Any]]:
    """Sets `current` for the work inside, and yields the attributes for more to be added.

    With no collector configured nothing is exported, but records and logs still get their trace id.
    """
    parent = parent or current.get()
    exported = _start(name, parent) if settings.INTERLOCK_EXPORTS_TRACES else None
    token = current.set(_header_of(exported) if exported else traceparent.continue_or_start(parent))
    try:
        yield attributes
    except Exception as error:
        attributes["error.type"] = type(error).__name__
        raise
    finally:
        current.reset(token)
        if exported:
            exported.set_attributes(attributes)
            exported.end()


def _start(name: str, parent: str | None) -> Any:
    tracer, propagator = _exporting()
    return tracer.start_span(name, propagator.extract({"traceparent": parent or ""}))


def _header_of(exported: Any) -> str:
    context = exported.get_span_context()
    return f"00-{context.trace_id:032x}-{context.span_id:016x}-{context.trace_flags:02x}"


@cache
def _exporting() -> tuple[Any, Any]:
    # Imported here because the exporter is slow to load, and most installations never use it.
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    # Not the global provider: the MCP SDK's own spans quote servers' errors, which may echo a secret.
    provider = TracerProvider(resource=Resource.create({"service.name": settings.INTERLOCK_SERVICE_NAME}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider.get_tracer("interlock"), TraceContextTextMapPropagator()
