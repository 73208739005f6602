"""Going back from a result to what made it."""

import json
from typing import Any

import xarray as xr

from chaoskit.results.schema import INITIAL, LABELS, MADE_BY, PARAMETER, ROLE
from chaoskit.systems.builtin.catalogue import BUILT_IN
from chaoskit.systems.system import System


def starts_of(result: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """The starts of a result, or of any selection from it, with the parameters that were given.

    Examples
    --------
    >>> import chaoskit as ck
    >>> flips = ck.flip_time(ck.DoublePendulum(), ck.grid(theta1=[2.5, 3.0], m2=2.0), t_max=5)
    >>> cell = flips.isel(theta1_0=1)
    >>> motion = ck.simulate(ck.system_of(cell), ck.starts_of(cell), t_max=5)
    >>> float(motion.theta1_0), float(motion.m2)
    (3.0, 2.0)
    """
    if not isinstance(result, xr.Dataset | xr.DataArray):
        raise TypeError(f"starts_of takes a result, not {type(result).__name__}")
    given = {str(name): c.variable for name, c in result.coords.items() if ROLE in c.attrs}
    if not given and "analysis" not in result.attrs:
        raise ValueError("this is not a chaoskit result: it has no coordinates of starts")
    for name in json.loads(result.attrs.get("starts", "{}")):
        if name not in result.coords and name not in LABELS:
            raise ValueError(f"this selection has lost {name}: select without drop=True")
    # The order of the axes is that of the data; a file does not keep that of the coordinates.
    data = result.get("status", result) if isinstance(result, xr.Dataset) else result
    given = {str(dim): given[str(dim)] for dim in data.dims if dim in given} | dict(
        sorted(given.items())
    )
    names = {name: name[:-2] for name, v in given.items() if v.attrs[ROLE] == INITIAL}
    return xr.Dataset(
        coords={
            names.get(name, name): xr.Variable(
                [names.get(str(d), d) for d in v.dims], v.values, v.attrs
            )
            for name, v in given.items()
        }
    )


def system_of(result: xr.Dataset | xr.DataArray) -> System:
    """The built-in system that made a result, with each parameter that has one value in it."""
    if not isinstance(result, xr.Dataset | xr.DataArray):
        raise TypeError(f"system_of takes a result, not {type(result).__name__}")
    arrays = result.data_vars.values() if isinstance(result, xr.Dataset) else [result]
    name, *shape = next((a.attrs[MADE_BY] for a in arrays if MADE_BY in a.attrs), "?").split()
    if name not in BUILT_IN:
        raise ValueError(
            "this is not a built-in system's result, and a result holds no code: "
            "make the system again from your own definition"
        )
    params = {
        str(key): coordinate.item()
        for key, coordinate in result.coords.items()
        if coordinate.attrs.get(ROLE) == PARAMETER and coordinate.size == 1
    }
    return BUILT_IN[name](*map(int, shape), **params)


def description(result: xr.Dataset) -> dict[str, Any]:
    """What a result says of its system."""
    return json.loads(result.attrs["system_description"])
