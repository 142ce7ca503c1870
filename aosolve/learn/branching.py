"""Which variable to branch on: one that is high in the decomposition, occurs often, and was in recent conflicts."""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I64, U8, lengths
from aosolve.jit import inline
from aosolve.jit.bits import trailing_zeros
from aosolve.learn import components
from aosolve.learn.components import EXTENT, PAIRS, Graph
from aosolve.learn.propagation import OPEN, Implications, Trail
from aosolve.learn.tuning import Tuning

SHOWN_FIRST = 2.0**40
EITHER = 2


class Scores(NamedTuple):
    priority: F64  # from the decomposition
    most_degree: F64
    bolder: U8  # the state that implies far more than the other, or EITHER
    activity: F64  # in units of the current bump
    bump: F64  # one item
    tuning: Tuning

    @staticmethod
    def of(priority: F64, shown: U8, graph: Graph, binary: Implications, tuning: Tuning) -> "Scores":
        start, _, bits = graph.neighbours
        degrees = np.diff(np.append(0, np.bitwise_count(bits.view(np.uint64)).cumsum())[start[: len(shown) + 1]])
        off, on = lengths(binary.start).reshape(-1, 2).T
        lopsided = (abs(on - off) > np.minimum(on, off) + 2) & (shown == 1)
        bolder = np.where(lopsided, on > off, EITHER).astype(np.uint8)
        return Scores(
            priority + SHOWN_FIRST * shown, degrees.astype(float), bolder, np.zeros(len(shown)), np.ones(1), tuning
        )


@inline
def bump(scores: Scores, v: int) -> None:
    scores.activity[v] += scores.bump[0]


@inline
def decay(scores: Scores, factor: float) -> None:
    scores.bump[0] *= factor
    if scores.bump[0] > 1e100:
        for v in range(len(scores.activity)):
            scores.activity[v] = max(scores.activity[v] * 1e-100, 1e-100)
        scores.bump[0] *= 1e-100


@inline
def choose(scores: Scores, graph: Graph, component: I64) -> int:
    """The component's best variable; a shown one if there is any."""
    components.load(graph, component)
    best, best_score, scale, k = 0, -1.0, scores.tuning.activity / scores.bump[0], PAIRS
    while k < component[EXTENT] and component[k] < graph.variable_words:
        bits = component[k + 1]
        while bits:
            v = 64 * component[k] + trailing_zeros(bits)
            bits &= bits - 1
            score = scores.priority[v] + scale * scores.activity[v]
            if score + scores.most_degree[v] > best_score:
                score += components.degree(graph, v)
                if score > best_score:
                    best, best_score = v, score
        k += 2
    components.unload(graph, component)
    decay(scores, scores.tuning.decision_decay)
    return best


@inline
def next_open(
    scores: Scores, graph: Graph, component: I64, truth: U8, place: int, by_activity: bool
) -> tuple[int, int]:
    """An open variable of the component, or 0: the most active, or the first from the pair at `place` on.

    Also returns the place of a pair before which none is open.
    """
    best, k = 0, place
    while k < component[EXTENT] and component[k] < graph.variable_words:
        bits = component[k + 1]
        while bits:
            v = 64 * component[k] + trailing_zeros(bits)
            bits &= bits - 1
            if truth[2 * v] == OPEN and (best == 0 or scores.activity[v] > scores.activity[best]):
                best = v
                if not by_activity:
                    return best, k
        k += 2
    return best, place


@inline
def first_literal(scores: Scores, trail: Trail, v: int) -> int:
    """The branch to take first: the one likelier to fail, as when a value is picked from a domain; else the last."""
    return 2 * v + (trail.phase[v] if scores.bolder[v] == EITHER else scores.bolder[v])
