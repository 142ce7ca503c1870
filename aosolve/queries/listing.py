"""The solutions of a network, one at a time, under a question's limits."""

from collections.abc import Iterator

from aosolve.arrays import I32
from aosolve.engine import Progress
from aosolve.model.network import Network
from aosolve.queries.asking import Asking
from aosolve.search import solutions as search


def solutions(network: Network, asking: Asking) -> Iterator[I32]:
    for item in search.solutions(network.problem, asking.settings, network.shown):
        if isinstance(item, Progress):
            asking.watch(item)
        else:
            yield from item
