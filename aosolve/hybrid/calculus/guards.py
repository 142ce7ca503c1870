"""Guards: conjunctions that confine expressions to sets of reals, and discrete nodes to sets of states.

A list of guards is their disjunction, and its guards never overlap.
"""

import itertools
import math
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from aosolve.hybrid.algebra.expressions import (
    INF,
    ONE,
    POSITIVE_FUNCTIONS,
    UNDEFINED,
    ZERO,
    Expr,
    Rational,
    add,
    combine,
    content,
    leading_sign,
    multiply,
    number,
    replace,
    step,
    substitute,
    summands,
    walk,
)
from aosolve.hybrid.algebra.polynomials import singularities, tidy
from aosolve.hybrid.errors import require_few
from aosolve.hybrid.numerics.evaluation import Points, saturated
from aosolve.hybrid.proofs.signs import Interval, Ranges, Real, bounds, exact_roots, positive, sign, vanishes

Cut: TypeAlias = tuple[Real, int]  # the gap just below a number (0), or just above it (1)
_BOTTOM: Cut = (-math.inf, 1)
_TOP: Cut = (math.inf, 0)


@dataclass(frozen=True, slots=True)
class Reals:
    """The numbers between the first cut and the second, the third and the fourth, and so on."""

    cuts: tuple[Cut, ...]

    @staticmethod
    def closed(low: Real, high: Real) -> "Reals":
        return Reals((max((low, 0), _BOTTOM), min((high, 1), _TOP)))

    def spans(self) -> Iterable[tuple[Cut, Cut]]:
        return zip(self.cuts[::2], self.cuts[1::2])

    def __bool__(self) -> bool:
        return bool(self.cuts)

    def __invert__(self) -> "Reals":
        cuts = self.cuts[1:] if self.cuts[:1] == (_BOTTOM,) else (_BOTTOM, *self.cuts)
        return Reals(cuts[:-1] if cuts[-1] == _TOP else (*cuts, _TOP))

    def __and__(self, other: "Region") -> "Reals":
        assert isinstance(other, Reals)
        overlaps = ((max(a, c), min(b, d)) for a, b in self.spans() for c, d in other.spans())
        return Reals(tuple(cut for low, high in overlaps if low < high for cut in (low, high)))

    def hull(self) -> Interval:
        return self.cuts[0][0], self.cuts[-1][0]

    def mapped(self, function: Callable[[Rational], Real], rising: bool) -> "Reals":
        """The image under a monotone function that is unbounded both ways."""
        cuts = [
            ((at if rising else -at) if isinstance(at, float) else function(at), side if rising else 1 - side)
            for at, side in self.cuts
        ]
        return Reals(tuple(cuts if rising else reversed(cuts)))

    def interior(self) -> list[Interval]:
        """The open intervals that differ from the set in single points only."""
        ends = [at for at, run in itertools.groupby(at for at, _ in self.cuts) if len(list(run)) % 2]
        return list(zip(ends[::2], ends[1::2]))

    def holds(self, side_of: Callable[[Rational], int]) -> bool:
        """Of the number whose difference from any rational has the given sign."""
        passed = (at < 0 if isinstance(at, float) else side_of(at) >= side for at, side in self.cuts)
        return sum(passed) % 2 == 1


class States(NamedTuple):
    mask: int
    size: int

    def __bool__(self) -> bool:
        return self.mask != 0

    def __invert__(self) -> "States":
        return States(self.mask ^ ((1 << self.size) - 1), self.size)

    def __and__(self, other: "Region") -> "States":
        assert isinstance(other, States)
        return States(self.mask & other.mask, self.size)

    def members(self) -> list[int]:
        return [state for state in range(self.size) if self.mask >> state & 1]


Region: TypeAlias = Reals | States
Literal: TypeAlias = tuple[Expr, Region]
# Smaller expressions come first, so the domain of an expression is tested before the expression itself.
Guard: TypeAlias = tuple[Literal, ...]
TRUE: Guard = ()

ABOVE, BELOW, AT = Reals(((0, 1), _TOP)), Reals((_BOTTOM, (0, 0))), Reals(((0, 0), (0, 1)))
AT_LEAST, AT_MOST, APART = ~BELOW, ~ABOVE, ~AT


def precedence(literal: Literal) -> tuple[bool, int, str, int]:
    key, region = literal
    return isinstance(region, Reals), key.size, key.name, key.rank


def conjoin(a: Guard, b: Guard) -> Guard | None:
    """None if they plainly contradict each other."""
    if not a or not b:
        return a or b
    regions = dict(a)
    for key, region in b:
        regions[key] = regions[key] & region if key in regions else region
        if not regions[key]:
            return None
    return tuple(sorted(regions.items(), key=precedence))


def both(*conditions: list[Guard]) -> list[Guard]:
    result = [TRUE]
    for condition in conditions:
        require_few(len(result) * len(condition), "cases")
        result = [joint for a in result for b in condition if (joint := conjoin(a, b)) is not None]
    return result


def without(guards: list[Guard], removed: Iterable[Guard]) -> list[Guard]:
    for other in removed:
        rest = []
        for guard in guards:
            if (joint := conjoin(guard, other)) is None or not feasible(joint, {}):
                rest.append(guard)
                continue
            for k, (key, region) in enumerate(other):
                rest += [part for part in both([guard], [(*other[:k], (key, ~region))]) if feasible(part, {})]
        guards = rest
        require_few(len(guards), "cases")
    return guards


def indicator(key: Expr, region: Reals) -> Expr:
    """1 where the key lies in the region, and 0 elsewhere."""

    def beyond(at: Real, side: int) -> Expr:
        return number(int(at < 0)) if isinstance(at, float) else step(key - at) if side else 1 - step(at - key)

    return add(*(beyond(*low) * (1 - beyond(*high)) for low, high in region.spans()))


def mentions(guard: Guard) -> frozenset[str]:
    return frozenset().union(*(key.free for key, _ in guard))


def within(e: Expr, region: Reals) -> list[Guard]:
    """Where e is defined and lies in the region."""
    return list(_within(e, region))


@lru_cache(1 << 16)
def _within(e: Expr, region: Reals) -> list[Guard]:
    if e is UNDEFINED or not region:
        return []
    terms = dict(summands(e))
    if INF in terms:
        return [TRUE] * region.holds(lambda _: 1 if terms[INF] > 0 else -1)
    if not e.free:
        e = exact_roots(e)
        return [TRUE] * (sign(e) is not None and region.holds(lambda at: sign(e - at) or 0))
    if (neater := tidy(exact_roots(e))) is not e:
        return _within(neater, region)
    if kink := next((node for node in walk(e) if node.op == "abs" and node.free), None):
        return [guard for side, form in unfold(e, kink) for guard in both(side, _within(form, region))]
    for at in {at for at, _ in region.cuts if not isinstance(at, float)}:
        if vanishes(e - at):
            return _within(ZERO + at, region)
    offset = terms.get(ONE, 0)
    scale = Fraction(content(e - offset) * leading_sign(e))
    found = _literal((e - offset) * (1 / scale), region.mapped(lambda at: (at - offset) / scale, scale > 0))
    return both(found, *(_within(*edge) for edge in edges(e)))


@lru_cache(1 << 14)
def edges(e: Expr) -> list[tuple[Expr, Reals]]:
    """What must hold for e to be defined. A guard carries these beside e, or its negation would miss their failure."""
    found = ((u, APART if negative else AT_LEAST if zero else ABOVE) for u, zero, negative in singularities(e))
    return [(u, region) for u, region in found if u.free and not u.depth and not positive(u, {})]


def unfold(e: Expr, kink: Expr) -> list[tuple[list[Guard], Expr]]:
    """e on each side of one of its absolute values."""
    u = kink.args[0]
    return [(within(u, AT_LEAST), replace(e, kink, u)), (within(u, BELOW), replace(e, kink, -u))]


def _literal(key: Expr, region: Reals) -> list[Guard]:
    if key.op in ("product", *POSITIVE_FUNCTIONS) and all(at == 0 or isinstance(at, float) for at, _ in region.cuts):
        return [guard for side in (BELOW, AT, ABOVE) if side & region for guard in _sign_of_product(key, side, region)]
    if key.op == "product" and len(key.args) == 1 and key.numbers[0].numerator == 1:
        return _within(key.args[0], (region & AT_LEAST).mapped(lambda at: at ** key.numbers[0].denominator, True))
    if key.op == "log" and all(at == 0 or isinstance(at, float) for at, _ in region.cuts):
        return _within(key.args[0] - 1, region)
    image = Reals.closed(*bounds(key, {})) if key.op != "symbol" else ~Reals(())
    return [] if not image & region else [TRUE] if not image & ~region else [((key, region),)]


def _sign_of_product(key: Expr, side: Reals, region: Reals) -> list[Guard]:
    powers = [(base, q) for base, q in (key.pairs() if key.op == "product" else [(key, 1)]) if not positive(base, {})]
    nonzero = [_within(base, ABOVE if q % 1 else APART) for base, q in powers]
    if side is AT:
        defined = [
            _within(base, AT_LEAST) if q > 0 and q % 1 else nonzero[k] if q < 0 else [TRUE]
            for k, (base, q) in enumerate(powers)
        ]
        return without(both(*defined), both(*nonzero))
    if region & ABOVE and region & BELOW:
        return both(*nonzero) if side is ABOVE else []
    odd = [base for base, q in powers if q % 2 == 1]
    if not odd:
        return both(*nonzero) if side is ABOVE else []
    rest = multiply((base, 1) for base in odd[1:])
    signed = both(_within(odd[0], side), _within(rest, ABOVE))
    signed += both(_within(-odd[0], side), _within(rest, BELOW))
    return both(signed, *nonzero)


def assign(guard: Guard, values: Mapping[str, Expr]) -> list[Guard]:
    """The guard with expressions in place of continuous symbols."""
    kept, changed = [], []
    for key, region in guard:
        if isinstance(region, States) or values.keys().isdisjoint(key.free):
            kept.append((key, region))
        else:
            changed.append(_within(substitute(key, values), region))
    return both([tuple(kept)], *changed) if changed else [guard]


def narrowed(guard: Guard, ranges: Ranges) -> Ranges:
    """The ranges of the guard's symbols where it holds, over those of all the others."""
    own = {}
    for key, region in guard:
        if key.op == "symbol" and isinstance(region, Reals):
            allowed = region & Reals.closed(*bounds(key, ranges))
            own[key.name] = (allowed or region).hull()
    return ChainMap(own, ranges) if own else ranges  # type: ignore[arg-type]


def feasible(guard: Guard, ranges: Ranges) -> bool:
    """False only if the guard is proved never to hold within the ranges. It is exact for linear inequalities."""
    literals = [(key, region) for key, region in guard if isinstance(region, Reals)]
    if not literals:
        return True
    outer, ranges = ranges, narrowed(guard, ranges)
    if not all(region & Reals.closed(*bounds(key, ranges if key.args else outer)) for key, region in literals):
        return False
    if all(key.op != "sum" for key, _ in literals):
        return True
    rows = []
    for key, region in literals:  # an irrational constant widens the region by its bounds
        least, most = bounds(combine(pair for pair in summands(key) if not pair[0].free), {})
        (low, above), (high, below) = region.cuts[0], region.cuts[-1]
        region = Reals(((low - most, above), (high - least, below))) if math.isfinite(most - least) else ~Reals(())
        rows += _inequalities({term: q for term, q in summands(key) if term.free}, region)
    for term in dict.fromkeys(term for key, _ in literals for term, _ in summands(key) if term.free):
        rows += _inequalities({term: 1}, Reals.closed(*bounds(term, ranges)))
    return _solvable(rows)


class _Row(NamedTuple):
    """Σ terms + offset ≥ 0, or > 0 if strict."""

    terms: Mapping[Expr, Rational]
    offset: Rational
    strict: bool


def _inequalities(terms: dict[Expr, Rational], region: Reals) -> list[_Row]:
    (low, low_side), (high, high_side) = region.cuts[0], region.cuts[-1]
    rows = [] if isinstance(low, float) else [_Row(terms, -low, low_side == 1)]
    return rows if isinstance(high, float) else [*rows, _Row({t: -q for t, q in terms.items()}, high, high_side == 0)]


def _solvable(rows: list[_Row]) -> bool:
    """Fourier-Motzkin elimination, each nonlinear term standing as a variable. It gives up, with True, if it swells."""
    while rows:
        if any(not row.terms and (row.offset < 0 or (row.offset == 0 and row.strict)) for row in rows):
            return False
        rows = [row for row in rows if row.terms]
        if not rows or len(rows) > 100:
            break
        pivot = next(iter(rows[0].terms))
        lower, upper = ([row for row in rows if row.terms.get(pivot, 0) * side > 0] for side in (1, -1))
        rows = [row for row in rows if pivot not in row.terms]
        for a, b in itertools.product(lower, upper):
            ratio = -Fraction(a.terms[pivot]) / b.terms[pivot]
            terms = {t: q for t in {**a.terms, **b.terms} if (q := a.terms.get(t, 0) + ratio * b.terms.get(t, 0))}
            rows.append(_Row(terms, a.offset + ratio * b.offset, a.strict or b.strict))
    return True


def implies(guard: Guard, literal: Literal, ranges: Ranges) -> bool:
    opposite = conjoin(guard, ((literal[0], ~literal[1]),))
    return opposite is None or not feasible(opposite, ranges)


def trimmed(guard: Guard, ranges: Ranges) -> Guard:
    """Without the comparisons that the others imply within the ranges."""
    for literal in reversed(guard):
        rest = tuple(other for other in guard if other is not literal)
        if isinstance(literal[1], Reals) and implies(tuple(r for r in rest if not edges(r[0])), literal, ranges):
            guard = rest
    return guard


def coalesced(guards: list[Guard]) -> list[Guard]:
    """The same condition, with guards that differ in one literal joined."""
    for key in dict.fromkeys(key for guard in reversed(guards) for key, _ in reversed(guard)):
        groups: dict[Guard, list[Region]] = {}
        others = []
        for guard in guards:
            region = dict(guard).get(key)
            if region is None:
                others.append(guard)
            else:
                groups.setdefault(tuple(literal for literal in guard if literal[0] is not key), []).append(region)
        for rest, regions in groups.items():
            outside = ~regions[0]
            for region in regions[1:]:
                if region & ~outside:  # the guards of terms may overlap, and then both count
                    others += both([rest], [((key, region),)])
                else:
                    outside &= ~region
            others += both([rest], [((key, ~outside),)]) if outside else [rest]
        guards = others
    return guards


def satisfied(guard: Guard, points: Points) -> np.ndarray:
    """At sampled points, where a state is its index. Rounding has spoilt their equations, so near is equal here."""
    result = np.array(True)
    for key, region in guard:
        values = points.value(key)
        if isinstance(region, States):
            result = result & np.isin(values, region.members())
            continue
        slack = (
            1e-9 * sum(np.abs(saturated(q) * points.value(term)) for term, q in key.pairs()) if key.op == "sum" else 0
        )
        cuts = ((saturated(at), side) for at, side in region.cuts)
        passed = sum(np.where(np.abs(values - at) <= slack, side == 0, values > at) for at, side in cuts)
        result = result & (passed % 2 == 1)
    return result
