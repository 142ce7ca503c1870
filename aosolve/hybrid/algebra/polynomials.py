"""Expressions seen as functions of one symbol: factors, coefficients, derivatives, and exact real roots."""

import itertools
from fractions import Fraction

from aosolve.hybrid.algebra.expressions import (
    HALF,
    ONE,
    POSITIVE_FUNCTIONS,
    ZERO,
    Expr,
    Rational,
    add,
    bind,
    combine,
    exp,
    factors,
    fresh,
    gauss,
    logistic,
    mul,
    multiply,
    number,
    rational,
    substitute,
    summands,
    symbol,
    unbind,
    walk,
)
from aosolve.hybrid.errors import Refusal

MAX_DEGREE = 64
MAX_EXPANSION = 2000


def separate(e: Expr, x: str) -> tuple[Expr, list[tuple[Expr, Rational]]]:
    """e as a factor free of x, and the (base, exponent) pairs that mention x."""
    scale, bases = factors(e)
    outside, inside = list[tuple[Expr, Rational]](), list[tuple[Expr, Rational]]()
    for base, q in bases:
        if x in base.free and base.op == "exp":
            offset = combine((term, c) for term, c in summands(base.args[0]) if x not in term.free)
            outside.append((constant := exp(offset), 1))
            base = base / constant
        (inside if x in base.free else outside).append((base, q))
    return multiply(outside) * scale, inside


def kernels(e: Expr, x: str) -> dict[Expr, Expr]:
    """e as a sum of functions of x, each with its coefficient free of x. The constant term is under ONE."""
    groups: dict[Expr, list[tuple[Expr, Rational]]] = {}
    for term, q in summands(e):
        outside, inside = separate(term, x) if x in term.free else (term, [])
        if len(inside) == 1 and inside[0][0].op == "sum" and inside[0][1] == 1:
            for kernel, coefficient in kernels(inside[0][0], x).items():
                groups.setdefault(kernel, []).append((outside * coefficient, q))
        else:
            groups.setdefault(multiply(inside), []).append((outside, q))
    found = {kernel: combine(terms) for kernel, terms in groups.items()}
    return {kernel: coefficient for kernel, coefficient in found.items() if coefficient is not ZERO}


def coefficients(e: Expr, x: str) -> list[Expr] | None:
    """Those of e as a polynomial in x, lowest first, or None if it is not one."""
    if x not in e.free:
        return [e]
    if e.op == "symbol":
        return [ZERO, ONE]
    if e.op not in ("sum", "product"):
        return None
    parts = []
    for arg, q in e.pairs():
        if (part := coefficients(arg, x)) is None:
            return None
        parts.append((part, q))
    if e.op == "sum":
        degree = max(len(part) for part, _ in parts)
        return _trimmed([combine((part[k], q) for part, q in parts if k < len(part)) for k in range(degree)])
    result = [multiply((part[0], q) for part, q in parts if len(part) == 1)]
    for part, q in parts:
        if len(part) > 1:
            if q < 0 or q.denominator > 1 or len(result) + q * (len(part) - 1) > MAX_DEGREE:
                return None
            for _ in range(int(q)):
                result = convolve(result, part)
    return result


def _trimmed(polynomial: list[Expr]) -> list[Expr]:
    while len(polynomial) > 1 and polynomial[-1] is ZERO:
        polynomial.pop()
    return polynomial


def convolve(a: list[Expr], b: list[Expr]) -> list[Expr]:
    """The product of two polynomials."""
    return [
        add(*(mul(a[i], b[k - i]) for i in range(max(0, k - len(b) + 1), min(k + 1, len(a)))))
        for k in range(len(a) + len(b) - 1)
    ]


def shifted(polynomial: list[Expr], offset: Expr, scale: Expr = ONE) -> list[Expr]:
    """The coefficients of p(offset + scale·z) in z."""
    result = [polynomial[-1]]
    for coefficient in reversed(polynomial[:-1]):
        result = convolve(result, [offset, scale])
        result[0] += coefficient
    return result


def linear(e: Expr, x: str) -> tuple[Expr, Expr] | None:
    """(a, b) with e = a·x + b."""
    found = coefficients(e, x)
    return None if found is None or len(found) > 2 else (found[1] if len(found) == 2 else ZERO, found[0])


def expand(e: Expr) -> Expr:
    """With products of sums multiplied out, outside of functions, unless that would take too many terms."""
    if e.op == "sum":
        return combine((expand(term), q) for term, q in e.pairs())
    if e.op != "product" or not any(_distributes(base, q) for base, q in e.pairs()):
        return e
    result = multiply((base, q) for base, q in e.pairs() if not _distributes(base, q))
    for base, q in e.pairs():
        if _distributes(base, q):
            right = list(summands(expand(base)))
            for _ in range(int(q)):
                if len(result.args) * len(right) > MAX_EXPANSION:
                    return e
                result = combine((a * b, c * d) for a, c in summands(result) for b, d in right)
    return result


def _distributes(base: Expr, q: Rational) -> bool:
    return base.op == "sum" and q.denominator == 1 and 0 < q <= MAX_DEGREE


def tidy(e: Expr) -> Expr:
    """The expansion, if it is no longer. A difference of functions stays whole: that is how it keeps its digits."""
    sums = (node for node in walk(e) if node.op == "sum")
    if e.size > 300 or any(sum(term.op in POSITIVE_FUNCTIONS for term in node.args) > 1 for node in sums):
        return e
    return min(expand(e), e, key=lambda form: form.size)


def gather(terms: list[Expr]) -> Expr:
    """The sum, with the factors that all its terms share taken out, so that a later quotient can cancel."""
    if len(terms) < 2:
        return add(*terms)
    powers = [dict(factors(term)[1]) for term in terms]
    common = multiply((base, q) for base, q in powers[0].items() if all(other.get(base) == q for other in powers))
    return add(*terms) if common is ONE else common * add(*(term / common for term in terms))


def derivative(e: Expr, x: str) -> Expr:
    if x not in e.free:
        return ZERO
    if e.op == "symbol":
        return ONE
    if e.op == "sum":
        return combine((derivative(term, x), q) for term, q in e.pairs())
    if e.op == "product":
        return gather([e / base * derivative(base, x) * q for base, q in e.pairs() if x in base.free])
    if e.op == "root":
        t = fresh()
        body = unbind(e, t)
        return -substitute(derivative(body, x) / derivative(body, t.name), {t.name: e})
    u = e.args[0]
    match e.op:
        case "exp":
            slope = e
        case "log":
            slope = u**-1
        case "abs":
            slope = e / u
        case "logistic":
            slope = e * logistic(-u)
        case "phi":
            slope = gauss(u, ONE)
        case "gauss":
            v = e.args[1]
            return e * (derivative(v, x) * (u**2 / v - 1) * HALF - u * derivative(u, x)) / v
        case _:
            raise Refusal("cannot-invert", f"{e!r} has no known derivative in {x}")
    return slope * derivative(u, x)


def real_roots(e: Expr, x: str) -> list[Expr] | None:
    """The distinct real roots of a polynomial with rational coefficients, ascending; None for any other expression.

    Sturm's theorem isolates them exactly. Each is a number, a surd, or a `root` between two rational numbers.
    """
    found = coefficients(e, x)
    if found is None or None in (numbers := [rational(c) for c in found]):
        return None
    p = [Fraction(c or 0) for c in numbers]
    if len(p) == 1:
        return []
    p = _divide(p, _sturm(p)[-1])[0]  # each root once
    chain, reach = _sturm(p), 1 + max(abs(c / p[-1]) for c in p)
    brackets = _isolate(chain, -reach, reach)
    exact = [_rational_root(p, low, high) for low, high in brackets]
    for root in exact:
        if root is not None:
            p = _divide(p, [-root, Fraction(1)])[0]
    others = iter(_irrational_roots(p, [bracket for bracket, root in zip(brackets, exact) if root is None]))
    return [next(others) if root is None else number(root) for root in exact]


def _irrational_roots(p: list[Fraction], brackets: list[tuple[Fraction, Fraction]]) -> list[Expr]:
    if len(p) == 3 and brackets:
        centre = -p[1] / (2 * p[2])
        radius = number(centre**2 - p[0] / p[2]) ** HALF
        return [-radius + centre, radius + centre]
    t = symbol("#root")
    body = combine((t**k, c) for k, c in enumerate(p))
    return [bind("root", body, t, number(low), number(high)) for low, high in brackets]


def _horner(p: list[Fraction], at: Fraction) -> Fraction:
    total = Fraction(0)
    for c in reversed(p):
        total = total * at + c
    return total


def _divide(a: list[Fraction], b: list[Fraction]) -> tuple[list[Fraction], list[Fraction]]:
    rest, quotient = list(a), []
    while len(rest) >= len(b):
        quotient.append(rest[-1] / b[-1])
        rest = [c - quotient[-1] * d for c, d in zip(rest[:-1], [Fraction(0)] * (len(rest) - len(b)) + b)]
    while rest and not rest[-1]:
        rest.pop()
    return quotient[::-1], rest


def _sturm(p: list[Fraction]) -> list[list[Fraction]]:
    chain = [p, [k * c for k, c in enumerate(p)][1:]]
    while rest := _divide(chain[-2], chain[-1])[1]:
        chain.append([-c / abs(rest[-1]) for c in rest])
    return chain


def _isolate(chain: list[list[Fraction]], low: Fraction, high: Fraction) -> list[tuple[Fraction, Fraction]]:
    """Intervals (low, high] that hold one root each."""

    def sign_changes(at: Fraction) -> int:
        signs = [value > 0 for p in chain if (value := _horner(p, at))]
        return sum(a != b for a, b in itertools.pairwise(signs))

    count = sign_changes(low) - sign_changes(high)
    if count == 0 or (count == 1 and _horner(chain[0], low)):
        return [(low, high)] * count
    return _isolate(chain, low, (low + high) / 2) + _isolate(chain, (low + high) / 2, high)


def _rational_root(p: list[Fraction], low: Fraction, high: Fraction) -> Fraction | None:
    negative = _horner(p, low) < 0
    for _ in range(90):
        if not _horner(p, high):
            return high
        middle = (low + high) / 2
        value = _horner(p, middle)
        low, high = (middle, high) if value and (value < 0) == negative else (low, middle)
    guess = high.limit_denominator(10**9)
    return guess if low < guess <= high and not _horner(p, guess) else None
