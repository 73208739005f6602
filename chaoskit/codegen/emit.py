"""Turns a listing of operations into the body of a Numba function.

A listing is a sequence of passes, each one loop over the lanes. A pass is its vector width, its
operations, and the operations to repeat for each tangent vector. An operation is
``(slot, op, *operands)``. Numba would take a minute to type a long system as Python statements,
and might not vectorise it; as vector instructions it compiles at once and always is.
"""

from collections.abc import Sequence
from typing import Any

from numba import types
from numba.extending import intrinsic

from chaoskit.codegen.vector_ir import DOUBLE, INT64, VectorMaths
from chaoskit.engine.numba_internals import for_range, has_fma, stack_array

# The arguments of every kernel, followed by the number of tangent vectors. Each points
# at rows of `lanes` doubles.
ARRAYS = ("state", "time", "inputs", "rates", "extra")
SIGNATURE = types.void(*[types.CPointer(types.float64)] * len(ARRAYS), types.int64)


def kernel_body(lanes: int, tangent_rows: int, spare_rows: int, passes: Sequence[Any]) -> Any:
    """The Numba intrinsic that carries out `passes`."""

    def generate(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> Any:
        arrays = dict(zip(ARRAYS, args, strict=False))
        arrays["spare"] = stack_array(builder, DOUBLE, size=max(1, spare_rows) * lanes)
        arrays["spare"].align = 64

        def carry_out(operations: Sequence[Any], offset: Any) -> None:
            for slot, op, *operands in operations:
                if op in ("load", "store"):
                    place = builder.add(offset, INT64(operands[1] * lanes))
                    address = builder.gep(arrays[operands[0]], [place])
                    address = builder.bitcast(address, maths.type.as_pointer())
                    if op == "load":
                        values[slot] = builder.load(address, align=8)
                    else:
                        builder.store(values[slot], address, align=8)
                elif op == "number":
                    values[slot] = maths.number(float.fromhex(operands[0]))
                else:
                    values[slot] = maths.apply(op, *(values[operand] for operand in operands))

        for width, once, for_each_tangent in passes:
            maths = VectorMaths(builder, width, has_fma(context))
            values: dict[int, Any] = {}
            with for_range(builder, INT64(lanes // width)) as group:
                first_lane = builder.mul(group.index, INT64(width))
                carry_out(once, first_lane)
                with for_range(builder, args[-1]) as tangent:
                    shift = builder.mul(tangent.index, INT64(tangent_rows * lanes))
                    carry_out(for_each_tangent, builder.add(first_lane, shift))
        return context.get_dummy_value()

    @intrinsic
    def body(
        typing: Any, state: Any, time: Any, inputs: Any, rates: Any, extra: Any, tangents: Any
    ) -> Any:
        return SIGNATURE, generate

    return body
