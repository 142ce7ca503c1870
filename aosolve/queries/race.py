"""Engines take turns on one problem. Each gets a share of the work, and more once it is predicted to finish first."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext

from aosolve.engine import Answer, Progress, Run, Steps
from aosolve.errors import Stopped

CREDIBLE_WORK = 0.004  # an estimate from less work than this is noise
MOST_FAVOUR, LEAST_FAVOUR = 6.0, 0.15


class Contender:
    """`entry` is the work that the others may do before this one is worth starting.

    One without a name is a race of its own, which reports its method and its phases itself.
    """

    def __init__(self, name: str, start: Callable[[Run], Steps[Answer]], share: float, entry: float = 0.0) -> None:
        self.name, self.share, self.run = name, share, Run()
        self.steps = start(self.run)
        self.spent = 0.0
        self.turn = entry  # the work spent, each slice divided by the share in force at the time
        self.done: float | None = None

    @property
    def remaining(self) -> float | None:
        """Predicted seconds, where it can tell."""
        if self.done is None or self.spent < CREDIBLE_WORK:
            return None
        return self.spent * (1 - self.done) / max(self.done, 1e-300)

    @property
    def leap(self) -> float | None:
        """The seconds of what comes next, if that cannot share the machine: it then runs alone, to the end."""
        return None

    def report(self, run: Run) -> None:
        run.method, run.statistics = self.name or self.run.method, self.run.statistics

    def favour(self, rivals: Sequence["Contender"], total_spent: float) -> float:
        """Estimates are often out by orders of magnitude, so they move the shares only by their square root."""
        known = [rival.remaining for rival in rivals if rival is not self and rival.remaining is not None]
        if self.remaining is None:
            return 1.0
        # Beyond the horizon, every estimate says the same: not soon.
        horizon = 300 * total_spent
        ratio = min([*known, horizon]) / max(min(self.remaining, horizon), 1e-9)
        return min(max(math.sqrt(ratio), LEAST_FAVOUR), MOST_FAVOUR)


def race(contenders: list[Contender], run: Run) -> Steps[Answer]:
    """The first answer. A contender that meets a limit of its own drops out, unless it is the last."""
    best, total_spent, everyone = None, 0.0, list(contenders)
    for each in contenders:
        each.run.seconds = each.run.seconds if each.name else run.seconds
    try:
        while True:
            shares = {each: each.share * each.favour(contenders, total_spent) for each in contenders}
            leader = min(contenders, key=lambda each: each.turn + (each.leap or 0) / shares[each])
            if leader.leap is not None:
                for other in set(contenders) - {leader}:
                    other.steps.close()
                contenders = [leader]
            try:
                with run.phase(leader.name) if leader.name else nullcontext():
                    progress = next(leader.steps)
            except StopIteration as end:
                leader.report(run)
                return end.value
            except Stopped as stop:
                if len(contenders) == 1 or stop.reason in ("time_limit", "interrupted"):
                    raise
                contenders.remove(leader)
                continue
            total_spent += progress.work
            leader.spent += progress.work
            leader.turn += progress.work / shares[leader]
            leader.done = leader.done if progress.done is None else progress.done
            if progress.best:
                best = _merged(best, progress.best)
            foremost = max(contenders, key=lambda each: each.spent)
            foremost.report(run)
            yield Progress(progress.work, foremost.done, progress.best and best)
    finally:
        for each in everyone:
            each.steps.close()


def _merged(known: Answer | None, new: Answer) -> Answer:
    """The better assignment, with the tighter bound."""
    if known is None:
        return new
    bounds = [answer.bound for answer in (known, new) if answer.bound is not None]
    better = new if new.weight and (not known.weight or new.weight > known.weight) else known
    return better._replace(bound=min(bounds, default=None))
