"""Where results and notes go, and how users' text stays text on the way."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

import click

from aosolve.errors import InputError

CONTROLS = {code: f"\\x{code:02x}" for code in [*range(32), *range(127, 160)] if code != ord("\n")}


def printable(text: str) -> str:
    """With no control character left that a terminal would obey."""
    return text.translate(CONTROLS)


def note(message: str) -> None:
    click.echo(f"aosolve: {printable(message)}", err=True)


def csv_line(cells: Iterable[object]) -> str:
    """One row. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    import csv
    import io

    def inert(cell: object) -> object:
        formula = isinstance(cell, str) and re.match(r"(?![-+]?[\d.]+(e[-+]?\d+)?$)[-+=@\t\r]", cell)
        return f"'{cell}" if formula else cell

    csv.writer(line := io.StringIO(), lineterminator="\r\n").writerow(map(inert, cells))  # so that \r is quoted too
    return line.getvalue().removesuffix("\r\n")


def is_empty(stream: TextIO) -> bool:
    """False only for a file that already holds something, as when a shell loop appends to it."""
    try:
        status = os.fstat(stream.fileno())
    except OSError:
        return True
    return not (stat.S_ISREG(status.st_mode) and status.st_size)


class Destination:
    """A file that keeps its old contents until there is something to write."""

    def __init__(self, stream: TextIO, replace: bool) -> None:
        self.stream, self.replace = stream, replace
        self.coloured = stream.isatty() and not os.environ.get("NO_COLOR")

    def line(self, text: str) -> None:
        """Any colours in it are for terminals only."""
        self.verbatim((text if "\x1b" not in text or self.coloured else click.unstyle(text)) + "\n")

    def verbatim(self, text: str) -> None:
        if self.replace and not is_empty(self.stream):
            self.stream.truncate(0)
        self.replace = False
        self.stream.write(text)


@contextmanager
def destination(path: str | None, inputs: Iterable[str | None] = (), append: bool = False) -> Iterator[Destination]:
    """Standard output, or the file of `-o`. It is opened at once, so that a bad path fails before the work."""
    if path in (None, "-"):
        yield Destination(sys.stdout, replace=False)
        return
    existed = os.path.exists(path)
    if existed and any(other and os.path.exists(other) and os.path.samefile(path, other) for other in inputs):
        raise InputError(f"{path} is one of the inputs; give another file to --output")
    with open(path, "a", encoding="utf-8") as stream:
        try:
            yield Destination(stream, replace=not append)
        finally:
            if not existed and not stream.tell():
                os.remove(path)
