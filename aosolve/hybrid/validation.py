"""The checks on a model's numbers: exact where they are constants, and otherwise at seeded points."""

import math

import numpy as np

from aosolve.hybrid.algebra.cases import partition
from aosolve.hybrid.algebra.evaluation import Points, approximate
from aosolve.hybrid.algebra.expressions import INF, add, rational, substitute, walk
from aosolve.hybrid.algebra.guards import TRUE, Guard, Reals, edges, mentions, narrowed, within
from aosolve.hybrid.algebra.integration import integrate
from aosolve.hybrid.algebra.limits import slabs
from aosolve.hybrid.algebra.printing import Printer
from aosolve.hybrid.algebra.signs import bounds
from aosolve.hybrid.errors import BadInput
from aosolve.hybrid.kinds import possible
from aosolve.hybrid.model.bodies import Density
from aosolve.hybrid.model.network import HybridNetwork, Node
from aosolve.hybrid.model.translation import Demand
from aosolve.hybrid.potentials import Term
from aosolve.hybrid.query.evidence import Evidence
from aosolve.hybrid.query.inference import Inference
from aosolve.hybrid.sampling import Sample

MASS_TOLERANCE = 1e-6


def validate(network: HybridNetwork) -> None:
    """Parents come first, so the points at which a node is checked come from nodes that have passed."""
    sample = Sample(network)
    with np.errstate(all="ignore"):
        for node in network.nodes.values():
            for field, demand in node.conditional.demands:
                if (fault := _broken(demand, sample)) is not None:
                    raise BadInput("bad-model", f"node {node.name}, {field}: {fault}")
            for gap in node.conditional.gaps:
                _check_gap(node, gap, sample)
            for density in node.conditional.densities:
                _check_density(node, density, sample)


def validate_at(inference: Inference) -> None:
    """Check again at the observed values, which sample points are unlikely to have met."""
    network, observed, values = inference.network, inference.evidence.observed, inference.elimination.values
    for name in network.ancestors(inference.anchors) if values else ():
        node = network.nodes[name]
        faults = [("cases", gap, "no case applies") for gap in node.conditional.gaps] + [
            (field, guard, fault)
            for field, (guard, value, region, fault) in node.conditional.demands
            if region and value.free and value.free <= values.keys() and not within(substitute(value, values), region)
        ]
        for field, guard, fault in faults:
            if Term() in inference.elimination.observe(Term(guard)):
                before = {other: observed[other] for other in network.ancestors(node.parents) if other in observed}
                if Inference(network, Evidence(before, constrained=False)).explanation is not None:
                    raise BadInput("bad-model", f"node {name}, {field}: at the evidence, {fault}")


def _broken(demand: Demand, sample: Sample) -> str | None:
    guard, value, region, fault = demand
    if not region:
        rows, points = sample.where(guard, value)
        return fault + _at(points, 0, sample.network) if len(rows) else None
    if not value.free:
        fine = math.isfinite(approximate(value)) and within(value, region)
        return None if fine else f"{fault}; it is {_shown(approximate(value))}"
    low, high = bounds(value, narrowed(guard, sample.network.ranges))
    if not edges(value) and INF not in walk(value) and not Reals.closed(low, high) & ~region:
        return None
    rows, points = sample.where(guard, value)
    if not len(rows):
        return None
    found = points.logged(value)
    values, slack = points.value(value), np.exp(found.log) * found.error
    least, most = map(float, region.hull())
    strict = region.cuts[0][1] == 1
    inside = ((values > least) if strict else (values + slack >= least)) & (values - slack <= most)
    bad = np.flatnonzero(~(inside | ((found.sign > 0) & (found.log > -np.inf) & (least <= 0) & (most == math.inf))))
    return f"{fault}; it is {_shown(values[bad[0]])}{_at(points, bad[0], sample.network)}" if len(bad) else None


def _check_gap(node: Node, gap: Guard, sample: Sample) -> None:
    """A gap is allowed where the parents cannot go, unless it is a plain combination of states left out."""
    network = sample.network
    discrete = all(network.states[name] for name in mentions(gap))
    reached = True if discrete else possible(network, gap)
    if reached or (reached is None and len(sample.where(gap)[0])):
        where = Printer().condition(gap, network.states) or "always"
        raise BadInput("bad-model", f"node {node.name}, cases: no case applies when {where}")


def _check_density(node: Node, density: Density, sample: Sample) -> None:
    network, x = sample.network, node.name

    def refuse(fault: str) -> BadInput:
        return BadInput("bad-model", f"node {x}, {density.field}: {fault}")

    pieces = [piece for term in density.terms for piece in integrate(term.guard, term.weight, x, network.ranges)]
    for cell, active in partition([guard for guard, _ in pieces], network.ranges, density.guard):
        mass = add(*(pieces[k][1] for k in active))
        if rational(mass) == 1:
            continue
        rows, points = sample.where(cell if mass.free else TRUE, mass)
        if len(rows):
            found = points.logged(mass)
            values, error = np.broadcast_arrays(*np.atleast_1d(found.values(), found.error))
            bad = np.flatnonzero(~(np.abs(values - 1) <= MASS_TOLERANCE + np.where(error < 1e-2, error, 0)))
            if len(bad) and (mass.free or possible(network, cell) is not False):
                total = "infinity" if error[bad[0]] == np.inf else _shown(values[bad[0]])
                raise refuse(f"it integrates to {total}, not 1{_at(points, bad[0], network)}")
    for term in density.terms:
        if (place := _negative(term, x, sample)) is not None:
            raise refuse(f"it is negative{place}")


def _negative(term: Term, x: str, sample: Sample) -> str | None:
    """A point at which a density is below zero, among some drawn from its absolute value."""
    ranges = sample.network.ranges
    for slab in slabs(term.guard, x, ranges) if bounds(term.weight, narrowed(term.guard, ranges))[0] < 0 else ():
        rows, drawn = sample.from_density(term.weight * slab.indicator, slab, x)
        if len(rows):
            points = Points({name: sample.column(name)[rows] for name in term.weight.free - {x}} | {x: drawn})
            found = points.logged(term.weight)
            if len(bad := np.flatnonzero((found.sign < 0) & (found.error < 0.1) & np.isfinite(drawn))):
                return _at(points, bad[0], sample.network)
    return None


def _shown(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:.10g}"


def _at(points: Points, row: int, network: HybridNetwork) -> str:
    settings = [
        f"{name} = {network.states[name][int(column[row])] if network.states[name] else format(column[row], '.4g')}"
        for name, column in sorted(points.symbols.items())
    ]
    return " at " + ", ".join(settings[:8]) if settings else ""
