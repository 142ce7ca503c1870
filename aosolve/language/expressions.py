"""Expressions as nested tuples: the form that the constraint language and XCSP3 are both read into.

An expression is an integer, ("var", v), ("in", expression, frozenset of values), ("between", expression, low, high),
or an operator's name followed by its operands. Conditions are 0 or 1, and a number is true unless it is 0.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from aosolve.errors import InputError
from aosolve.language.builder import LARGEST

Expression: TypeAlias = int | tuple[Any, ...]

COMPARISONS: dict[str, Callable[..., np.ndarray]] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "le": "gt", "gt": "le"}
CONDITIONS = {*COMPARISONS, "in", "between", "not", "and", "or", "xor", "alldifferent"}


def _checked(operation: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """The operation, tried first in floating point so that it never wraps round."""

    def checked(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            if np.abs(operation(left.astype(float), right)).max() > LARGEST:
                raise InputError(f"a result may be larger than {LARGEST:.2g}")
        return operation(left, right)

    return checked


def _nonzero(divisor: np.ndarray) -> np.ndarray:
    return divisor + (divisor == 0)


# Folded from the left over the operands. What they give where they are undefined is never used: see `guarded`.
ARITHMETIC: dict[str, Callable[..., np.ndarray]] = {
    "add": _checked(np.add),
    "sub": _checked(np.subtract),
    "mul": _checked(np.multiply),
    "pow": _checked(lambda base, exponent: base ** np.maximum(exponent, 0)),
    "floordiv": lambda a, b: a // _nonzero(b),
    "floormod": lambda a, b: a % _nonzero(b),
    "div": lambda a, b: (a - np.fmod(a, _nonzero(b))) // _nonzero(b),  # these two round towards zero
    "mod": lambda a, b: np.fmod(a, _nonzero(b)),
    "min": np.minimum,
    "max": np.maximum,
}


def guarded(condition: tuple[Any, ...]) -> Expression:
    """A condition on numbers, made false where one of them divides by zero or has a negative exponent."""
    guards = [guard for operand in condition[1:] for guard in guards_of(operand)]
    return ("and", *guards, condition) if guards else condition


def guards_of(number: object) -> Iterator[Expression]:
    """The conditions under which a number is defined."""
    if not isinstance(number, tuple) or number[0] in CONDITIONS:
        return
    if number[0] == "if":
        for skipped, branch in ((("not", number[1]), number[2]), (number[1], number[3])):
            if guards := list(guards_of(branch)):
                yield "or", skipped, ("and", *guards)
        return
    for operand in number[1:]:
        yield from guards_of(operand)
    if number[0] in ("floordiv", "floormod", "div", "mod", "pow") and not (
        isinstance(number[2], int) and number[2] > 0
    ):
        yield "ge" if number[0] == "pow" else "ne", number[2], 0


def truth(expression: Expression) -> Expression:
    """Any expression as a condition."""
    return (
        expression if isinstance(expression, tuple) and expression[0] in CONDITIONS else guarded(("ne", expression, 0))
    )
