"""Recordings from files, DataFrames and Datasets, checked and in the system's units."""

import functools
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from chaoskit.angles import wrapped
from chaoskit.checks import closest, quoted, unknown, warn
from chaoskit.files import ending
from chaoskit.quantities import split_unit, system_unit
from chaoskit.results.schema import RESERVED, ROLE
from chaoskit.results.stated_units import other_time_units
from chaoskit.results.storage import NETCDF, ZARR, load
from chaoskit.starts.forms import numbers
from chaoskit.starts.tables import names
from chaoskit.starts.tables.numbers import read_numbers
from chaoskit.starts.tables.table import open_table
from chaoskit.systems.model import Model
from chaoskit.units import convert

CLOCKS = ("time", "t", "timestamp", "seconds")
BYSTANDERS = {*RESERVED, "failure_time", "failure_cause", "frame", "frames"} - {"time"}
_DATE_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")  # ISO 8601, which has one reading
ROUNDED_CLOCK = 0.1  # of the rows: so many do not share their times by chance


@dataclass(frozen=True)
class Recording:
    """One or several recordings, row after row."""

    seen: list[str]
    time: np.ndarray
    values: np.ndarray  # row, thing seen; NaN where it is missing
    source: np.ndarray  # which recording each row is from
    is_angle: np.ndarray  # for each thing seen

    def take(self, rows: Any) -> "Recording":
        return Recording(
            self.seen, self.time[rows], self.values[rows], self.source[rows], self.is_angle
        )


def read_recordings(model: Model, sources: Any) -> Recording:
    """A path, a DataFrame, a Dataset or a dict of columns; or a list of them."""
    several = list(sources) if isinstance(sources, list | tuple) else [sources]
    if not several:
        raise ValueError("the list of recordings is empty")
    tables = [_read(model, source) for source in several]
    seen = [name for name in _visible(model) if any(name in table for table in tables)]
    blocks = [
        np.column_stack([table.get(name, table["time"] * np.nan) for name in ["time", *seen]])
        for table in tables
    ]
    source = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    rows = np.concatenate(blocks)
    return Recording(seen, rows[:, 0], rows[:, 1:], source, np.isin(seen, model.angles))


def _visible(model: Model) -> list[str]:
    moving = [name for name, node in model.points.items() if node.names & set(model.state)]
    return model.variables + moving


def _read(model: Model, source: Any) -> dict[str, np.ndarray]:
    if isinstance(source, str | os.PathLike):
        if ending(source) not in (*NETCDF, ZARR):
            return _from_file(model, source)
        with load(source) as stored:
            source = stored.load()
    if isinstance(source, xr.DataArray):
        source = source.to_dataset()
    if isinstance(source, xr.Dataset):
        source = source.squeeze()
        if len({v.dims for v in source.variables.values() if v.ndim}) > 1:
            raise ValueError(
                f"a recording has only the dimension time, not {dict(source.sizes)}: "
                "select one, or give a list of them"
            )
        if "analysis" in source.attrs or any(ROLE in c.attrs for c in source.coords.values()):
            source = _with_bare_time(source)
        columns = [(key, source[key]) for key, v in source.variables.items() if v.ndim]
    elif isinstance(source, pd.DataFrame):
        is_clock = source.index.dtype.kind in "mMf" and source.index.name is None
        has_clock = any(_meaning(model, str(title))[0] == "time" for title in source.columns)
        columns = list(source.items())
        if source.index.name or (is_clock and not has_clock):
            columns.append((source.index.name or "time", source.index))
    elif isinstance(source, Mapping):
        columns = list(source.items())
    else:
        raise TypeError(f"a recording must be a path, a DataFrame or a Dataset, not {source!r:.80}")
    titles = [str(title) for title, _ in columns]
    meanings = _chosen(model, titles)
    found = {name: _converted(model, name, unit, columns[i][1]) for i, name, unit in meanings}
    return _checked(model, found, None)


def _with_bare_time(result: xr.Dataset) -> xr.Dataset:
    """A result is on its system's clock, though it says "s" for any."""
    if "time" not in result.coords:
        return result
    return result.assign_coords(time=(result["time"].dims, result["time"].values))


def _from_file(model: Model, path: Any) -> dict[str, np.ndarray]:
    with open_table(path) as table:
        found = {}
        for i, name, unit in _chosen(model, [column.title for column in table.columns]):
            column, wanted = table.columns[i], functools.partial(_unit, model, name)
            if name == "time" and _DATE_AND_TIME.search(column.packed):
                found[name] = _converted(model, name, "", column.text())
            else:
                found[name] = read_numbers(table, column, unit, wanted, gaps=True).values
        return _checked(model, found, np.concatenate(table.rows))


def _unit(model: Model, name: str, given: str) -> str:
    """The unit in which the system takes a column."""
    if name == "time":
        own, *others = other_time_units(model) or ["s"]
        if others:
            raise ValueError(
                f"{model.name} has units in {' and '.join([own, *others])}, so that of its clock "
                "is not known: give bare numbers"
            )
        return own
    if name in model.points and "m" in model.units.values():
        return "m"  # as results show them
    return system_unit(model, name, given)


def _meaning(model: Model, title: str) -> tuple[str, str]:
    """What a column holds, and its unit."""
    title, unit = names.split_title(title)
    known = [*model.variables, *model.points, *model.parameters]
    name = names.matching(names.symbol(title, known), known)
    if name not in known and name.lower() in (*CLOCKS, model.time):
        name = "time"
    return name, unit


def _chosen(model: Model, titles: list[str]) -> list[tuple[int, str, str]]:
    """The place, name and unit of each column that is used."""
    visible, chosen, idle = _visible(model), {}, []
    harmless = {*BYSTANDERS, *model.points, *(f"{name}_0" for name in model.variables)}
    for place, title in enumerate(titles):
        name, unit = _meaning(model, title)
        if name in chosen:
            raise ValueError(f"{name} is there twice, once as {quoted(title)}")
        if name == "time" or name in visible:
            chosen[name] = place, name, unit
        elif name.lower() in harmless or name in harmless or names.is_label_name(title):
            continue
        elif name not in model.parameters and closest(name, set(visible), cutoff=0.8):
            raise ValueError(unknown(f"variable or point of {model.name}", title, visible))
        else:
            idle.append(title)
    if "time" not in chosen:
        raise ValueError(f"a recording needs a column called time, and has {quoted(titles)}")
    if len(chosen) == 1:
        raise ValueError(
            f"no column is a variable or a point of {model.name}: it has {quoted(titles)}, "
            f"and needs some of {', '.join(visible[:24])}"
        )
    if idle:
        warn(f"the columns {quoted(idle)} are no variables or points of {model.name}, and not used")
    return list(chosen.values())


def _converted(model: Model, name: str, unit: str, column: Any) -> np.ndarray:
    kind = getattr(getattr(column, "dtype", None), "kind", "")
    if isinstance(column, pd.Series | pd.Index) and kind in "iuf":
        column = column.to_numpy(float, na_value=np.nan)
    try:
        values, own = split_unit(column)
        unit = unit or ("" if own in ("1", "1/s") else own)  # a result's words for none
        if name == "time" and kind == "m":
            values, unit = pd.TimedeltaIndex(values).total_seconds(), "s"
        elif name == "time" and (kind == "M" or _begins_with_date(values)):
            values, unit = _since_first(model, values), "s"
        values = numbers(name, values)
        return convert(values, unit, _unit(model, name, unit)) if unit else values
    except ValueError as error:
        raise ValueError(f"column {quoted(name)}: {error}") from None


def _begins_with_date(values: Any) -> bool:
    return any(_DATE_AND_TIME.match(str(first)) for first in np.ravel(values)[:1])


def _since_first(model: Model, timestamps: Any) -> np.ndarray:
    """In seconds; NaN for one that cannot be read."""
    if model.timed_laws:
        warn(
            f"{model.name} depends on time, and timestamps are counted from each recording's first "
            "row: unless the drive is at t = 0 there, give numbers on the drive's clock"
        )
    clock = pd.to_datetime(np.ravel(timestamps), format="ISO8601", utc=True, errors="coerce")
    return np.asarray((clock - clock.min()).total_seconds())


def _checked(
    model: Model, found: dict[str, np.ndarray], lines: np.ndarray | None
) -> dict[str, np.ndarray]:
    """Without the rows in which nothing was seen. `lines` are the rows' numbers in a file."""
    if len({values.shape for values in found.values()}) > 1 or found["time"].ndim != 1:
        shapes = ", ".join(f"{name} {values.shape}" for name, values in found.items())
        raise ValueError(f"a recording has one value of each thing at each time, not {shapes}")
    time = found.pop("time")
    found = {
        k: np.where(np.isfinite(x), x, np.nan) for k, x in found.items() if np.isfinite(x).any()
    }
    if not found:
        raise ValueError("the recording holds no values")
    rows = np.flatnonzero(np.isfinite(list(found.values())).any(axis=0))
    numbered = rows if lines is None else lines[rows]
    time, found = time[rows], {name: values[rows] for name, values in found.items()}
    for row in np.flatnonzero(~np.isfinite(time)):
        raise ValueError(f"row {numbered[row]} has values but no time")
    for row in np.flatnonzero(np.diff(time) < 0) + 1:
        raise ValueError(
            f"time goes back from {time[row - 1]:g} to {time[row]:g} at row {numbered[row]}: "
            "sort the rows, or give separate runs as separate recordings"
        )
    if time[0] == time[-1]:
        raise ValueError("the recording needs values at more than one time")
    changes = np.nan_to_num(np.diff(list(found.values()))).any(axis=0)
    if (shared := np.count_nonzero(changes & (np.diff(time) == 0))) > ROUNDED_CLOCK * len(time):
        warn(
            f"{shared:,} of {len(time):,} rows have the time of the row before, with other values: "
            "if the times were rounded, that biases the result, so give them more digits"
        )
    if model.is_map and np.any(time % 1):
        raise ValueError("a map's time counts iterations, so the times must be whole numbers")
    for name in found.keys() & model.angles if not model.is_map else ():
        angle = found[name][np.isfinite(found[name])]
        steps = np.abs(wrapped(np.diff(angle)))
        if np.abs(angle).max() > 1.01 * math.tau and len(steps) and np.quantile(steps, 0.75) > 2:
            raise ValueError(
                f"{name} reaches {np.abs(angle).max():g} rad, and jumps too far between rows to be "
                f'followed. If it is in degrees, call the column "{name} (deg)"'
            )
    return {"time": time, **found}
