"""Where to cut the range of an integral: wherever any factor of the integrand peaks, turns, jumps or has a pole."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I64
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
    never_negative,
    substitute,
    unbind,
    unsigned,
    walk,
)
from aosolve.hybrid.algebra.polynomials import derivative, expand, linear
from aosolve.hybrid.algebra.quadrature import Cuts

# For each kind of function, the values of its argument at which to cut, in units of its width.
LEVELS: dict[str, list[float]] = {
    "gauss": [-8, -3, 0, 3, 8],
    "phi": [-8, -2.5, 2.5, 8],
    "logistic": [-30, -6, 0, 6, 30],
    "exp": [-30, -5, 0],
    "step": [0],
    "abs": [0],
    "pole": [0],
}


class Landmarks(NamedTuple):
    plain: list[tuple[str, Expr, Expr, Expr]]  # a kind; its argument's slope, offset and width
    curved: list[tuple[str, Expr, Expr | None]]  # a kind; its argument in units of its width, and the derivative
    singular: bool  # whether the integrand may be singular at a limit


@lru_cache(1 << 14)
def moderate(e: Expr) -> bool:
    """Whether plain floats serve: nothing in it is exponentially large or small."""
    if e.op in ("sum", "product", "abs"):
        return all(map(moderate, e.args)) and (e.op != "product" or all(unsigned(q) <= 4 for q in e.numbers))
    return e.op in ("symbol", "pi", "inf", "log", "lgamma", "root", "step")


@lru_cache(1024)
def landmarks(body: Expr, x: str, outer: frozenset[str]) -> Landmarks:
    arguments: dict[tuple[str, Expr], Expr] = {}
    singular = False
    for node in walk(body, into_binders=True):
        if x not in node.free:
            continue
        bases = [base for base, q in node.pairs() if node.op == "product" and (q < 0 or q % 1) and x in base.free]
        poles = [base for base in (node.args if node.op == "log" else bases) if moderate(base)]
        arguments.update((("abs", v), ONE) for base in poles if base.op == "sum" for v in _squared(base, x))
        singular |= bool(poles) or node.op == "root"
        arguments.update((("pole", base.args[0] if base.op == "abs" else base), ONE) for base in poles)
        if node.op in LEVELS:
            arguments[node.op, node.args[0]] = node.args[1] ** HALF if node.op == "gauss" else ONE
    found = Landmarks([], [], singular)
    for (kind, u), width in arguments.items():
        if x not in u.free or not u.free | width.free <= outer | {x} or (u.depth and kind != "step"):
            continue
        if x not in width.free and (line := linear(u, x)):
            found.plain.append((kind, *line, width))
        elif kind != "pole" or not never_negative(u):
            smooth = not u.depth and all(node.op not in ("step", "lgamma") for node in walk(u / width))
            found.curved.append((kind, u / width, derivative(u / width, x) if smooth else None))
    return found


def _squared(e: Expr, x: str) -> list[Expr]:
    """Each v of a sum such as 1 + v². Dividing by the sum makes a peak at v = 0, as in a Cauchy law."""
    return [v for term in e.args for v, q in factors(term)[1] if q > 0 and q % 2 == 0 and x in v.free]


@lru_cache(1024)
def from_singular_ends(e: Expr) -> Expr:
    """An integral rewritten in the distance from each limit at which it has a pole: floats are dense only near zero."""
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
        if low is ZERO and -1 < dict(factors(body)[1]).get(t, 0) < -0.9:
            return bind("integral", substitute(body, {t.name: exp(t)}) * exp(t), t, MINUS_INF, log(high))
        return e
    if low is MINUS_INF or high is INF:
        return from_end(low, 1, INF) if high is INF else from_end(high, -1, INF)
    return from_end(low, 1, (high - low) / 2) + from_end(high, -1, (high - low) / 2)


def arrange(marks: list[F64], low: F64, high: F64) -> F64:
    """The marks of each row in order, within its limits."""
    points = np.concatenate(marks, axis=1)
    return np.sort(np.where(np.isfinite(points) | (points == high), np.clip(points, low, high), low), axis=1)


def cuts(points: F64, poles: list[F64]) -> Cuts:
    """With a point added to each stretch that has no ordinary end."""

    def among_poles(points: F64) -> np.ndarray:
        return (points[:, :, None] == np.concatenate([points[:, :0], *poles], axis=1)[:, None, :]).any(axis=2)

    special = among_poles(points) | np.isinf(points)
    left, right = points[:, :-1], points[:, 1:]
    if (needed := special[:, :-1] & special[:, 1:] & (left < right)).any():
        beside = np.where(
            np.isfinite(left), left + 1 + abs(left) / 8, np.where(right < np.inf, right - 1 - abs(right) / 8, 0)
        )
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


def crossings(function: Callable[[I64, F64], F64], levels: list[float], grid: F64) -> F64:
    """Where a function of the row and the point passes each level between points of the grid; NaN pads the rows."""
    rows = np.repeat(np.arange(len(grid)), grid.shape[1])
    above = np.broadcast_to(function(rows, grid.ravel()), grid.size).reshape(*grid.shape, 1) > np.array(levels)
    owner, column, level = np.nonzero(above[:, 1:] != above[:, :-1])
    place = np.arange(len(owner)) - np.searchsorted(owner, owner)
    table = np.full((len(grid), place.max(initial=-1) + 1), np.nan)
    if len(owner):
        goal = np.array(levels)[level]
        table[owner, place] = bisect(
            lambda k, t: function(owner[k], t) - goal[k], grid[owner, column], grid[owner, column + 1]
        )
    return table


def bisect(function: Callable[[I64, F64], F64], low: F64, high: F64) -> F64:
    """For each row, where a monotone function of the row and the point changes sign, or the nearer end if it does not.

    It divides the count of floats between the ends, so it reaches the last bit at any scale. Few rows take many
    points a step.
    """

    def flip(bits: I64) -> I64:
        return bits ^ ((bits >> 63) & np.int64(2**63 - 1))

    def at(t: F64) -> F64:
        return np.broadcast_to(function(np.tile(rows, len(t)), t.ravel()), t.size).reshape(t.shape)

    rows, bits = np.arange(len(low)), 1 if len(low) > 1000 else 3 if len(low) > 40 else 6
    probes = at(np.array([low, low * 0.75 + high * 0.25, low * 0.25 + high * 0.75, high]))
    defined = np.where(np.isnan(probes), probes[[1, 2, 1, 2]], probes)
    rising, undefined_below = defined[3] > defined[0], np.isnan(probes[0])
    a, b = flip(np.array(low, np.float64).view(np.int64)), flip(np.array(high, np.float64).view(np.int64))
    steps = np.arange((1 << bits) + 1)[:, None]
    while (b > a + 1).any():
        grid = np.minimum(a + np.maximum((b >> bits) - (a >> bits) - 1, 1) * steps, b)
        grid[-1] = b
        values = at(flip(grid[1:-1]).view(np.float64))
        before = np.where(np.isnan(values), undefined_below, (values > 0) != rising).sum(axis=0)
        a, b = grid[before, rows], grid[before + 1, rows]
    return np.where(np.isnan(defined[0]), np.nan, flip(np.where(rising, a, b)).view(np.float64))
