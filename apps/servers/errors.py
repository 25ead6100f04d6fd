"""Why a call brought no result. Each text is free of the server's secrets."""


class CallError(Exception):
    """`detail` holds the server's own words. They may quote the arguments, so they are for the caller alone."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.message, self.detail = message, detail


class NotSent(CallError):
    """The tool certainly never ran."""


class CallRejected(CallError):
    """The server answered with a JSON-RPC error that proves that the tool did not run."""

    def __init__(self, detail: str) -> None:
        super().__init__("The server refused the call.", detail)


class OutcomeUnknown(CallError):
    """The request left, and nothing proves that the tool did not run."""


class SignInRequired(CallError):
    """The user must connect their own account at `url` first. The tool never ran."""

    def __init__(self, url: str) -> None:
        super().__init__(f"Sign in to this server first: {url}")
        self.url = url
