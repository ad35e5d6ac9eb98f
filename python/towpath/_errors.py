"""What the package raises, and what a function raises to give up on its item."""


class Error(Exception):
    """Towpath could not do what was asked."""


class Refused(Error):
    """The request was not accepted. `status` is the HTTP status, or the program's exit status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class JobFailed(Error):
    """The job ended without completing."""


class Fatal(Exception):
    """Fails the running item without any retry."""
