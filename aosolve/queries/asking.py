"""One question from start to result: the engines run under its limits, and whatever stops them is recorded."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from aosolve.engine import Answer, Progress, Query, Run, Steps, finish
from aosolve.errors import Impossible, Stopped
from aosolve.jit.clock import CLOCK
from aosolve.model.problem import Problem
from aosolve.model.variables import Variables
from aosolve.queries import algorithms
from aosolve.queries.options import Options, parse_time_limit, settings_of
from aosolve.queries.result import Result

T = TypeVar("T")


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self.start, self.seconds = CLOCK.now(), parse_time_limit(seconds)

    def elapsed(self) -> float:
        return CLOCK.now() - self.start

    def passed(self) -> bool:
        return self.seconds is not None and self.elapsed() >= self.seconds

    def check(self) -> None:
        if self.passed():
            raise Stopped("time_limit", f"stopped at the time limit of {self.seconds:g} s")


class Asking:
    def __init__(self, task: str, variables: Variables, options: Options) -> None:
        self.deadline = Deadline(options.get("time_limit"))
        self.options, self.settings, self.run = options, settings_of(options, variables), Run()
        self.algorithm = options.get("algorithm") or "auto"
        self.result = Result(task, variables, self.run, self.algorithm, self.settings.i_bound)
        self.work = 0.0  # nominal seconds so far
        algorithms.find(self.algorithm)

    def watch(self, progress: Progress) -> None:
        self.work += progress.work
        self.result.best = progress.best or self.result.best
        self.deadline.check()
        if on_progress := self.options.get("on_progress"):
            on_progress(self.run, progress)

    def finish(self, steps: Steps[T]) -> T:
        return finish(steps, self.watch)

    def solve(self, problem: Problem, query: Query, run: Run | None = None) -> Answer:
        """With a `run` of its own, the work stays out of the result's statistics."""
        scheduler = self.options.get("scheduler")
        return self.finish(algorithms.solve(self.algorithm, problem, query, self.settings, run or self.run, scheduler))

    @contextmanager
    def recorded(self) -> Iterator[Result]:
        """Inside, a limit or an impossible condition ends the work and becomes the result's status."""
        result = self.result
        try:
            yield result
        except (Stopped, Impossible) as failure:
            result.failure, result.answer = failure.with_traceback(None), Answer()
        except MemoryError:
            result.failure, result.answer = Stopped("memory_limit", "the machine has run out of memory"), Answer()
        result.seconds = self.deadline.elapsed()
