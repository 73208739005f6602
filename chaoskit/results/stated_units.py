"""Telling the units that a system states from those that were filled in for it.

A stored result says "s" for any flow's time and "J" for any energy, and programs rely on that.
What a person reads has only the units that follow from the system's own.
"""

import functools
import re
from collections.abc import Mapping

import xarray as xr

from chaoskit.results.origin import model_of
from chaoskit.systems.model import Model
from chaoskit.units import everyday

OF_TIME, OF_MECHANICS = {"s", "1/s", "rad/s"}, {"J", "kg m^2/s", "kg m/s", "N s"}
_SECONDS = re.compile(r"\b(?:s|sec|seconds?|Hz|N|J|W)\b")
_OTHER_TIMES = re.compile(r"\b(?:[fpnµμum]s|min|minutes?|h|hr|hours?|days?|[kMG]?yr|years?)\b")
_SYMBOL = re.compile(r"(?:reference_|against_)?(.*?)(?:_0|_offset|_remainder)?")


def stated_units(model: Model) -> dict[str, str]:
    """The unit of each variable and parameter that has a real one."""
    invented = _invented(model)
    pairs = zip(model.coordinates, model.velocities, strict=False)
    bare = {v for q, v in pairs if model.unit(q) == "1" and model.unit(v) == "1/s"}
    declared = _declared(model)
    return {
        name: unit
        for name, unit in model.units.items()
        if unit != "1"
        and name not in bare
        and (unit not in invented or (name in declared and not _is_dimensionless(model)))
    }


def with_stated_units(result: xr.Dataset) -> xr.Dataset:
    """The result with the unit "1" in place of each invented one. No value is read."""
    model = model_of(result)
    invented = {"state/wrt"} | (_invented(model) if model else set())
    stated, symbols = (stated_units(model), set(model.units)) if model else ({}, set())
    result = result.copy()
    for key, variable in result.variables.items():
        name = str(key) if key in symbols else _SYMBOL.sub(r"\1", str(key))
        is_symbol = name in symbols and variable.attrs.get("units") == (model and model.unit(name))
        if name not in stated if is_symbol else variable.attrs.get("units") in invented:
            variable.attrs["units"] = "1"
    return result


def time_unit(result: xr.Dataset) -> str:
    """The unit of a result's clock: "s", or nothing for a map or a system without units."""
    model = model_of(result)
    return "" if model and "s" in _invented(model) else "s"


@functools.lru_cache(maxsize=64)
def other_time_units(model: Model) -> tuple[str, ...]:
    """The units of time that a system states, such as ms, unless it also states seconds."""
    text = " ".join(_declared(model).values())
    return () if _SECONDS.search(text) else tuple(sorted(set(_OTHER_TIMES.findall(text))))


def unit_suffix(array: xr.DataArray) -> str:
    """What follows one of its values in a line of text: a space and the unit, or nothing."""
    units = array.attrs.get("units", "1")
    return "" if units == "1" else f" {units}"


def _declared(model: Model) -> Mapping[str, str]:
    """The units that say something of size or time, and that no default could have given."""
    usual = {
        v: f"{model.unit(q)}/s" for q, v in zip(model.coordinates, model.velocities, strict=False)
    }
    usual |= {p: model.unit(p) for p in model.momenta if model.unit(p) in OF_MECHANICS}
    usual["energy"] = "J"
    return {
        name: unit
        for name, unit in model.units.items()
        if unit not in ("1", "rad", "deg", usual.get(name))
    }


def _is_dimensionless(model: Model) -> bool:
    return model.unit("energy") == "1" and set(_declared(model).values()) <= {"rad/s"}


def _invented(model: Model) -> set[str]:
    declared = set() if _is_dimensionless(model) else set(_declared(model).values())
    found = set() if "m" in model.units.values() else {"m"}
    if model.is_map or not declared or other_time_units(model):
        return found | OF_TIME | OF_MECHANICS | {f"{model.unit(q)}/s" for q in model.coordinates}
    is_si = all(unit is None or unit.is_si for unit in map(everyday, declared))
    return found | (set() if is_si else OF_MECHANICS)
