"""What compiled code sees in place of NumPy arrays: a pointer and a length.

Numba's own arrays carry seven words, count references and test each index for a negative sign.
Without those, kernels compile sooner and run as C would.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import AbstractTemplate, ConcreteTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from aosolve.jit import signature

SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}


class Span(types.IterableType):
    def __init__(self, dtype: types.Number) -> None:
        self.dtype = dtype
        self.item = types.int64 if isinstance(dtype, types.Integer) else dtype
        super().__init__(f"span({dtype})")

    @property
    def iterator_type(self) -> "Cursor":
        return Cursor(self)


class Cursor(types.SimpleIteratorType):
    """The state of `for item in array`."""

    def __init__(self, span: Span) -> None:
        self.span = span
        super().__init__(f"cursor({span})", span.item)


@register_model(Cursor)
class CursorModel(models.StructModel):
    def __init__(self, manager: Any, cursor: Cursor) -> None:
        super().__init__(manager, cursor, [("span", cursor.span), ("index", types.EphemeralPointer(types.int64))])


@register_model(Span)
class SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: Span) -> None:
        super().__init__(manager, span, [("data", types.CPointer(span.dtype)), ("length", types.int64)])


def numba_type(expected: Any) -> types.Type:
    """The type for a `signature.layout`. Any other class supplies its own, from a `numba_type()` method."""
    if isinstance(expected, tuple):
        return types.BaseTuple.from_types([numba_type(field) for field in expected], type(expected))
    if isinstance(expected, np.dtype):
        return Span(numba.from_dtype(expected))
    return SCALARS[expected] if expected in SCALARS else expected.numba_type()


def numba_signature(function: Callable[..., Any]) -> Any:
    result = numba_type(signature.layout(function.__annotations__["return"]))
    return result(*map(numba_type, signature.parameters(function)))


def define_primitive(function: Any) -> None:
    declared = numba_signature(function)
    template = type(function.__name__, (ConcreteTemplate,), {"key": function, "cases": [declared]})
    infer_global(function, types.Function(template))

    @lower_builtin(function, *declared.args)
    def lower(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> ir.Value:
        result = function.emit(builder, *arguments)
        return context.get_dummy_value() if declared.return_type == types.none else result


def typing_rule(operation: Callable[..., Any], rule: Callable[..., Any]) -> None:
    def generic(_: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return rule(*arguments) if isinstance(arguments[0], Span) else None

    infer_global(operation)(type("SpanRule", (AbstractTemplate,), {"generic": generic}))


typing_rule(len, lambda span: types.int64(span))
typing_rule(operator.setitem, lambda span, index, item: types.none(span, types.int64, span.item))
typing_rule(
    operator.getitem,
    lambda span, index: (
        span(span, types.slice2_type) if isinstance(index, types.SliceType) else span.item(span, types.int64)
    ),
)


def check(context: Any, builder: ir.IRBuilder, failed: ir.Value) -> None:
    with cgutils.if_unlikely(builder, failed):
        context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))


def item_pointer(context: Any, builder: ir.IRBuilder, span: ir.Value, index: ir.Value) -> ir.Value:
    if numba.config.BOUNDSCHECK:
        check(context, builder, builder.icmp_unsigned(">=", index, builder.extract_value(span, 1)))
    return builder.gep(builder.extract_value(span, 0), [index], inbounds=True)


def tag(access: ir.Instruction, span: Span) -> ir.Instruction:
    """Tell LLVM that the access cannot touch an array of another dtype."""
    module, zero = access.module, ir.IntType(64)(0)
    dtype = module.add_metadata([str(span.dtype), module.add_metadata(["span"]), zero])
    access.set_metadata("tbaa", module.add_metadata([dtype, dtype, zero]))
    return access


@lower_builtin(len, Span)
def length(context: Any, builder: ir.IRBuilder, call: Any, arguments: list[ir.Value]) -> ir.Value:
    return builder.extract_value(arguments[0], 1)


@lower_builtin(operator.getitem, Span, types.int64)
def load(context: Any, builder: ir.IRBuilder, call: Any, arguments: list[ir.Value]) -> ir.Value:
    span = call.args[0]
    item = tag(builder.load(item_pointer(context, builder, *arguments)), span)
    return context.cast(builder, item, span.dtype, span.item)


@lower_builtin(operator.setitem, Span, types.int64, types.Number)
def store(context: Any, builder: ir.IRBuilder, call: Any, arguments: list[ir.Value]) -> ir.Value:
    span = call.args[0]
    item = context.cast(builder, arguments[2], span.item, span.dtype)
    tag(builder.store(item, item_pointer(context, builder, *arguments[:2])), span)
    return context.get_dummy_value()


@lower_builtin(operator.getitem, Span, types.SliceType)
def view(context: Any, builder: ir.IRBuilder, call: Any, arguments: list[ir.Value]) -> ir.Value:
    whole, (start, stop) = arguments[0], (builder.extract_value(arguments[1], k) for k in range(2))
    size = builder.extract_value(whole, 1)
    stop = builder.select(builder.icmp_signed("<", stop, size), stop, size)
    if numba.config.BOUNDSCHECK:
        check(context, builder, builder.icmp_unsigned(">", start, size))
    part = builder.insert_value(whole, builder.gep(builder.extract_value(whole, 0), [start]), 0)
    return builder.insert_value(part, builder.sub(stop, start), 1)


@lower_builtin("getiter", Span)
def iterate(context: Any, builder: ir.IRBuilder, call: Any, arguments: list[ir.Value]) -> ir.Value:
    index = cgutils.alloca_once_value(builder, ir.IntType(64)(0))
    return cgutils.make_anonymous_struct(builder, [arguments[0], index])


@lower_builtin("iternext", Cursor)
@iternext_impl(RefType.UNTRACKED)
def next_item(context: Any, builder: ir.IRBuilder, call: Any, arguments: list[ir.Value], result: Any) -> None:
    span, (items, pointer) = call.args[0].span, cgutils.unpack_tuple(builder, arguments[0], 2)
    index = builder.load(pointer)
    more = builder.icmp_signed("<", index, builder.extract_value(items, 1))
    result.set_valid(more)
    with builder.if_then(more):
        result.yield_(load(context, builder, span.item(span, types.int64), [items, index]))
        builder.store(builder.add(index, index.type(1), flags=["nsw"]), pointer)
