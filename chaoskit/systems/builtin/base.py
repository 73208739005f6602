"""What the built-in systems share: showcases, and derivations kept so SymPy need not load."""

import functools
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from chaoskit import cache
from chaoskit.systems.model import Model
from chaoskit.systems.system import System


@dataclass(frozen=True)
class Showcase:
    """What is worth seeing of a system when the user has chosen nothing."""

    start: Mapping[str, float]
    plane: Mapping[str, tuple[float, float]]  # the two axes of its map
    t_max: float = 100.0  # of its flip map, s
    section: str | None = None  # None for a driven system, which has a period instead
    period: str | None = None


class BuiltIn(System):
    """A system that comes with the package. A subclass writes its physics in `define`."""

    showcase: ClassVar[Showcase]
    shape: tuple[int, ...] = ()  # the arguments of `define`, such as a chain's length

    def __init__(self, **params: float) -> None:
        super().__init__(_derived(type(self).__name__, self.define, self.shape), params)

    @staticmethod
    def define(*shape: Any) -> System:
        raise NotImplementedError


@functools.cache
def _derived(name: str, define: Callable[..., System], shape: tuple[int, ...]) -> Model:
    file = "-".join([name, *map(str, shape)]) + ".json"
    with suppress(OSError, ValueError):
        return Model.from_json((cache.folder() / file).read_text())
    model = define(*shape).model
    cache.store(file, model.to_json())
    return model
