"""A SIMD vector type for numba, with which compiled loops control what stays in registers.

A vector is two registers wide. LLVM lowers it to the instructions of the host, so the same loops
run on AVX-512, AVX2 and NEON. Vectors support + - * / with each other and with scalars.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_CPU_FEATURES = config.CPU_FEATURES
if _CPU_FEATURES is None:
    _CPU_FEATURES = binding.get_host_cpu_features().flatten()
VECTOR_BYTES = 128 if "+avx512f" in _CPU_FEATURES else 64

# By bit width: polynomial degree, smallest exponent with a nonzero result, mantissa bits, bias.
_EXP2_PARAMETERS = {32: (5, -60.0, 23, 127), 64: (9, -500.0, 52, 1023)}
_ARITHMETIC_OPCODES = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}


class SimdVector(types.Type):
    """The numba type of VECTOR_BYTES of floats."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        self.lane_count = VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(SimdVector)
class _VectorModel(models.PrimitiveModel):
    """Represents a SimdVector as an LLVM vector."""

    def __init__(self, manager: Any, vector_type: SimdVector) -> None:
        element_type = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element_type, vector_type.lane_count))


def _emit_broadcast(
    context: Any, builder: Any, value: Any, value_type: Any, vector_type: SimdVector
) -> Any:
    """Copy a scalar `value` into every lane. A vector is returned unchanged."""
    if isinstance(value_type, SimdVector):
        return value
    undefined = ir.Constant(context.get_value_type(vector_type), ir.Undefined)
    scalar = context.cast(builder, value, value_type, vector_type.dtype)
    first_lane = builder.insert_element(undefined, scalar, ir.IntType(32)(0))
    zero_mask = ir.VectorType(ir.IntType(32), vector_type.lane_count)(None)
    return builder.shuffle_vector(first_lane, undefined, zero_mask)


def _call_llvm(builder: Any, name: str, return_type: Any, *values: Any, **flags: Any) -> Any:
    """Call the LLVM intrinsic `name`, overloaded on the vector type of the last of `values`."""
    vector_type = values[-1].type
    suffix = f"v{vector_type.count}{vector_type.element.intrinsic_name}"
    signature = ir.FunctionType(return_type, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values, **flags)


def _register_elementwise(target: Any, emit: Callable[..., Any], arity: int) -> Any:
    """Overload the callable `target` for vectors. Scalar arguments are broadcast."""

    def infer_type(*argument_types: Any) -> SimdVector | None:
        return next((item for item in argument_types if isinstance(item, SimdVector)), None)

    def emit_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            _emit_broadcast(context, builder, value, value_type, signature.return_type)
            for value, value_type in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    typers = {
        1: lambda a: infer_type(a),
        2: lambda a, b: infer_type(a, b),
        4: lambda a, b, c, d: infer_type(a, b, c, d),
    }
    type_callable(target)(lambda _: typers[arity])
    for index in range(arity):  # the position of the first vector argument
        argument_types = [types.Number] * index + [SimdVector] + [types.Any] * (arity - index - 1)
        lower_builtin(target, *argument_types)(emit_call)
    return target


def _define_operation(emit: Callable[..., Any]) -> Any:
    """Turn `emit(builder, *operands)` into a function of the operands for compiled code."""
    return _register_elementwise(lambda: None, emit, emit.__code__.co_argcount - 1)


def _register_arithmetic(name: str, opcode: str) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, opcode)(a, b, flags=["contract"])  # allows fused multiply-add

    _register_elementwise(getattr(operator, name), emit, 2)
    _register_elementwise(getattr(operator, "i" + name), emit, 2)


for _name, _opcode in _ARITHMETIC_OPCODES.items():
    _register_arithmetic(_name, _opcode)


@_define_operation
def select_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where `a` < `b`, and `otherwise` elsewhere, including for NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@_define_operation
def minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_define_operation
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


absolute = _define_operation(lambda builder, a: _call_llvm(builder, "fabs", a.type, a))
sqrt = _define_operation(lambda builder, a: _call_llvm(builder, "sqrt", a.type, a))
log = _define_operation(lambda builder, a: _call_llvm(builder, "log", a.type, a))


@_define_operation
def exp2(builder: Any, exponent: Any) -> Any:
    """Return 2**`exponent` for exponents below 120, and 0 where the result is negligible.

    The relative error is 2e-14 in double precision and 1e-7 in single precision.
    """
    float_type = exponent.type
    bit_width = VECTOR_BYTES * 8 // float_type.count
    degree, min_exponent, mantissa_bits, bias = _EXP2_PARAMETERS[bit_width]
    integer_type = ir.VectorType(ir.IntType(bit_width), float_type.count)
    # Adding this constant leaves the rounded, biased exponent in the low bits of the sum.
    rounding_constant = float_type(1.5 * 2.0**mantissa_bits + bias)
    shifted = builder.fadd(exponent, rounding_constant)
    fraction = builder.fsub(exponent, builder.fsub(shifted, rounding_constant))
    series = np.polynomial.Chebyshev.interpolate(np.exp2, degree, domain=[-0.5, 0.5])
    coefficients = [1.0, *series.convert(kind=np.polynomial.Polynomial).coef[1:].tolist()]
    value = float_type(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):  # Horner's method
        value = _call_llvm(builder, "fmuladd", float_type, value, fraction, float_type(coefficient))
    scale = builder.shl(builder.bitcast(shifted, integer_type), integer_type(mantissa_bits))
    value = builder.fmul(value, builder.bitcast(scale, float_type))
    is_significant = builder.fcmp_unordered(">", exponent, float_type(min_exponent))
    return builder.select(is_significant, value, float_type(0.0))


@intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = values[0].type.element
        return _call_llvm(
            builder, "vector.reduce.fadd", element, element(0), *values, fastmath=("reassoc", "nsz")
        )

    return vector.dtype(vector), emit


def _emit_address(context: Any, builder: Any, signature: Any, values: Any, item_type: Any) -> Any:
    """Return a pointer to item values[1] of the array values[0], viewed as `item_type`."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    start = builder.bitcast(data, context.get_value_type(item_type).as_pointer())
    return builder.gep(start, [values[1]], inbounds=True)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return vector number `index` of the contiguous `array`. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _emit_address(context, builder, signature, values, signature.return_type)
        return builder.load(address, align=4)

    return SimdVector(array.dtype)(array, types.intp), emit


@intrinsic
def load_bytes(_: Any, array: Any, index: Any) -> Any:
    """Like `load` for a uint8 `array`; each byte is converted to float32."""
    vector_type = SimdVector(types.float32)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        packed_type = ir.VectorType(ir.IntType(8), vector_type.lane_count)
        start = builder.bitcast(data, packed_type.as_pointer())
        packed = builder.load(builder.gep(start, [values[1]], inbounds=True), align=1)
        return builder.uitofp(packed, context.get_value_type(vector_type))

    return vector_type(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Set vector number `index` of the contiguous `array` to `value`, a vector or a scalar."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector_type = SimdVector(array.dtype)
        address = _emit_address(context, builder, signature, values, vector_type)
        vector = _emit_broadcast(context, builder, values[2], value, vector_type)
        builder.store(vector, address, align=4)

    return types.void(array, types.intp, value), emit


@intrinsic
def splat(_: Any, array: Any, index: Any) -> Any:
    """Return a vector with the scalar at flat `index` of the contiguous `array` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        scalar = builder.load(_emit_address(context, builder, signature, values, array.dtype))
        return _emit_broadcast(context, builder, scalar, array.dtype, signature.return_type)

    return SimdVector(array.dtype)(array, types.intp), emit


@intrinsic
def fill_vector(_: Any, array: Any, value: Any) -> Any:
    """Return a vector with the dtype of `array` and the scalar `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _emit_broadcast(context, builder, values[1], value, signature.return_type)

    return SimdVector(array.dtype)(array, types.float64), emit
