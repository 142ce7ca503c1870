"""Remove the hidden variables of a projected formula, so that elimination may take the rest in any order.

The clauses around a connected group of hidden variables allow some assignments of their other variables. Where the
decision diagram of those is narrow it takes their place, as a row of tables whose new variables name its nodes.
"""

from collections.abc import Iterator

import numpy as np

from aosolve.arrays import F64, I32, group, lengths, owners, starts
from aosolve.bdd.building import build
from aosolve.bdd.nodes import FALSE, Diagram
from aosolve.bdd.program import Program
from aosolve.core import costs
from aosolve.core.clauses import Clauses
from aosolve.core.problem import Problem, Scopes
from aosolve.core.query import Query
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps, attempt, finish, within
from aosolve.core.tables import Tables
from aosolve.errors import Stopped
from aosolve.plan.pseudo_tree import connected
from aosolve.simplify.recode import restrict
from aosolve.simplify.reduction import Reduction, asked_about, contradiction, extended, unchanged

SECONDS, MOST_BYTES = 0.05, 1 << 24  # nominal, for all the groups; and for one diagram
MOST_LEVELS, WIDEST = 400, 128


def project_out(problem: Problem, query: Query) -> Reduction:
    """For an absorbed problem. It stops at the first group that is too hard, and passes over any but a formula's."""
    hidden, clauses = ~asked_about(problem, query), problem.clauses
    elsewhere = problem.sizes != 2
    elsewhere[problem.relations.scope] = True
    if not problem.tables.entries.all():  # only by its zeros does a table bear on a hidden variable
        elsewhere[problem.tables.scope] = True
    if not hidden.any() or not clauses.number or (hidden & elsewhere).any() or (problem.sizes[clauses.var] != 2).any():
        return unchanged(problem, query)
    sizes, layers, kept = problem.sizes.tolist(), list[tuple[list[int], F64]](), np.ones(clauses.number, bool)

    def replace_groups() -> Steps[bool]:
        """Returns whether one has no solution."""
        for members in _groups(clauses, hidden):
            variables, diagram = yield from _projected(clauses.take(members), hidden)
            if diagram.root == FALSE or (row := _layers(diagram)) is None:
                return diagram.root == FALSE
            kept[members] = False
            sizes.append(1)
            for level, table in row:
                layers.append(([len(sizes) - 1, variables[level], len(sizes)], table))
                sizes.append(table.shape[2])
        return False

    if finish(attempt(within(replace_groups(), SECONDS))) is True:
        return contradiction(query)
    rest = clauses.take(kept.nonzero()[0])
    larger = Problem(np.array(sizes, np.int32), problem.tables.join(Tables.of(layers)), rest, problem.relations)
    reduction = extended(problem, query, larger, np.ones(len(sizes) - len(hidden), bool))
    hidden[rest.var] = False
    alive = np.ones(sum(sizes), np.uint8)
    alive[larger.state_start()[hidden.nonzero()[0]]] = 0
    reduction = reduction.then(restrict(larger, reduction.query, alive))
    if asked_about(reduction.problem, reduction.query).all():
        return reduction._replace(query=query._replace(over=None))
    return reduction


def _groups(clauses: Clauses, hidden: np.ndarray) -> Iterator[np.ndarray]:
    """The clauses around each connected group of hidden variables."""
    n, inside = len(hidden), hidden[clauses.var]
    scopes = Scopes(starts(np.bincount(owners(clauses.start)[inside], minlength=clauses.number)), clauses.var[inside])
    touched = lengths(scopes.start).nonzero()[0]
    start, order = group(connected(scopes, n)[scopes.var[scopes.start[touched]]], n)
    for g in lengths(start).nonzero()[0]:
        yield touched[order[start[g] : start[g + 1]]]


def _projected(clauses: Clauses, hidden: np.ndarray) -> Steps[tuple[I32, Diagram]]:
    """The variable at each level, and the diagram, whose own variables are the levels counted from 1."""
    yield Progress(costs.Diagrams.GROUP + costs.Diagrams.GROUP_CLAUSE * clauses.number)
    variables, local = np.unique(clauses.var, return_inverse=True)
    if len(variables) > MOST_LEVELS:
        raise Stopped("method_limit", "a group of hidden variables is too large")
    by_level = _level_order(len(variables), Scopes(clauses.start, local.astype(np.int32)))
    level, variables = by_level.argsort()[local], variables[by_level]
    in_turn = np.maximum.reduceat(level, clauses.start[:-1]).argsort(kind="stable")
    deepest_first = np.lexsort((-level, in_turn.argsort()[owners(clauses.start)]))
    literals = (2 * level + 2 + clauses.truth[clauses.offset + 1])[deepest_first]
    program = Program.in_pairs(starts(lengths(clauses.start)[in_turn]), literals, np.append(False, hidden[variables]))
    order = np.arange(1, len(variables) + 1, dtype=np.int32)
    return variables, (yield from build(program, order, Settings(memory_bytes=MOST_BYTES)))


def _level_order(n: int, scopes: Scopes) -> np.ndarray:
    """Next comes the variable with the largest share of its ties to those placed, where short clauses tie most.

    Equal shares go by the variables' numbers, since a formula tends to number the bits of a word in order.
    """
    incidence = np.zeros((len(scopes.start) - 1, n))
    incidence[owners(scopes.start), scopes.var] = 1
    ties = incidence.T @ (incidence * 0.5 ** np.minimum(lengths(scopes.start), 30)[:, None])
    np.fill_diagonal(ties, 0)
    whole, placed, order = np.maximum(ties.sum(axis=0), 1e-12), np.zeros(n), np.empty(n, np.int64)
    for k in range(n):
        order[k] = v = (placed / whole).argmax()
        placed += ties[v]
        placed[v] = -np.inf
    return order


def _layers(diagram: Diagram) -> list[tuple[int, F64]] | None:
    """Each level that a diagram tests, with a table of (edge before, state, edge after); None if one is too wide."""
    layers, edges, children = [], [diagram.root], np.stack([diagram.low, diagram.high], 1)
    for variable in np.unique(diagram.variable)[1:].tolist():
        before = np.array(edges)[:, None]
        after = np.where(diagram.variable[before >> 1] == variable, children[before[:, 0] >> 1] ^ (before & 1), before)
        edges = sorted(set(after.ravel().tolist()) - {FALSE})
        if len(edges) > WIDEST:
            return None
        layers.append((variable - 1, (after[..., None] == edges).astype(np.float64)))
    return layers
