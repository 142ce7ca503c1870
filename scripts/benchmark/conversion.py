"""An instance in each rival's terms, with evidence absorbed, barren nodes pruned and orders found off its clock."""

import pickle
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aosolve.api.tasks import Question, posed
from aosolve.cnf.encoding import encode
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Task
from aosolve.core.settings import Settings
from aosolve.core.steps import finish
from aosolve.formats.tabulation import constraints_as_tables
from aosolve.formats.writing import write
from aosolve.model.network import Kind, Network
from aosolve.model.variables import Variables
from aosolve.numbers.weight import Weight
from aosolve.plan.ordering import find_order
from aosolve.simplify.evidence import absorb
from aosolve.simplify.nested import merge_nested

COUNTERS = ["tididi", "ganak", "d4"]


class Conversion:
    """Writes the inputs into a folder. `rivals` can take them, and `answer` translates what one prints."""

    def __init__(self, network: Network, task: str, folder: Path) -> None:
        self.folder, self.task = folder, task
        network, query = posed(Question(task), network)
        self.reduction = absorb(without_barren(network) if task == "pr" else network.problem, query)
        if task == "count" or network.kind in (Kind.CONSTRAINTS, Kind.WEIGHTED):
            self.rivals = self.formula()
        elif task == "pr":
            self.rivals = [*self.tables(), *self.markov(), *self.formula()]
        else:
            self.rivals = self.markov() if task == "mpe" else self.belief()

    def save(self, name: str, *parts: object) -> None:
        (self.folder / f"{name}.pickle").write_bytes(pickle.dumps(parts))

    def dense(self) -> Problem:
        """With the constraints as tables, and every variable in some table."""
        problem = constraints_as_tables(self.reduction.problem)
        loose = np.setdiff1d(np.arange(len(problem.sizes)), problem.tables.scope)
        return problem._replace(
            tables=problem.tables.join(problem.tables.of(([v], np.ones(problem.sizes[v])) for v in loose))
        )

    def tables(self) -> list[str]:
        self.merged = merge_nested(self.dense(), self.reduction.query)
        problem = self.merged.problem
        orders = [finish(find_order(problem.sizes, problem.scopes(), Settings(), None, n, 9)).tolist() for n in (4, 96)]
        arrays = [array for _, array in problem.tables.each(problem.sizes)]
        self.save("tables", problem.sizes.tolist(), problem.scopes().listed(), arrays, orders)
        return ["cotengra"]

    def markov(self) -> list[str]:
        problem = self.dense()
        (self.folder / "model.uai").write_text(write(Network(Variables(problem.sizes), problem, Kind.MARKOV), "uai"))
        return ["toulbar2-sum"] if self.task == "pr" else ["toulbar2", "toulbar2-vac", "toulbar2-btd", "toulbar2-ve"]

    def formula(self) -> list[str]:
        self.encoded = encode(self.reduction.problem, self.reduction.query)
        problem, shown = self.encoded.problem, self.encoded.query.over
        kind = Kind.WEIGHTED if problem.tables.number else Kind.CONSTRAINTS
        text = write(Network(Variables(problem.sizes), problem, kind, shown), "cnf")
        (self.folder / "formula.cnf").write_text(text)
        lines = [line.split() for line in text.splitlines()]
        clauses = [list(map(int, words[:-1])) for words in lines if words[0] not in ("c", "p")]
        weights = {int(words[3]): float(words[4]) for words in lines if words[:3] == ["c", "p", "weight"]}
        self.save("formula", len(problem.sizes), clauses, weights, None if shown is None else (shown + 1).tolist())
        return COUNTERS if shown is None else COUNTERS[:2]  # d4's binding does not project

    def belief(self) -> list[str]:
        """A table that is some variable's CPT stays one. Any other gets an observed child."""
        problem = self.dense()
        sizes, cpts, observed = problem.sizes.tolist(), {}, {}
        for scope, array in problem.tables.each(problem.sizes):
            if (
                scope[-1] not in cpts
                and np.allclose(array.sum(-1), 1, 0, 1e-12)
                and not reaches(cpts, scope[:-1], scope[-1])
            ):
                cpts[int(scope[-1])] = scope.tolist(), array.ravel().tolist()
            else:
                holds, child = array / array.max(), len(sizes)
                cpts[child], observed[child] = (
                    ([*scope.tolist(), child], np.stack([holds, 1 - holds], -1).ravel().tolist()),
                    0,
                )
                sizes.append(2)
        roots = [([v], [1 / size] * size) for v, size in enumerate(sizes) if v not in cpts]
        self.save("belief", sizes, [*cpts.values(), *roots], observed, len(self.reduction.problem.sizes))
        return ["pyagrum"]

    def answer(self, rival: str, printed: object) -> float:
        if self.task == "mar":
            return checksum(self.reduction.lift(Answer(Weight(1), marginals=np.array(printed))).marginals)
        if self.task == "mpe":
            problem = self.dense()
            with np.errstate(divide="ignore"):
                printed = sum(
                    np.log10(array[tuple(np.take(printed, s))]) for s, array in problem.tables.each(problem.sizes)
                )
        lift = self.reduction.then(self.encoded) if rival in COUNTERS else self.reduction
        lift = lift.then(self.merged) if rival == "cotengra" else lift
        counted = lift.query.task is Task.COUNT
        unit = lift.lift(Answer(solutions=1) if counted else Answer(Weight(1)))
        return float(printed + (Weight.of(unit.solutions) if counted else unit.weight).log10)


def checksum(shares: Sequence[float]) -> float:
    """An error in one marginal changes it by about as much."""
    return float(np.cos(np.arange(len(shares))) @ np.maximum(shares, 0))


def reaches(cpts: dict, variables: np.ndarray, goal: int) -> bool:
    """Whether `goal` is among these variables and their ancestors."""
    return goal in ancestors(lambda v: cpts[v][0] if v in cpts else (), variables.tolist())


def ancestors(family_of, variables: list[int]) -> set[int]:
    found, waiting = set(variables), list(variables)
    while waiting:
        waiting += (new := set(family_of(waiting.pop())) - found)
        found |= new
    return found


def without_barren(network: Network) -> Problem:
    """A variable with no constrained descendant loses its table, and is fixed so that it is not counted."""
    problem, scopes = network.problem, network.problem.scopes().listed()
    needed = ancestors(lambda v: scopes[v] if v < network.cpts else (), [v for s in scopes[network.cpts :] for v in s])
    barren = [v for v in range(network.cpts) if v not in needed]
    tables = problem.tables.take(np.setdiff1d(np.arange(problem.tables.number), barren))
    fixed = problem.clauses.of(([(v, [0])] for v in barren), problem.sizes)
    return problem._replace(tables=tables, clauses=problem.clauses.join(fixed))
