"""The weight and the number of the solutions, from the diagram of a relation."""

from itertools import pairwise

import numpy as np

from aosolve.arrays import F64, I64, U8
from aosolve.bdd.nodes import Diagram
from aosolve.core import costs
from aosolve.core.settings import Settings, require_memory
from aosolve.core.steps import Progress, Steps
from aosolve.gates.relation import Relation
from aosolve.jit import kernel
from aosolve.learn.formula import Weights
from aosolve.numbers import wide
from aosolve.numbers.weight import Weight


def count_of(diagram: Diagram, relation: Relation, settings: Settings) -> Steps[int]:
    """Each edge is given its share of all the assignments, as a numerator over 2 to the number of layers."""
    bounds = [*(np.flatnonzero(np.diff(diagram.variable)) + 1).tolist(), len(diagram.variable)]
    layers, counts = len(bounds) - 1, np.empty(2 * len(diagram.variable), object)
    require_memory(len(counts) * (48 + layers // 7), settings, "a decision diagram's count")
    counts[:2] = 0, 1 << layers
    for first, end in pairwise(bounds):
        counts[2 * first : 2 * end : 2] = own = (counts[diagram.low[first:end]] + counts[diagram.high[first:end]]) >> 1
        counts[2 * first + 1 : 2 * end : 2] = counts[1] - own
        yield Progress(costs.Diagrams.COUNTED_LAYER + costs.Diagrams.COUNTED_NODE * (end - first))
    return int(counts[diagram.root]) << int(np.count_nonzero(_is_summed(relation))) >> layers


def weight_of(diagram: Diagram, relation: Relation) -> Weight:
    formula, edges = relation.netlist.formula, 2 * len(diagram.variable)
    shares = Weights(formula.weights.mantissa.copy(), formula.weights.exponent.copy())
    mantissa, exponent = np.zeros(edges), np.zeros(edges, np.int64)
    _normalise(shares, _is_summed(relation).view(np.uint8), mantissa, exponent)
    _weigh(diagram, shares, mantissa, exponent)
    return Weight(mantissa[diagram.root], exponent[diagram.root])


def _is_summed(relation: Relation) -> np.ndarray:
    """The others have one state in each solution, or are hidden; and their two weights are the same."""
    is_summed = (relation.netlist.formula.shown != 0) & ~relation.is_replaced
    is_summed[0] = False
    return is_summed


@kernel
def _normalise(shares: Weights, is_summed: U8, mantissa: F64, exponent: I64) -> None:
    """Make each variable's weights add up to 1, so that an edge may skip it. The edge to TRUE takes the factors."""
    mantissa[1] = 1
    for v in range(len(is_summed)):
        own, shift = shares.mantissa[2 * v], shares.exponent[2 * v]
        if is_summed[v]:
            own, shift = wide.add(own, shift, shares.mantissa[2 * v + 1], shares.exponent[2 * v + 1])
        mantissa[1], exponent[1] = wide.multiply(mantissa[1], exponent[1], own, shift)
        for k in range(2 * v, 2 * v + 2 * (own > 0)):
            shares.mantissa[k], shares.exponent[k] = wide.divide(shares.mantissa[k], shares.exponent[k], own, shift)


@kernel
def _weigh(diagram: Diagram, shares: Weights, mantissa: F64, exponent: I64) -> None:
    """A negated edge is summed like any other, since a subtraction would lose digits."""
    for edge in range(2, len(mantissa)):
        off = 2 * diagram.variable[edge >> 1]
        low, high = diagram.low[edge >> 1] ^ (edge & 1), diagram.high[edge >> 1] ^ (edge & 1)
        a, a_shift = wide.multiply(mantissa[low], exponent[low], shares.mantissa[off], shares.exponent[off])
        b, b_shift = wide.multiply(mantissa[high], exponent[high], shares.mantissa[off + 1], shares.exponent[off + 1])
        mantissa[edge], exponent[edge] = wide.add(a, a_shift, b, b_shift)
