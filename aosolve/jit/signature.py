"""Calls from Python to compiled code.

Numba's calling convention is `status = f(&result, &exception, arguments…)`, with tuples flattened.
An array travels as its address and its length.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, get_args

import numpy as np

SCALARS: dict[Any, Any] = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool}
RETURNED, RETURNED_NONE = 0, -2  # Numba's status codes


@cache
def layout(annotation: Any) -> Any:
    """A scalar type, an array's dtype, or a NamedTuple of these."""
    if hasattr(annotation, "_fields"):
        return annotation(*map(layout, annotation.__annotations__.values()))
    return np.dtype(get_args(get_args(annotation)[1])[0]) if get_args(annotation) else annotation


def parameters(function: Callable[..., Any]) -> tuple[Any, ...]:
    return tuple(layout(annotation) for name, annotation in function.__annotations__.items() if name != "return")


def c_types(expected: Any) -> list[Any]:
    if isinstance(expected, tuple):
        return [c_type for field in expected for c_type in c_types(field)]
    return [ctypes.c_void_p, ctypes.c_int64] if isinstance(expected, np.dtype) else [SCALARS[expected]]


def flatten(values: Sequence[Any], layouts: Sequence[Any], words: list[Any]) -> None:
    for value, expected in zip(values, layouts, strict=True):
        if isinstance(expected, tuple):
            flatten(value, expected, words)
        elif isinstance(expected, type):
            words.append(expected(value))
        elif value.dtype == expected and value.ndim == 1 and value.flags.c_contiguous:
            words += (address(value), len(value))
        else:
            raise TypeError(f"a kernel expected a flat contiguous {expected} array, not {value.dtype}{value.shape}")


def address(array: Any) -> int:
    if array.flags.writeable and array.size:  # several times quicker than the general way
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    return array.ctypes.data


class Native:
    """A compiled function at an address."""

    def __init__(self, function: Callable[..., Any], location: int) -> None:
        self.name, self.parameters = function.__name__, parameters(function)
        self.result = SCALARS.get(function.__annotations__["return"], ctypes.c_void_p)
        prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, *c_types(self.parameters))
        self.call = prototype(location)

    def bind(self, arguments: Sequence[Any]) -> Callable[[], Any]:
        result, exception = self.result(), ctypes.c_void_p()
        words = [ctypes.byref(result), ctypes.byref(exception)]
        flatten(arguments, self.parameters, words)

        def call(_alive: Sequence[Any] = arguments) -> Any:
            if self.call(*words) not in (RETURNED, RETURNED_NONE):
                raise RuntimeError(f"kernel {self.name} failed an assertion or a bounds check")
            return result.value

        return call
