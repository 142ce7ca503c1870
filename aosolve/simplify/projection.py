"""Remove the hidden variables of a projected formula, so that elimination may take the rest in any order.

The clauses around a connected group of hidden variables allow some assignments of their other variables. Where the
decision diagram of those is narrow it takes their place, as a row of tables whose new variables name its nodes.
"""

from collections.abc import Iterator

import numpy as np

from aosolve.arrays import F64, I32, group, lengths, owners, starts
from aosolve.core.clauses import Clauses
from aosolve.core.problem import Problem, Scopes
from aosolve.core.query import Query
from aosolve.core.tables import Tables
from aosolve.plan.pseudo_tree import connected
from aosolve.simplify.diagram import FALSE, GAVE_UP, MOST_LEVELS, Diagrams, project
from aosolve.simplify.recode import restrict
from aosolve.simplify.reduction import Reduction, asked_about, contradiction, extended, unchanged

STEPS, STEPS_PER_GROUP, STEPS_PER_CLAUSE = 600_000, 5000, 30  # a step takes about 100 ns
WIDEST = 128


def project_out(problem: Problem, query: Query) -> Reduction:
    """For an absorbed problem. It stops at the first group that is too hard, and passes over any but a formula's."""
    hidden, clauses = ~asked_about(problem, query), problem.clauses
    elsewhere = problem.sizes != 2
    elsewhere[problem.relations.scope] = True
    if not problem.tables.entries.all():  # only by its zeros does a table bear on a hidden variable
        elsewhere[problem.tables.scope] = True
    if not hidden.any() or not clauses.number or (hidden & elsewhere).any() or (problem.sizes[clauses.var] != 2).any():
        return unchanged(problem, query)
    sizes, layers, diagrams = problem.sizes.tolist(), list[tuple[list[int], F64]](), Diagrams.empty(STEPS)
    kept = np.ones(clauses.number, bool)
    for members in _groups(clauses, hidden):
        variables, root = _projected(diagrams, clauses.take(members), hidden)
        if root == FALSE:
            return contradiction(query)
        row = _layers(diagrams, root) if root != GAVE_UP else None
        if row is None:
            break
        kept[members] = False
        sizes.append(1)
        for level, table in row:
            layers.append(([len(sizes) - 1, variables[level], len(sizes)], table))
            sizes.append(table.shape[2])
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


def _projected(diagrams: Diagrams, clauses: Clauses, hidden: np.ndarray) -> tuple[I32, int]:
    """The variable at each level, and the diagram. Clauses take turns by their deepest level."""
    diagrams.budget.steps_left -= STEPS_PER_GROUP + STEPS_PER_CLAUSE * clauses.number
    variables, local = np.unique(clauses.var, return_inverse=True)
    if len(variables) > MOST_LEVELS or diagrams.budget.steps_left < 0:
        return variables, GAVE_UP
    by_level = _level_order(len(variables), Scopes(clauses.start, local.astype(np.int32)))
    level, clause = by_level.argsort()[local], owners(clauses.start)
    in_turn = np.maximum.reduceat(level, clauses.start[:-1]).argsort(kind="stable")
    turn, variables = in_turn.argsort()[clause], variables[by_level]
    first, last = np.where(hidden[variables], clauses.number, -1), np.full(len(variables), -1)
    np.minimum.at(first, level, turn)
    np.maximum.at(last, level, turn)
    literal = (2 * level + clauses.truth[clauses.offset + 1])[np.lexsort((-level, turn))].astype(np.int32)
    start, roots = starts(lengths(clauses.start)[in_turn]), np.empty(clauses.number, np.int32)
    return variables, project(diagrams, start, literal, first, last, roots)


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


def _layers(diagrams: Diagrams, root: int) -> list[tuple[int, F64]] | None:
    """Each level that a diagram tests, with a table of (node before, state, node after); None if one is too wide."""
    layers, nodes = [], [root]
    while (level := int(diagrams.level[nodes].min())) < MOST_LEVELS:
        before = np.array(nodes)[:, None]
        after = np.where(diagrams.level[before] == level, diagrams.child[2 * before + np.arange(2)], before)
        nodes = sorted(set(after.ravel().tolist()) - {FALSE})
        if len(nodes) > WIDEST:
            return None
        layers.append((level, (after[..., None] == nodes).astype(np.float64)))
    return layers
