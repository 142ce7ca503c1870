"""Shrinks large domains before their sums are compiled, since a sum's diagram grows with their product."""

from collections import defaultdict, deque
from collections.abc import Sequence
from functools import partial

import numpy as np

from aosolve.language.builder import Builder
from aosolve.language.sums import Sum, narrow

LARGE_DOMAIN = 128
REVISIONS = 50  # for each constraint, on average: bounds can creep for as many rounds as there are values


def narrow_domains(builder: Builder, totals: list[Sum]) -> None:
    """Propagate the bounds of the sums, and the supports of the relations on the large variables of those sums."""
    large = {view.scope[0] for total in totals for view in total.views if len(view.values) >= LARGE_DOMAIN}
    if not large:
        return
    constraints = [([view.scope[0] for view in total.views], partial(narrow, builder, total)) for total in totals]
    for scope, tuples in builder.relations():
        if not large.isdisjoint(scope):
            constraints.append((list(scope), partial(_revise, builder, scope, tuples)))
    watchers = defaultdict(list)
    for c, (scope, _) in enumerate(constraints):
        for v in scope:
            watchers[v].append(c)
    queue, waiting = deque(range(len(constraints))), set(range(len(constraints)))
    for _ in range(REVISIONS * len(constraints)):
        if not queue or builder.refuted:
            break
        waiting.remove(c := queue.popleft())
        woken = sorted({other for v in constraints[c][1]() for other in watchers[v]} - waiting)
        queue.extend(woken)
        waiting.update(woken)


def _revise(builder: Builder, scope: Sequence[int], tuples: np.ndarray) -> list[int]:
    valid = np.logical_and.reduce([builder.alive(v)[states] for v, states in zip(scope, tuples.T)])
    supports = (np.bincount(states[valid], minlength=builder.sizes[v]) for v, states in zip(scope, tuples.T))
    return [v for v, supported in zip(scope, supports) if builder.restrict(v, supported)]
