"""A sum, a count or marginals as independent conditioned subproblems, solved on threads or on a Dask cluster.

Conditioning on a variable repeats all the work that does not depend on it. So the variables are chosen to repeat
little, and where none would do, the engine is left to run alone.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32, U8, owners
from aosolve.core import budgets, costs
from aosolve.core.engine import Engine
from aosolve.core.pool import WAIT_SECONDS, Pool, unless_cancelled
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query, Task, union
from aosolve.core.run import Run, combined_statistics
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps, until
from aosolve.plan.ordering import find_order
from aosolve.plan.pseudo_tree import PseudoTree, pseudo_tree
from aosolve.simplify.propagate import Propagator
from aosolve.simplify.recode import restrict
from aosolve.simplify.reduction import Reduction, asked_about

PARTS_PER_SLOT = 16  # parts differ widely in cost, so each worker needs many
MOST_REPETITION = 1.15  # of the work, once there are enough parts for one a worker
LEAST_GAIN = 1.3
SAMPLED_NODES = 32


class Part(NamedTuple):
    number: int
    engine: Engine
    problem: Problem
    query: Query
    settings: Settings
    run: Run  # on a thread it is kept current; from a cluster a copy comes back


def solve(
    engine: Engine,
    problem: Problem,
    query: Query,
    settings: Settings,
    run: Run,
    scheduler: str | None = None,
    static_order: bool = False,
) -> Steps[Answer]:
    """Run an engine on `settings.threads` threads, or on a scheduler's workers, where that promises to be quicker.

    For a cluster the engine must pickle. One with a `static_order` searches each part along the whole problem's order.
    """
    plain = engine(problem, query, settings, run)
    if not (query.is_total or query.task is Task.MARGINALS) or not len(problem.sizes):
        return (yield from plain)
    if (answer := (yield from _probe(plain))) is not None:
        return answer

    from aosolve.parallel.pools import open_pool

    with open_pool(settings.threads, settings.memory_bytes, scheduler) as pool:
        order = yield from find_order(problem.sizes, problem.scopes(), settings)
        domains = yield from _partition(problem, query, settings, order, max(pool.slots(), 2))
        if domains is None:
            return (yield from plain)
        plain.close()

        def parts() -> Iterator[tuple[Reduction, Settings]]:
            for alive in domains:
                reduction, own = restrict(problem, query, alive), settings
                if static_order or not isinstance(settings.order, str):
                    own = own._replace(order=order.argsort()[reduction.origin].argsort().astype(np.int32))
                yield reduction, own

        with run.phase("parts"):
            return (yield from gather(pool, engine, parts(), len(domains), query, run))


def gather(
    pool: Pool, engine: Engine, parts: Iterator[tuple[Reduction, Settings]], total: int, query: Query, run: Run
) -> Steps[Answer]:
    """The answer from so many parts that share no solution."""
    lifts, runs, answers, before = {}, {}, dict[int, Answer](), run.statistics

    def jobs() -> Iterator[Part]:
        for number, (reduction, settings) in enumerate(parts):
            lifts[number], runs[number] = reduction.lift, Run()
            yield Part(number, engine, reduction.problem, reduction.query, settings.on_worker(pool), runs[number])

    for finished in pool.results(_solve_part, jobs()):
        for part, (answer, runs[part.number]) in finished:
            answers[part.number] = lifts.pop(part.number)(answer)
        run.statistics = combined_statistics([before, {"subproblems": total}, *(r.statistics for r in runs.values())])
        yield Progress(WAIT_SECONDS, len(answers) / total)
    return union([answers[number] for number in sorted(answers)], query)


def splittable(problem: Problem, query: Query) -> np.ndarray:
    """Marks the variables whose states share no solution. Those that a projection hides may."""
    return asked_about(problem, query) | (not query.is_projected)


def _probe(steps: Steps[Answer]) -> Steps[Answer | None]:
    """The answer, unless the run proves long. Then the steps are left open."""
    work, done = 0.0, 0.0

    def note(progress: Progress) -> Progress:
        nonlocal work, done
        work, done = work + progress.work, progress.done or 0
        return progress

    return until(steps, note, lambda: work >= (4 if done > 0.5 else 1) * budgets.BEFORE_SPLITTING)


def _solve_part(part: Part, is_cancelled: Callable[[], bool]) -> tuple[Answer, Run]:
    return unless_cancelled(part.engine(part.problem, part.query, part.settings, part.run), is_cancelled), part.run


def _partition(problem: Problem, query: Query, settings: Settings, order: I32, slots: int) -> Steps[list[U8] | None]:
    """Arc-consistent domains that between them hold each solution once, or None if splitting would not pay."""
    tree = pseudo_tree(problem.scopes(), order, chain=settings.space == "or")
    depends = yield from _dependencies(problem, settings, tree)
    propagator, unused = Propagator(problem), splittable(problem, query)
    domains = [alive for alive in [propagator.all_states()] if propagator.propagate(alive)]
    repeated = np.ones(len(depends))  # how many times the work of each sampled node is done
    while 0 < len(domains) < PARTS_PER_SLOT * slots and unused.any():
        share = np.where(unused, repeated @ depends, -1)
        v = int(np.where(share == share.max(), tree.depth, len(order)).argmin())
        unused[v], pieces = False, (yield from refined(problem, propagator, domains, v, PARTS_PER_SLOT * slots))
        further = np.where(depends[:, v], repeated, repeated * max(len(pieces) / len(domains), 1))
        if len(domains) >= slots and further.mean() > MOST_REPETITION:
            break
        domains, repeated = pieces, further
    return domains if not domains or min(len(domains), slots) >= LEAST_GAIN * repeated.mean() else None


def refined(problem: Problem, propagator: Propagator, domains: list[U8], v: int, wanted: int) -> Steps[list[U8]]:
    """Arc-consistent copies of the domains, among which one variable's live states are shared out."""
    (first, end), pieces = problem.state_start()[v : v + 2], []
    for alive in domains:
        states = first + alive[first:end].nonzero()[0]
        for kept in np.array_split(states, min(len(states), wanted // len(domains) + 1)):
            piece = alive.copy()
            piece[first:end] = 0
            piece[kept] = 1
            if propagator.propagate(piece, np.array([v], np.int32)):
                pieces.append(piece)
        yield Progress(costs.Splitting.STATE * (len(alive) + len(propagator.scopes.var)))
    return pieces


def _dependencies(problem: Problem, settings: Settings, tree: PseudoTree) -> Steps[np.ndarray]:
    """For nodes of the tree, drawn in proportion to their work: the variables whose states that work is done for.

    With full caching these are the node and its context, and otherwise the node and all its ancestors.
    """
    scopes, place = problem.scopes(), tree.preorder.argsort()
    is_cached = settings.i_bound is None or settings.i_bound >= tree.width
    levels = tree.context_size if is_cached else tree.depth
    work = np.cumsum(np.exp(np.log(problem.sizes).mean() * (levels - levels.max())))
    nodes = work.searchsorted(work[-1] * (np.arange(SAMPLED_NODES) + 0.5) / SAMPLED_NODES)
    scope_place = place[tree.deepest][owners(scopes.start)]
    depends = np.zeros((len(nodes), len(place)), np.bool_)
    for row, node in zip(depends, nodes):
        below = (place[node] <= scope_place) & (scope_place <= place[node] + tree.descendants[node])
        row[scopes.var[below] if is_cached else slice(None)] = True
        row &= (place <= place[node]) & (place[node] <= place + tree.descendants)
        yield Progress(costs.Splitting.TERM * (len(place) + len(scope_place)))
    return depends
