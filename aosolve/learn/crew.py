"""One count on several threads. An idle counter takes the largest branch that another has yet to begin.

They work in rounds of equal nominal length, and hand branches over only between rounds. So a run with the same number
of threads always takes the same course.
"""

from functools import partial

from aosolve.core import costs
from aosolve.core.run import Run, combined_statistics
from aosolve.core.settings import size_in_bytes
from aosolve.core.steps import Progress, Steps
from aosolve.core.threads import together
from aosolve.core.unproved import Unproved
from aosolve.learn.counter import Counter
from aosolve.numbers.weight import ZERO

MEMORY_A_COUNTER = 8  # times what the first has taken so far, without its cache
ROUNDS_A_BOUND = 10
AGE_A_ROUND = 4  # a round is short beside the youngest job, which may end at any time


class Member:
    def __init__(self, counter: Counter, job: Steps[object] | None = None) -> None:
        self.counter, self.job = counter, job
        self.share, self.age, self.work = 1.0, 0.0, 0.0  # the job's share of the whole; its work, and the last round's

    def left(self) -> float:
        return self.share * (1 - self.counter.done()) if self.job else 0.0

    def advance(self, seconds: float) -> None:
        self.work = 0.0
        while self.job and self.work < seconds:
            if progress := next(self.job, None):
                self.work += progress.work
            else:
                self.job = None
        self.age += self.work


def share_out(first: Counter, job: Steps[object], run: Run) -> Steps[list[Counter]]:
    """Finish the first counter's job. Returns the counters that took part, whose totals add up to the whole."""
    memory_bytes = first.settings.memory_bytes
    fixed_bytes = size_in_bytes(first.search) - size_in_bytes(first.search.cache)
    most = min(first.settings.threads, max(memory_bytes // (MEMORY_A_COUNTER * fixed_bytes), 1))
    first.settings = first.settings._replace(memory_bytes=memory_bytes // most, threads=1)
    crew, rounds, tuning = [Member(first, job)], 0, first.tuning
    while any(member.job for member in crew):
        yield from _hand_out(crew, most)
        busy = [member for member in crew if member.job]
        youngest = min(member.age for member in busy) * (len(busy) == most)
        seconds = min(max(youngest / AGE_A_ROUND, tuning.shortest_round), tuning.longest_round)
        together([partial(member.advance, seconds) for member in busy])
        run.statistics.update(combined_statistics([member.counter.statistics() for member in crew]))
        rounds += 1
        is_due = not rounds % ROUNDS_A_BOUND
        lower = sum((member.counter.finished_part() for member in crew if is_due), ZERO)
        done = 1 - sum(member.left() for member in crew)
        yield Progress(max(member.work for member in busy), done, Unproved(lower) if lower else None)
    return [member.counter for member in crew]


def _hand_out(crew: list[Member], most: int) -> Steps[None]:
    while sum(bool(member.job) for member in crew) < most:
        offers = [member for member in crew if member.job and member.counter.spare_depth()]
        if not offers:
            return
        giver = max(offers, key=Member.left)
        if not (taker := next((member for member in crew if not member.job), None)):
            crew.append(taker := Member(giver.counter.another()))
        left = giver.left()
        taker.counter.begin(giver.counter.give_branch(), giver.counter)
        taker.job, taker.share, taker.age = taker.counter.count(), left - giver.left(), 0.0
        yield Progress(costs.Learning.GROWTH)
