"""The named distributions: their densities and CDFs, and how to recognise them in a formula."""

from collections.abc import Callable
from typing import NamedTuple

from aosolve.hybrid.algebra.closed_forms import Integrand
from aosolve.hybrid.algebra.expressions import (
    HALF,
    INF,
    MINUS_INF,
    ONE,
    ZERO,
    Expr,
    exp,
    fresh,
    gauss,
    lgamma,
    log,
    phi,
    power,
    substitute,
    symbol,
)  # fmt: skip
from aosolve.hybrid.algebra.integration import Span, definite
from aosolve.hybrid.algebra.polynomials import separate, tidy
from aosolve.hybrid.algebra.signs import bounds

PARAMETERS = {
    "normal": ("mean", "sd"),
    "lognormal": ("mu", "sd"),
    "uniform": ("lo", "hi"),
    "exponential": ("rate",),
    "gamma": ("shape", "rate"),
    "beta": ("a", "b"),
    "weibull": ("shape", "scale"),
}


class Law(NamedTuple):
    """The density and the CDF hold between `low` and `high`."""

    low: Expr
    high: Expr
    positive: dict[str, Expr]  # what must be above zero, by the name that a message gives it
    density: Callable[[Expr], Expr]
    closed_cdf: Callable[[Expr], Expr] | None = None

    def cdf(self, x: Expr) -> Expr:
        t = fresh()
        return self.closed_cdf(x) if self.closed_cdf else definite(self.density(t), Span(t.name, self.low, x, {}))


def law(name: str, a: Expr, b: Expr = ONE) -> Law:
    positive = {key: value for key, value in zip(PARAMETERS[name], (a, b)) if key not in ("mean", "mu")}
    match name:
        case "normal":
            return Law(MINUS_INF, INF, positive, lambda x: gauss(x - a, b**2), lambda x: phi((x - a) / b))
        case "lognormal":
            return Law(ZERO, INF, positive, lambda x: gauss(log(x) - a, b**2) / x, lambda x: phi((log(x) - a) / b))
        case "uniform":
            return Law(a, b, {"hi - lo": b - a}, lambda x: (b - a) ** -1, lambda x: (x - a) / (b - a))
        case "exponential":
            return Law(ZERO, INF, positive, lambda x: a * exp(-a * x), lambda x: 1 - exp(-a * x))
        case "gamma":
            return Law(ZERO, INF, positive, lambda x: power(b, a) * power(x, a - 1) * exp(-b * x - lgamma(a)))
        case "beta":
            scale = exp(lgamma(a + b) - lgamma(a) - lgamma(b))
            return Law(ZERO, ONE, positive, lambda x: scale * power(x, a - 1) * power(1 - x, b - 1))
    return Law(
        ZERO,
        INF,
        positive,
        lambda x: a / b * power(x / b, a - 1) * exp(-power(x / b, a)),
        lambda x: 1 - exp(-power(x / b, a)),
    )


def recognise(f: Expr, span: Span) -> tuple[str, tuple[Expr, ...]] | None:
    """The distribution whose density is proportional to f over the span, and its parameters."""
    x, low, high, ranges = span
    inside = separate(f, x)[1]
    if not inside:
        return "uniform", (low, high)
    shape = Integrand(inside, x, ranges)
    if not shape.understood and (low, high) == (ZERO, INF):
        t = symbol(x)
        found = recognise(substitute(f, {x: exp(t)}) * exp(t), Span(x, MINUS_INF, INF, {}))
        return found and ("lognormal", found[1])
    if not shape.understood or shape.probits or len(shape.polynomial) > 1:
        return None
    if shape.gaussians:
        normal = shape.normal() if (low, high) == (MINUS_INF, INF) and not shape.powers else None
        return normal and ("normal", (tidy(normal.mean), normal.variance**HALF))
    _, p, q, others = shape.anchored(low, high)
    if others or low is not ZERO or any(bounds(n + 1, ranges)[1] <= 0 for n in (p, q)):
        return None
    if high is INF and shape.tilt is not ZERO:
        return ("exponential", (-shape.tilt,)) if p is ZERO else ("gamma", (p + 1, -shape.tilt))
    return ("beta", (p + 1, q + 1)) if high is ONE and shape.tilt is ZERO else None
