"""The numerical value of expressions at many points at once."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np

from aosolve.arrays import F64, I64
from aosolve.hybrid.algebra import logarithms, quadrature
from aosolve.hybrid.algebra.expressions import HALF, ONE, Expr, Rational, summands, walk
from aosolve.hybrid.algebra.logarithms import LOG_SQRT_2PI, Logged
from aosolve.hybrid.algebra.polynomials import derivative, linear
from aosolve.hybrid.errors import Refusal

MAX_NESTING = 3
BATCH = 500  # integrals computed together; it bounds the memory that nesting takes

# Where to cut the range of an integral, as values of a function's argument in units of its width.
_LANDMARKS = {
    "gauss": [-8, -3, 0, 3, 8],
    "phi": [-8, -2.5, 2.5, 8],
    "logistic": [-30, -6, 0, 6, 30],
    "exp": [-30, -5, 0],
    "step": [0],
    "abs": [0],
    "pole": [0],
}


class Points:
    """Values for the free symbols, as arrays of one length. Use it under `np.errstate(all="ignore")`."""

    def __init__(self, symbols: Mapping[str, F64]) -> None:
        self.symbols = symbols
        self._values: dict[Expr, F64] = {}
        self._logs: dict[Expr, Logged] = {}

    def value(self, e: Expr) -> F64:
        if e not in self._values:
            self._values[e] = np.asarray(self._value(e), np.float64)
        return self._values[e]

    def logged(self, e: Expr) -> Logged:
        if e not in self._logs:
            self._logs[e] = Logged(*map(np.asarray, self._logged(e)))
        return self._logs[e]

    def _value(self, e: Expr) -> F64 | float:
        match e.op:
            case "symbol":
                return self.symbols[e.name]
            case "sum":
                return sum((_float(q) * self.value(term) for term, q in e.pairs()), 0.0)
            case "product" if _moderate(e):
                return math.prod((self.value(base) ** float(q) for base, q in e.pairs()), start=1.0)
            case "pi" | "inf" | "undefined":
                return {"pi": math.pi, "inf": math.inf, "undefined": math.nan}[e.op]
            case "log":
                inner = self.logged(e.args[0])
                return np.where(inner.sign < 0, np.nan, inner.log)
            case "abs":
                return np.abs(self.value(e.args[0]))
            case "step":
                inner = self.logged(e.args[0])
                return ((inner.sign > 0) & (inner.log > -np.inf)).astype(np.float64)
            case "lgamma":
                return logarithms.log_gamma(self.value(e.args[0]))
            case "root":
                return self._root(e)
        return self.logged(e).values()

    def _logged(self, e: Expr) -> Logged:
        match e.op:
            case "sum" if len(e.args) == 1 or (e.args and not (e.free and _moderate(e))):
                terms = [self._scaled(term, q) for term, q in e.pairs()]
                return terms[0] if len(terms) == 1 else logarithms.total(terms)
            case "product":
                return logarithms.product([(self.logged(base), float(q)) for base, q in e.pairs()])
            case "exp":
                return Logged.positive(self.value(e.args[0]))
            case "logistic":
                return Logged.positive(-np.logaddexp(0, -self.value(e.args[0])))
            case "phi":
                return Logged.positive(logarithms.log_phi(self.value(e.args[0])))
            case "gauss":
                u, variance = map(self.value, e.args)
                return Logged.positive(-u * u / (2 * variance) - (np.log(variance) / 2 + LOG_SQRT_2PI))
            case "abs":
                inner = self.logged(e.args[0])
                return inner._replace(sign=np.abs(inner.sign))
            case "integral":
                return self._integral(e) if e.free else _constant_integral(e)
        return Logged.of(self.value(e))

    def _scaled(self, term: Expr, q: Rational) -> Logged:
        log, sign, error = self.logged(term)
        size = _float(abs(q))
        shift = math.log(size) if 1e-300 < size < 1e300 else math.log(abs(q.numerator)) - math.log(q.denominator)
        return Logged(log + shift, sign if q > 0 else -sign, error)

    def _rows(self, e: Expr) -> tuple[int, dict[str, F64]]:
        count = max((self.symbols[name].size for name in e.free), default=1)
        return count, {name: np.broadcast_to(self.symbols[name], count) for name in e.free}

    def _root(self, e: Expr) -> F64:
        count, symbols = self._rows(e)
        low, high = (np.broadcast_to(np.clip(self.value(end), -1e60, 1e60), count) for end in e.args[1:])

        def body(t: F64) -> F64:
            return Points({**symbols, e.name: t}).value(e.args[0])

        found = bisect(body, low, high)
        return found if e.free else found[0]

    def _integral(self, e: Expr) -> Logged:
        if nesting(e) > MAX_NESTING:
            raise Refusal("too-many-integrals", f"{nesting(e)} integrals with no closed form nest; 3 are allowed")
        count, symbols = self._rows(e)
        batches = [
            quadrature.integrate(*Points({k: v[first : first + BATCH] for k, v in symbols.items()}).prepare(e))
            for first in range(0, max(count, 1), BATCH)
        ]
        return Logged(*(np.concatenate(parts)[:count] for parts in zip(*batches)))

    def prepare(self, e: Expr) -> tuple[quadrature.Integrand, quadrature.Cuts]:
        """An integral in the form that quadrature takes."""
        count, symbols = self._rows(e)
        body, x = e.args[0], e.name

        def at(owner: I64, t: F64) -> Points:
            return Points({**{name: column[owner] for name, column in symbols.items()}, x: t})

        low, high = (np.broadcast_to(self.value(end), count)[:, None] for end in e.args[1:])
        high = np.maximum(low, high)
        plain, curved, singular = _features(body, x, e.free)
        marks = [low, high]
        for levels, slope, offset, width in plain:
            a, b, w = (np.broadcast_to(self.value(part), count)[:, None] for part in (slope, offset, width))
            marks.append((np.array(levels) * w - b) / a)
        if singular or len(marks) == 2:
            inside = np.where(np.isinf(low), np.where(np.isinf(high), 0, high - 1), low + 1)
            marks.append(np.where(np.isfinite(high - low), (low + high) / 2, inside))
        points = _arrange(marks, low, high)
        if curved:
            grid = _grid(points)
            marks += [_crossings(at, argument, levels, slope, grid) for levels, argument, slope in curved]
            points = _arrange(marks, low, high)
        if (np.isinf(points).all(axis=1)).any():
            points = _arrange([points, np.zeros((count, 1))], low, high)
        return lambda owner, t: at(owner, t).logged(body), quadrature.Cuts(points, singular)


def constant(e: Expr) -> Logged:
    """The value of an expression with no free symbol."""
    with np.errstate(all="ignore"):
        return Points({}).logged(e)


def approximate(e: Expr) -> float:
    with np.errstate(all="ignore"):
        return float(Points({}).value(e))


def _float(q: Rational) -> float:
    try:
        return float(q)
    except OverflowError:
        return math.inf if q > 0 else -math.inf


@lru_cache(4096)
def _constant_integral(e: Expr) -> Logged:
    return Logged(*(part[0] for part in Points({})._integral(e)))


@lru_cache(1 << 14)
def _moderate(e: Expr) -> bool:
    """Whether plain floats serve: nothing in it is exponentially large or small."""
    if e.op in ("sum", "product", "abs"):
        return all(map(_moderate, e.args)) and (e.op != "product" or all(abs(q) <= 4 for q in e.numbers))
    return e.op in ("symbol", "pi", "inf", "log", "lgamma", "root", "step")


@lru_cache(1 << 14)
def nesting(e: Expr) -> int:
    """How many quadratures deep it is. An integral with no free symbol is computed once, and so starts afresh."""
    if not e.depth:
        return 0
    return (e.op == "integral") + max((nesting(arg) for arg in e.args if arg.free), default=0)


def has_integral(e: Expr) -> bool:
    return e.depth > 0 and any(node.op == "integral" for node in walk(e, into_binders=True))


_Plain = tuple[list[float], Expr, Expr, Expr]  # levels; the argument's slope, offset and width
_Curved = tuple[list[float], Expr, Expr | None]  # levels; the argument in units of its width, and its derivative


@lru_cache(1024)
def _features(body: Expr, x: str, outer: frozenset[str]) -> tuple[list[_Plain], list[_Curved], bool]:
    """The places where some factor peaks, turns, jumps or has a pole, and whether a limit may be singular."""
    arguments: dict[tuple[str, Expr], Expr] = {}
    singular = False
    for node in walk(body, into_binders=True):
        if x not in node.free:
            continue
        poles = [base for base, q in node.pairs() if node.op == "product" and (q < 0 or q % 1) and x in base.free]
        poles = [node.args[0]] if node.op == "log" else [base for base in poles if _moderate(base)]
        singular |= bool(poles) or node.op == "root"
        arguments.update((("pole", base), ONE) for base in poles)
        if node.op in _LANDMARKS:
            arguments[node.op, node.args[0]] = node.args[1] ** HALF if node.op == "gauss" else ONE
    plain: list[_Plain] = []
    curved: list[_Curved] = []
    for (kind, u), width in arguments.items():
        if x not in u.free or not u.free | width.free <= outer | {x} or (u.depth and kind != "step"):
            continue
        levels = list(map(float, _LANDMARKS[kind]))
        if x not in width.free and (line := linear(u, x)):
            plain.append((levels, *line, width))
        elif kind != "pole" or any(q < 0 for _, q in summands(u)) or _moderate(u):
            smooth = not u.depth and all(node.op not in ("step", "lgamma") for node in walk(u / width))
            slope = derivative(u / width, x) if smooth else None
            curved.append(([] if kind == "exp" and smooth else levels, u / width, slope))
    return plain, curved, singular


def _arrange(marks: list[F64], low: F64, high: F64) -> F64:
    points = np.concatenate(marks, axis=1)
    return np.sort(np.where(np.isfinite(points) | (points == high), np.clip(points, low, high), low), axis=1)


def _grid(points: F64) -> F64:
    """Finite points that cover each range, close to its ends and far into its tails."""
    low, high = points[:, :1], points[:, -1:]
    finite = np.where(np.isfinite(points), points, np.nan)
    first, last = (np.nan_to_num(extreme.reduce(finite, axis=1))[:, None] for extreme in (np.fmin, np.fmax))
    far, near = 4.0 ** np.arange(-2, 14), 64.0 ** np.arange(-8, 0)
    shares = np.concatenate([near, np.linspace(0, 1, 41)[1:-1], 1 - near])
    marks = np.concatenate([first + (last - first) * shares, first - far, last + far, finite], axis=1)
    middle = np.where(first < last, (first + last) / 2, np.where(low < first, first - 1, first + 1))
    return np.sort(np.where((marks > low) & (marks < high), marks, middle), axis=1)


def _crossings(at: Callable[[I64, F64], Points], u: Expr, levels: list[float], slope: Expr | None, grid: F64) -> F64:
    """Where u turns, and where it passes each level; NaN pads the rows."""

    def solve(e: Expr, targets: list[float], grid: F64) -> F64:
        rows = np.repeat(np.arange(len(grid)), grid.shape[1])
        values = np.broadcast_to(at(rows, grid.ravel()).value(e), grid.size).reshape(*grid.shape, 1)
        above = values > np.array(targets)
        owner, column, level = np.nonzero(above[:, 1:] != above[:, :-1])
        goal = np.array(targets)[level]
        found = np.zeros(0)
        if len(owner):
            found = bisect(lambda t: at(owner, t).value(e) - goal, grid[owner, column], grid[owner, column + 1])
        place = np.arange(len(owner)) - np.searchsorted(owner, owner)
        table = np.full((len(grid), place.max(initial=-1) + 1), np.nan)
        table[owner, place] = found
        return table

    turns = np.zeros((len(grid), 0)) if slope is None else solve(slope, [0.0], grid)
    finer = np.sort(np.concatenate([grid, np.where(np.isnan(turns), grid[:, :1], turns)], axis=1), axis=1)
    return np.concatenate([turns, solve(u, levels, finer)], axis=1)


def bisect(function: Callable[[F64], F64], low: F64, high: F64) -> F64:
    """Where a monotone function changes sign, or the nearer end if it does not.

    It halves the count of floats between the ends, so 64 steps reach the last bit at any scale.
    """

    def flip(bits: I64) -> I64:
        return bits ^ ((bits >> 63) & np.int64(2**63 - 1))

    a, b = flip(np.array(low, np.float64).view(np.int64)), flip(np.array(high, np.float64).view(np.int64))
    probes = np.array([function(t) for t in (low, low * 0.75 + high * 0.25, low * 0.25 + high * 0.75, high)])
    probes = np.broadcast_to(probes.reshape(4, -1), (4, len(a)))
    defined = np.where(np.isnan(probes), probes[[1, 2, 1, 2]], probes)
    rising = defined[3] > defined[0]
    for _ in range(64):
        middle = (a >> 1) + (b >> 1) + (a & b & 1)
        if (middle == a).all():
            break
        value = function(flip(middle).view(np.float64))
        past = np.where(np.isnan(value), ~np.isnan(probes[0]), (value > 0) == rising)
        a, b = np.where(past, a, middle), np.where(past, middle, b)
    return np.where(np.isnan(defined[0]), np.nan, flip(np.where(rising, a, b)).view(np.float64))
