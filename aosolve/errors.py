"""What can go wrong, each with the exit status that the command line gives it."""

from typing import Literal

Reason = Literal["time_limit", "memory_limit", "method_limit", "interrupted"]


class AosolveError(Exception):
    """An error whose message is meant for the user: the cause, in one or two lines."""

    exit_status = 1


class InputError(AosolveError, ValueError):
    """Bad input or usage. The message names the file and the line where there is one."""

    exit_status = 2


class Stopped(AosolveError):
    """A run met a limit before it had the answer."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.exit_status = 130 if reason == "interrupted" else 3

    def raise_if_final(self) -> None:
        """Another method may fit in memory, or succeed where this one cannot. None can after these."""
        if self.reason in ("time_limit", "interrupted"):
            raise self

    def __str__(self) -> str:
        return str(self.args[1])


class Impossible(AosolveError):
    """The question has no answer, as when it conditions on something impossible."""

    exit_status = 4
