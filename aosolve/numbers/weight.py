"""A non-negative real with the precision of a float and an exponent of any size."""

import math
from functools import total_ordering


@total_ordering
class Weight:
    """mantissa × 2**exponent, with the mantissa in [0.5, 1), or both zero."""

    __slots__ = ("exponent", "mantissa")

    def __init__(self, mantissa: float, exponent: int = 0) -> None:
        self.mantissa, shift = math.frexp(mantissa)
        self.exponent = int(exponent) + shift if mantissa else 0

    @staticmethod
    def of_count(count: int) -> "Weight":
        shift = max(count.bit_length() - 64, 0)
        return Weight(count >> shift, shift)

    @staticmethod
    def of_log2(log2: float) -> "Weight":
        return Weight(0) if log2 == -math.inf else Weight(2 ** (log2 % 1), math.floor(log2))

    def __bool__(self) -> bool:
        return self.mantissa != 0

    def __mul__(self, other: "Weight") -> "Weight":
        return Weight(self.mantissa * other.mantissa, self.exponent + other.exponent)

    def __truediv__(self, other: "Weight") -> "Weight":
        return Weight(self.mantissa / other.mantissa, self.exponent - other.exponent)

    def __add__(self, other: "Weight") -> "Weight":
        small, large = sorted((self, other))
        return Weight(large.mantissa + math.ldexp(small.mantissa, small.exponent - large.exponent), large.exponent)

    def _rank(self) -> tuple[bool, int, float]:
        return bool(self), self.exponent, self.mantissa

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int | float):
            return 0 <= other < math.inf and self == _converted(other)
        return isinstance(other, Weight) and self._rank() == other._rank()

    def __lt__(self, other: "Weight | float") -> bool:
        if isinstance(other, Weight):
            return self._rank() < other._rank()
        return other > 0 and (other == math.inf or self < _converted(other))

    def __hash__(self) -> int:
        return hash(float(self))

    def __format__(self, specification: str) -> str:
        """As a float's, at any magnitude."""
        if not specification:
            return str(self)
        if abs(self.exponent) < 1000:
            return format(float(self), specification)
        import decimal

        return format(decimal.Decimal(str(self)), specification)

    def __float__(self) -> float:
        """The nearest float, which is 0 or infinity outside float range."""
        return math.ldexp(self.mantissa, self.exponent) if self.exponent <= 1024 else math.inf

    @property
    def log10(self) -> float:
        if not self:
            return -math.inf
        if abs(self.exponent) < 1000:
            return math.log10(float(self))
        return math.log10(self.mantissa) + self.exponent * math.log10(2)

    def decimal(self, digits: int = 15) -> str:
        if abs(self.exponent) < 1000:
            return f"{float(self):.{digits}g}"
        import decimal

        with decimal.localcontext(prec=30, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN) as context:
            value = decimal.Decimal(self.mantissa) * decimal.Decimal(2) ** self.exponent
            context.prec = digits
            return f"{value.normalize():e}"

    def __str__(self) -> str:
        return self.decimal()

    def __repr__(self) -> str:
        return f"Weight({self})"


def _converted(number: float) -> Weight:
    return Weight.of_count(number) if isinstance(number, int) else Weight(number)


ZERO, ONE = Weight(0), Weight(1)


def digits(count: int) -> str:
    """A count in decimal. `str` refuses more than 4,300 digits, and would take quadratic time."""
    if count.bit_length() < 10_000:
        return str(count)
    import decimal

    def convert(part: int, bits: int) -> decimal.Decimal:
        if bits < 4000:
            return decimal.Decimal(part)
        low = bits // 2
        return convert(part >> low, bits - low) * decimal.Decimal(2) ** low + convert(part & ((1 << low) - 1), low)

    with decimal.localcontext(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX):
        return f"{convert(count, count.bit_length()):f}"
