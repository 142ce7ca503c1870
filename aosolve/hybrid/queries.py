"""Posterior laws, and the numbers that can be asked of them."""

import math
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from aosolve.errors import InputError
from aosolve.hybrid import potentials
from aosolve.hybrid.algebra.evaluation import approximate, constant, has_integral
from aosolve.hybrid.algebra.expressions import ONE, ZERO, Expr, add, fresh, rational, substitute, symbol
from aosolve.hybrid.algebra.guards import ABOVE, AT, AT_MOST, BELOW, Guard, States, among, both, within
from aosolve.hybrid.algebra.signs import exact_roots, sign
from aosolve.hybrid.bodies import tree
from aosolve.hybrid.describing import Describer
from aosolve.hybrid.elimination import ATOMS, LAW
from aosolve.hybrid.errors import BadInput, NoPosterior, Refusal
from aosolve.hybrid.inference import Evidence, Inference
from aosolve.hybrid.network import Header, HybridNetwork
from aosolve.hybrid.potentials import Term
from aosolve.hybrid.translation import find_state, parse
from aosolve.numbers.weight import Weight

if TYPE_CHECKING:
    from aosolve.queries.options import Options

Value: TypeAlias = str | int | float | Fraction | Decimal  # a float stands for the decimal that it prints as

ACCEPTED = 1e-6  # the largest relative error of a number that is given out
SUSPECT = 1e-9  # a closed form that has lost more than this to cancellation is checked by quadrature


class Figure(NamedTuple):
    """A number, how it was found, and a bound on its absolute error."""

    value: float
    error: float
    method: str  # "closed form" or "quadrature"
    log: float  # of the absolute value, which may lie outside the range of floats

    def __float__(self) -> float:
        return self.value

    def fits(self) -> bool:
        """Whether `value` holds it, or it is too small or too large for a float."""
        return self.log == -math.inf or abs(self.log) < 700

    def text(self, digits: int) -> str:
        if self.fits():
            return f"{self.value:.{digits}g}"
        return "-" * (math.copysign(1, self.value) < 0) + Weight.of_log2(self.log / math.log(2)).decimal(
            min(digits, 10)
        )


class _Quantity(NamedTuple):
    log: float
    sign: float
    error: float  # relative
    numerical: bool
    exact: Fraction | int | None

    def within(self, tolerance: float, scale: float) -> bool:
        """Of itself, or of the scale against which it is read."""
        return self.error <= tolerance or self.error * math.exp(min(self.log, 700)) <= tolerance * scale * 1e-3

    def figure(self) -> Figure:
        size = math.exp(self.log) if self.log < 709 else math.inf
        value = float(self.exact) if self.exact is not None and self.log < 709 else self.sign * size
        return Figure(
            value,
            size * self.error,
            "quadrature" if self.numerical else "closed form",
            self.log if self.sign else -math.inf,
        )


def constant_of(network: HybridNetwork, value: Value) -> Expr:
    cases = network.translator().number(tree(str(value)), ())
    if len(cases) != 1 or cases[0][1].free or not math.isfinite(approximate(cases[0][1])):
        raise InputError(f"{value!s} is not a finite number")
    return cases[0][1]


def condition_of(network: HybridNetwork, text: str) -> list[Guard]:
    try:
        return network.translator().condition(parse(text))
    except InputError as error:
        raise BadInput("bad-query", f"in {text[:60]!r}: {error}") from None


def evidence_of(network: HybridNetwork, observe: Mapping[str, Value | Iterable[str]], given: Iterable[str]) -> Evidence:
    observed: dict[str, Expr | int] = {}
    conditions = [condition_of(network, text) for text in given]
    for name, value in observe.items():
        states = network.node(name).states
        try:
            if isinstance(value, Iterable) and not isinstance(value, str):
                mask = sum({1 << find_state(name, states, state) for state in value})
                conditions.append(among(symbol(name), States(mask, len(states))))
            else:
                observed[name] = find_state(name, states, str(value)) if states else constant_of(network, value)
        except InputError as error:
            raise BadInput("bad-query", f"cannot observe {name}: {error}") from None
    return Evidence(observed, conditions)


class Posterior:
    """The network under evidence and its constraints. Each number is computed when it is asked for."""

    def __init__(self, network: HybridNetwork, evidence: Evidence, options: "Options") -> None:
        self.network, self.evidence, self.options = network, evidence, options
        self._exact = Inference(network, evidence, options)
        self._check_parameters()
        if (explanation := self._exact.explanation) is None:
            raise NoPosterior("impossible-evidence", "the evidence and the constraints have weight zero")
        if math.isnan(constant(explanation.weight).log) or constant(explanation.weight).error == math.inf:
            raise NoPosterior("ambiguous-evidence", "the density is unbounded or undefined at the evidence")
        self.dimension = len(self._exact.elimination.values) - len(explanation.equations)
        self.weight_figure = self._figure(lambda inference: _weight(inference), "the weight of the evidence", 0)

    @property
    def weight(self) -> Weight:
        """A probability if `dimension` is 0, and otherwise a density in that many observed values."""
        value, log = self.weight_figure.value, self.weight_figure.log
        return Weight(value) if 1e-300 < value < 1e300 else Weight.of_log2(log / math.log(2))

    def probability(self, *conditions: str) -> Figure:
        """That they all hold."""
        event = both(*(condition_of(self.network, condition) for condition in conditions))
        return self._mean_of(list(map(Term, event)), "the probability")

    def probabilities(self, target: str) -> dict[str, Figure]:
        """Of each state. They are computed apart from the evidence's weight, so that their sum is a check."""
        states = self._states(target, discrete=True)
        found = {
            state: self._mean_of(list(map(Term, among(symbol(target), States(1 << k, len(states))))), "a probability")
            for k, state in enumerate(states)
        }
        _require_normalised(found.values(), target)
        return found

    def cdf(self, target: str, at: Value) -> Figure:
        gap = self._gap(target, at)
        below, above = (self._mean_of(list(map(Term, within(gap, side))), "the CDF") for side in (AT_MOST, ABOVE))
        _require_normalised([below, above], target)
        return below

    def atom(self, target: str, at: Value) -> Figure:
        return self._mean_of(list(map(Term, within(self._gap(target, at), AT))), "the mass of the atom")

    def pdf(self, target: str, at: Value) -> Figure | None:
        """The density part alone. None where it is unbounded."""
        point, copy = symbol(target) - self._gap(target, at), fresh().name

        def density(inference: Inference) -> Expr:
            inference.elimination.values[copy] = point
            return _total(inference.expect([Term(atoms=((copy, symbol(target)),))], copy)) / _weight(inference)

        return None if _diverges(self._quantity(density, self._exact)) else self._figure(density, "the density", 1e-3)

    def moments(self, target: str) -> tuple[Figure | None, Figure | None]:
        """The mean and the variance, each None if its integral diverges."""
        self._states(target, discrete=False)
        x = symbol(target)
        rough = self._quantity(mean := partial(_expectation, [Term(weight=x)]), self._exact)
        if _diverges(rough):
            return None, None
        centre = rough.exact if rough.exact is not None else Fraction(f"{rough.figure().value:.12g}")
        second = partial(_expectation, [Term(weight=(x - centre) ** 2)])
        if _diverges(self._quantity(second, self._exact)):  # then the mean may be the difference of two infinities
            halves = ([Term(guard, x) for guard in within(x, side)] for side in (ABOVE, BELOW))
            if any(_diverges(self._quantity(partial(_expectation, half), self._exact)) for half in halves):
                return None, None
            return self._figure(mean, "the mean", 1), None
        spread = self._figure(second, "the variance", 1e-12 * float(centre) ** 2)
        first = self._figure(mean, "the mean", 1e3 * math.sqrt(spread.value))
        return first, spread._replace(value=max(spread.value - (first.value - float(centre)) ** 2, 0.0))

    def atoms(self, target: str) -> list[tuple[float, Figure]]:
        """The positions and masses, ascending."""
        self._states(target, discrete=False)
        suspects = (name for name in self.network.nodes if name == target or name in self.evidence.observed)
        if target not in self.evidence.observed and not any(
            t.atoms for n in suspects for t in self.network.nodes[n].conditional.terms
        ):
            return []
        masses = {term.atoms[0][1]: term.weight for term in self._law(target, ATOMS)}
        found = (
            (approximate(at), self._figure(lambda _, mass=mass: mass, "an atom's mass")) for at, mass in masses.items()
        )  # type: ignore[misc]
        return sorted((at, mass) for at, mass in found if mass.log > -math.inf)

    def marginal(self, target: str) -> HybridNetwork:
        """The target's posterior law as a model of one node."""
        if states := self.network.node(target).states:
            guards = (among(symbol(target), States(1 << k, len(states)))[0] for k in range(len(states)))
            terms = [Term(guard, _expectation([Term(guard)], self._exact)) for guard in guards]
        else:
            renamed = (
                potentials.assign(term, LAW, symbol(target), {}) if not term.atoms else [term]
                for term in self._law(target, LAW)
            )
            terms = [
                t.placed(LAW, None).placed(target, None if t.position(LAW) is symbol(target) else t.position(LAW))
                for parts in renamed
                for t in parts
            ]
        describer = Describer({target: states}, {}, [])
        table = describer.from_terms(target, terms)
        return HybridNetwork({target: table}, Header(f"Posterior of {target}", (), describer.defs))

    def steps(self, target: str | None = None) -> list[str]:
        """How the nodes are removed, in order."""
        inference = self._exact
        inference.expect(
            [Term(weight=symbol(target))] if target and not self.network.states[target] else self._about(target)
        )
        barren = [name for name in self.network.nodes if name not in set(inference.relevant)]
        lines = [f"delete barren {', '.join(barren)}"] * bool(barren)
        if self.evidence.observed:
            lines.append(f"substitute the evidence on {', '.join(self.evidence.observed)}")
        for node, children, method in inference.elimination.steps:
            arcs = f"reverse {', '.join(f'{node} → {child}' for child in children)}; " * bool(children)
            lines.append(f"{arcs}{'average over' if node == target else 'delete'} {node} ({method})")
        if inference.solved:
            lines.append(f"sum over {', '.join(inference.solved)} with the discrete solver")
        return [*lines, f"keep the terms of dimension {self.dimension}, and normalise"]

    def _about(self, target: str | None) -> list[Term]:
        if target is None:
            return [Term()]
        return list(map(Term, among(symbol(target), States(1, len(self.network.states[target])))))

    def _law(self, target: str, copy: str) -> list[Term]:
        """The terms of a copy of the target, normalised, with equal atoms merged."""
        values, weight = self._exact.elimination.values, _weight(self._exact)
        terms, places = [], list[Expr]()
        for term in self._exact.expect([Term(atoms=((copy, symbol(target)),))], copy):
            if (position := term.position(copy)) is not None:
                position = exact_roots(substitute(position, values))
                places.append(position := next((at for at in places if sign(at - position) == 0), position))
            terms.append(term.placed(copy, position)._replace(weight=term.weight / weight))
        return potentials.merge(terms)

    def _states(self, target: str, discrete: bool) -> tuple[str, ...]:
        if bool(self.network.node(target).states) != discrete:
            raise BadInput(
                "bad-query", f"{target} is {'not discrete' if discrete else 'discrete, and has only probabilities'}"
            )
        return self.network.states[target]

    def _gap(self, target: str, at: Value) -> Expr:
        self._states(target, discrete=False)
        try:
            return symbol(target) - constant_of(self.network, at)
        except InputError as error:
            raise BadInput("bad-query", str(error)) from None

    def _mean_of(self, function: list[Term], what: str) -> Figure:
        found = self._figure(partial(_expectation, function), what)
        return found._replace(value=min(max(found.value, 0.0), 1.0))

    @cached_property
    def _numerical(self) -> Inference:
        return Inference(self.network, self.evidence, self.options, partial(potentials.marginalise, closed_forms=False))

    def _quantity(self, formula: Callable[[Inference], Expr], inference: Inference) -> _Quantity:
        e = formula(inference)
        log, sign_, error = map(float, constant(e))
        solver = inference.solver
        error = 0.0 if e is ZERO else error + 2 * solver.error
        return _Quantity(log, sign_, error, has_integral(e) or solver.numerical, rational(e))

    def _figure(self, formula: Callable[[Inference], Expr], what: str, scale: float = 1.0) -> Figure:
        found = self._quantity(formula, self._exact)
        if not found.within(
            ACCEPTED if found.numerical else SUSPECT, 0 if scale == 1 and not found.numerical else scale
        ):
            try:
                if self._numerical.explanation is not None:
                    other = self._quantity(formula, self._numerical)
                    found = other if other.error < found.error or math.isnan(found.log) else found
            except Refusal:
                pass
        if math.isnan(found.log):
            raise BadInput("bad-model", f"an expression is undefined at values that {what} depends on")
        if not found.within(ACCEPTED, scale):
            raise Refusal("not-converged", f"{what} has a relative error of {found.error:.1g}")
        return found.figure()

    def _check_parameters(self) -> None:
        """Parameters were checked at sample points; check them again at the observed values."""
        elimination = self._exact.elimination
        for name in self.network.ancestors(self._exact.anchors) if self.evidence.observed else ():
            self._check_node(name, elimination.values)

    def _check_node(self, name: str, values: Mapping[str, Expr]) -> None:
        node, observe = self.network.nodes[name], self._exact.elimination.observe
        faults = [("cases", gap, "no case applies") for gap in node.conditional.gaps] + [
            (field, guard, fault)
            for field, (guard, value, region, fault) in node.conditional.demands
            if region and value.free and value.free <= values.keys() and not within(substitute(value, values), region)
        ]
        for field, guard, fault in faults:
            if Term() in observe(Term(guard)):
                before = {
                    n: self.evidence.observed[n]
                    for n in self.network.ancestors(node.parents)
                    if n in self.evidence.observed
                }
                if Inference(self.network, Evidence(before, constrained=False)).explanation is not None:
                    raise BadInput("bad-model", f"node {name}, {field}: at the evidence, {fault}")


def _weight(inference: Inference) -> Expr:
    return ONE if inference.explanation is None else inference.explanation.weight


def _total(terms: list[Term]) -> Expr:
    return add(*(term.weight for term in terms))


def _expectation(function: list[Term], inference: Inference) -> Expr:
    return _total(inference.expect(function)) / _weight(inference)


def _diverges(found: _Quantity) -> bool:
    return (
        math.isnan(found.log)
        or found.log == math.inf
        or (found.error > 1e3 and found.sign != 0 and found.log > -30)
        or found.error == math.inf
    )


def _require_normalised(parts: Iterable[Figure], target: str) -> None:
    if abs((total := sum(part.value for part in parts)) - 1) > 3 * ACCEPTED:
        raise Refusal("not-converged", f"the law of {target} sums to {total:.9g}, not 1")
