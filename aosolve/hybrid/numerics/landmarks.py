"""Where to cut the range of an integral: wherever any factor of the integrand peaks, turns, jumps or has a pole."""

import itertools
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from flint import arb, arb_series, ctx

from aosolve.arrays import F64, I64
from aosolve.hybrid.algebra.balls import ball, between
from aosolve.hybrid.algebra.expressions import (
    HALF,
    INF,
    MINUS_INF,
    ONE,
    ZERO,
    Expr,
    bind,
    exp,
    factors,
    fresh,
    log,
    multiply,
    never_negative,
    substitute,
    symbol,
    unbind,
    unsigned,
    walk,
)
from aosolve.hybrid.algebra.polynomials import derivative, expand, linear
from aosolve.hybrid.errors import Refusal
from aosolve.hybrid.numerics.quadrature import Cuts

MAX_CELLS = 600  # in the search for the turns of one function
MAX_SCANNED = 5000  # points at which the waves in one integral are looked at

# For each kind of function, the values of its argument at which to cut, in units of its width.
_ZERO = (0.0,)
LEVELS: dict[str, Sequence[float]] = {
    "gauss": (0, -3, 3, -8, 8),
    "phi": (-8, -2.5, 2.5, 8),
    "logistic": (-30, -6, 0, 6, 30),
    "exp": (-30, -5, 0),
    "step": _ZERO,
    "abs": _ZERO,
}


Along = Callable[[Expr], Callable[[I64, F64], F64]]


class Landmark(NamedTuple):
    """The places where an argument, in units of its width, passes the levels."""

    levels: Sequence[float]
    singular: bool
    line: tuple[Expr, Expr, Expr] | None  # if the argument is linear: its slope, offset and width
    argument: Expr
    slope: Expr | None


@lru_cache(1 << 14)
def moderate(e: Expr) -> bool:
    """Whether plain floats serve: nothing in it is exponentially large or small."""
    if e.op in ("sum", "product", "abs"):
        return all(map(moderate, e.args)) and (e.op != "product" or all(unsigned(q) <= 4 for q in e.numbers))
    return e.op in ("symbol", "pi", "inf", "log", "lgamma", "root", "step", "sin", "cos")


@lru_cache(1024)
def landmarks(body: Expr, x: str, outer: frozenset[str]) -> list[Landmark]:
    arguments: dict[tuple[Sequence[float], bool, Expr], Expr] = {}
    for node in walk(body, into_binders=True):
        if x not in node.free:
            continue
        bases = [base for base, q in node.pairs() if node.op == "product" and (q < 0 or q % 1) and x in base.free]
        poles = node.args if node.op == "log" else bases
        arguments.update(((_ZERO, False, v), ONE) for base in poles if base.op == "sum" for v in _squared(base, x))
        arguments.update(((_ZERO, True, base.args[0] if base.op == "abs" else base), ONE) for base in poles)
        if node.op in LEVELS:
            arguments[LEVELS[node.op], False, node.args[0]] = node.args[1] ** HALF if node.op == "gauss" else ONE
        elif node.op == "table":
            curve, u = node.args[0].data, node.args[1]
            arguments[tuple(curve.marks), False, u] = arguments[(curve.low, curve.high), True, u] = ONE
        elif node.op == "root":
            arguments[(), True, symbol(x)] = ONE
    found = []
    for (levels, singular, u), width in arguments.items():
        if x not in u.free or not u.free | width.free <= outer | {x}:
            continue
        if x not in width.free and (line := linear(u, x)):
            found.append(Landmark(levels, singular, (*line, width), u, None))
        elif (singular and never_negative(u)) or (u.depth and (singular or levels != _ZERO)):
            found += [Landmark((), singular, (ONE, ZERO, ONE), u, None)] * moderate(u)
        else:
            smooth = not u.depth and all(node.op not in ("step", "lgamma", "table") for node in walk(u / width))
            found.append(Landmark(levels, singular, None, u / width, derivative(u / width, x) if smooth else None))
    return found


@lru_cache(1024)
def _between_turns(slope: Expr, x: str) -> F64:
    """Points that part the zeros and poles of a slope, however close they lie: found by halving, in ball arithmetic."""
    u = multiply((v, 1) for v, q in factors(slope)[1] if q > 0 and v.op == "sum" and v.free == {x})
    if not u.free or linear(u, x) or any(node.op in ("sin", "cos") for node in walk(u)):
        return np.zeros(0)
    cells, found = [(arb(-1e9), arb(1e9))], list[arb]()
    with ctx.workprec(64):
        for a, b in itertools.islice(cells, MAX_CELLS):
            series = ball(u, {x: arb_series([a.union(b), 1], prec=2)})
            value, change = (series[0], series[1]) if isinstance(series, arb_series) else (arb.nan(), arb.nan())
            if value > 0 or value < 0 or abs(value) < 1e-100:
                continue
            middle = between(a, b)
            if change > 0 or change < 0 or b - a < 1e-6 * (1 + abs(a)):
                found += [a, b] * (not ball(u, {x: a}) * ball(u, {x: b}) > 0 or not value.is_finite())
            elif value.is_finite() or any(ball(u, {x: at}).is_finite() for at in (a, middle, b)):
                cells += [(a, middle), (middle, b)]
    return np.unique([float(at) for at in found if -1e308 < at < 1e308])


def _squared(e: Expr, x: str) -> list[Expr]:
    """Each v of a sum such as 1 + v². Dividing by the sum makes a peak at v = 0, as in a Cauchy law."""
    return [v for term in e.args for v, q in factors(term)[1] if q > 0 and q % 2 == 0 and x in v.free]


@lru_cache(1024)
def from_singular_ends(e: Expr) -> Expr:
    """An integral rewritten in the distance from each limit at which it has a pole: floats are dense only near zero."""
    if e.op != "integral":
        return e
    t, (_, low, high) = fresh(), e.args
    body = unbind(e, t)
    bases = [u for node in walk(body) if node.op == "product" for u, q in node.pairs() if q < 0 and t.name in u.free]

    def poles(end: Expr) -> list[Expr]:
        finite = end not in (ZERO, INF, MINUS_INF)
        return [u for u in bases if finite and expand(substitute(u, {t.name: end})) is ZERO]

    def from_end(end: Expr, direction: int, length: Expr) -> Expr:
        moved = {t.name: end + t * direction}
        f = substitute(body, moved, {u: expand(substitute(u, moved)) for u in poles(end)})
        return bind("integral", f, t, ZERO, length)

    if not poles(low) and not poles(high):
        # Under a pole that is barely integrable, much of the mass lies below the smallest float.
        if low is ZERO and -1 <= dict(factors(body)[1]).get(t, 0) < -0.9:
            return bind("integral", substitute(body, {t.name: exp(t)}) * exp(t), t, MINUS_INF, log(high))
        return e
    if low is MINUS_INF or high is INF:
        return from_end(low, 1, INF) if high is INF else from_end(high, -1, INF)
    return from_end(low, 1, (high - low) / 2) + from_end(high, -1, (high - low) / 2)


def through_waves(phases: list[Callable[[I64, F64], F64]], low: F64, high: F64) -> F64:
    """Even points over each range, a dozen to each period of the fastest wave, so that no crest lies unseen."""
    probes = low + (high - low) * np.linspace(1e-6, 1 - 1e-6, 65)
    rows = np.repeat(np.arange(len(probes)), probes.shape[1])
    steps = (np.diff(phase(rows, probes.ravel()).reshape(probes.shape)) for phase in phases)
    count = 128 * max(np.fmax.reduce(abs(step), axis=None, initial=0) for step in steps)
    if not (count * len(probes) ** 0.5 < MAX_SCANNED and np.isfinite(probes).all()):
        raise Refusal("not-converged", "a wave turns too often for quadrature to follow it")
    return low + (high - low) * (np.arange(int(count)) + 0.5) / max(int(count), 1)


def cuts(
    found: list[Landmark], x: str, low: F64, high: F64, column: Callable[[Expr], F64], along: Along, more: F64
) -> Cuts:
    """One row an integral. `column` evaluates what is free of its variable, and `along` what is not.

    The search for landmarks looks at `more` points too.
    """
    high = np.maximum(low, high)
    marks, poles = [low, high], [low[:, :0], *[low, high] * any(mark.singular for mark in found)]

    def arranged() -> F64:
        points = np.concatenate(marks, axis=1)
        points[abs(points) < 1e-320] = 0  # no node fits between the two
        return np.sort(np.where(np.isfinite(points) | (points == high), np.clip(points, low, high), low), axis=1)

    grid = None
    for levels, singular, line, argument, slope in sorted(found, key=lambda mark: mark.line is None):
        if line:
            marks.append((np.array(levels) * column(line[2]) - column(line[1])) / column(line[0]))
        else:
            grid = np.sort(np.concatenate([scanning_grid(arranged()), more], axis=1)) if grid is None else grid
            if slope is not None and len(parting := _between_turns(slope, x)):
                inner = np.where((parting > low) & (parting < high), parting, grid[:, :1])
                grid = np.sort(np.concatenate([grid, inner], axis=1))
            turns = low[:, :0] if slope is None else crossings(along(slope), _ZERO, grid)
            finer = np.concatenate([grid, np.where(np.isnan(turns), grid[:, :1], turns)], axis=1)
            marks += [turns, crossings(along(argument), levels, np.sort(finer))]
        poles += marks[-1:] * singular

    def among_poles(points: F64) -> np.ndarray:
        return (points[:, :, None] == np.concatenate(poles, axis=1)[:, None, :]).any(axis=2)

    # A stretch that has no ordinary end gets a point inside it.
    special = among_poles(points := arranged()) | np.isinf(points)
    left, right = points[:, :-1], points[:, 1:]
    if (needed := special[:, :-1] & special[:, 1:] & (left < right)).any():
        beside = np.where(left > -np.inf, left + 1 + abs(left) / 8, np.nan_to_num(right - 1 - abs(right) / 8))
        middles = np.where(np.isfinite(right - left), (left + right) / 2, beside)
        points = np.sort(np.concatenate([points, np.where(needed, middles, left)], axis=1), axis=1)
    return Cuts(points, among_poles(points))


def scanning_grid(points: F64) -> F64:
    """Finite points that cover each range, close to its ends and far into its tails."""
    low, high = points[:, :1], points[:, -1:]
    finite = np.where(np.isfinite(points), points, np.nan)
    first, last = (np.nan_to_num(extreme.reduce(finite, axis=1))[:, None] for extreme in (np.fmin, np.fmax))
    far, near = 4.0 ** np.arange(-2, 14), 64.0 ** np.arange(-8, 0)
    shares = np.concatenate([near, np.linspace(0, 1, 41)[1:-1], 1 - near])
    marks = np.concatenate([first + (last - first) * shares, first - far, last + far, finite], axis=1)
    middle = np.where(first < last, (first + last) / 2, np.where(low < first, first - 1, first + 1))
    return np.sort(np.where((marks > low) & (marks < high), marks, middle), axis=1)


def crossings(function: Callable[[I64, F64], F64], levels: Sequence[float], grid: F64) -> F64:
    """Where a function of the row and the point passes each level between points of the grid; NaN pads the rows."""
    rows = np.repeat(np.arange(len(grid)), grid.shape[1])
    above = np.broadcast_to(function(rows, grid.ravel()), grid.size).reshape(*grid.shape, 1) > np.array(levels)
    owner, column, level = np.nonzero(above[:, 1:] != above[:, :-1])
    place = np.arange(len(owner)) - np.searchsorted(owner, owner)
    table = np.full((len(grid), place.max(initial=-1) + 1), np.nan)
    if len(owner):
        goal = np.array(levels)[level]
        ends = grid[owner, column], grid[owner, column + 1]
        table[owner, place] = bisect(lambda k, t: function(owner[k], t) - goal[k], *ends, 0.2 * (len(levels) > 1))
    return table


def bisect(function: Callable[[I64, F64], F64], low: F64, high: F64, near: float = 0.0) -> F64:
    """For each row, where a monotone function of the row and the point changes sign, or the nearer end if it does not.

    It divides the range on a scale that is even near zero, to keep clear of the cancellation that is common there, and
    then the count of floats in what is left, to reach the last bit. Few rows take many points a step. It stops
    early once the function is `near` zero in every row.
    """

    def flip(bits: I64) -> I64:
        return bits ^ ((bits >> 63) & np.int64(2**63 - 1))

    def at(t: F64) -> F64:
        return np.broadcast_to(function(np.tile(rows, len(t)), t.ravel()), t.size).reshape(t.shape)

    rows, bits = np.arange(len(low)), 1 if len(low) > 1000 else 3 if len(low) > 40 else 6
    steps, a, b = np.arange((1 << bits) + 1)[:, None], np.clip(low, -1e60, 1e60), np.clip(high, -1e60, 1e60)

    def spread(shares: F64) -> F64:
        return np.clip(np.sinh(np.arcsinh(a) + (np.arcsinh(b) - np.arcsinh(a)) * shares), a, b)

    probes = at(spread(np.array([[1e-6], [0.49], [0.51], [1 - 1e-6]])))
    defined = np.where(np.isnan(probes), probes[[1, 2, 1, 2]], probes)
    rising, undefined_below = defined[3] > defined[0], np.isnan(probes[0])
    for step in itertools.count():
        first, last = flip(a.view(np.int64)), flip(b.view(np.int64))
        if not (last > first + 1).any():
            break
        even = np.minimum(first + np.maximum((last >> bits) - (first >> bits) - 1, 1) * steps, last)
        grid = spread((steps / steps[-1]) ** 1.01) if step * bits < 30 else flip(even).view(np.float64)
        grid[0], grid[-1] = a, b
        values = at(grid[1:-1])
        if near and (np.abs(values).min(axis=0) < near).all():
            return grid[1 + np.abs(values).argmin(axis=0), rows]
        before = np.where(np.isnan(values), undefined_below, (values > 0) != rising).sum(axis=0)
        a, b = grid[before, rows], grid[before + 1, rows]
    return np.where(np.isnan(defined[0]), np.nan, np.where(rising, a, b))
