"""The numbers that queries give out."""

import math
from typing import NamedTuple

from aosolve.hybrid.algebra.evaluation import constant, has_integral
from aosolve.hybrid.algebra.expressions import ZERO, Expr, rational
from aosolve.hybrid.algebra.logarithms import EPSILON
from aosolve.numbers.weight import Weight

ACCEPTED = 1e-6  # the largest relative error of a number that is given out
SUSPECT = 1e-9  # a closed form that has lost more than this to cancellation is tried by quadrature too


class Figure(NamedTuple):
    value: float  # 0 or infinite outside the range of floats
    method: str  # "closed form" or "quadrature"
    log: float  # of the absolute value; where the terms cancel to nothing, of the error
    relative_error: float

    @staticmethod
    def of(e: Expr, inherited_error: float = 0.0, numerical: bool = False) -> "Figure":
        """The value of a constant, some of whose numbers may already have a relative error."""
        log, sign, error = map(float, constant(e))
        exact = rational(e) if log < 709 else None
        value = float(exact) if exact is not None else sign * (math.inf if log >= 709 else math.exp(log))
        method = "quadrature" if numerical or has_integral(e) else "closed form"
        rounding = EPSILON * (1 if exact is not None or math.isinf(log) else 2 + 2 * abs(log))
        return Figure(value, method, log, 0.0 if e is ZERO else error + rounding + inherited_error)

    def __float__(self) -> float:
        return self.value

    @property
    def error(self) -> float:
        """A bound on the absolute error."""
        return self.relative_error * math.exp(min(self.log, 709))

    def within(self, tolerance: float, floor: float = 0.0) -> bool:
        """Whether the error is small beside the value, or beside a scale against which the value is read."""
        return not math.isnan(self.log) and (self.relative_error <= tolerance or self.error < tolerance * floor)

    def diverges(self) -> bool:
        unresolved = self.relative_error > 1e3 and self.value != 0 and self.log > -30  # an inner integral diverged
        return math.isnan(self.log) or math.inf in (self.log, self.relative_error) or unresolved

    def fits(self) -> bool:
        """Whether `value` holds it, or it is too small or too large for a float."""
        return self.log == -math.inf or abs(self.log) < 700

    def magnitude(self) -> Weight:
        return Weight(abs(self.value)) if self.fits() else Weight.of_log2(self.log / math.log(2))

    def text(self, digits: int) -> str:
        if self.fits():
            return f"{self.value:.{digits}g}"
        return "-" * (math.copysign(1, self.value) < 0) + self.magnitude().decimal(min(digits, 10))
