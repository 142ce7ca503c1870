"""What a simplification may do to floats: change them by no more than rounding would, and never leave their range."""

from aosolve.jit import routine

TOLERANCE = 2.0**-48  # relative, so zero is never taken for a small number


@routine
def nearly_equal(a: float, b: float) -> bool:
    return abs(a - b) <= TOLERANCE * min(a, b)


@routine
def in_range(x: float) -> bool:
    """A positive result that has all its digits."""
    return 1e-290 < x < 1e290
