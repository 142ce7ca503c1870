"""One count on a cluster. A job counts a stack of branches for a while, and sends back those that it did not begin.

The branches are those of `crew.py`. A job depends on nothing but its stack, so a lost one can be done again anywhere.
A worker keeps its counter between jobs, for the sake of the cache and the nogoods.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from aosolve.core.pool import Pool, unless_cancelled
from aosolve.core.query import Answer, Query, union
from aosolve.core.run import Run, combined_statistics
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps
from aosolve.core.unproved import Unproved
from aosolve.learn.counter import Counter, Cube
from aosolve.numbers.weight import Weight

AGE_A_JOB = 24  # a job is short beside the run so far, since the others may be waiting for its branches
Stack: TypeAlias = list[Cube]  # the largest first, and the next to be counted last


@dataclass(eq=False)
class Count:
    """What all the jobs share. It travels to each worker once."""

    start: Callable[[Settings], Counter]
    read: Callable[[Counter], Steps[Answer]]


class Job(NamedTuple):
    stack: Stack
    seconds: float
    settings: Settings  # with the memory of the workers that are there now


class Outcome(NamedTuple):
    answer: Answer
    stack: Stack
    statistics: dict[str, int]


_idle = WeakKeyDictionary[Count, list[Counter]]()  # of this worker, until the cluster forgets the count


def spread(first: Counter, job: Steps[object], count: Count, query: Query, pool: Pool, run: Run) -> Steps[Answer]:
    """Finish the first counter's job. Its work is the time that it waits, for the workers' own is not known here."""
    stack: Stack = []
    yield from _cut_short(first, job, 0.0, stack)
    answer, tuning, waited = (yield from count.read(first)), first.tuning, 0.0
    waiting, running = deque[Stack](), list[Job]()

    def jobs() -> Iterator[Job | None]:
        while True:
            if waiting and len(running) < pool.slots():
                branches = waiting.pop()
                seconds = waited / AGE_A_JOB if waiting else 0.0  # a worker that falls idle must wait for this job
                seconds = min(max(seconds, tuning.shortest_job), tuning.longest_job)
                running.append(Job(branches, seconds, first.settings.on_worker(pool)))
                yield running[-1]
            else:
                yield None

    _queue(stack, waiting, pool.slots())
    resumed = time.monotonic()
    for finished in pool.results(_work, jobs(), pool.keep(count)):
        for ended, outcome in finished:
            running.remove(ended)
            _queue(outcome.stack, waiting, 2 * pool.slots() - len(running) - 1)
            answer = union([answer, outcome.answer], query)
            run.statistics.update(combined_statistics([run.statistics, outcome.statistics]))
        waited += (work := time.monotonic() - resumed)
        left = sum(0.5 ** len(cube) for stack in [*waiting, *(each.stack for each in running)] for cube in stack)
        lower = answer.weight or Weight.of(answer.solutions or 0)
        yield Progress(work, max(1 - left, 0.0), Unproved(lower) if lower and finished else None)
        resumed = time.monotonic()
    return answer


def _queue(stack: Stack, waiting: deque[Stack], wanted: int) -> None:
    """Its largest branches are set apart for idle workers. The rest goes out first, while its cache is still warm."""
    while len(stack) > 1 and len(waiting) < wanted:
        waiting.appendleft([stack.pop(0)])
    if stack:
        waiting.append(stack)


def _cut_short(counter: Counter, job: Steps[object], seconds: float, stack: Stack) -> Steps[float]:
    """Once the seconds are spent, every branch that can be spared goes on the stack. Returns the seconds left."""
    with closing(job):
        for progress in job:
            seconds -= progress.work
            while seconds <= 0 and counter.spare_depth():
                stack.append(counter.give_branch())
            yield Progress(progress.work)
    return seconds


def _work(job: Job, is_cancelled: Callable[[], bool], count: Count) -> Outcome:
    idle = _idle.setdefault(count, [])
    try:
        counter = idle.pop()
    except IndexError:
        counter = count.start(job.settings)
    counter.settings = job.settings
    stack, seconds, before = list(job.stack), job.seconds, counter.statistics()
    while stack and seconds > 0:
        counter.begin(stack.pop(), counter)
        seconds = unless_cancelled(_cut_short(counter, counter.count(), seconds, stack), is_cancelled)
    answer = unless_cancelled(count.read(counter), is_cancelled)
    statistics = {name: number - before[name] for name, number in counter.statistics().items()}
    counter.clear_total()
    idle.append(counter)
    return Outcome(answer, stack, statistics | {"subproblems": 1})
