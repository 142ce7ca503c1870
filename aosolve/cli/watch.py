"""While a command works: signals and the time limit stop it wherever it is, and a terminal shows its progress."""

import atexit
import os
import signal
import sys
from contextlib import suppress
from typing import Any

from aosolve.engine import Progress, Run
from aosolve.errors import Stopped
from aosolve.queries.asking import Deadline

TICK_SECONDS = 0.1
QUIET_SECONDS = 1.0  # a shorter run shows no progress, and does not pay for importing rich


def end_as_interrupted() -> None:
    """After Ctrl-C at a terminal, die of the signal. The shell still says 130, but only so does it leave its loop."""
    with suppress(OSError):
        if os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp():
            sys.stdout.flush()
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)


class Watch:
    """A context in which `Stopped` may be raised, once, between any two Python instructions."""

    def __init__(self, time_limit: float | None, show_progress: bool = True) -> None:
        self.deadline = Deadline(time_limit)
        self.show_progress = show_progress and sys.stderr.isatty()
        self.display: Any = None
        self.stopping = False
        self.reading_seconds = 0.0
        self.run = Run()  # the latest that has made progress

    def __enter__(self) -> "Watch":
        handlers: dict[int, Any] = dict.fromkeys([signal.SIGINT, signal.SIGTERM], self.interrupt)
        handlers[signal.SIGALRM] = self.tick
        self.previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        if self.deadline.seconds:
            signal.setitimer(signal.ITIMER_REAL, TICK_SECONDS, TICK_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        self.quieten()
        signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in self.previous.items():
            signal.signal(number, handler)

    def interrupt(self, number: int, _: object) -> None:
        self.stopping = True
        if number == signal.SIGINT:
            atexit.register(end_as_interrupted)
        raise Stopped("interrupted", "interrupted")

    def tick(self, *_: object) -> None:
        if self.deadline.passed() and not self.stopping:
            self.stopping = True
            self.deadline.check()

    def on_progress(self, run: Run, progress: Progress) -> None:
        self.run = run
        if self.show_progress and self.deadline.elapsed() > QUIET_SECONDS:
            if self.display is None:
                from aosolve.cli.progress import ProgressDisplay

                self.display = ProgressDisplay()
            self.display.update(run, progress, self.deadline.elapsed())

    def quieten(self) -> None:
        """Take the progress display away for good, before results are printed."""
        self.show_progress = False
        if self.display:
            self.display.stop()
            self.display = None
