"""Which variable to branch on: one that is high in the decomposition, occurs often, and was in recent conflicts."""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I32, I64, U8, lengths
from aosolve.cnf.propagation import OPEN, Implications, Trail
from aosolve.jit import inline
from aosolve.jit.records import Record
from aosolve.learn import components
from aosolve.learn.components import Graph, shape
from aosolve.learn.tuning import Tuning

SHOWN_FIRST = 2.0**40
EITHER = 2


class Bump(Record):
    size: float


class Scores(NamedTuple):
    priority: F64  # from the decomposition
    most_degree: F64
    degree: F64  # scratch
    bolder: U8  # the state that implies far more than the other, or EITHER
    activity: F64  # in units of the current bump
    bump: Bump
    tuning: Tuning

    @staticmethod
    def of(priority: F64, shown: U8, graph: Graph, binary: Implications, tuning: Tuning) -> "Scores":
        start, _, bits = graph.neighbours
        degrees = np.diff(np.append(0, np.bitwise_count(bits.view(np.uint64)).cumsum())[start[: len(shown) + 1]])
        off, on = lengths(binary.start).reshape(-1, 2).T
        lopsided = (abs(on - off) > np.minimum(on, off) + 2) & (shown == 1)
        bolder = np.where(lopsided, on > off, EITHER).astype(np.uint8)
        priority, (degree, activity) = priority + SHOWN_FIRST * shown, np.zeros((2, len(shown)))
        return Scores(priority, degrees.astype(float), degree, bolder, activity, Bump(size=1.0), tuning)


@inline
def bump(scores: Scores, v: int) -> None:
    scores.activity[v] += scores.bump.size


@inline
def decay(scores: Scores, factor: float) -> None:
    scores.bump.size *= factor
    if scores.bump.size > 1e100:
        for v in range(len(scores.activity)):
            scores.activity[v] = max(scores.activity[v] * 1e-100, 1e-100)
        scores.bump.size *= 1e-100


@inline
def choose(scores: Scores, graph: Graph, component: I64, heed: float) -> int:
    """The component's best variable; a shown one if there is any. Its variables are left in `graph.listed`.

    `heed` is the share of their full weight that the conflicts have.
    """
    components.load(graph, component)
    best, best_score, scale = 0, -1.0, heed * scores.tuning.activity / scores.bump.size
    for v in components.list_nodes(graph.listed, component, shape(component).variables):
        score = scores.priority[v] + scale * scores.activity[v]
        if score + scores.most_degree[v] > best_score:
            score += components.degree(graph, v)
            if score > best_score:
                best, best_score = v, score
    components.unload(graph, component)
    decay(scores, scores.tuning.decision_decay)
    return best


@inline
def next_open(scores: Scores, variables: I32, truth: U8, place: int, by_activity: bool) -> tuple[int, int]:
    """The first open variable from `place` on, or the most active, or else 0; and the place of the first."""
    while place < len(variables) and truth[2 * variables[place]] != OPEN:
        place += 1
    best = variables[place] if place < len(variables) else 0
    for v in variables[place : len(variables) if by_activity else place]:
        if truth[2 * v] == OPEN and scores.activity[v] > scores.activity[best]:
            best = v
    return best, place


@inline
def first_literal(scores: Scores, trail: Trail, v: int) -> int:
    """The branch to take first: the one likelier to fail, as when a value is picked from a domain; else the last."""
    return 2 * v + (trail.phase[v] if scores.bolder[v] == EITHER else scores.bolder[v])
