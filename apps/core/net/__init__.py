"""Connections: outbound HTTP, Redis, and handlers in front of Django."""
