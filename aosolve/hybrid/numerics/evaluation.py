"""The value of formulas at many points at once, with their errors; and of constants, as balls."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from flint import arb, ctx

from aosolve.arrays import F64, I64
from aosolve.hybrid.algebra.balls import end_of, exactly, refined
from aosolve.hybrid.algebra.expressions import (
    BINDERS,
    MINUS_INF,
    ONE,
    Expr,
    Rational,
    bind,
    factors,
    multiply,
    never_negative,
    rational,
    symbol,
    unsigned,
    walk,
)
from aosolve.hybrid.algebra.polynomials import linear
from aosolve.hybrid.errors import Refusal
from aosolve.hybrid.numerics import logarithms, quadrature
from aosolve.hybrid.numerics.landmarks import bisect, cuts, from_singular_ends, landmarks, moderate, through_waves
from aosolve.hybrid.numerics.logarithms import EPSILON, LOG_SQRT_2PI, Logged
from aosolve.hybrid.numerics.quadrature import Cuts

MAX_NESTING = 3
MAX_EVALUATIONS = 30_000_000  # of the integrands within one integral
MAX_SUMMED = 1000  # terms of a series before its tail
MAX_WIDENINGS = 4  # of the run of terms that are summed
MAX_SUMMANDS = 1 << 21  # of the series that are summed together
MAX_REPAIRS = 1000  # points at which an integrand that has lost its digits is computed again in balls
BATCH = 128  # integrals computed together; it bounds the memory that nesting takes


class Points:
    """Values for the free symbols, as arrays of one length. Use it under `np.errstate(all="ignore")`."""

    def __init__(self, symbols: Mapping[str, F64], work: Counter[str] | None = None) -> None:
        self.symbols, self.work = symbols, Counter() if work is None else work
        self._values: dict[Expr, F64] = {}
        self._logs: dict[Expr, Logged] = {}

    def value(self, e: Expr) -> F64:
        if e not in self._values:
            self._values[e] = np.asarray(self._value(e) if e.free else approximate(e), np.float64)
        return self._values[e]

    def logged(self, e: Expr) -> Logged:
        if e not in self._logs:
            self._logs[e] = Logged(*map(np.asarray, self._logged(e) if e.free else constant(e)))
        return self._logs[e]

    def slack(self, e: Expr) -> F64 | float:
        """The absolute error that cancellation or quadrature has left in e."""
        return 0.0 if _steady(e) else np.nan_to_num(np.exp(self.logged(e).log) * self.logged(e).error)

    def repaired(self, e: Expr) -> Logged:
        found = self.logged(e)
        if _steady(e) or not e.free:
            return found
        rough = (found.error > 1e-9 + 100 * EPSILON * np.abs(found.log)) | ~(found.log < np.inf)
        lost = np.flatnonzero(rough & ~(found.log < np.max(found.log, where=~rough, initial=-1e9) - 200))
        if not 0 < len(lost) <= MAX_REPAIRS - self.work["repairs"] or any(
            node.free and _is_leaf(node) for node in walk(e)
        ):
            return found
        columns = np.array(np.broadcast_arrays(*found))
        self.work["repairs"] += len(lost)
        for k in lost:
            at = {name: self.symbols[name][k] for name in e.free}
            better = _as_logged(refined(e, at, 40, _numerically), exact=False)
            columns[:, k] = better if better[2] < 1 or better[0] < columns[0, k] else columns[:, k]
        return Logged(*columns)

    def _value(self, e: Expr) -> F64 | float:
        match e.op:
            case "symbol":
                return self.symbols[e.name]
            case "sum" if np.isfinite(total := sum(saturated(q) * self.value(term) for term, q in e.pairs())).all():
                return total
            case "product" if moderate(e):
                return math.prod((_raised(self.value(base), q) for base, q in e.pairs()), start=1.0)
            case "log":
                inner = self.logged(e.args[0])
                return np.where(inner.sign < 0, np.nan, inner.log)
            case "abs" | "sin" | "cos":
                return getattr(np, e.op)(self.value(e.args[0]))
            case "step":
                return (self.logged(e.args[0]).sign > 0).astype(np.float64)
            case "lgamma":
                return logarithms.log_gamma(self.value(e.args[0]))
            case "root":
                count, symbols = self._rows(e)
                low, high = (np.broadcast_to(self.value(end), count) for end in e.args[1:])
                return bisect(lambda rows, t: self._at(symbols, rows, e.name, t).value(e.args[0]), low, high)
        return self.logged(e).values()

    def _logged(self, e: Expr) -> Logged:
        u = e.args[0] if e.args else e
        match e.op:
            case "sum":
                if moderate(e) and np.isfinite(total := sum(saturated(q) * self.value(t) for t, q in e.pairs())).all():
                    parts = (
                        saturated(unsigned(q)) * (self.slack(t) + EPSILON * abs(self.value(t))) for t, q in e.pairs()
                    )
                    return Logged.of(np.asarray(total), 0.0 if _steady(e) else sum(parts))
                largest = Fraction(max(map(unsigned, e.numbers)))  # taken out, so that a - b is formed without rounding
                terms = [_scaled(self.logged(term), q / largest) for term, q in e.pairs()]
                return _scaled(terms[0] if len(terms) == 1 else logarithms.total(terms), largest)
            case "product":
                return logarithms.product([(self.logged(base), float(q)) for base, q in e.pairs()])
            case "exp":
                return Logged.positive(self.value(u), self.slack(u))
            case "logistic":
                return Logged.positive(-np.logaddexp(0, -self.value(u)), np.where(self.value(u) < 40, self.slack(u), 0))
            case "phi":
                z = self.value(u)
                return Logged.positive(logarithms.log_phi(z), self.slack(u) * (z < 9) * (1 + np.maximum(-z, 0)))
            case "gauss":
                z, variance = map(self.value, e.args)
                square, log_variance = z * z / variance, np.log(variance)
                if (beyond := np.abs(log_variance) > 700).any():  # the variance has left the range of floats
                    log_variance = np.where(beyond, self.logged(e.args[1]).log, log_variance)
                    square = np.where(beyond, np.exp(2 * self.logged(u).log - log_variance), square)
                error = 0.0 if _steady(u) else np.nan_to_num(self.slack(u) * (abs(z) + self.slack(u)) / variance)
                return Logged.positive(-square / 2 - (log_variance / 2 + LOG_SQRT_2PI), error)
            case "abs":
                return self.logged(u)._replace(sign=np.abs(self.logged(u).sign))
            case "log" if not _steady(e):
                return Logged.of(self.value(e), self.logged(u).error + np.zeros(self.value(e).shape))
            case "sin" | "cos":
                return Logged.of(self.value(e), self.slack(u) + EPSILON * abs(self.value(u)))
            case "table":
                return u.data.logged(self.value(e.args[1]))
            case "integral" | "series":
                return self.logged(moved) if (moved := from_singular_ends(e)) is not e else self.numerically(e)
        return Logged.of(self.value(e))

    def _rows(self, e: Expr) -> tuple[int, dict[str, F64]]:
        count = max((self.symbols[name].size for name in e.free), default=1)
        return count, {name: np.broadcast_to(self.symbols[name], count) for name in e.free}

    def _at(self, symbols: Mapping[str, F64], rows: I64, x: str, t: F64) -> "Points":
        self.work["evaluations"] += len(t)
        if self.work["evaluations"] > MAX_EVALUATIONS:
            raise Refusal(
                "too-many-integrals", f"nested integrals need over {MAX_EVALUATIONS:,} evaluations", final=True
            )
        return Points({**{name: column[rows] for name, column in symbols.items()}, x: t}, self.work)

    def numerically(self, e: Expr) -> Logged:
        """An integral or a series, once for each distinct point."""
        if nesting(e) > MAX_NESTING:
            raise Refusal("too-many-integrals", f"{nesting(e)} integrals with no closed form nest; 3 are allowed")
        count, symbols = self._rows(e)
        rows: Any = slice(count)
        if len(symbols) == 1:
            distinct, rows = np.unique(symbols[min(e.free)], return_inverse=True)
            count, symbols = len(distinct), dict.fromkeys(symbols, distinct)
        batches = [
            batch._summed(e) if e.op == "series" else quadrature.integrate(*batch.prepare(e))
            for first in range(0, max(count, 1), BATCH)
            if (batch := Points({k: v[first : first + BATCH] for k, v in symbols.items()}, self.work))
        ]
        return Logged(*(np.concatenate(parts)[rows] for parts in zip(*batches)))

    def _summed(self, e: Expr) -> Logged:
        """Over the integers near which the terms, read as a density, have their mass. The error allows for the rest."""
        (count, symbols), f, smooth = self._rows(e), e.args[0], _without(e.args[0], "step")
        low, high = (np.broadcast_to(g(self.value(end)), count) for g, end in zip((np.ceil, np.floor), e.args[1:]))
        start, stop, own = low, high, _without(smooth, "series")  # an inner series has no meaning between the integers
        for body in dict.fromkeys([own, smooth]):
            if not (stop - start < (100 if own is smooth else MAX_SUMMED)).all() and e.name in body.free:
                start, stop = quadrature.window(*self.prepare(e, body, (low + 1, high - 1)), 1e-14)
                start, stop = np.fmax(low, np.floor(start) - 2), np.fmin(high, np.ceil(stop) + 2)
                if np.isfinite(stop - start).all():
                    break
        most = MAX_SUMMED if nesting(f) else max(MAX_SUMMED, MAX_SUMMANDS // 16 // max(count, 1))
        endless = (stop - start > most) & (stop < high) | (stop == np.inf)
        stop = np.where(endless, start + MAX_SUMMED, stop)
        for _ in range(MAX_WIDENINGS):
            if not (width := max((stop - start).max(initial=0) + 1, 1)) * count <= MAX_SUMMANDS:
                raise Refusal("too-large", f"more than {MAX_SUMMANDS:,} terms of a series matter")
            k = start + np.arange(width)[:, None]
            points = self._at(symbols, np.tile(np.arange(count), len(k)), e.name, k.ravel())
            parts = (*points.repaired(f), points.logged(smooth).log)
            log, sign, error, size = (np.broadcast_to(part, k.size).reshape(k.shape) for part in parts)
            terms = Logged(np.where(k <= stop, log, -np.inf), sign, error)
            # A comparison that fails at the rim may hold beyond it, so the rim is measured without comparisons.
            rim = (k <= stop) & ((k < start + 2) & (start > low) | (k > stop - 2) & (stop < high) & ~endless)
            missed = np.fmax.reduce(size, where=rim, initial=-np.inf) + math.log(4 * width)
            found = logarithms.summed(terms)
            short = ~endless & (missed > np.maximum(found.log - 23, np.fmax.reduce(size) - 300))
            if not short.any() or width > most / 3:
                break
            start, stop = np.fmax(low, start - short * width), np.fmin(high, stop + short * width)
        if endless.any():
            found, doubt = self._with_tail(e, terms, k, stop, np.where(endless, high, stop))
            missed = np.logaddexp(missed, doubt)
        return logarithms.total([found, Logged(missed, np.array(0.0), np.array(1.0))])

    def _with_tail(self, e: Expr, terms: Logged, k: F64, stop: F64, high: F64) -> tuple[Logged, F64]:
        """By the midpoint rule, a long and smooth tail is an integral. The second result is a further error."""

        def total(last: F64) -> Logged:
            head = logarithms.summed(terms._replace(log=np.where(k <= last, terms.log, -np.inf)))
            rest = quadrature.integrate(*self.prepare(e, limits=(last + 0.5, high)))
            return logarithms.total([head, Logged(*np.where(np.isnan(rest.log), [[700], [0], [1]], rest))])

        whole, check = total(stop), total(np.where(stop < high, stop - MAX_SUMMED // 2, stop))
        smooth = _without(e.args[0], "step")
        lines = (linear(node.args[0], e.name) for node in walk(e.args[0]) if node.op == "step" and e.name in node.free)
        first, last = quadrature.window(*self.prepare(e, smooth, (stop + 0.5, high)), 0.01)
        jumps = not all(line and not line[0].free for line in lines)  # the other steps lie at the limits
        rough = jumps | (first > stop + 1) & (last - first < MAX_SUMMED)
        doubt = quadrature.integrate(*self.prepare(e, smooth, (stop + 0.5, np.where(rough, high, stop)))).log
        before, at = (np.max(terms.log, axis=0, where=k == stop - j, initial=-np.inf) for j in (1, 0))
        slope = np.where(stop < high, np.fmax(at + np.log(abs(np.expm1(before - at)) / 12), -np.inf), -np.inf)
        doubt = np.logaddexp(np.where(doubt < 700, doubt, 700), slope)  # the rule errs by half of the latter
        return whole._replace(error=whole.error + np.nan_to_num(abs(whole.log - check.log))), doubt

    def prepare(
        self, e: Expr, body: Expr | None = None, limits: tuple[F64, F64] | None = None
    ) -> tuple[quadrature.Integrand, Cuts]:
        """An integral in the form that quadrature takes, once for each point."""
        (count, symbols), f = self._rows(e), body or e.args[0]

        def along(u: Expr) -> Callable[[I64, F64], F64]:
            return lambda owner, t: self._at(symbols, owner, e.name, t).value(u)

        def column(part: Expr) -> F64:
            return np.broadcast_to(self.value(part), count)[:, None]

        low, high = (end[:, None] for end in limits) if limits else map(column, e.args[1:])
        marks, more = landmarks(f, e.name, e.free), low[:, :0]
        waves = (w for mark in marks if not mark.line for w in walk(mark.argument) if w.op in ("sin", "cos"))
        if phases := [along(w.args[0]) for w in waves if e.name in w.free]:
            span = [low, np.maximum(low, high)]
            if not np.isfinite(high - low).all():
                calm = self.prepare(e, _without(f, "sin", "cos", into_binders=True), (low[:, 0], high[:, 0]))
                span = [end[:, None] for end in quadrature.window(*calm, 1e-16)]
            more = through_waves(phases, *span)
        found = cuts(marks, e.name, low, high, column, along, more)
        return lambda owner, t: self._at(symbols, owner, e.name, t).repaired(f), found


def _without(e: Expr, *ops: str, into_binders: bool = False) -> Expr:
    return multiply(pair for pair in factors(e)[1] if all(node.op not in ops for node in walk(pair[0], into_binders)))


@lru_cache(1 << 14)
def _steady(e: Expr) -> bool:
    """Whether floats keep its digits: no sum in it can cancel, other than a linear one."""
    if not e.free or e.op in ("symbol", "step", "root"):
        return not is_numerical(e)
    if e.op == "sum" and not never_negative(e) and len(e.args) > 1:
        shifted = [term.args[0] if term.op == "log" and ONE in e.args else term for term in e.args if term.free]
        return all(_steady(u) and (u.op == "symbol" or u not in e.args) for u in shifted)
    rounds = e.op in ("sin", "cos") or (e.op == "log" and e.args[0].op == "sum")  # these lose digits near their zeros
    return not rounds and not _is_leaf(e) and all(map(_steady, e.args))


def _is_leaf(e: Expr) -> bool:
    return e.op in (*NUMERICAL, "root")


def _raised(base: F64, q: Rational) -> F64:
    """Small whole powers by multiplication, which is many times faster."""
    return base ** float(q) if q % 1 else reduce(np.multiply, [base if q > 0 else 1 / base] * abs(int(q)))


def _scaled(value: Logged, q: Rational) -> Logged:
    return Logged(value.log + float(exactly(unsigned(q)).log()), value.sign if q > 0 else -value.sign, value.error)


def saturated(q: Rational | float) -> float:
    return float(q) if -1e308 < q < 1e308 else math.inf if q > 0 else -math.inf


@lru_cache(1 << 14)
def enclosure(e: Expr) -> arb:
    """A ball that holds a constant. Its radius is proved, but for the part that quadrature has estimated."""
    return end_of(e, {}) if e is MINUS_INF else refined(e, {}, 55, _numerically)


@lru_cache(4096)
def _numerically(e: Expr) -> arb:
    if (moved := from_singular_ends(e)) is not e:
        return enclosure(moved)
    with np.errstate(all="ignore"), ctx.workprec(128):
        found = Points({})._logged(e) if e.op == "table" else Points({}).numerically(e)
        log, sign, error = (float(np.ravel(part)[0]) for part in found)
        return arb(0, math.inf) if math.inf in (log, error) else arb(log).exp() * arb(sign, error)


def _as_logged(value: arb, exact: bool) -> tuple[float, float, float]:
    if not value.is_finite():
        return math.nan if value.is_nan() else math.inf, -1 if value < 0 else 1, math.inf
    if value.contains(0):
        return (-math.inf, 0, 0) if exact or value.is_zero() else (float(value.abs_upper().log()), 0, 1)
    return float(abs(value.mid()).log()), 1 if value > 0 else -1, float(value.rad() / abs(value.mid())) + EPSILON


@lru_cache(1 << 14)
def constant(e: Expr) -> Logged:
    return Logged(*map(np.asarray, _as_logged(enclosure(e), not is_numerical(e))))


def approximate(e: Expr) -> float:
    if (q := rational(e)) is not None:
        return saturated(q)
    value = enclosure(e)
    return float(value) if not value.contains(0) else 0.0 if value.is_finite() else math.nan


def window(f: Expr, x: str, low: Expr, high: Expr, lost: float) -> tuple[float, float]:
    """An interval that holds the integral of |f|, apart from that share of it. It is NaN if the integral diverges."""
    with np.errstate(all="ignore"):
        start, stop = quadrature.window(*Points({}).prepare(bind("integral", f, symbol(x), low, high)), lost)
    return start[0], stop[0]


NUMERICAL = {"table": "convolution", "integral": "quadrature", "series": "series"}  # the methods, by operation


@lru_cache(1 << 14)
def methods(e: Expr) -> frozenset[str]:
    """The numerical methods that its value needs."""
    own = [e.data.method] if e.data else [NUMERICAL[e.op]] if e.op in BINDERS else []
    return frozenset(own).union(*map(methods, e.args))


def is_numerical(e: Expr) -> bool:
    return bool(methods(e))


@lru_cache(1 << 14)
def nesting(e: Expr) -> int:
    """How many quadratures deep it is. An integral with no free symbol is computed once, and so starts afresh."""
    return e.depth and (e.op in BINDERS) + max((nesting(arg) for arg in e.args if arg.free), default=0)
