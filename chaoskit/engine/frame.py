"""Everything that a running batch knows, in one record that compiled code reads by name.

Compiled functions take the record's address and nothing else. Numba compiles that many times
faster than a tuple of arrays, and the batch can be left and resumed between any two steps.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any, get_type_hints

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
)

from chaoskit.engine.codes import AUDIT
from chaoskit.engine.simd import INT64, LaneType, RowsType, RowType, helper

GROUP = 8  # lanes

Row = Annotated[Any, RowType]
Rows = Annotated[Any, RowsType]
Floats = Annotated[Any, types.CPointer(types.float64)]
Ints = Annotated[Any, types.CPointer(types.int64)]
Int = Annotated[int, types.int64]
Float = Annotated[float, types.float64]
Function = Int  # an address, or 0


class Frame:
    """The fields of the record. Numbers never change during a run; what arrays hold does."""

    lanes: int  # these two are known when compiling
    groups: int

    # The system. Tangent vectors follow the `base` rows, `dimension` rows each.
    stage: Function
    arrive: Function
    rows: Int
    base: Int
    tangents: Int
    dimension: Int
    measures: Int
    constant_count: Int
    fed: Ints  # the rows that `stage` reads
    fed_count: Int
    timed: Int  # whether `stage` reads the time

    # The method, as sums of weight × slope: see `tableau.Tableau.packed`.
    step: Function
    interpolate: Function
    stages: Int
    dense_stages: Int
    degree: Int
    binomials: Floats  # of `degree`
    nodes: Floats
    first_term: Ints
    term_slope: Ints
    term_weight: Floats
    adaptive: Int
    log_tol: Float  # log₂
    first_step: Float
    longest_step: Float
    error_weight: Floats  # for each row; 0 leaves it out
    error_cap: Floats  # for each base row, the size beyond which its tolerance stops growing
    step_budget: Float
    least_pace: Float  # the time to gain within each budget; infinite makes the budget a cap

    # Observers, called before and after each step is committed. Each list ends with 0.
    before_commit: Ints
    after_commit: Ints

    # The lanes, at the beginning of the step.
    owner: Ints  # the start in each lane
    live: Row
    t: Row
    t_residue: Row  # what rounding has dropped from t
    t_end: Row
    y: Rows
    slopes: Rows  # `rows` rows for each stage
    now: Rows  # the measures
    constants: Rows
    memory: Rows  # what observers keep for a start
    memory_count: Int
    first_balance: Row
    worst_balance: Row
    energy_scale: Row
    least_gap: Row
    loaded_at: Row  # the round in which the start was loaded
    next_audit: Row  # a round
    audited_at: Row
    ending: Ints  # RUNNING, or the status that `end_lane` gave

    # The step being tried.
    h: Row
    proposal: Row
    limit: Row
    last_error: Row
    accepted: Row
    t_stage: Row
    t_next: Row
    trial: Rows
    y_next: Rows
    estimates: Rows  # two sums for each row
    ahead: Rows  # the measures
    curve: Rows  # the interpolant's Bernstein points: `degree` + 1 rows for each base row
    curve_ready: Ints
    scratch: Floats

    # The starts, each with its run of values in every array.
    starts: Int
    queue: Ints  # see `codes.LOADED`
    initial: Floats  # t0, t_end, the energy scale, the rows, the constants, the memory
    final: Floats  # t, attempts, energy drift, least gap, the rows
    status: Ints

    # Samples of the state, or checkpoints of the tangent totals. Memory row 0 is the next time.
    times: Floats
    time_count: Int
    taken: Ints
    samples: Floats

    # Crossings. Each watcher has three rows of memory: its lower and upper level, and the level
    # that it started on, until it has left it (then NaN).
    watchers: Int
    watcher_row: Ints
    watcher_memory: Int
    level_spacing: Float  # 0 for a single level
    direction: Int
    count_after: Float
    stop_at_crossing: Int
    crossing_room: Int
    crossing_count: Ints
    crossings: Floats  # time, watcher, the base rows

    # Impacts.
    contacts: Function
    saltation: Function
    gaps: Int
    gap_row: Ints
    coordinates: Int
    work_row: Int  # or -1
    loss_row: Int
    terms: Rows
    term_row: Ints
    choice: Rows
    touching: Ints
    caveats: Ints
    impact_room: Int
    impact_count: Ints
    impacts: Floats  # time, then each gap's impulse (NaN where it did not touch)

    # Tangents.
    orthogonal: Int
    totals: Int  # how many, from memory row 1 on
    earlier: Rows  # the totals before the step
    t_origin: Float
    triangle: Rows  # R of this step's QR
    review: Ints  # for each checkpoint, where its block edges are in `edges`, or -1
    edges: Ints
    target_error: Float


_HINTS = {n: h for n, h in get_type_hints(Frame, include_extras=True).items() if h is not int}
FIELDS = {name: (slot, hint.__metadata__[0]) for slot, (name, hint) in enumerate(_HINTS.items())}


def pack(values: dict[str, Any]) -> np.ndarray:
    """The record for `values`, whose arrays must outlive it. What is not given is 0."""
    record = np.zeros(len(FIELDS), np.int64)
    for name, value in values.items():
        slot, kind = FIELDS[name]
        if kind is types.float64:
            record.view(np.float64)[slot] = value
        elif kind is types.int64:
            record[slot] = value
        else:
            element = np.int64 if kind == types.CPointer(types.int64) else np.float64
            if value.dtype != element or not value.flags.c_contiguous:
                raise TypeError(f"{name} must be a contiguous array of {element.__name__}")
            record[slot] = value.ctypes.data
    return record


class FrameType(LaneType): ...


class GroupType(FrameType):
    """The frame as a few of its lanes see it."""


@register_model(FrameType)
class _FrameModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: FrameType) -> None:
        super().__init__(manager, kind, INT64.as_pointer())


@register_model(GroupType)
class _GroupModel(models.StructModel):
    def __init__(self, manager: Any, kind: GroupType) -> None:
        super().__init__(manager, kind, [("record", FrameType(kind.stride)), ("lane", types.int64)])


def _field_type(frame: FrameType, name: str) -> Any:
    if name in ("lanes", "groups"):
        return types.int64
    kind = FIELDS[name][1]
    return kind(frame.lanes, frame.stride) if isinstance(kind, type) else kind


@infer_getattr
class _Fields(AttributeTemplate):
    key = FrameType

    def generic_resolve(self, frame: FrameType, name: str) -> Any:
        return _field_type(frame, name)


@infer_getattr
class _GroupFields(_Fields):
    key = GroupType


@lower_getattr_generic(FrameType)
def _read(context: Any, builder: Any, frame: FrameType, record: Any, name: str) -> Any:
    if name in ("lanes", "groups"):
        return INT64(frame.lanes if name == "lanes" else math.ceil(frame.lanes / GROUP))
    lane, kind = INT64(0), _field_type(frame, name)
    if isinstance(frame, GroupType):
        record, lane = cgutils.unpack_tuple(builder, record, 2)
    place = builder.gep(record, [INT64(FIELDS[name][0])])
    value = builder.load(builder.bitcast(place, context.get_value_type(kind).as_pointer()))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return builder.gep(value, [lane]) if isinstance(kind, LaneType) else value


@intrinsic
def _group(typing: Any, frame: Any, index: Any) -> Any:
    kind = GroupType(min(GROUP, frame.lanes), frame.lanes)

    def generate(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> Any:
        return cgutils.make_anonymous_struct(builder, [args[0], builder.mul(args[1], INT64(GROUP))])

    return kind(frame, types.int64), generate


# group(frame, i): a value across all lanes fills half of the registers, so longer calculations
# go through the `frame.groups` one at a time.
group: Any = _group


@intrinsic
def _call(typing: Any, address: Any, args: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        operands = [builder.extract_value(values[1], i) for i in range(len(args))]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), operands)
        return context.get_dummy_value()

    return types.none(address, args), generate


call: Any = _call  # call(address, (arguments...)): a compiled function that returns nothing


@helper
def end_lane(f: Frame, lane: int, status: int) -> None:
    """Have a lane's start end with this step."""
    f.ending[lane], f.queue[AUDIT] = status, 0
