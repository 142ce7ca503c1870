"""Potentials over discrete nodes as tables, and their total weight by the discrete solver."""

import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from aosolve.arrays import F64
from aosolve.hybrid import tiers
from aosolve.hybrid.algebra.evaluation import constant, has_integral
from aosolve.hybrid.algebra.expressions import UNDEFINED, ZERO, Expr, exp, number
from aosolve.hybrid.algebra.guards import TRUE, Guard, States
from aosolve.hybrid.constraints import constrained_network, constrained_nodes
from aosolve.hybrid.elimination import Elimination, Potential
from aosolve.hybrid.errors import NoPosterior, Refusal, require_few
from aosolve.hybrid.potentials import Atoms, Term
from aosolve.model.network import Kind
from aosolve.model.problem import Problem
from aosolve.model.tables import Tables
from aosolve.model.variables import Variables

if TYPE_CHECKING:
    from aosolve.queries.options import Options

MAX_ENTRIES = 1 << 20
MAX_TIERS = 256
MOST_BITS = 900  # the spread of one table's entries; a wider one is split into equal factors


class LogTable(NamedTuple):
    scope: list[int]
    logs: F64  # one axis a variable
    error: float  # the largest relative error of an entry
    numerical: bool  # whether quadrature was needed

    def scaled(self) -> tuple[list[tuple[list[int], F64]], int]:
        """Tables in which no entry underflows, and the power of 2 that their product lacks."""
        bits = self.logs / math.log(2)
        if not np.isfinite(bits).any():
            return [(self.scope, np.zeros(bits.shape))], 0
        shift = math.ceil(bits.max())
        copies = max(1, math.ceil((shift - bits[np.isfinite(bits)].min()) / MOST_BITS))
        if copies > 1000:  # beyond this an entry only has to stay apart from zero
            copies, bits = 1000, np.where(np.isfinite(bits), np.maximum(bits, shift - 1000 * MOST_BITS), bits)
        return [(self.scope, np.exp2((bits - shift) / copies))] * copies, shift


def tabulate(terms: Sequence[Term], scope: list[int], variables: Variables) -> LogTable:
    sizes = [int(variables.sizes[v]) for v in scope]
    require_few(math.prod(sizes), "entries in one table", MAX_ENTRIES)
    logs, error = np.full(sizes, -np.inf), 0.0
    for guard, weight, _ in terms:
        value = constant(weight)
        if weight is UNDEFINED or np.isnan(value.log):
            raise NoPosterior("ambiguous-evidence", "a density is unbounded or undefined at the evidence")
        if value.sign > 0:
            allowed = dict(_observations(guard, variables))
            where = np.ix_(*(allowed.get(v, range(size)) for v, size in zip(scope, sizes)))
            logs[where], error = np.logaddexp(logs[where], value.log), max(error, float(value.error))
    return LogTable(scope, logs, error, any(has_integral(term.weight) for term in terms))


def _observations(guard: Guard, variables: Variables) -> Iterator[tuple[int, list[int]]]:
    return ((variables.index[key.name], region.members()) for key, region in guard if isinstance(region, States))


class DiscreteSolver:
    """Sums the discrete nodes out under the constraints, with the engines of the discrete half."""

    def __init__(self, elimination: Elimination, constrained: bool, options: "Options") -> None:
        network = constrained_network(elimination.network)
        if not constrained:
            network = network._replace(problem=Problem(network.variables.sizes))
        self.network, self.variables, self.options = network, network.variables, options
        self.observed = tuple((self.variables.index[name], [state]) for name, state in elimination.states.items())
        self.pinned = constrained_nodes(elimination.network) if constrained else frozenset()
        self.error, self.numerical = 0.0, False  # of the tables used so far
        self._tables: dict[tuple[Potential, frozenset[str] | None], LogTable] = {}
        self._weights: dict[object, Expr] = {}

    def explanations(self, given: list[Potential]) -> list[Term]:
        """The total weight, in a term for each set of equations that the evidence may rest on."""
        rivals = [list(dict.fromkeys(term.atoms for term in potential.terms)) for potential in given]
        lowest = [tiers.dominant(choices) for choices in rivals]
        if None not in lowest and (found := self._explanation(given, [kept or () for kept in lowest])):
            return found
        if all(len(choices) < 2 for choices in rivals) or self._weigh(given, [None] * len(given), TRUE) is ZERO:
            return []
        if math.prod(map(len, rivals)) > MAX_TIERS:
            raise Refusal("needs-tiers", "the atoms that best explain the evidence cannot all hold at once")
        return [term for chosen in itertools.product(*rivals) for term in self._explanation(given, chosen)]

    def _explanation(self, given: list[Potential], chosen: Sequence[Atoms]) -> list[Term]:
        weight = self._weigh(given, list(map(tiers.names, chosen)), TRUE)
        return [] if weight is ZERO else [Term(TRUE, weight, tuple(itertools.chain(*chosen)))]

    def expectation(self, given: list[Potential]) -> list[Term]:
        """The terms of the asked potential, each times the weight of its states under all the others."""
        (asked,), others = [p for p in given if p.asked], [p for p in given if not p.asked]
        terms = []
        for guard, weight, atoms in asked.terms:
            states = tuple(literal for literal in guard if isinstance(literal[1], States))
            share = self._weigh(others, [None] * len(others), states, asked.scope)
            terms.append(Term(guard[len(states) :], weight * share, atoms))
        return terms

    def _weigh(
        self,
        given: list[Potential],
        equations: Sequence[frozenset[str] | None],
        states: Guard,
        present: frozenset[str] = frozenset(),
    ) -> Expr:
        from aosolve.queries.evidence import Evidence
        from aosolve.queries.model import Model
        from aosolve.queries.tasks import Question

        tables = [self._table(potential, kept) for potential, kept in zip(given, equations)]
        key = frozenset((table.logs.tobytes(), *table.scope, k) for k, table in enumerate(tables)), states, present
        if key not in self._weights:
            scaled = [table.scaled() for table in tables]
            problem = self.network.problem._replace(tables=Tables.of(pair for parts, _ in scaled for pair in parts))
            present = present.union(self.pinned, *(potential.scope for potential in given))
            seen = {v for v, _ in self.observed}
            absent = ((v, [0]) for name, v in self.variables.index.items() if name not in present and v not in seen)
            evidence = Evidence((*self.observed, *absent, *_observations(states, self.variables)))
            model = Model(self.network._replace(problem=problem, kind=Kind.MARKOV))
            weight = model.ask(Question("pr"), evidence, **self.options).solved().value
            assert weight is not None
            self._weights[key] = _scaled(weight.mantissa, weight.exponent + sum(shift for _, shift in scaled))
        self.error = max(self.error, sum(table.error for table in tables))
        self.numerical |= any(table.numerical for table in tables)
        return self._weights[key]

    def _table(self, potential: Potential, kept: frozenset[str] | None) -> LogTable:
        if (potential, kept) not in self._tables:
            terms = [term for term in potential.terms if kept is None or tiers.names(term.atoms) == kept]
            scope = sorted(self.variables.index[name] for name in potential.scope)
            self._tables[potential, kept] = tabulate(terms, scope, self.variables)
        return self._tables[potential, kept]


def _scaled(mantissa: float, exponent: int) -> Expr:
    if abs(exponent) < 50_000:
        return number(Fraction(mantissa) * Fraction(2) ** exponent)
    return exp(number(Fraction("0.693147180559945309417232121458176568") * exponent)) * Fraction(mantissa)
