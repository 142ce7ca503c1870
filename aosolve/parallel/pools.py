"""Where independent jobs run: this process's threads, or the workers of a Dask cluster."""

import logging
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache, partial
from typing import Any

from aosolve.core.engine import Engine
from aosolve.core.pool import Pool
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Steps
from aosolve.errors import AosolveError, InputError

CONNECT_SECONDS = 10
WORKER_MEMORY_SHARE = 0.5  # Dask pauses a worker at 0.8 of its limit
# Each would print a traceback for a lost connection.
NOISY_LOGGERS = ("distributed", "distributed.client", "tornado", "tornado.application", "concurrent.futures")


def open_pool(threads: int, memory_bytes: int, scheduler: str | None) -> AbstractContextManager[Pool]:
    """Leaving it cancels the jobs that are still running."""
    return _cluster(scheduler, memory_bytes) if scheduler else _threads(threads, memory_bytes)


def on_demand(
    engine: Engine, problem: Problem, query: Query, settings: Settings, run: Run, scheduler: str
) -> Steps[Answer]:
    """Run an engine that calls on the cluster itself, if it finds the work long enough."""
    with ExitStack() as opened:
        cluster = cache(lambda: opened.enter_context(_cluster(scheduler, settings.memory_bytes)))
        return (yield from engine(problem, query, settings._replace(cluster=cluster), run))


@contextmanager
def _threads(threads: int, memory_bytes: int) -> Iterator[Pool]:
    cancelled = threading.Event()
    with ThreadPoolExecutor(threads) as executor:
        try:
            yield Pool(executor, lambda: threads, lambda: memory_bytes // threads, cancelled.is_set)
        finally:
            cancelled.set()


@contextmanager
def _cluster(address: str, memory_bytes: int) -> Iterator[Pool]:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'aosolve[dask]'") from None
    for logger in NOISY_LOGGERS:
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:  # the last two from TLS that is not set up
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    workers = Remembered(lambda: client.scheduler_info(n_workers=-1)["workers"])

    def slots() -> int:
        return max(sum(worker["nthreads"] for worker in workers().values()), 1)

    def memory() -> int:
        limited = [worker for worker in workers().values() if worker["memory_limit"]]
        shares = [WORKER_MEMORY_SHARE * worker["memory_limit"] / worker["nthreads"] for worker in limited]
        return int(min([memory_bytes, *shares]))

    def keep(value: object) -> object:
        return client.submit(lambda: value, pure=False)

    name = f"aosolve-{uuid.uuid4()}"
    try:
        yield Pool(Spreading(client, workers), slots, memory, Remembered(partial(_is_set, name), False), keep)
    except distributed.KilledWorker as error:
        raise AosolveError(f"the Dask cluster lost a job: {error}") from None
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | distributed.comm.CommClosedError):
            raise
        raise AosolveError(f"the connection to the Dask scheduler at {address} was lost") from None
    finally:
        with suppress(Exception):  # whatever Dask raises here, it is that the scheduler has gone
            if client.status == "running":
                distributed.Event(name, client).set()
        with suppress(Exception):
            client.close(timeout=CONNECT_SECONDS)


def _is_set(event: str) -> bool:
    import distributed

    return distributed.Event(event, distributed.get_client()).is_set()


class Spreading(Executor):
    """Sends a job with kept values to the idlest worker. Dask would queue it where those values already are."""

    def __init__(self, client: Any, workers: Callable[[], dict[str, Any]]) -> None:
        self.client, self.workers = client, workers
        self.places: dict[Future[Any], str] = {}

    def submit(self, call: Callable[..., Any], /, *kept: Any, **_: Any) -> Future[Any]:
        self.places = {job: place for job, place in self.places.items() if not job.done()}
        jobs, workers = Counter(self.places.values()), self.workers() if kept else {}
        idlest = min(workers, key=lambda place: jobs[place] / workers[place]["nthreads"], default="")
        preference = {"workers": [idlest], "allow_other_workers": True} if idlest else {}
        job: Future[Any] = self.client.get_executor(pure=False, **preference).submit(call, *kept)
        self.places[job] = idlest
        return job


class Remembered:
    """A question for the scheduler that is put at most twice a second. With a first answer, none is put at once."""

    def __init__(self, ask: Callable[[], Any], answer: object = None) -> None:
        self.ask, self.answer = ask, answer
        self.asked_at: float | None = None

    def __call__(self) -> Any:
        now = time.monotonic()
        self.asked_at = self.asked_at or now
        if self.answer is None or now > self.asked_at + 0.5:
            self.answer, self.asked_at = self.ask(), now
        return self.answer
