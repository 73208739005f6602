"""What an analysis hands to the sweep runner: a question to put to each chunk, and its outputs."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr

from chaoskit.engine.batch import Keeper
from chaoskit.engine.codes import Caveat, Status
from chaoskit.sweep.flight import Chunk
from chaoskit.sweep.settings import Physics, Settings
from chaoskit.sweep.space import Space, digests
from chaoskit.systems.builtin import BuiltIn
from chaoskit.systems.model import Model
from chaoskit.systems.system import System
from chaoskit.version import FORMAT, __version__

Arrays = dict[str, np.ndarray]

MADE_BY = "built_in_system"  # each variable has this attribute, so that it too leads to its system


@dataclass(frozen=True)
class Output:
    """A result variable. `sizes` are its dimensions beyond those of the starts."""

    long_name: str
    units: str = "1"
    sizes: Mapping[str, int] = field(default_factory=dict)
    dtype: Any = np.float64
    more_attrs: Mapping[str, Any] = field(default_factory=dict)

    @property
    def blank(self) -> Any:
        """The value of a start that failed or has not been computed."""
        return {"f": np.nan, "i": -1, "b": False}[np.dtype(self.dtype).kind]

    @property
    def attrs(self) -> dict[str, Any]:
        return {"long_name": self.long_name, "units": self.units, **self.more_attrs}

    def blanks(self, *shape: int) -> np.ndarray:
        return np.full((*shape, *self.sizes.values()), self.blank, self.dtype)


def coded(long_name: str, codes: Any, kind: str = "flag_values") -> Output:
    """An integer output with the CF attributes of an enum."""
    meanings = " ".join(code.name.lower() for code in codes)
    flags = {kind: np.array(list(codes), np.int8), "flag_meanings": meanings}
    return Output(long_name, dtype=np.int8, more_attrs=flags)


@dataclass(frozen=True)
class Task:
    """The part of a job that travels to workers."""

    model: Model
    physics: Physics
    question: Callable[[Chunk], Arrays]  # sees only valid starts; gives `status` too
    outputs: Mapping[str, Output]

    def __call__(
        self,
        given: Arrays,
        extras: Arrays,
        size: int,
        report: Callable[[float], None],
        keepers: Iterator[Keeper] | None = None,
    ) -> Arrays:
        """Every output for some starts. One that failed is blank, so it cannot pass for good."""
        physics = self.physics
        chunk = Chunk(
            self.model,
            given,
            size,
            physics.t0,
            physics.t_max,
            physics.stepping,
            report,
            extras,
            size,
            keepers,
        )
        valid = chunk.valid()
        with np.errstate(all="ignore"):
            answer = (
                self.question(chunk if valid.all() else chunk.take(valid)) if valid.any() else {}
            )
        arrays = {name: output.blanks(size) for name, output in self.outputs.items()}
        status = arrays["status"]
        status[:] = Status.INVALID
        if answer:
            good = answer["status"] == Status.OK
            drifted = good & ~(answer["energy_drift"] <= physics.max_drift)
            for name, array in arrays.items():
                array[np.flatnonzero(valid)[good]] = (
                    answer[name] if good.all() else answer[name][good]
                )
            status[valid] = np.where(drifted, Status.DRIFTED, answer["status"])
        return arrays


@dataclass
class Job:
    """One call of an analysis, checked and ready to run."""

    analysis: str
    system: System
    space: Space
    settings: Settings
    question: Callable[[Chunk], Arrays]
    outputs: dict[str, Output]
    arguments: Mapping[str, Any]  # the analysis's own, as JSON, enough to repeat the call
    coords: Mapping[str, xr.Variable] = field(default_factory=dict)  # of its own dimensions
    extras: Mapping[str, xr.Variable] = field(default_factory=dict)  # inputs beside the starts
    workspace: int = 0  # bytes for each start while it is computed, beyond its outputs
    runs: int = 1  # trajectories for each start
    mirror_symmetric: bool = False  # a mirrored start has the same outputs
    # Things to warn of: a message, and which starts it concerns given a slab of the result.
    concerns: dict[str, Callable[[xr.Dataset], Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        model = self.system.model
        if model.energy is not None:
            self.outputs["energy_drift"] = Output("largest relative energy error")
        if model.gaps:
            self.outputs["caveats"] = coded("caveats of the impacts", Caveat, "flag_masks")
        self.outputs["status"] = coded("status", Status)  # last: it is also stored last
        if isinstance(self.system, BuiltIn):
            maker = {MADE_BY: " ".join([model.name, *map(str, self.system.shape)])}
            for name, output in self.outputs.items():
                self.outputs[name] = replace(output, more_attrs={**output.more_attrs, **maker})

    @property
    def task(self) -> Task:
        return Task(self.system.model, self.settings.physics, self.question, self.outputs)

    @property
    def bytes_per_start(self) -> int:
        outputs = self.outputs.values()
        return sum(np.dtype(o.dtype).itemsize * math.prod(o.sizes.values()) for o in outputs)

    def frame(self) -> xr.Dataset:
        """The result without its data: coordinates and attributes."""
        coords = self.space.coordinates()
        attrs = provenance(
            self.analysis, self.system, self.settings.physics, self.arguments, coords
        )
        attrs["start_sizes"] = json.dumps(self.space.sizes)
        return xr.Dataset(coords=coords | dict(self.coords), attrs=attrs)

    def result(self, frame: xr.Dataset, arrays: Mapping[str, Any]) -> xr.Dataset:
        variables = {
            name: xr.Variable((*self.space.dims, *output.sizes), arrays[name], output.attrs)
            for name, output in self.outputs.items()
        }
        return frame.assign(variables)


def provenance(
    analysis: str,
    system: System,
    physics: Physics,
    arguments: Mapping[str, Any],
    starts: Mapping[str, xr.Variable],
) -> dict[str, Any]:
    """The attributes that say how a result was made, in types that NetCDF accepts."""
    model = system.model
    described = {
        "built_in": isinstance(system, BuiltIn),
        "shape": list(getattr(system, "shape", ())),
        "source": system.source,
        "coordinates": model.coordinates,
        "velocities": model.velocities,
        "momenta": model.momenta,
        "angles": model.angles,
        "defaults": {
            name: value for name, value in system.params.items() if name not in system.given
        },
        "drawing": model.drawing,
    }
    return {
        "analysis": analysis,
        "system": model.name,
        "system_description": json.dumps(described),
        "system_fingerprint": model.fingerprint,
        **physics.attributes(),
        "arguments": json.dumps(
            {k: v for k, v in arguments.items() if v is not None}, default=_plain
        ),
        "starts": json.dumps(digests(starts)),
        "chaoskit_version": __version__,
        "chaoskit_format": FORMAT,
    }


def _plain(value: Any) -> Any:
    return np.asarray(value).tolist()
