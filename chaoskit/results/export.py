"""A result as one tidy CSV table."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from chaoskit import tiles

ROWS = 2**16  # written at a time
PADDED = {"crossing": "crossing_time", "impact": "impact_time"}  # NaN in the second marks padding

# A spreadsheet leaves text alone if it begins with a letter and is no truth value or date.
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_STAYS_TEXT = re.compile(rf"(?!(?:true|false)$|(?:{_MONTHS})[a-z]*\W*\d)[^\W\d]|$", re.IGNORECASE)


def write_csv(result: xr.Dataset, path: Path) -> None:
    """Write every variable and coordinate as a column, with a row for each of their entries.

    A variable with fewer dimensions is repeated along the others. Variables that share no rows,
    such as a trajectory and its impacts, follow one another, each leaving the other's cells empty.
    Numbers keep every digit, and codes are written as their names. Text that a spreadsheet would
    take for a number, a date or a formula gets an apostrophe in front.
    """
    counters = {d: np.arange(n) for d, n in result.sizes.items() if d not in result.coords}
    result = result.assign_coords(counters)
    dims = list(dict.fromkeys(d for v in [*result.data_vars.values(), result] for d in v.sizes))
    columns = list(dict.fromkeys([*dims, *result.coords, *result.data_vars]))
    spans = {frozenset(result[name].dims) for name in columns}
    blocks = [[d for d in dims if d in span] for span in spans if not any(span < s for s in spans)]
    blocks.sort(key=lambda block: list(map(dims.index, block)))

    text = [result[name].values.ravel() for name in columns if result[name].dtype.kind in "UOT"]
    plain = all(str(cell).isascii() for cell in itertools.chain(columns, *text))
    # Without a byte order mark, Excel takes UTF-8 for the local code page.
    with path.open("w", encoding="utf-8" if plain else "utf-8-sig", newline="") as file:
        pd.DataFrame(columns=[_as_text(name) for name in columns]).to_csv(file, index=False)
        for block in blocks:
            names = [name for name in columns if set(result[name].dims) <= set(block)]
            for rows in _rows(result[names], block, alone=len(blocks) == 1):
                rows.reindex(columns=columns).to_csv(file, index=False, header=False)


def _rows(part: xr.Dataset, dims: list[Any], alone: bool) -> Iterator[pd.DataFrame]:
    shape = tuple(part.sizes[dim] for dim in dims)
    if 0 in shape:
        return
    for region in tiles.slabs(shape, (1,) * len(shape), ROWS):
        slab = part.isel(dict(zip(dims, region, strict=True)))
        sizes = {dim: slab.sizes[dim] for dim in dims}
        rows = pd.DataFrame(
            {
                name: _readable(v).set_dims(sizes).values.ravel()
                for name, v in slab.variables.items()
            }
        )
        for dim, time in PADDED.items():
            if dim in dims and time in rows:
                real = rows[time].notna()
                # A start without events keeps one row, unless another block shows its status.
                kept = real | (alone & (rows[dim] == part[dim].values[0]))
                rows = rows.assign(**{dim: rows[dim].astype(object).where(real)})[kept]
        yield rows


def _readable(variable: xr.Variable) -> xr.Variable:
    values, attrs = variable.values, variable.attrs
    if "flag_meanings" not in attrs and values.dtype.kind not in "UOT":
        return xr.Variable(variable.dims, values)
    distinct, places = np.unique(values, return_inverse=True)
    words = [_meaning(x, attrs) if "flag_meanings" in attrs else _as_text(x) for x in distinct]
    return xr.Variable(variable.dims, np.array(words, str)[places].reshape(values.shape))


def _meaning(code: Any, attrs: dict[Any, Any]) -> str:
    names = attrs["flag_meanings"].split()
    if "flag_values" in attrs:
        return dict(zip(attrs["flag_values"], names, strict=True)).get(code, "")
    if not code >= 0:
        return ""
    raised = [n for mask, n in zip(attrs["flag_masks"], names, strict=True) if int(code) & mask]
    return " ".join(raised) or "none"


def _as_text(label: Any) -> str:
    return str(label) if _STAYS_TEXT.match(str(label)) else f"'{label}"
