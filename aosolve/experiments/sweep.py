"""A grid of runs, of which only those missing from the results file are done."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import aosolve
from aosolve.api.options import SPECIFIC, refuse_unused
from aosolve.auto import algorithms
from aosolve.core.pool import Pool
from aosolve.experiments.instances import Contents, Instance
from aosolve.experiments.results import ANSWERED, Agreement, ResultFile, Row, identity
from aosolve.experiments.worker import Job, run_job
from aosolve.formats.reading import PLAINLY, Reading


class Grid(NamedTuple):
    instances: Sequence[Instance]
    task: str
    algorithms: Sequence[str] = ("auto",)
    i_bounds: Sequence[int | None] = (None,)
    spaces: Sequence[str] = ("and-or",)
    orders: Sequence[str] = ("minfill",)
    backjump: bool = False
    seed: int = 0
    reading: Reading = PLAINLY

    def settings(self) -> list[Row]:
        """An algorithm runs once, with the default, where the grid varies a setting that it does not take."""
        lists = {"i_bound": self.i_bounds, "space": self.spaces, "order": self.orders, "backjump": [self.backjump]}
        taken = {option for name in self.algorithms for option in algorithms.find(name).options}
        for key, values in lists.items():
            for value in values:
                refuse_unused({key: value}, taken, ", ".join(self.algorithms))
        shared, rows = {"task": self.task, "seed": self.seed}, []
        shared |= {name: value or None for name, value in self.reading._asdict().items()}  # as where a row lacks it
        del shared["set"]  # which belongs to the instance
        for name in dict.fromkeys(self.algorithms):
            own = [values if key in algorithms.find(name).options else [SPECIFIC[key]] for key, values in lists.items()]
            rows += [
                {"algorithm": name, **dict(zip(lists, values))} for values in dict.fromkeys(itertools.product(*own))
            ]
        return [row | shared for row in rows]


class Limits(NamedTuple):
    """Of each run."""

    seconds: float | None = None
    memory_bytes: int | None = None  # None: the pool's share for one job
    retry: bool = False  # redo the runs that gave no answer, even under the same limits


class Sweep:
    """`statuses` and `disagreements` cover the whole grid, with the rows of earlier sweeps."""

    def __init__(self, grid: Grid, limits: Limits, results: ResultFile, pool: Pool) -> None:
        self.limits, self.results, self.pool = limits, results, pool
        self.statuses, self.disagreements, self.agreement = Counter[str](), list[str](), Agreement()
        self.faults: dict[str, None] = {}  # the different messages of errors and crashes, in order
        self.contents = lru_cache(maxsize=1)(Contents.of)
        self.missing: list[tuple[Instance, Row]] = []
        self.changed: set[str] = set()  # the instances whose files differ from those of their rows
        earlier, all_settings = {identity(row): row for row in results.rows}, grid.settings()
        for instance in grid.instances:
            name, digest = instance.name, self.contents(instance.paths).digest
            for settings in all_settings:
                row = earlier.pop(identity({"instance": name} | settings), None)
                if row and row["digest"] != digest:
                    self.changed.add(instance.family)
                if row and row["digest"] == digest and self._stands(row):
                    self._count(row)
                else:
                    self.missing.append((instance, settings))
        names = {instance.name for instance in grid.instances}
        for row in earlier.values():  # other settings on these instances bear witness too
            if row["instance"] in names:
                self._compare(row)
        self.total = len(grid.instances) * len(all_settings)

    def run(self, on_progress: Callable[[], object] = lambda: None) -> None:
        for finished in self.pool.results(run_job, self._jobs()):
            for job, outcome in finished:
                self.results.append(row := job.row | outcome)
                self._count(row)
            on_progress()

    def _stands(self, row: Row) -> bool:
        """A run that met a limit is done again once that limit is raised."""
        if row["status"] in ANSWERED or self.limits.retry:
            return row["status"] in ANSWERED
        if row["status"] == "time_limit":
            return (self.limits.seconds or math.inf) <= (row.get("time_limit") or 0)
        return row["status"] != "memory_limit" or self._memory_bytes() <= (row.get("memory") or 0)

    def _memory_bytes(self) -> int:
        return self.limits.memory_bytes or self.pool.memory_bytes()

    def _jobs(self) -> Iterator[Job]:
        for instance, settings in self.missing:
            contents = self.contents(instance.paths)
            row = {"version": aosolve.__version__, "instance": instance.name, "digest": contents.digest}
            about = {"family": instance.family, "parameters": instance.parameters, "instance_seed": instance.seed}
            limits = {"time_limit": self.limits.seconds, "memory": self._memory_bytes()}
            yield Job(instance, contents, row | about | settings | limits)

    def _count(self, row: Row) -> None:
        self.statuses[row["status"]] += 1
        if row["status"] in ("error", "crashed"):
            self.faults[f"{row['family']}: {str(row.get('message')).strip().rpartition(chr(10))[2]}"] = None
        self._compare(row)

    def _compare(self, row: Row) -> None:
        if conflict := self.agreement.check(row):
            self.disagreements.append(conflict)
