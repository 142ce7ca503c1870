"""The look-ahead that asks a SAT solver whether the path extends to a solution (paper, section 6.2)."""

from itertools import pairwise

import numpy as np
from pysat.solvers import Solver

from aosolve.arrays import I32
from aosolve.engine import Progress, Steps
from aosolve.plan.pseudo_tree import contexts
from aosolve.search.space import Space
from aosolve.simplify.boolean import to_boolean

SLICE_PROPAGATIONS, SECONDS_PER_PROPAGATION, SECONDS_PER_CALL = 200_000, 1e-7, 2e-5


class SatOracle:
    def __init__(self, space: Space) -> None:
        encoding = to_boolean(space.problem, weighted=False)
        self.state_start, self.contexts = space.problem.state_start(), contexts(space.scopes, space.buckets)
        self.literal = (encoding.literal // 2 + 1) * (2 * (encoding.literal & 1) - 1)
        clauses = encoding.problem.clauses
        literals = ((clauses.var + 1) * (2 * clauses.truth[clauses.offset + 1].astype(np.int64) - 1)).tolist()
        bounds = clauses.start.tolist()
        self.solver = Solver("minisat22")
        for first, end in pairwise(bounds):
            self.solver.add_clause(literals[first:end])
        self.model: set[int] = set()

    def extends(self, v: int, state: I32) -> Steps[bool]:
        """The path above v is known to extend, so only v and its context matter. The last model often has them."""
        variables = np.append(self.contexts.var[self.contexts.start[v] : self.contexts.start[v + 1]], v)
        assumptions = self.literal[self.state_start[variables] + state[variables]].tolist()
        if self.model.issuperset(assumptions):
            return True
        while True:
            self.solver.prop_budget(SLICE_PROPAGATIONS)
            satisfiable = self.solver.solve_limited(assumptions)
            if satisfiable is not None:
                break
            yield Progress(SLICE_PROPAGATIONS * SECONDS_PER_PROPAGATION)
        if satisfiable:
            self.model = set(self.solver.get_model())
        yield Progress(SECONDS_PER_CALL + len(self.model) * SECONDS_PER_PROPAGATION)
        return satisfiable
