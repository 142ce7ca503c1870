import formulas
import numpy as np
import pytest
from formulas import Cnf

from aosolve.core.query import Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import finish
from aosolve.learn import nogoods
from aosolve.learn.counter import Counter
from aosolve.learn.formula import WeightedFormula
from aosolve.learn.tuning import Tuning


@pytest.mark.parametrize("guard", [1, -1])
@pytest.mark.parametrize(("loose", "tight"), [((3, 4, 5), (6, 7)), ((5, 6, 7), (3, 4))])
def test_counts_made_beside_a_component_without_solutions_are_withdrawn(guard, loose, tight):
    """Random formulas almost never meet this case, so the nogood is planted. It is valid, as the guard cannot hold.

    Either state of the guard leaves the same loose component, and under the guard the nogood cuts solutions from it.
    """
    link = [[1, 2], [-1, 2], [2, loose[0], tight[0]]]
    impossible = [[-guard, a * tight[0], b * tight[1]] for a in (1, -1) for b in (1, -1)]
    cnf = Cnf(7, [*link, *impossible, list(loose)], {}, None)
    formula = WeightedFormula.of(formulas.problem_of(cnf), Query(Task.COUNT))
    guard_first = 1e6 * (np.arange(8) == 1)
    counter = Counter(formula.renumbered(np.arange(8, dtype=np.int32)), guard_first, Settings(), Tuning(widest=0))
    _, start, literals = counter.formula.split()
    planted = [2 * abs(k) + (k > 0) for k in (-guard, -loose[0], -loose[1])]
    store = nogoods.store_of(np.append(start, start[-1] + 3), np.append(literals, planted), 8, 100)
    counter.search = counter.search._replace(store=store)
    finish(counter.count())
    assert counter.total()[2] == formulas.simple_count(cnf)[1] == 28


def test_a_small_cache_is_evicted_and_still_saves_work():
    n, nodes = 80, []
    cnf = Cnf(n, [[v, -(v + 3), v + 7] for v in range(1, n - 6)], {}, None)
    counts = set()
    for size in (1 << 30, 150_000):
        run = Run()
        counts.add(
            formulas.learnt_count(cnf, Settings(), Tuning(widest=0, cache_bytes=size, handover_steps=1 << 40), run)[1]
        )
        nodes.append(run.statistics["nodes"])
    assert len(counts) == 1
    assert nodes[0] < nodes[1] < 20 * nodes[0]
