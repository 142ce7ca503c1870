"""Where results and notes go, and how users' text stays text on the way."""

import fcntl
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import IO, Any, TextIO

import click

from aosolve.errors import InputError
from aosolve.formats.text import COMPRESSED_SUFFIXES

CONTROLS = {code: f"\\x{code:02x}" for code in [*range(32), *range(127, 160)] if code != ord("\n")}
CSV_CONTROLS = {code: shown for code, shown in CONTROLS.items() if chr(code) not in "\t\r"}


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
    return line.getvalue().removesuffix("\r\n").translate(CSV_CONTROLS)


def is_empty(stream: IO[Any]) -> bool:
    """False only for a file that already holds something, as when a shell loop appends to it."""
    try:
        status = os.fstat(stream.fileno())
    except OSError:
        return True
    return not (stat.S_ISREG(status.st_mode) and status.st_size)


class Destination:
    """A file that keeps its old contents until there is something to write."""

    def __init__(self, opener: Callable[[], TextIO], file: IO[Any]) -> None:
        self.opener, self.file = opener, file  # `file` is what the stream will end in, after any compression
        self.stream: TextIO | None = None
        self.coloured = self.is_continued = False  # continued: what is written follows something older

    def begin(self) -> TextIO:
        if self.stream is None:
            self.stream = self.opener()
            self.coloured = self.stream.isatty() and not os.environ.get("NO_COLOR")
            self.is_continued = not is_empty(self.file)
        return self.stream

    def line(self, text: str) -> None:
        """Any colours in it are for terminals only."""
        self.begin().write((text if "\x1b" not in text or self.coloured else click.unstyle(text)) + "\n")

    def verbatim(self, text: str) -> None:
        self.begin().write(text)


@contextmanager
def destination(path: str | None, inputs: Iterable[str | None] = (), append: bool = False) -> Iterator[Destination]:
    """Standard output, or the file of `-o`, compressed if its suffix says so. A bad path fails before the work.

    An error leaves the file as it was. Otherwise it is replaced even by nothing, so that no old answer passes for new.
    """
    if path in (None, "-"):
        yield Destination(lambda: sys.stdout, sys.stdout)
        return
    existed = os.path.exists(path)
    if existed and any(other and os.path.exists(other) and os.path.samefile(path, other) for other in inputs):
        raise InputError(f"{path} is one of the inputs; give another file to --output")
    module = import_module(COMPRESSED_SUFFIXES.get(os.path.splitext(path)[1].lower(), "io"))
    with open(path, "ab") as file, ExitStack() as stack:

        def opener() -> TextIO:
            if append:  # runs in parallel take turns, and only the first writes a header
                with suppress(OSError):
                    fcntl.flock(file, fcntl.LOCK_EX)
            mode = "at" if append else "wt"
            return stack.enter_context(module.open(path, mode, encoding="utf-8", errors="backslashreplace"))

        out = Destination(opener, file)
        try:
            yield out
            out.begin()
        finally:
            if not existed and out.stream is None and is_empty(file):
                os.remove(path)
