"""The errors that users see. Each message names the cause and the remedy."""


class AqeError(Exception):
    """An expected failure: every way in shows its text as it is, with no traceback."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


class InputError(AqeError):
    """An argument, a setting or a file that the caller gave cannot be used."""


class ProjectError(AqeError):
    """The user's code or its tools cannot be run: a syntax error, a failing import, no test runner."""


class StoreError(AqeError):
    """The database cannot be opened, read or written."""


class UnavailableError(AqeError):
    """Something optional is missing: an extra, the embedding model, a browser."""


class CancelledError(AqeError):
    """The caller cancelled the work, or went away."""

    def __init__(self, cause: str = "The work was cancelled.", remedy: str = "Call again to restart it.") -> None:
        super().__init__(cause, remedy)
