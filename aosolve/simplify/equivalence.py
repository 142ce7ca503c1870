"""Variables that determine each other become one."""

import numpy as np

from aosolve.arrays import I32, lengths
from aosolve.engine import Query
from aosolve.jit import kernel
from aosolve.model.problem import Problem, Scopes
from aosolve.model.tables import Tables
from aosolve.simplify.propagate import Occurrences, occurrences
from aosolve.simplify.recode import Recoding, recode
from aosolve.simplify.reduction import Reduction, unchanged


def identify_equivalent(problem: Problem, query: Query) -> Reduction:
    """In an arc-consistent problem, a square table with as many non-zero entries as rows pairs off the states."""
    sizes, tables = problem.sizes, problem.tables
    if not tables.number:
        return unchanged(problem, query)
    allowed = np.add.reduceat(tables.entries != 0, tables.entry_start[:-1], dtype=np.int64)
    pairing = (lengths(tables.scope_start) == 2) & (allowed * allowed == lengths(tables.entry_start))
    if not pairing.any():
        return unchanged(problem, query)
    links, start = tables.take(pairing.nonzero()[0]), problem.state_start()
    n, states = len(sizes), start[-1]
    recoding = Recoding(
        np.empty(n, np.int32), np.full(n, -1, np.int32), start, np.empty(states, np.int32), np.empty(states, np.int32)
    )
    left = _spread(links, occurrences(Scopes(links.scope_start, links.scope), n), recoding, np.empty(n, np.int32))
    return recode(problem, query, recoding._replace(sizes=recoding.sizes[:left]))


@kernel
def _spread(links: Tables, occurs: Occurrences, recoding: Recoding, stack: I32) -> int:
    """Carry each class's numbering of states along a spanning tree. Its other links become unary tables."""
    sizes, target, start, image, source = recoding
    classes = 0
    for root in range(len(target)):
        if target[root] >= 0:
            continue
        size = sizes[classes] = start[root + 1] - start[root]
        for s in range(size):
            image[start[root] + s] = source[start[root] + s] = s
        target[root], stack[0], top = classes, root, 1
        while top:
            top -= 1
            v = stack[top]
            for slot in occurs.position[occurs.start[v] : occurs.start[v + 1]]:
                w, first = links.scope[slot ^ 1], links.entry_start[slot >> 1]
                if target[w] < 0:
                    target[w], stack[top] = classes, w
                    top += 1
                    for cell in range(size * size):
                        if links.entries[first + cell] != 0:
                            own, other = (cell % size, cell // size) if slot & 1 else (cell // size, cell % size)
                            image[start[w] + other] = image[start[v] + own]
                            source[start[w] + image[start[v] + own]] = other
        classes += 1
    return classes
