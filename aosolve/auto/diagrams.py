"""Decision diagrams as a contender. Their size turns on the order, so four ways of ordering race among themselves."""

import math
from collections import deque
from contextlib import closing
from functools import partial

import numpy as np

from aosolve.auto import policy
from aosolve.auto.race import Contender, Race
from aosolve.bdd.building import build
from aosolve.bdd.nodes import Diagram
from aosolve.cnf.encoding import encode
from aosolve.core import costs
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps, relayed, within
from aosolve.gates.netlist import Netlist
from aosolve.gates.ordering import positions
from aosolve.gates.relation import Relation
from aosolve.gates.totals import count_of, weight_of
from aosolve.learn.formula import WeightedFormula

SIFTED_FROM = 4000
WAYS = (
    (-1, None),
    (1, None),
    (-1, SIFTED_FROM),
    (1, SIFTED_FROM),
)  # the direction, and the nodes from which it is sifted


def solve(problem: Problem, query: Query, settings: Settings, run: Run) -> Steps[Answer | None]:
    """A sum or a count. It drops out at once unless much of the formula is gates that it can replace."""
    encoded = encode(problem, query)
    formula = WeightedFormula.of(encoded.problem, encoded.query)
    yield Progress(costs.Diagrams.LITERAL * len(formula.literals))
    netlist = Netlist.of(formula)
    if np.mean(netlist.is_gate()) < policy.LEAST_REPLACED:
        return None
    yield Progress(costs.Diagrams.LITERAL * len(formula.literals))
    relation = Relation.of(netlist)
    if relation.is_replaced.mean() < policy.LEAST_REPLACED or len(relation.variables()) > policy.MOST_LEVELS:
        return None
    position = yield from positions(formula.variables, relation.wires)
    own = settings._replace(memory_bytes=settings.memory_bytes // len(WAYS), threads=1)

    def attempt(direction: int, sifted_from: int | None, _: Run) -> Steps[Answer | None]:
        order = relation.order(direction * position)
        with closing(_at_recent_pace(build(relation.program, order, own, sifted_from))) as steps:
            diagram = yield from within(steps, math.inf if sifted_from else policy.UNSIFTED_SECONDS)
        if diagram is None:
            return None
        run.statistics["nodes"] = len(diagram.variable) - 1
        count = (yield from count_of(diagram, relation, own)) if query.is_counted else None
        return Answer(weight_of(diagram, relation) if query.is_weighted else None, count)

    race = Race(Run(), own)
    for way in WAYS:
        race.enter(Contender("diagrams", partial(attempt, *way)))

    def soonest(progress: Progress) -> Progress:
        """Diagrams that stay small end early. So the longer it has run, the longer it is likely to take."""
        remaining = min((each.remaining or 0 for each in race.field), default=0) * len(race.field)
        remaining = max(remaining, race.spent * (race.spent / policy.USUAL_DIAGRAM_SECONDS) ** 2)
        return Progress(progress.work, race.spent / (race.spent + remaining) if remaining else None)

    return encoded.lift((yield from relayed(race.first_answer(), soonest)))


def _at_recent_pace(steps: Steps[Diagram]) -> Steps[Diagram]:
    """A diagram may swell at any step. So the rest is priced by the later half of the work, and at no less than all."""
    history, spent = deque([(0.0, 0.0)]), 0.0

    def paced(progress: Progress) -> Progress:
        nonlocal spent
        spent, done = spent + progress.work, progress.done or history[-1][1]
        history.append((spent, done))
        while history[1][0] < spent / 2:
            history.popleft()
        remaining = (1 - done) * (spent - history[0][0]) / max(done - history[0][1], 1e-9)
        return Progress(progress.work, spent / (spent + max(remaining, spent)))

    return relayed(steps, paced)
