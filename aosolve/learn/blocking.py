"""Counting a few solutions that are hard to find: a SAT solver finds one, forbids it by a clause, and goes on.

Unlike the counting loop, the solver may branch on hidden variables first, and may restart. Such clauses would slow it
as they gather, so it works through cubes of the shown variables. A cube with many solutions is halved, and the clauses
of one that is exhausted are dropped.
"""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I64, U8, VariableArray
from aosolve.cnf.propagation import TRUE
from aosolve.core import costs
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps
from aosolve.jit import inline, kernel
from aosolve.jit.records import Record
from aosolve.learn import nogoods
from aosolve.learn import solver as sat
from aosolve.learn.formula import WeightedFormula, Weights, times_literal
from aosolve.learn.solver import REFUTED, SATISFIED, SLICE_VISITS, STORE_FULL, Solver
from aosolve.numbers import wide


class Found(Record):
    solutions: int
    mantissa: float
    exponent: int
    blocked: int  # the clauses that are in force


class Cubes(NamedTuple):
    """By the number of assumptions."""

    blocked: I64  # as the cube was entered
    is_second: U8


class Blocking(NamedTuple):
    solver: Solver
    shown: VariableArray
    weights: Weights
    found: Found
    cubes: Cubes
    most: int  # the solutions that a cube may have before it is halved


def enumerate_into(found: Found, formula: WeightedFormula, settings: Settings, most: int = 500) -> Steps[None]:
    """Of a formula whose units do not conflict."""
    formula = formula.renumbered(formula.by_degree())
    shown = formula.shown.nonzero()[0].astype("int32")
    cubes = Cubes(np.zeros(len(shown) + 1, np.int64), np.zeros(len(shown) + 1, np.uint8))
    blocking = Blocking(Solver.of(formula, settings), shown, formula.weights, found, cubes, most)
    resume, state = _advance.bind(blocking), blocking.solver.trail.state
    yield Progress(costs.Learning.LITERAL * len(formula.literals))
    while True:
        state.visits = 0
        status = resume()
        if status == REFUTED:
            return
        yield Progress(state.visits * costs.Solver.VISIT + costs.Solver.CALL)
        if status == STORE_FULL:
            blocking = blocking._replace(solver=(yield from blocking.solver.with_room(settings)))
            resume = _advance.bind(blocking)


@kernel
def _advance(blocking: Blocking) -> int:
    solver, found = blocking.solver, blocking.found
    while True:
        status = sat.search(solver, SLICE_VISITS, True)
        if status == REFUTED and not solver.effort.is_contradictory and _next_cube(blocking):
            continue
        if status != SATISFIED:
            return status
        mantissa, exponent = 1.0, 0
        for v in blocking.shown:
            literal = 2 * v + (solver.trail.truth[2 * v + 1] == TRUE)
            mantissa, exponent = times_literal(blocking.weights, literal, mantissa, exponent)
        found.mantissa, found.exponent = wide.add(found.mantissa, found.exponent, mantissa, exponent)
        found.solutions += 1
        found.blocked += 1
        depth = solver.effort.assumed
        half = _half(blocking) if found.blocked - blocking.cubes.blocked[depth] >= blocking.most else 0
        sat.block(solver, blocking.shown)
        if half:
            sat.assume(solver, depth, half)
            blocking.cubes.blocked[depth + 1], blocking.cubes.is_second[depth + 1] = found.blocked, 0
        solver.effort.is_hot = False  # the next solution is usually near


@inline
def _half(blocking: Blocking) -> int:
    """The solution's literal of the most active shown variable that the cube leaves open, or 0."""
    solver, best = blocking.solver, 0
    for v in blocking.shown:
        if solver.trail.level[v] > solver.effort.assumed and (not best or solver.activity[v] > solver.activity[best]):
            best = v
    return 2 * best + (solver.trail.truth[2 * best + 1] == TRUE)


@inline
def _next_cube(blocking: Blocking) -> bool:
    solver, cubes, depth = blocking.solver, blocking.cubes, blocking.solver.effort.assumed
    while cubes.is_second[depth]:
        depth -= 1
    if depth:
        sat.assume(solver, depth - 1, solver.assumptions[depth - 1] ^ 1)
        nogoods.release(solver.store, solver.trail, blocking.found.blocked - cubes.blocked[depth])
        blocking.found.blocked, cubes.is_second[depth] = cubes.blocked[depth], 1
    return depth > 0
