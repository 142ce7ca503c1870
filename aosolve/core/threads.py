"""Work on other threads. Kernels release the GIL, so it runs in parallel."""

from collections.abc import Callable, Iterator, Sequence
from queue import SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

from aosolve.core.steps import Progress, Steps, finish, within

T = TypeVar("T")


class _Abandoned(Exception):
    pass


class Background(Generic[T]):
    """Steps that start at once, on a thread of their own."""

    def __init__(self, steps: Steps[T]) -> None:
        self.news: SimpleQueue[Progress | BaseException | None] = SimpleQueue()
        self.wanted = True
        self.thread = Thread(target=self._work, args=[steps], daemon=True)
        self.thread.start()

    def _work(self, steps: Steps[T]) -> None:
        try:
            self.value = finish(steps, self._report)
            self.news.put(None)
        except BaseException as error:
            self.news.put(error)

    def _report(self, progress: Progress) -> None:
        if not self.wanted:
            raise _Abandoned
        self.news.put(progress)

    def result(self) -> Steps[T]:
        """The same slices, value or error as the steps would give."""
        while (item := self.news.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item
        self.thread.join()
        return self.value

    def abandon(self) -> None:
        """Stop at the end of the current slice."""
        self.wanted = False
        self.thread.join()


class Stretch(Generic[T]):
    """The next slices of some steps, up to so much work, from a thread of their own. The steps are left open."""

    def __init__(self, steps: Steps[T], work_seconds: float) -> None:
        self.ended: list[T] = []
        self.job = Background(within(self._noting_end(steps), work_seconds))
        self.slices = self.job.result()

    def _noting_end(self, steps: Steps[T]) -> Steps[None]:
        while True:
            try:
                progress = next(steps)
            except StopIteration as end:
                self.ended.append(end.value)
                return
            yield progress

    def take(self) -> Progress | None:
        """As `next` would from the steps themselves; but None once the stretch is over."""
        if (progress := next(self.slices, None)) is None and self.ended:
            raise StopIteration(self.ended[0])
        return progress

    def abandon(self) -> None:
        self.job.abandon()


def together(calls: Sequence[Callable[[], None]]) -> None:
    """The first call runs on this thread."""

    def as_steps(call: Callable[[], None]) -> Steps[None]:
        call()
        yield from ()

    others = [Background(as_steps(call)) for call in calls[1:]]
    calls[0]()
    for other in others:
        finish(other.result())


def in_order(calls: Sequence[Callable[[], T]], threads: int) -> Iterator[T]:
    """Their results. Each thread takes the next call once it is free; one thread makes a call only when asked."""
    if min(threads, len(calls)) < 2:
        return (call() for call in calls)
    waiting, results = enumerate(calls), dict[int, T]()

    def take() -> None:
        for place, call in waiting:
            results[place] = call()

    together([take] * min(threads, len(calls)))
    return map(results.__getitem__, range(len(calls)))
