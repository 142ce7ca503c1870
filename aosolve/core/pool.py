"""Independent jobs, run by threads or by the workers of a cluster. `parallel/pools.py` opens both kinds."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from functools import partial
from typing import NamedTuple, TypeVar

import aosolve
from aosolve.core.steps import Progress, Steps, finish
from aosolve.errors import InputError, Stopped

J = TypeVar("J")
R = TypeVar("R")

WAIT_SECONDS = 0.05


class Pool(NamedTuple):
    executor: Executor
    slots: Callable[[], int]  # how many jobs can run at once; a cluster may grow and shrink
    memory_bytes: Callable[[], int]  # for each of them
    is_cancelled: Callable[[], bool]  # for jobs to ask as they run; it travels with them
    keep: Callable[[object], object] = lambda value: value  # on the workers, for as long as the handle is held

    def results(self, work: Callable[..., R], jobs: Iterable[J | None], *kept: object) -> Iterator[list[tuple[J, R]]]:
        """The jobs that have just finished, possibly none, several times a second.

        Jobs are drawn only as needed, and None is no job for now. `work` gets one, `is_cancelled`, and the kept values.
        """
        waiting, running = iter(jobs), dict[Future[R], J]()
        try:
            while True:
                for job in itertools.islice(waiting, max(2 * self.slots() - len(running), 0)):
                    if job is None:
                        break
                    # Bound here, because Dask would take tuples among the arguments for task graphs.
                    call = partial(_checked, aosolve.__version__, work, job, self.is_cancelled)
                    running[self.executor.submit(call, *kept)] = job
                if not running:
                    return
                yield [(running.pop(done), done.result()) for done in wait(running, WAIT_SECONDS, FIRST_COMPLETED).done]
        finally:
            for future in running:
                future.cancel()


def unless_cancelled(steps: Steps[R], is_cancelled: Callable[[], bool]) -> R:
    def watch(_: Progress) -> None:
        if is_cancelled():
            raise Stopped("interrupted", "the run was stopped")

    return finish(steps, watch)


def _checked(version: str, work: Callable[..., R], *arguments: object) -> R:
    if version != aosolve.__version__:
        raise InputError(f"a Dask worker has aosolve {aosolve.__version__}, and this is {version}")
    return work(*arguments)
