"""The graph of a search with components and nogoods: the circuit that it records, without its odds."""

import numpy as np

from aosolve.core.circuit import PRODUCT
from aosolve.core.gates import Draft, Gates
from aosolve.core.graph import FALSE, FIRST_STATE
from aosolve.core.query import Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Steps
from aosolve.graph.labels import Labelled
from aosolve.learn.counter import Counter
from aosolve.learn.engine import TUNED, counted
from aosolve.learn.formula import WeightedFormula
from aosolve.learn.guide import find_guide


def record(labelled: Labelled, settings: Settings, run: Run) -> Steps[Draft]:
    formula = WeightedFormula.of(labelled.problem, Query(Task.SUM, labelled.shown))._replace(task=Task.SAMPLES)
    guide = yield from find_guide(formula, settings, TUNED)
    counter = Counter(formula.renumbered(guide.order), guide.priority, settings, TUNED)
    root = FALSE if formula.contradictory() else (yield from counted(counter, run)).total()[1]
    first_gate, left, right, odds, fill = counter.search.goal.circuit
    gates = Gates(left, right, (odds[: fill.used] == PRODUCT).view(np.uint8), first_gate, fill)
    place = guide.order.argsort()[1:]  # the circuit has the variables in the guide's order, after the counter's own
    renumbered = np.append(np.arange(FIRST_STATE), FIRST_STATE + 2 * place[:, None] + np.arange(2))
    return Draft(gates, root, renumbered[labelled.source], labelled.leaf)
