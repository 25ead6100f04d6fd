from typing import Any


class Conflict(Exception):
    """The request is well formed, but the present state forbids it. REST answers 409 with the message."""


class Overloaded(Exception):
    """A limit was reached. REST answers 429 with the message and Retry-After."""

    # Whether the message tells when to come back. Otherwise REST adds the seconds.
    says_when = False

    def __init__(self, message: str, *, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def as_sentence(errors: Any) -> str:
    """The errors of a REST reply, on one line."""
    match errors:
        case dict():
            unnamed = ("detail", "non_field_errors", "__all__")
            return " ".join(
                ("" if name in unnamed else f"{name}: ") + as_sentence(text) for name, text in errors.items()
            )
        case list():
            return " ".join(map(as_sentence, errors))
    return str(errors)
