"""Branching where conflicts are rare: try the best-connected variables, and take the one that removes most edges."""

import math

from aosolve.arrays import I64
from aosolve.cnf.propagation import DECIDED, NO_CONFLICT, Implications, Trail, Watched, assign, propagate, undo
from aosolve.jit import routine
from aosolve.learn import components
from aosolve.learn.branching import Scores
from aosolve.learn.components import Graph, shape

NEAR = 4  # a variable is tried if its score is within this of the best
BITS_AN_EDGE = 0.05  # by which the work that is left is taken to shrink


@routine
def choose(scores: Scores, graph: Graph, component: I64, trail: Trail, binary: Implications, watched: Watched) -> int:
    """As `branching.choose`."""
    components.load(graph, component)
    number, degree, top = shape(component).variables, scores.degree, 0.0
    variables = components.list_nodes(graph.listed, component, number)[:number]
    for v in variables:
        degree[v] = components.degree(graph, v)
        top = max(top, degree[v] + scores.priority[v])
    best, least, mark = 0, math.inf, trail.state.assigned
    for v in variables:
        if degree[v] + scores.priority[v] >= top - NEAR:
            left = 0.0
            for state in range(2):
                assign(trail, 2 * v + state, DECIDED)
                if propagate(trail, binary, watched, mark) == NO_CONFLICT:
                    edges = 0.0
                    for literal in trail.literals[mark : trail.state.assigned]:
                        edges += degree[literal >> 1] * components.is_live(graph, literal >> 1)
                    left += math.exp2(-BITS_AN_EDGE * edges)
                undo(trail, mark)
            if left < least:
                best, least = v, left
    components.unload(graph, component)
    return best
