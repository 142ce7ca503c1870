"""Engines take turns on one question. Each gets a share of the work, and more once it is predicted to finish first.

Estimators have a lane of their own, whose share of the work `policy.estimating_share` sets.
Turns are counted in nominal work, never read off a clock, so every run takes the same ones. A contender on a thread of
its own only works out its slices before their turn, which changes neither the winner nor its answer.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from aosolve.auto import policy
from aosolve.core.query import Answer
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps, attempt
from aosolve.core.unproved import Unproved, combined
from aosolve.errors import Stopped

if TYPE_CHECKING:
    from aosolve.core.threads import Stretch


class Contender:
    """Steps that return the answer; or that prepare the way for other contenders, enter those, and return None."""

    is_sure = False  # of its estimate, which then counts in full whatever its rivals may yet do

    def __init__(self, name: str, start: Callable[[Run], Steps[Answer | None]], share: float = 1.0) -> None:
        self.name, self.share, self.run = name, share, Run()
        self.steps = attempt(start(self.run))
        self.spent = 0.0
        self.turn = 0.0  # when it is next due: each slice's work, divided by the share in force at the time
        self.done: float | None = None

    @property
    def remaining(self) -> float | None:
        """Predicted seconds, where it can tell."""
        if self.done is None or self.spent < policy.CREDIBLE_SECONDS:
            return None
        return self.spent * (1 - self.done) / max(self.done, 1e-300)

    @property
    def is_hopeless(self) -> bool:
        """A search cannot tell: its cache or its nogoods may yet make short work of what is left."""
        return False

    @property
    def leap(self) -> float | None:
        """The seconds of what comes next, if that needs all the memory: it then runs alone, to the end."""
        return None


class Enumeration(Contender):
    """With no cache and no nogoods, the rest of its search is much like what it has seen."""

    is_sure = True

    @property
    def is_hopeless(self) -> bool:
        return (self.remaining or 0) > policy.FAR_HORIZON * self.spent


class SharedSearch(Contender):
    """Idle threads take its open branches, and the easy ones end first. So it seems nearly done for most of its run."""

    @property
    def remaining(self) -> float | None:
        predicted = super().remaining
        return None if predicted is None else max(predicted, self.spent)


class Race:
    def __init__(self, run: Run, settings: Settings = Settings()) -> None:  # noqa: B008
        self.run, self.settings = run, settings
        self.field: list[Contender] = []
        self.estimators: list[Contender] = []
        self.now = self.spent = 0.0
        self.owed = 0.0  # the work that the estimators may do before the others go on
        self.reports: dict[Contender, Unproved] = {}
        self.last_stop: Stopped | None = None
        self.separate: set[Contender] = set()  # their steps touch nothing that the race reads
        self.ahead: dict[Contender, Stretch[Answer | Stopped | None]] = {}

    def enter(self, contender: Contender, delay: float = 0.0) -> Contender:
        """`delay` is the work that one with a full share may do first, since starting has a cost too."""
        contender.turn = self.now + delay
        self.field.append(contender)
        return contender

    def enter_estimator(self, contender: Contender, delay: float = 0.0) -> Contender:
        contender.turn = min((other.turn for other in self.estimators), default=0.0) + delay
        self.estimators.append(contender)
        return contender

    def withdraw(self, *contenders: Contender) -> None:
        for contender in contenders:
            if stretch := self.ahead.pop(contender, None):
                stretch.abandon()
            contender.steps.close()
        self.field = [other for other in self.field if other not in contenders]
        self.estimators = [other for other in self.estimators if other not in contenders]

    def share(self, contender: Contender) -> float:
        """Estimates are often out by orders of magnitude, so they move a share only by their square root."""
        if (own := contender.remaining) is None:
            return contender.share
        horizon = policy.HORIZON * self.spent
        rivals = [other.remaining for other in self.field if other is not contender]
        if contender.is_hopeless and all(rival is None for rival in rivals):
            return contender.share * policy.LEAST_FAVOUR
        soonest = min((horizon if rival is None else rival for rival in rivals), default=horizon)
        favour = math.sqrt(min(soonest, horizon) / max(min(own, horizon), 1e-9))
        is_proved = None not in rivals or contender.leap is not None or contender.is_sure
        most = policy.MOST_FAVOUR if is_proved else policy.UNPROVED_FAVOUR
        return contender.share * min(max(favour, policy.LEAST_FAVOUR), most)

    def first_answer(self) -> Steps[Answer]:
        try:
            while True:
                if answer := (yield from self.estimate()):
                    return answer
                leader = min(self.field, key=lambda each: (self.is_late(each), self.due(each)))
                if leader.leap is not None:
                    self.owed += policy.estimating_before(leader.leap, self.spent, self.settings)
                    if answer := (yield from self.estimate()):
                        return answer
                    self.withdraw(*(other for other in self.field + self.estimators if other is not leader))
                outcome = self.advance(leader)
                foremost = leader if isinstance(outcome, Answer) else max(self.field, key=lambda each: each.spent)
                self.run.method, self.run.statistics = foremost.name, foremost.run.statistics
                if isinstance(outcome, Answer):
                    return outcome
                if self.estimators:
                    share = policy.estimating_share(self.spent, self.settings, self.is_hopeless(), self.unproved())
                    self.owed += outcome.work * share / (1 - share)
                yield Progress(outcome.work, foremost.done, outcome.unproved and self.unproved())
        finally:
            self.withdraw(*self.field, *self.estimators)

    def due(self, contender: Contender) -> float:
        return contender.turn + (contender.leap or 0) / self.share(contender)

    def is_late(self, contender: Contender) -> bool:
        """Its leap would not end within the time limit."""
        return (contender.leap or 0) > policy.LATE * policy.time_left(self.spent, self.settings)

    def is_hopeless(self) -> bool:
        """Only plans are left, and they are far too long."""
        most = policy.HOPELESS * min(self.settings.time_limit, policy.PATIENCE_SECONDS)
        most = most if self.settings.tolerance is None else 0
        return all(each.is_hopeless and (each.remaining or 0) > most for each in self.field)

    def unproved(self) -> Unproved:
        return combined([*self.reports.values()] or [Unproved()])

    def estimate(self) -> Steps[Answer | None]:
        """The estimator whose report is most to be trusted has a larger share."""
        while self.estimators and self.owed > 0:
            leader = min(self.estimators, key=lambda each: each.turn)
            estimate, own = self.unproved().estimate, self.reports.get(leader, Unproved()).estimate
            share = leader.share * (policy.TRUSTED_FAVOUR if own and own is estimate else 1)
            progress = self.advance(leader, share)
            if isinstance(progress, Answer):
                self.run.method, self.run.statistics = leader.name, leader.run.statistics
                return progress
            self.owed -= progress.work
            yield Progress(progress.work, None, progress.unproved and self.unproved())
        return None

    def advance(self, leader: Contender, share: float | None = None) -> Progress | Answer:
        """One slice. A contender that meets a limit of its own drops out. If none is left, that stops the race."""
        if is_exact := share is None:
            self.now, share = leader.turn, self.share(leader)
        try:
            with self.run.phase(leader.name):
                progress = self.next_slice(leader)
        except StopIteration as end:
            self.withdraw(leader)
            if isinstance(end.value, Answer):
                return end.value
            if is_exact and end.value and (not self.last_stop or end.value.reason == "memory_limit"):  # raisable
                self.last_stop = end.value
            return self.carry_on()
        self.spent += progress.work
        leader.spent += progress.work
        leader.turn += progress.work / share
        leader.done = leader.done if progress.done is None else progress.done
        if progress.unproved:
            self.reports[leader] = progress.unproved
        return progress

    def next_slice(self, leader: Contender) -> Progress:
        if leader in self.ahead:
            if progress := self.ahead[leader].take():
                return progress
            del self.ahead[leader]
        if not self.earns_thread(leader):
            return next(leader.steps)
        from aosolve.core.threads import Stretch

        self.ahead[leader] = Stretch(leader.steps, policy.STRETCH_SECONDS)
        return self.next_slice(leader)

    def earns_thread(self, contender: Contender) -> bool:
        """The largest shares get the further threads, and this one runs all the rest."""
        spare = self.settings.threads - 1 if self.settings.memory_bytes >= policy.LEAST_MEMORY_FOR_THREADS else 0
        if len(self.ahead) >= spare or contender.spent < policy.BEFORE_THREAD or contender not in self.separate:
            return False
        own = self.share(contender)
        return sum(self.share(other) > own for other in self.field if other in self.separate) < spare

    def carry_on(self) -> Progress:
        if not self.field and self.last_stop:
            raise self.last_stop
        return Progress(0.0)
