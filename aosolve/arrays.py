"""The flat arrays that everything is stored in, and their layout: item i owns data[start[i]:start[i + 1]]."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

U8: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]
I32: TypeAlias = np.ndarray[Any, np.dtype[np.int32]]
I64: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]
F64: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]

# What a number stands for. Each is an index, and is stored in 32 bits.
Variable: TypeAlias = int
Literal: TypeAlias = int  # of a two-state variable: 2v + s says that v has state s, so `literal ^ 1` is its negation
Clause: TypeAlias = int  # its place in a `cnf.store.ClauseStore`
Gate: TypeAlias = int  # its place in a `core.circuit.Circuit`
VariableArray: TypeAlias = I32
LiteralArray: TypeAlias = I32
ClauseArray: TypeAlias = I32


def starts(lengths: np.ndarray | Sequence[int]) -> I64:
    """Where each item begins, and last where they all end."""
    start = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(np.asarray(lengths, np.int64), out=start[1:])
    return start


def lengths(start: I64) -> I64:
    return start[1:] - start[:-1]


def owners(start: I64) -> I32:
    """For each position of the data, the item that owns it."""
    return np.arange(len(start) - 1, dtype=np.int32).repeat(lengths(start))


def select(start: I64, items: np.ndarray) -> tuple[I64, I64]:
    """The starts of the chosen items (given by index) once packed together, and the positions of their data."""
    length = start[items + 1] - start[items]
    packed = starts(length)
    return packed, np.arange(packed[-1]) + (start[items] - packed[:-1]).repeat(length)


def group(keys: np.ndarray, groups: int) -> tuple[I64, I64]:
    """The starts of each key's group, and the positions of `keys` sorted stably into those groups."""
    return starts(np.bincount(keys, minlength=groups)), keys.argsort(kind="stable")


def join_starts(parts: Sequence[I64]) -> I64:
    """The starts of several collections laid end to end."""
    return starts(np.concatenate([lengths(start) for start in parts]))


def roomy(length: int, dtype: Any, make: Any = np.empty) -> np.ndarray:
    """An array of which most may never be written. Only the written pages count against a cap on memory."""
    try:
        return make(length, dtype)
    except MemoryError:
        import mmap

        return np.frombuffer(mmap.mmap(-1, max(length, 1) * np.dtype(dtype).itemsize), dtype, length)


def aligned(size: int) -> F64:
    """Zeros that start on a cache line."""
    array = np.zeros(size + 8)
    return array[-array.ctypes.data // 8 % 8 :][:size]


def padded(array: Any, length: int) -> np.ndarray:
    """A copy with room after it."""
    longer = roomy(length, array.dtype)
    longer[: len(array)] = array
    return longer


def flatten(parts: Sequence[Any], dtype: type) -> np.ndarray:
    """Arrays or lists laid end to end; there may be none."""
    return np.concatenate([np.empty(0, dtype), *parts], axis=None, dtype=dtype, casting="unsafe")


def unique(values: np.ndarray) -> np.ndarray:
    """As `np.unique`, whose first call costs a twentieth of a short run in imports."""
    ordered = np.sort(values, axis=None)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
