"""What a database's URL says, in the form of Django's settings."""

from typing import Any

import environ


def database_settings(url: str) -> dict[str, Any]:
    found: dict[str, Any] = environ.Env.db_url_config(url)
    options = found.setdefault("OPTIONS", {})
    if "passfile" in options and not found["PASSWORD"]:
        options.setdefault("password", "")  # Or a PGPASSWORD that is meant for another server would outrank the file.
    return found
