"""Shachter's method: reverse a hidden node's outgoing arcs, then delete it.

Reversing them all and deleting the node leaves the product of the conditionals that mention it, with the node
marginalised. That product is what is kept here. Dividing it into conditionals again would lose the outranked terms,
and the next step would only multiply the quotients back together.
"""

import math
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

from aosolve.hybrid import potentials
from aosolve.hybrid.algebra.evaluation import has_integral, nesting
from aosolve.hybrid.algebra.expressions import ONE, Expr, factors, multiply, substitute, summands, walk
from aosolve.hybrid.algebra.guards import AT, TRUE, States, mentions, within
from aosolve.hybrid.algebra.signs import Ranges
from aosolve.hybrid.errors import Refusal, require_few
from aosolve.hybrid.model.network import HybridNetwork
from aosolve.hybrid.potentials import Atoms, Term
from aosolve.hybrid.query import tables
from aosolve.hybrid.query.tables import Signed

Marginaliser = Callable[[Term, str, Ranges], list[Term]]

# Copies of the target, which come after every node: one whose whole law is wanted, and one whose atoms are.
LAW, ATOMS = "#law", "#atoms"
MANY_TERMS = 64  # a larger product of discrete children is integrated as one table


@dataclass(eq=False)
class Potential:
    terms: list[Term]
    heads: frozenset[str]  # the variables that it explains
    scope: frozenset[str]  # the hidden nodes that it depends on or explains
    asked: bool = False  # whether it holds the function whose expectation is wanted, and so may be negative
    table: Signed | None = None  # in place of the terms, where they would be too many

    def equations(self) -> list[Atoms]:
        """The sets of equations that its terms rest on."""
        return [()] if self.table else list(dict.fromkeys(term.atoms for term in self.terms))

    def resting_on(self, kept: frozenset[str], observed: Container[str] | None = None) -> "Potential":
        """The terms in which atoms explain just those of its observed nodes that are kept, without those atoms."""
        wanted, observed = self.heads & kept, self.heads if observed is None else observed
        if not wanted and not any(name in observed for term in self.terms for name, _ in term.atoms):
            return self
        terms = [
            term._replace(atoms=tuple(atom for atom in term.atoms if atom[0] not in observed))
            for term in self.terms
            if {name for name, _ in term.atoms if name in observed} == wanted
        ]
        return replace(self, terms=terms)

    @cached_property
    def linear_gaussian(self) -> bool:
        """Then integrating it leaves the same form, and the step is shared by every question."""
        bases = (base for term in self.terms for base, _ in factors(term.weight)[1] if base.free)
        return not self.asked and all(
            base.op == "gauss"
            and not base.args[1].free
            and all(not t.args or not t.free for t, _ in summands(base.args[0]))
            for base in bases
        )


class Step(NamedTuple):
    node: str
    children: tuple[str, ...]
    method: str


class _Rank(NamedTuple):
    """Discrete and deterministic nodes go first, then whichever adds the fewest arcs, then whichever is cheapest."""

    random: bool
    scope: int
    nonlinear: bool
    terms: int
    limits: int  # the comparisons with other nodes that its range must meet
    earliness: int
    node: str


class _Outcome(NamedTuple):
    potentials: list[Potential]
    step: Step
    difficulty: tuple[int, int]  # of the hardest integral that it left


class Elimination:
    """Removes hidden nodes under one set of observations, and remembers its steps for the next question.

    Observed values go into guards and weights at once. The positions of atoms stay formulas in the observed nodes,
    because they tell which equations the evidence rests on.
    """

    def __init__(
        self,
        network: HybridNetwork,
        observed: Mapping[str, Expr | int],
        marginalise: Marginaliser = potentials.marginalise,
    ) -> None:
        self.network, self.ranges, self.marginalise = network, network.ranges, marginalise
        self.values = {name: value for name, value in observed.items() if isinstance(value, Expr)}
        self.states = {name: state for name, state in observed.items() if isinstance(state, int)}
        self.steps: list[Step] = []  # of the latest call of `remove`
        self._conditionals: dict[str, Potential] = {}
        self._tables: dict[Potential, Signed] = {}
        self._outcomes: dict[tuple[str, frozenset[Potential]], _Outcome] = {}

    def conditional(self, name: str) -> Potential:
        if name not in self._conditionals:
            self._conditionals[name] = self.potential(self.network.nodes[name].conditional.terms, [name])
        return self._conditionals[name]

    def potential(self, terms: list[Term], heads: Iterable[str] = (), asked: bool = False) -> Potential:
        """The terms with the evidence put in."""
        return self._wrap([part for term in terms for part in self.observe(term)], frozenset(heads), asked)

    def observe(self, term: Term) -> list[Term]:
        guard = []
        for key, region in term.guard:
            if not isinstance(region, States) or key.name not in self.states:
                guard.append((key, region))
            elif not region.mask >> self.states[key.name] & 1:
                return []
        return potentials.evaluate(term._replace(guard=tuple(guard)), self.values, self.ranges)

    def tabulate(self, potential: Potential) -> Signed:
        """Of a potential over discrete nodes. Its axes are in topological order."""
        if potential not in self._tables:
            self._tables[potential] = potential.table or tables.tabulate(potential.terms, self._sizes(potential.scope))
        return self._tables[potential]

    def _sizes(self, names: Iterable[str]) -> dict[str, int]:
        return {name: len(self.network.states[name]) for name in sorted(names, key=self.network.place.__getitem__)}

    def _wrap(self, terms: list[Term], heads: frozenset[str], asked: bool) -> Potential:
        terms = potentials.merge(term for term in terms if self._agrees(term))
        names = heads.union(*(term.free() for term in terms))
        hidden = (name for name in names if name in self.network.nodes and name not in self.values)
        return Potential(terms, heads, frozenset(name for name in hidden if name not in self.states), asked)

    def _agrees(self, term: Term) -> bool:
        """False if an observed node has an atom that the evidence places elsewhere."""
        return all(
            within(substitute(position, self.values) - self.values[name], AT)
            for name, position in term.atoms
            if name in self.values and all(other in self.values for other in position.free)
        )

    def remove(self, given: list[Potential], kept: frozenset[str] | None) -> list[Potential]:
        """Remove the hidden continuous nodes. With `kept`, also the discrete nodes outside it that join nothing."""
        return self._run(given, lambda name: not self.network.states[name], kept)

    def remove_discrete(self, given: list[Potential]) -> list[Potential]:
        steps = self.steps
        left = self._run(given, lambda name: True, None)
        self.steps = steps + self.steps
        return left

    def _run(self, given: list[Potential], due: Callable[[str], bool], kept: frozenset[str] | None) -> list[Potential]:
        self.steps, live = [], dict.fromkeys(given)
        buckets: dict[str, dict[Potential, None]] = {}
        for potential in given:
            for name in potential.scope:
                buckets.setdefault(name, {})[potential] = None
        ranks: dict[str, _Rank] = {}
        stale: Iterable[str] = list(buckets)
        while True:
            for name in stale:
                ranks.pop(name, None)
                if name in buckets and self._ready(name, list(buckets[name]), due, kept):
                    ranks[name] = self._rank(name, list(buckets[name]))
            if not ranks:
                return list(live)
            if (split := self._by_cases(live)) is not None:
                return split
            outcome = self._choose(ranks, buckets)
            used = buckets.pop(outcome.step.node)
            stale = {name for potential in used for name in potential.scope}
            for potential in used:
                del live[potential]
                for name in potential.scope - {outcome.step.node}:
                    del buckets[name][potential]
            for potential in outcome.potentials:
                live[potential] = None
                for name in potential.scope:
                    buckets[name][potential] = None
            self.steps.append(outcome.step)

    def _by_cases(self, live: Collection[Potential]) -> list[Potential] | None:
        """If the last hidden nodes meet in one potential, as under a maximum, remove them from each term apart.

        Each term then gets its own order, in which its winner can go last.
        """
        linked = sorted((potential for potential in live if potential.scope), key=lambda p: -len(p.terms))
        hub, *others = linked
        if len(hub.scope) < 3 or any(self.network.states[name] for name in hub.scope):
            return None
        if not 2 <= len(hub.terms) <= 2 * len(hub.scope):  # many terms gain more from merging as they go
            return None
        if any(len(p.terms) != 1 or not p.scope <= hub.scope or p.terms[0].atoms for p in others):
            return None
        if any(name in hub.scope for term in hub.terms for name, _ in term.atoms):
            return None
        steps, terms = self.steps, []
        for term in hub.terms:
            left = self.remove([replace(hub, terms=[term]), *others], None)
            terms += reduce(lambda a, b: potentials.combine(a, b, self.ranges), (p.terms for p in left))
        self.steps = steps + self.steps
        heads = frozenset().union(*(potential.heads for potential in linked)) - hub.scope
        return [*(p for p in live if not p.scope), self._wrap(terms, heads, any(p.asked for p in linked))]

    def _ready(self, x: str, bucket: list[Potential], due: Callable[[str], bool], kept: frozenset[str] | None) -> bool:
        if due(x):
            # A hidden atom that moves with x goes first: it needs only a substitution, where x would need an inverse.
            atoms = ((p, atom) for p in bucket for term in p.terms for atom in term.atoms)
            return bool(bucket) and not any(name in p.scope and x in position.free for p, (name, position) in atoms)
        scope = frozenset().union(*(potential.scope for potential in bucket))
        joins_nothing = any(p.scope == scope for p in bucket) and not any(p.table for p in bucket)
        return kept is not None and x not in kept and joins_nothing and any(map(due, scope))

    def _rank(self, x: str, bucket: list[Potential]) -> _Rank:
        deterministic = all(term.position(x) for p in bucket if x in p.heads for term in p.terms)
        return _Rank(
            not deterministic and not self.network.states[x],
            len(frozenset().union(*(potential.scope for potential in bucket))),
            not all(potential.linear_gaussian for potential in bucket),
            math.prod(len(potential.terms) for potential in bucket),
            max(sum(x in key.free for key, _ in t.guard if key.args) for p in bucket for t in p.terms or [Term()]),
            -self.network.place[x],
            x,
        )

    def _choose(self, ranks: Mapping[str, _Rank], buckets: Mapping[str, Iterable[Potential]]) -> _Outcome:
        """The first by rank that has a closed form, or else the one that leaves the easiest integrals."""
        hard, refusal, most_terms = [], None, math.inf
        for *_, terms, _, _, x in _ascending(ranks.values()):
            if terms > most_terms:
                continue
            key = x, frozenset(buckets[x])
            try:
                if key not in self._outcomes:
                    self._outcomes[key] = self._eliminate(x, list(buckets[x]))
            except Refusal as error:
                refusal, most_terms = (
                    refusal or error,
                    max(terms - 1, MANY_TERMS) if error.code == "too-large" else most_terms,
                )
                continue
            if self._outcomes[key].step.method != "quadrature":
                return self._outcomes[key]
            hard.append(self._outcomes[key])
            most_terms = min(most_terms, max(4 * terms, MANY_TERMS))
        if refusal and not hard:
            raise refusal
        return min(hard, key=lambda outcome: outcome.difficulty)

    def _eliminate(self, x: str, bucket: list[Potential]) -> _Outcome:
        heads, asked = frozenset().union(*(p.heads for p in bucket)) - {x}, any(p.asked for p in bucket)
        children = tuple(self._sizes(name for name in heads if name in self.network.nodes))
        if table := self._as_table(x, bucket):
            result = Potential([], heads, frozenset(table.plus.scope), asked, table)
            return _Outcome([result], Step(x, children, "quadrature"), (1, 0))
        product = reduce(lambda a, b: potentials.combine(a, b, self.ranges), sorted((p.terms for p in bucket), key=len))
        if size := len(self.network.states[x]):
            terms, method = [rest for term in product for _, rest in potentials.by_state(term, x, size)], "sum"
        else:
            prepared = [part for term in product for part in self._release(term, x)]
            terms = [part for term in prepared for part in self.marginalise(term, x, self.ranges)]
            method = "substitution" if all(term.position(x) for term in product) else "closed form"
        before = {node for term in product for node in _integrals(term.weight)}
        new = [node for term in terms for node in _integrals(term.weight) if node not in before]
        depth = max(map(nesting, new), default=0)
        deeper = depth > max((nesting(node) for node in before if x in node.free), default=0)
        step = Step(x, children, "quadrature" if deeper and method == "closed form" else method)
        difficulty = max(map(_difficulty, new), default=(0, 0))
        return _Outcome(_split_constant(self._wrap(terms, heads, asked)), step, difficulty)

    def _as_table(self, x: str, bucket: list[Potential]) -> Signed | None:
        """The result as a table, if x has many discrete children and is the last continuous node among them."""
        # Each state of a child goes with each state of the others, unless guards on x tie them together.
        free = (p for p in bucket if x not in p.heads and not any(x in mentions(term.guard) for term in p.terms))
        count = math.prod(len(self.network.states[name]) or 1 for p in free for name in p.heads & p.scope)
        if count <= MANY_TERMS or self.network.states[x]:
            return None
        sizes = self._sizes(frozenset().union(*(potential.scope for potential in bucket)) - {x})
        plain = all(p.terms and not any(t.atoms or LAW in t.free() for t in p.terms) for p in bucket)
        table = None
        if plain and all(sizes.values()) and self.marginalise is potentials.marginalise:
            table = tables.integrate_product([potential.terms for potential in bucket], x, self.ranges[x], sizes)
        require_few(0 if table else count, f"joint states of the children of {x}")
        return table

    def _release(self, term: Term, x: str) -> list[Term]:
        """The term rewritten so that no atom moves with x. The earliest atom that does is solved for x."""
        if (position := term.position(x)) is not None:
            return [part for moved in potentials.assign(term, x, position, self.ranges) for part in self.observe(moved)]
        moving = [name for name, position in term.atoms if x in position.free]
        if not moving:
            return [term]
        y = min(moving, key=lambda name: self.network.place.get(name, math.inf))
        released = []
        for piece in potentials.smooth_pieces(term, y, x, self.ranges):
            for flat in potentials.flat_pieces(piece, y, x, self.ranges):
                released += [part for seen in self.observe(flat) for part in self._release(seen, x)]
            if y != ATOMS:
                released += [part for seen in self.observe(piece) for part in self._solve(seen, y, x)]
        return released

    def _solve(self, piece: Term, y: str, x: str) -> list[Term]:
        try:
            solved = potentials.monotone_pieces(piece, y, x, self.ranges)
        except Refusal:  # the observed values may make it a function that can be inverted
            piece = piece.placed(y, substitute(piece.position(y) or ONE, self.values))
            solved = potentials.monotone_pieces(piece, y, x, self.ranges)
        return [part for term in solved for part in self.observe(term)]


def _ascending(ranks: Collection[_Rank]) -> Iterator[_Rank]:
    """The first is nearly always taken, so the rest are sorted only if they are asked for."""
    yield min(ranks)
    yield from sorted(ranks)[1:]


def _integrals(e: Expr) -> list[Expr]:
    return [node for node in walk(e) if node.op == "integral"] if has_integral(e) else []


def _difficulty(integral: Expr) -> tuple[int, int]:
    """How deep it nests, counting a level for each symbol that no later integral can remove in closed form; then how
    many symbols it has. Those in Gaussians and plain sums may still be removed.
    """
    awkward = (
        node for node in walk(integral, True) if node.op not in ("gauss", "sum", "product", "symbol", "integral")
    )
    entangled = integral.free & frozenset().union(*(node.free for node in awkward))
    return nesting(integral) + len(entangled), len(integral.free)


def _split_constant(potential: Potential) -> list[Potential]:
    """Take a constant factor out, so that it is not carried down a long chain."""
    if len(potential.terms) != 1 or not potential.scope:
        return [potential]
    (term,) = potential.terms
    constant = multiply((base, q) for base, q in factors(term.weight)[1] if not base.free and base.op == "gauss")
    if constant is ONE:
        return [potential]
    rest = Potential([term._replace(weight=term.weight / constant)], potential.heads, potential.scope, potential.asked)
    return [rest, Potential([Term(TRUE, constant)], frozenset(), frozenset())]
