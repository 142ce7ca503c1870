"""Expectations under evidence, as exact expressions: the continuous nodes are removed, then the discrete ones."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, NamedTuple

from aosolve.hybrid import potentials, tiers
from aosolve.hybrid.algebra.evaluation import constant
from aosolve.hybrid.algebra.expressions import Expr, add, mul
from aosolve.hybrid.algebra.guards import Guard, mentions
from aosolve.hybrid.constraints import constrained_nodes
from aosolve.hybrid.elimination import Elimination, Marginaliser, Potential
from aosolve.hybrid.errors import NoPosterior
from aosolve.hybrid.network import HybridNetwork
from aosolve.hybrid.potentials import Term
from aosolve.hybrid.tables import DiscreteSolver

if TYPE_CHECKING:
    from aosolve.queries.options import Options

MAX_SUMMED = 1024  # joint states of unconstrained discrete nodes that are summed as formulas, not by an engine


class Evidence(NamedTuple):
    observed: Mapping[str, Expr | int] = {}  # a value, or the number of a state
    given: Sequence[list[Guard]] = ()  # conditions that hold: each is an observed true/false child
    constrained: bool = True


class Explanation(NamedTuple):
    weight: Expr
    equations: frozenset[str]  # the observed nodes that atoms explain; a density explains each of the others


class Inference:
    def __init__(
        self,
        network: HybridNetwork,
        evidence: Evidence,
        options: "Options | None" = None,
        marginalise: Marginaliser = potentials.marginalise,
    ) -> None:
        self.network, self.evidence = network, evidence
        self.elimination = Elimination(network, evidence.observed, marginalise)
        self.constrained = evidence.constrained and bool(network.header.constraints)
        self.pinned = constrained_nodes(network) if self.constrained else frozenset()
        self.solver = DiscreteSolver(self.elimination, self.constrained, options or {})
        self.conditions = [self.elimination.potential(list(map(Term, condition))) for condition in evidence.given]
        given = (name for condition in evidence.given for guard in condition for name in mentions(guard))
        self.anchors = frozenset([*evidence.observed, *self.pinned, *given])
        self._asked: dict[tuple[tuple[Term, ...], str | None], Potential] = {}
        self.relevant: list[str] = []  # the nodes of the latest question that were not barren
        self.solved: list[str] = []  # and those that went to the discrete solver

    def _continuous_removed(self, asked: list[Potential], about: frozenset[str]) -> list[Potential]:
        self.relevant, self.solved = self.network.ancestors(self.anchors | about), []
        conditionals = map(self.elimination.conditional, self.relevant)
        return self.elimination.remove([*conditionals, *self.conditions, *asked], self.pinned)

    def _needs_engine(self, left: list[Potential]) -> bool:
        names = self.pinned.union(*(potential.scope for potential in left))
        if needed := self.constrained or math.prod(len(self.network.states[name]) for name in names) > MAX_SUMMED:
            self.solved = sorted(names, key=self.network.place.__getitem__)
        return needed

    def _summed(self, left: list[Potential]) -> list[Term]:
        lists = [potential.terms for potential in self.elimination.remove_discrete(left)]
        plain = [terms[0].weight for terms in lists if len(terms) == 1 and terms[0] == Term(weight=terms[0].weight)]
        others = (terms for terms in lists if len(terms) != 1 or terms[0] != Term(weight=terms[0].weight))
        return reduce(lambda a, b: potentials.merge(potentials.combine(a, b, {})), others, [Term(weight=mul(*plain))])

    @cached_property
    def explanation(self) -> Explanation | None:
        """Of the terms that are not zero on all the evidence, those of the lowest dimension. None if there are none."""
        left = [_without_outranked(potential) for potential in self._continuous_removed([], frozenset())]
        terms = self.solver.explanations(left) if self._needs_engine(left) else self._summed(left)
        terms = [term for term in terms if _not_zero(term.weight)]
        if not terms:
            return None
        if (kept := tiers.dominant(term.atoms for term in terms)) is None:
            nodes = ", ".join(sorted({name for term in terms for name, _ in term.atoms}))
            raise NoPosterior("ambiguous-evidence", f"it lies where two different equations for {nodes} cross")
        names = tiers.names(kept)
        return Explanation(add(*(term.weight for term in terms if tiers.names(term.atoms) == names)), names)

    def expect(self, function: list[Term], copy: str | None = None) -> list[Term]:
        """The integral of a function of the nodes against the kept terms, not yet divided by their weight.

        `copy` names a further variable that the function explains. Unless it is observed, the result is its law.
        """
        assert self.explanation is not None
        if (key := (tuple(function), copy)) not in self._asked:
            self._asked[key] = self.elimination.potential(function, [copy] if copy else [], asked=True)
        asked = self._asked[key]
        about = frozenset(name for term in function for name in term.free())
        left = list(map(self._kept, self._continuous_removed([asked], about)))
        return self.solver.expectation(left) if self._needs_engine(left) else self._summed(left)

    def _kept(self, potential: Potential) -> Potential:
        assert self.explanation is not None
        observed, wanted = self.elimination.values, potential.heads & self.explanation.equations
        if not wanted and not any(name in observed for term in potential.terms for name, _ in term.atoms):
            return potential
        terms = [
            term._replace(atoms=tuple(atom for atom in term.atoms if atom[0] not in observed))
            for term in potential.terms
            if {name for name, _ in term.atoms if name in observed} == wanted
        ]
        return replace(potential, terms=terms)


def _not_zero(weight: Expr) -> bool:
    value = constant(weight)
    return bool(value.log != -math.inf and value.sign != 0)


def _without_outranked(potential: Potential) -> Potential:
    """A potential that depends on no node can drop its outranked terms now, which spares multiplying them out."""
    if potential.scope or len(potential.terms) < 2:
        return potential
    terms = [term for term in potential.terms if _not_zero(term.weight)]
    kept = tiers.dominant(term.atoms for term in terms)
    return potential if kept is None else replace(potential, terms=[t for t in terms if len(t.atoms) == len(kept)])
