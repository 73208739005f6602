"""Everything that chaoskit takes from outside Numba's public API, in one place.

If a new Numba breaks the build of the engine, look here first.
"""

from collections.abc import Callable
from typing import Any

from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr

declare_function = cgutils.get_or_insert_function
for_range = cgutils.for_range
make_struct = cgutils.make_anonymous_struct
stack_array = cgutils.alloca_once
unpack = cgutils.unpack_tuple


def slice_start(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return context.make_helper(builder, kind, value).start


def _features() -> list[str]:
    return cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def has_fma() -> bool:
    """Whether the processor that is compiled for can fuse a multiply and an add."""
    return "+fma" in _features()


def register_width() -> int:
    """How many doubles its vector registers hold; fewer than 4 are treated as 4."""
    return 8 if "+avx512f" in _features() else 4


def type_attributes(kind: type, type_of: Callable[[Any, str], Any]) -> None:
    """Let `type_of(instance of kind, name)` give the type of every attribute."""

    @infer_getattr
    class Attributes(AttributeTemplate):
        key = kind

        def generic_resolve(self, holder: Any, name: str) -> Any:
            return type_of(holder, name)
