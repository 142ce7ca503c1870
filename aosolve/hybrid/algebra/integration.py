"""Definite integrals: in closed form where there is one, and otherwise as the `integral` that is easiest to compute."""

from typing import NamedTuple

from aosolve.hybrid.algebra.closed_forms import Integrand, closed_form
from aosolve.hybrid.algebra.expressions import (
    INF,
    MINUS_INF,
    ONE,
    ZERO,
    Expr,
    Rational,
    bind,
    exp,
    fresh,
    leading_sign,
    log,
    multiply,
    never_negative,
    rational,
    substitute,
    symbol,
    unbind,
    unsigned,
    walk,
)
from aosolve.hybrid.algebra.guards import Guard, both, feasible, narrowed, unfold
from aosolve.hybrid.algebra.inversion import root_as_inverse
from aosolve.hybrid.algebra.landmarks import moderate
from aosolve.hybrid.algebra.limits import slabs
from aosolve.hybrid.algebra.polynomials import coefficients, derivative, gather, linear, separate
from aosolve.hybrid.algebra.signs import Interval, Ranges, bounds, exact_roots, weak_sign, without_abs

Factors = list[tuple[Expr, Rational]]


class Span(NamedTuple):
    """The variable of an integral, its limits, and what is known of the other symbols."""

    x: str
    low: Expr
    high: Expr
    ranges: Ranges

    def known(self, f: Expr) -> dict[str, Interval]:
        """The ranges of x, and of the other symbols of an integrand."""
        names = f.free | self.low.free | self.high.free
        own = bounds(self.low, self.ranges)[0], bounds(self.high, self.ranges)[1]
        return {name: self.ranges[name] for name in names if name in self.ranges} | {self.x: own}


def integrate(guard: Guard, f: Expr, x: str, ranges: Ranges, closed_forms: bool = True) -> list[tuple[Guard, Expr]]:
    """The integral of f over the x that satisfy the guard, as a sum of guarded values."""
    if kink := next(
        (node for node in walk(f) if node.op == "abs" and x in node.free and linear(node.args[0], x)), None
    ):
        sides = ((where, form) for side, form in unfold(f, kink) for where in both([guard], side))
        return [
            piece
            for where, form in sides
            if feasible(where, ranges)
            for piece in integrate(where, form, x, ranges, closed_forms)
        ]
    method = definite if closed_forms else _numerical
    return [
        (slab.guard, method(f * slab.indicator, Span(x, slab.low, slab.high, narrowed(slab.guard, ranges))))
        for slab in slabs(guard, x, ranges)
    ]


def definite(f: Expr, span: Span) -> Expr:
    f = without_abs(f, span.known(f))
    if (found := _closed(f, span)) is not None:
        return found
    if len(parts := mixture_parts(f, span)) > 1:
        return gather([definite(part, span) for part in parts])
    outside, inside = separate(f, span.x)
    return outside * (_swap(inside, span) or _undo_root(inside, span) or _numerical(_recentre(inside, span), span))


def mixture_parts(f: Expr, span: Span) -> list[Expr]:
    """f multiplied out over its sums of positive functions of x."""
    outside, inside = separate(f, span.x)
    parts = _distribute(inside, span.x)
    if all(moderate(part.share) for part in parts) or not all(
        never_negative(part.share) or weak_sign(part.share, span.known(f)) > 0 for part in parts
    ):
        return [f]
    return [piece for part in parts for piece in mixture_parts(outside * part.share * part.rest, span)]


def _numerical(f: Expr, span: Span) -> Expr:
    outside, inside = separate(f, span.x)
    if not inside and span.low is not MINUS_INF and span.high is not INF:
        return outside * (span.high - span.low)
    return outside * bind("integral", multiply(inside), symbol(span.x), span.low, span.high)


def _closed(f: Expr, span: Span) -> Expr | None:
    if f is ZERO:
        return ZERO
    outside, inside = separate(f, span.x)
    x, low, high, _ = span
    found = closed_form(Integrand(inside, x, span.known(f)), low, high) or _in_logarithm(inside, span)
    if found is None and (parts := _distribute(inside, x)):
        values = []
        for part in parts:
            if (value := _closed(part.share * part.rest, span)) is None:
                return None
            values.append(value)
        found = gather(values)
    return found and outside * found


class _Part(NamedTuple):
    share: Expr
    rest: Expr


def _distribute(inside: Factors, x: str) -> list[_Part]:
    """The product multiplied out over its first sum that is no polynomial."""
    for k, (base, q) in enumerate(inside):
        if base.op == "sum" and q in (1, 2) and coefficients(base, x) is None:
            rest = multiply([*inside[:k], (base, q - 1), *inside[k + 1 :]])
            return [_Part(term * scale, rest) for term, scale in base.pairs()]
    return []


def _in_logarithm(inside: Factors, span: Span) -> Expr | None:
    """A lognormal law is normal in log x."""
    x, low, high, ranges = span
    arguments = (node for base, _ in inside if base.op == "gauss" for node in walk(base.args[0]))
    if not any(node.op == "log" and x in node.free for node in arguments):
        return None
    if low is not ZERO and (low is MINUS_INF or weak_sign(low, ranges) <= 0):
        return None
    t = fresh()
    f = substitute(multiply(inside), {x: exp(t)}) * exp(t)
    if any(node.op == "log" and t.name in node.free for node in walk(f)):
        return None
    return _closed(f, Span(t.name, MINUS_INF if low is ZERO else log(low), log(high), ranges))


def _swap(inside: Factors, span: Span) -> Expr | None:
    """Change the order of a double integral, if the outer one then has a closed form."""
    integrals = [(base, q) for base, q in inside if base.op == "integral"]
    if len(integrals) != 1 or integrals[0][1] != 1:
        return None
    inner, t = integrals[0][0], fresh()
    _, low, high = inner.args
    if span.x in low.free | high.free:
        return None
    f = multiply(pair for pair in inside if pair[0] is not inner) * unbind(inner, t)
    ranges = span.known(f) | Span(t.name, low, high, span.ranges).known(ONE)
    outside, factors = separate(f, span.x)
    found = _closed(f, span._replace(ranges=ranges))
    if found is None and (swapped := _swap(factors, span._replace(ranges=ranges))):
        found = outside * swapped
    return found and definite(found, Span(t.name, low, high, span.ranges))


def _undo_root(inside: Factors, span: Span) -> Expr | None:
    """Integrate over the root's own variable: that removes the root, and the pole in the density where it turns."""
    f, t = multiply(inside), fresh()
    roots = [node for base, q in sorted(inside, key=lambda pair: pair[0].size) for node in walk(base)]
    root = next((node for node in roots if node.op == "root" and node.free == {span.x}), None)
    if root is None or (found := root_as_inverse(root, t)) is None or (line := linear(found[1], span.x)) is None:
        return None
    if any(node.op == "root" and span.x in node.free and node is not root for node in walk(f, into_binders=True)):
        return None
    x = (found[0] - line[1]) / line[0]
    rising = found[2] == (weak_sign(line[0], {}) > 0)
    ends = [
        root.args[1 + (k == rising)] if end in (INF, MINUS_INF) else exact_roots(substitute(root, {span.x: end}))
        for k, end in enumerate((span.low, span.high))
    ]
    f = substitute(f, {span.x: x}, {root: t}) * derivative(x, t.name) * (1 if rising else -1)
    low, high = ends if rising else ends[::-1]
    return definite(f, Span(t.name, low, high, span.ranges))


def _recentre(inside: Factors, span: Span) -> Expr:
    """Take as the variable the one linear form that the awkward factors depend on.

    The other symbols are then left in Gaussians only, and can be integrated in closed form later.
    """
    x, f = span.x, multiply(inside)
    awkward = [base for base, _ in inside if base.op != "gauss" and coefficients(base, x) is None]
    forms = {form * leading_sign(form) for base in awkward for form in _linear_forms(base, x)}
    if len(forms) != 1 or span.low is not MINUS_INF or span.high is not INF:
        return f
    (form,) = forms
    slope, offset = linear(form, x) or (ZERO, ZERO)
    q = rational(slope)
    return substitute(f, {x: (symbol(x) - offset) / q}) / unsigned(q) if q and offset.free else f


def _linear_forms(e: Expr, x: str) -> list[Expr]:
    if x not in e.free:
        return []
    return [e] if linear(e, x) or e.name else [form for arg in e.args for form in _linear_forms(arg, x)]
