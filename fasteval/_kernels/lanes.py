"""Fixed-width vectors for kernels, with one lane for each resample.

A `Lanes` value is an LLVM vector, so arithmetic on it stays in SIMD registers on any processor
and never depends on the loop vectorizer. Operators work lane by lane, and a scalar operand is
spread over the lanes. The functions here can only be called from kernels.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 64  # one cache line of byte counts

_INT32 = ir.IntType(32)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"Lanes({element}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, given, lanes.element)
    first = builder.insert_element(empty, scalar, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT32, lanes.width)(None))


def _define(function: Any, on_floats: str | None, on_integers: str | None) -> None:
    """Lower a binary operator to an IR builder method, or to a comparison given by its symbol."""
    compares = not str(on_floats or on_integers).isalnum() and on_integers not in ("and_", "or_")

    @type_callable(function)
    def typer(_: Any) -> Callable[[Any, Any], Any]:
        def result(left: Any, right: Any) -> Any:
            if isinstance(left, Lanes) and (left == right or isinstance(right, types.Number)):
                return Lanes(types.boolean, left.width) if compares else left
            return None

        return result

    @lower_builtin(function, Lanes, Lanes)
    @lower_builtin(function, Lanes, types.Number)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = signature.args[0]
        left, right = values[0], _spread(context, builder, values[1], signature.args[1], lanes)
        is_float = isinstance(lanes.element, types.Float)
        if compares:
            compare = builder.fcmp_ordered if is_float else builder.icmp_signed
            return compare(on_floats, left, right)
        return getattr(builder, str(on_floats if is_float else on_integers))(left, right)


for _operator, _floats, _integers in [
    (operator.add, "fadd", "add"),
    (operator.iadd, "fadd", "add"),
    (operator.sub, "fsub", "sub"),
    (operator.mul, "fmul", "mul"),
    (operator.truediv, "fdiv", None),
    (operator.xor, None, "xor"),
    (operator.rshift, None, "lshr"),
    (operator.and_, None, "and_"),
    (operator.gt, ">", ">"),
    (operator.ge, ">=", ">="),
    (operator.lt, "<", "<"),
    (operator.le, "<=", "<="),
]:
    _define(_operator, _floats, _integers)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, lanes: Lanes) -> Any:
    """A pointer to the lanes that start at a flat offset into a contiguous array."""
    fields = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (offset, builder.add(offset, offset.type(lanes.width - 1))):
            cgutils.do_boundscheck(context, builder, index, fields.nitems)
    pointer = builder.gep(fields.data, [offset])
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


@intrinsic
def filled(_: Any, value: Any, like: Any) -> Any:
    """`value` in each lane. The width is that of `like`: lanes, any array (64), or None (1)."""
    width = like.width if isinstance(like, Lanes) else 1 if like == types.none else LANES
    lanes = Lanes(value, width)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], value, lanes)

    return lanes(value, like), generate


@intrinsic
def load(_: Any, array: Any, offset: Any, like: Any) -> Any:
    """Read as many elements as `like` has lanes, starting at a flat offset."""
    lanes = Lanes(array.dtype, like.width)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], lanes), align=1)

    return lanes(array, types.intp, like), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write the lanes at a flat offset."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], lanes)
        builder.store(values[2], address, align=1)

    matches = array.mutable and array.dtype == lanes.element
    return (types.void(array, types.intp, lanes), generate) if matches else None


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for a cache line ahead of use. Any offset is safe, since nothing is read."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, types.intp), generate


@intrinsic
def convert(_: Any, lanes: Any, kind: Any) -> Any:
    """Lanes of non-negative integers, or of booleans, as another NumPy scalar type."""
    converted = Lanes(kind.instance_type, lanes.width)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target = context.get_value_type(converted)
        if isinstance(converted.element, types.Float):
            return builder.uitofp(values[0], target)
        widens = values[0].type.element.width < target.element.width
        return (builder.zext if widens else builder.trunc)(values[0], target)

    return converted(lanes, kind), generate


@intrinsic
def reinterpret(_: Any, lanes: Any, kind: Any) -> Any:
    """The same bits as lanes of another integer type."""
    element = kind.instance_type
    recut = Lanes(element, lanes.width * lanes.element.bitwidth // element.bitwidth)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(recut))

    return recut(lanes, kind), generate


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    lanes = chosen if isinstance(chosen, Lanes) else otherwise

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _spread(context, builder, values[1], chosen, lanes)
        second = _spread(context, builder, values[2], otherwise, lanes)
        return builder.select(values[0], first, second)

    return lanes(mask, chosen, otherwise), generate


@intrinsic
def saturating_add(_: Any, left: Any, right: Any) -> Any:
    """Add lanes of unsigned integers. A sum that does not fit becomes the highest that does."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type] * 2)
        name = f"llvm.uadd.sat.v{left.width}i{left.element.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return (left(left, right), generate) if left == right else None


@intrinsic
def summed(_: Any, lanes: Any) -> Any:
    """The sum of lanes of floats, added in pairs."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total, width = values[0], lanes.width
        while width := width // 2:
            orders = (ir.VectorType(_INT32, width)(list(range(i, i + width))) for i in (0, width))
            total = builder.fadd(*(builder.shuffle_vector(total, total, own) for own in orders))
        return builder.extract_element(total, _INT32(0))

    return lanes.element(lanes), generate


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(mask.width)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], bits), bits(0))

    return types.boolean(mask), generate


@intrinsic
def next_lane(_: Any, mask: Any, first: Any) -> Any:
    """The lowest lane from `first` up that is set in a mask of 64, or 64 if there is none."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.IntType(2 * LANES)  # Its upper half stops the search.
        bits = builder.zext(builder.bitcast(values[0], ir.IntType(LANES)), wide)
        rest = builder.lshr(builder.or_(bits, wide(1 << LANES)), builder.zext(values[1], wide))
        gap = builder.trunc(builder.cttz(rest, cgutils.true_bit), values[1].type)
        return builder.add(values[1], gap)

    return types.intp(mask, types.intp), generate


def _has_permutes(context: Any) -> bool:
    return "+avx512bw" in context.codegen().magic_tuple()[2].split(",")


@intrinsic
def can_look_up(_: Any) -> Any:
    """Whether the processor has the instruction that `look_up` needs. It is a constant."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(types.boolean, _has_permutes(context))

    return types.boolean(), generate


@intrinsic
def look_up(_: Any, table: Any, places: Any) -> Any:
    """`table[places]` for 64 lanes of 16 bits. Call it only under `if can_look_up()`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def pick(first: Any, second: Any, lanes: range) -> Any:
            order = ir.VectorType(_INT32, len(lanes))(list(lanes))
            return builder.shuffle_vector(first, second, order)

        if not _has_permutes(context):  # The branch that holds this call is never taken.
            return context.get_constant_undef(table)
        low, high, *halves = (pick(v, v, range(i, i + 32)) for v in values for i in (0, 32))
        kind, name = ir.FunctionType(low.type, [low.type] * 3), "llvm.x86.avx512.vpermi2var.hi.512"
        permute = cgutils.get_or_insert_function(builder.module, kind, name)
        first, second = (builder.call(permute, [low, half, high]) for half in halves)
        return pick(first, second, range(LANES))

    matches = table == places == Lanes(types.int16, LANES)
    return (table(table, places), generate) if matches else None
