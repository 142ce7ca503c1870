"""Solving h(x) = y for x, by peeling off one monotone operation at a time."""

import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from aosolve.hybrid.algebra.evaluation import approximate
from aosolve.hybrid.algebra.expressions import (
    INF,
    MINUS_INF,
    ONE,
    UNDEFINED,
    ZERO,
    Expr,
    Rational,
    add,
    bind,
    exp,
    factors,
    fresh,
    log,
    multiply,
    number,
    phi,
    rebuild,
    substitute,
    summands,
    symbol,
    unbind,
    walk,
)
from aosolve.hybrid.algebra.guards import ABOVE, APART, AT, AT_LEAST, BELOW, TRUE, Guard, both, feasible, within
from aosolve.hybrid.algebra.polynomials import coefficients, derivative, expand, gather, kernels, linear, real_roots
from aosolve.hybrid.algebra.signs import LINE, Ranges, Real, sign, weak_sign
from aosolve.hybrid.errors import Refusal

Ends = tuple[Expr, Expr]
_ALL: Ends = (MINUS_INF, INF)
_POSITIVE: Ends = (ZERO, INF)
_NEGATIVE: Ends = (MINUS_INF, ZERO)


class Layer(NamedTuple):
    """Where `when` holds and `inner` lies in `domain`, the expression is a strictly monotone function of `inner`."""

    inner: Expr
    inverse: Callable[[Expr], Expr]
    domain: Ends = _ALL
    image: Ends = _ALL
    rising: bool = True
    attained: tuple[bool, bool] = (False, False)  # whether the image includes its ends
    when: list[Guard] = [TRUE]  # noqa: RUF012


def preimages(h: Expr, x: str, y: Expr, ranges: Ranges) -> list[tuple[Guard, Expr]]:
    """Each isolated solution of h = y, with the guard on y and the other symbols under which it exists."""
    if h.op == "symbol":
        return [(TRUE, y)]
    peeled = layers(h, x, ranges)
    if peeled is None:
        raise Refusal("cannot-invert", f"{h!r} cannot be cut into pieces that are provably monotone in {x}")
    found = []
    for layer in peeled:
        low, high = (AT_LEAST if attained else ABOVE for attained in layer.attained)
        reached = both(layer.when, within(y - layer.image[0], low), within(layer.image[1] - y, high))
        if any(feasible(guard, ranges) for guard in reached):
            for inner, solution in preimages(layer.inner, x, layer.inverse(y), ranges):
                found += [(guard, solution) for guard in both(reached, [inner]) if feasible(guard, ranges)]
    return found


def flats(h: Expr, x: str) -> list[tuple[Guard, Expr]]:
    """The values of the other symbols for which h does not change with x, and what h is there."""
    if x not in h.free or h.op == "symbol":
        return [] if x in h.free else [(TRUE, h)]
    polynomial = coefficients(h, x)
    parts = kernels(h, x) if polynomial is None else {symbol(x) ** k: c for k, c in enumerate(polynomial)}
    if parts.get(h) is not ONE:
        choices = [
            [(guard, ZERO) for guard in within(scale, AT)]
            + [
                (guard, scale * value)
                for flat, value in flats(kernel, x)
                for guard in both([flat], within(scale, APART))
            ]
            if kernel is not ONE
            else [(TRUE, scale)]
            for kernel, scale in parts.items()
        ]
        return _jointly(choices, lambda values: add(*values))
    if forms := _simple_fractions(h, x):
        return [
            (guard, value) for when, form in forms for flat, value in flats(form, x) for guard in both(when, [flat])
        ]
    if h.name:
        return []
    return _jointly([flats(arg, x) for arg in h.args], lambda values: rebuild(h, dict(zip(h.args, values)).__getitem__))


def _jointly(choices: list[list[tuple[Guard, Expr]]], build: Callable[[list[Expr]], Expr]) -> list[tuple[Guard, Expr]]:
    return [
        (guard, build([value for _, value in chosen]))
        for chosen in itertools.product(*choices)
        for guard in both(*([guard] for guard, _ in chosen))
    ]


def layers(h: Expr, x: str, ranges: Ranges) -> list[Layer] | None:
    """The outermost monotone pieces of h, but for where it is flat; None if they cannot be proved."""
    if h.op == "abs":
        return [
            Layer(h.args[0], lambda y: y, _POSITIVE, _POSITIVE, True, (True, False)),
            Layer(h.args[0], lambda y: -y, _NEGATIVE, _POSITIVE, False),
        ]
    parts = kernels(h, x)
    offset = parts.pop(ONE, ZERO)
    if not parts:
        return []
    kernel, scale = next(iter(parts.items()))
    if len(parts) == 1 and kernel is not h:
        return _affine(kernel, scale, offset)
    if kernel is h and (found := _elementary(h, x)):
        return found
    if forms := _completed_square(h, x) or _simple_fractions(h, x):
        return [Layer(form, lambda y: y, when=when) for when, form in forms if when and x in form.free]
    if h.free == {x}:
        return _monotone_pieces(h, x, ranges)
    shape = add(*(kernel * (c / scale) for kernel, c in parts.items()))
    return _affine(shape, scale, offset) if shape.free == {x} else None


def _affine(inner: Expr, scale: Expr, offset: Expr) -> list[Layer]:
    sides = ((side is ABOVE, within(scale, side)) for side in (ABOVE, BELOW))
    return [Layer(inner, lambda y: (y - offset) / scale, rising=rising, when=when) for rising, when in sides if when]


def _elementary(h: Expr, x: str) -> list[Layer] | None:
    u = h.args[0]
    match h.op:
        case "exp":
            return [Layer(u, log, _ALL, _POSITIVE)]
        case "log":
            return [Layer(u, exp, _POSITIVE, _ALL)]
        case "logistic":
            return [Layer(u, lambda y: log(y) - log(1 - y), _ALL, (ZERO, ONE))]
        case "phi":
            t = fresh()
            return [Layer(u, lambda y: bind("root", phi(t) - y, t, *_ALL), _ALL, (ZERO, ONE))]
        case "product" if len(h.args) == 1:
            return _power_layers(u, h.numbers[0])
        case "root":
            return _root_layers(h, x)
    return None


def _power_layers(u: Expr, q: Rational) -> list[Layer]:
    back = Fraction(1, q)
    right = Layer(u, lambda y: y**back, _POSITIVE, _POSITIVE, q > 0, (q > 0, False))
    if q % 1:
        return [right]
    if q % 2:
        return [right, Layer(u, lambda y: -((-y) ** back), _NEGATIVE, _NEGATIVE, q > 0)]
    return [right, Layer(u, lambda y: -(y**back), _NEGATIVE, _POSITIVE, q < 0)]


def root_as_inverse(h: Expr, t: Expr) -> tuple[Expr, Expr, bool] | None:
    """If h is the t at which g(t) = u, for a g with no other symbol: g, u, and whether g rises."""
    parts = kernels(unbind(h, t), t.name)
    u = -parts.pop(ONE, ZERO)
    g = add(*(kernel * scale for kernel, scale in parts.items()))
    if g.free != {t.name} or h.args[1].free or h.args[2].free:
        return None
    low, high = map(approximate, h.args[1:])
    first = _inside(low, high)
    return g, u, _at(g, t.name, first) < _at(g, t.name, _inside(first, high))


def _root_layers(h: Expr, x: str) -> list[Layer] | None:
    t = fresh()
    if (found := root_as_inverse(h, t)) is None:
        return None
    g, u, rising = found
    piece = _piece(g, t.name, (h.args[1], h.args[2]), rising)
    if piece is None:
        return None
    attained = piece.attained if rising else (piece.attained[1], piece.attained[0])
    return [Layer(u, lambda y: substitute(g, {t.name: y}), piece.image, piece.domain, rising, attained)]


def _completed_square(h: Expr, x: str) -> list[tuple[list[Guard], Expr]] | None:
    polynomial = coefficients(h, x)
    if polynomial is None or len(polynomial) > 3:
        return None
    c, b, a = [*polynomial, ZERO, ZERO][:3]
    line = b * symbol(x) + c
    if a is ZERO:
        return [([TRUE], line)]
    return [(within(a, APART), a * (symbol(x) + b / a / 2) ** 2 + c - b**2 / a / 4), (within(a, AT), line)]


def _simple_fractions(h: Expr, x: str) -> list[tuple[list[Guard], Expr]] | None:
    """A quotient of two linear functions, written so that x occurs once."""
    if h.op != "product" or sorted(h.numbers) != [-1, 1]:
        return None
    top, bottom = h.args if h.numbers[0] == 1 else h.args[::-1]
    above, below = linear(top, x), linear(bottom, x)
    if above is None or below is None:
        return None
    (a, b), (c, d) = above, below
    forms = [(within(c, APART), a / c + (b - a * d / c) / bottom), (within(c, AT), top / d)]
    return [(when, form) for when, form in forms if when]


def _monotone_pieces(h: Expr, x: str, ranges: Ranges) -> list[Layer] | None:
    """Of a function of x alone, over the range of x: cut where it turns and where it ceases to be defined."""
    if h.depth or any(node.op in ("abs", "step", "lgamma") for node in walk(h)):
        return None
    slope = gather([term * q for term, q in summands(derivative(h, x))])
    edges = [node.args[0] for node in walk(h) if node.op == "log"]
    edges += [base for node in walk(h) if node.op == "product" for base, q in node.pairs() if q < 0 or q % 1]
    cuts: dict[float, Expr] = {}
    for base in [*edges, *(base for base, _ in factors(slope)[1])]:
        if (zeros := _zeros(base, x, ranges)) is None:
            return None
        cuts.update((approximate(zero), zero) for zero in zeros)
    low, high = ranges.get(x, LINE)
    ends = [as_end(low), *(cuts[at] for at in sorted(cuts) if low < at < high), as_end(high)]
    pieces = []
    for domain in itertools.pairwise(ends):
        middle = _inside(*map(approximate, domain))
        if not math.isnan(_at(h, x, middle)):
            pieces.append(_piece(h, x, domain, sign(substitute(slope, {x: number(Fraction(middle))})) == 1))
    return None if None in pieces else [piece for piece in pieces if piece]


def _zeros(e: Expr, x: str, ranges: Ranges) -> list[Expr] | None:
    """Where e may change sign within the range of x, apart from its poles."""
    denominators: dict[Expr, Rational] = {}
    for base, q in (pair for term, _ in summands(e) for pair in factors(term)[1]):
        denominators[base] = max(denominators.get(base, 0), -q)
    clear = multiply(denominators.items())
    if (roots := real_roots(expand(add(*(term * clear * q for term, q in summands(e)))), x)) is not None:
        return roots
    if weak_sign(e, ranges):
        return []
    varying = [kernel for kernel in kernels(e, x) if kernel is not ONE]
    if len(varying) == 1 and len(varying[0].args) == 1 and linear(varying[0].args[0], x):
        return [solution for _, solution in preimages(e, x, ZERO, ranges)]
    return None


def _piece(h: Expr, x: str, domain: Ends, rising: bool) -> Layer | None:
    values = [UNDEFINED if end in _ALL else substitute(h, {x: end}) for end in domain]
    attained = [sign(value) is not None for value in values]
    for k in (0, 1):
        if not attained[k]:
            values[k] = _limit(h, x, domain[k], 1 - 2 * k, INF if rising == k else MINUS_INF)
    if UNDEFINED in values:
        return None
    first, last = (0, 1) if rising else (1, 0)
    t = fresh()

    def inverse(y: Expr) -> Expr:
        return bind("root", substitute(h, {x: t}) - y, t, *domain)

    return Layer(symbol(x), inverse, domain, (values[first], values[last]), rising, (attained[first], attained[last]))


def _limit(h: Expr, x: str, end: Expr, inward: int, unbounded: Expr) -> Expr:
    """Of a monotone h at an end where it has no value. UNDEFINED unless it is plainly infinite or a simple number."""
    if coefficients(h, x):
        return unbounded
    steps = [number(-inward * 10**k) if end in _ALL else end + Fraction(inward, 10**k) for k in (40, 80)]
    near, nearer = (approximate(substitute(h, {x: step})) for step in steps)
    if math.isinf(nearer) or abs(nearer) > max(1.5 * abs(near), 100):
        return unbounded
    if abs(near - nearer) < 1e-13 and abs((guess := Fraction(nearer).limit_denominator(10**4)) - nearer) < 1e-13:
        return number(guess)
    return UNDEFINED


def as_end(end: Real) -> Expr:
    return (INF if end > 0 else MINUS_INF) if isinstance(end, float) else number(end)


def _inside(low: float, high: float) -> float:
    """A point between the two, off centre since that is where a symmetric function pauses."""
    if math.isinf(low):
        return 0.37 if math.isinf(high) else high - 1.37
    return low + 1.37 if math.isinf(high) else low + (high - low) * 0.37


def _at(h: Expr, x: str, at: float) -> float:
    return approximate(substitute(h, {x: number(Fraction(at))}))
