"""Seeded points in the support of a network, at which to check what cannot be proved.

They do not follow the joint law: each possible term of a node is chosen equally often, so that rare cases are seen.
"""

import numpy as np

from aosolve.arrays import F64
from aosolve.hybrid.algebra import quadrature
from aosolve.hybrid.algebra.evaluation import Points, nesting
from aosolve.hybrid.algebra.expressions import INF, MINUS_INF, Expr, bind, symbol
from aosolve.hybrid.algebra.guards import Guard, mentions, satisfied
from aosolve.hybrid.algebra.integration import Span
from aosolve.hybrid.algebra.limits import Slab, slabs
from aosolve.hybrid.model.distributions import recognise
from aosolve.hybrid.model.network import HybridNetwork, Node
from aosolve.hybrid.potentials import Term, by_state

ROWS_BY_NESTING = (1 << 20, 64, 4)  # how many points are worth their cost; none at a greater depth


class Sample:
    """A column for each node, drawn when first needed. NaN marks a point that could not be drawn."""

    def __init__(self, network: HybridNetwork, size: int = 64) -> None:
        self.network, self.size, self.rng = network, size, np.random.default_rng(0)
        self.columns: dict[str, F64] = {}

    def column(self, name: str) -> F64:
        if name not in self.columns:
            for other in self.network.ancestors([name]):
                if other not in self.columns:
                    self.columns[other] = self._draw(self.network.nodes[other])
        return self.columns[name]

    def where(self, guard: Guard, *wanted: Expr) -> tuple[np.ndarray, Points]:
        """The rows at which the guard holds and the expressions are worth evaluating, and their points."""
        columns = {name: self.column(name) for name in sorted(mentions(guard).union(*(e.free for e in wanted)))}
        usable = np.isfinite(sum(columns.values(), np.zeros(self.size))) & satisfied(guard, Points(columns))
        depth = max(map(nesting, wanted), default=0)
        rows = np.flatnonzero(usable)[: ROWS_BY_NESTING[depth] if depth < len(ROWS_BY_NESTING) else 0]
        return rows, Points({name: column[rows] for name, column in columns.items()})

    def _draw(self, node: Node) -> F64:
        chosen, best = np.full(self.size, np.nan), np.zeros(self.size)
        for term in node.conditional.terms:
            for rows, values in self._candidates(node, term):
                keys = np.where(np.isfinite(values), self.rng.random(len(rows)), 0)
                better = keys > best[rows]
                chosen[rows[better]] = np.broadcast_to(values, len(rows))[better]
                best[rows[better]] = keys[better]
        return chosen

    def _candidates(self, node: Node, term: Term) -> list[tuple[np.ndarray, F64]]:
        x, position = node.name, term.position(node.name)
        if not node.states and position is None:
            pieces = slabs(term.guard, x, self.network.ranges)
            return [self.from_density(term.weight * slab.indicator, slab, x) for slab in pieces]
        found = []
        for state, rest in by_state(term, x, len(node.states)) if node.states else [(0, term)]:
            rows, points = self.where(rest.guard, term.weight, position or term.weight)
            if not len(rows):
                continue
            value = np.array(float(state)) if position is None else points.value(position)
            found.append((rows, np.where(points.value(term.weight) > 1e-12, value, np.nan)))
        return found

    def from_density(self, f: Expr, slab: Slab, x: str) -> tuple[np.ndarray, F64]:
        span, integral = Span(x, slab.low, slab.high, {}), bind("integral", f, symbol(x), slab.low, slab.high)
        rows, points = self.where(slab.guard, integral)
        if not len(rows) or integral.op != "integral":
            return rows[:0], np.zeros(0)
        if (span.low, span.high) == (MINUS_INF, INF) and (normal := recognise(f, span)):
            mean, deviation = map(points.value, normal[1])
            return rows, mean + deviation * self.rng.normal(size=len(rows))
        return rows, quadrature.draw(*points.prepare(integral), self.rng.random(len(rows)))
