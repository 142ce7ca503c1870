"""Processor instructions that Python has no operator for. A word is an int64 read as 64 bits."""

import struct
from typing import Any

from aosolve.arrays import I32, I64
from aosolve.jit import primitive

WORD = (1 << 64) - 1


def llvm() -> Any:
    from llvmlite import ir

    return ir


def signed(word: int) -> int:
    return (word & WORD) - (word >> 63 & 1) * (1 << 64)


@primitive(lambda builder, word: builder.ctpop(word))
def popcount(word: int) -> int:
    return (int(word) & WORD).bit_count()


@primitive(lambda builder, word: builder.cttz(word, llvm().IntType(1)(0)))
def trailing_zeros(word: int) -> int:
    return (int(word) & -int(word)).bit_length() - 1 if word else 64


@primitive(lambda builder, word: builder.ctlz(word, llvm().IntType(1)(0)))
def leading_zeros(word: int) -> int:
    return 64 - (int(word) & WORD).bit_length()


@primitive(lambda builder, word, places: builder.lshr(word, places))
def shift_right(word: int, places: int) -> int:
    """Shifts in zeros, where >> would copy the sign."""
    return signed((int(word) & WORD) >> int(places))


@primitive(lambda builder, a, b: builder.mul(a, b))
def multiply_low(a: int, b: int) -> int:
    """The low word of the product. Use it where wrapping round is intended, as in a hash."""
    return signed(int(a) * int(b))


def emit_multiply_high(builder: Any, a: Any, b: Any) -> Any:
    double = llvm().IntType(128)
    product = builder.mul(builder.zext(a, double), builder.zext(b, double))
    return builder.trunc(builder.lshr(product, double(64)), a.type)


@primitive(emit_multiply_high)
def multiply_high(a: int, b: int) -> int:
    """The high word of the unsigned product."""
    return signed((int(a) & WORD) * (int(b) & WORD) >> 64)


@primitive(lambda builder, a, b: builder.udiv(a, b))
def quotient(a: int, b: int) -> int:
    """a // b for a ≥ 0 and b > 0, without the corrections that Python's signs need."""
    return a // b


@primitive(lambda builder, number: builder.bitcast(number, llvm().IntType(64)))
def float_to_bits(number: float) -> int:
    return struct.unpack("q", struct.pack("d", number))[0]


@primitive(lambda builder, word: builder.bitcast(word, llvm().DoubleType()))
def float_from_bits(word: int) -> float:
    return struct.unpack("d", struct.pack("q", word))[0]


def emit_prefetch(builder: Any, array: Any, index: Any) -> None:
    ir, pointer = llvm(), builder.gep(builder.extract_value(array, 0), [index])
    flag = ir.IntType(32)
    declared = ir.FunctionType(ir.VoidType(), [pointer.type, flag, flag, flag])
    intrinsic = builder.module.declare_intrinsic("llvm.prefetch.p0", (), declared)
    builder.call(intrinsic, [pointer, flag(0), flag(3), flag(1)])


@primitive(emit_prefetch)
def prefetch(array: I64, index: int) -> None:
    """Start to load an item into the processor's cache."""


@primitive(emit_prefetch)
def prefetch32(array: I32, index: int) -> None:
    """The same, of an array of 32-bit items."""
