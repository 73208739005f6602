"""A column of a table as numbers in one unit."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from chaoskit.checks import quoted, warn
from chaoskit.starts.tables.cells import read_quantity, unpack
from chaoskit.starts.tables.names import is_quantity_name
from chaoskit.starts.tables.table import NO_VALUE, Column, Table
from chaoskit.units import convert, unit_named

LABEL_HINT = "; if the column is a label, name it label, name or id"


class Numbers(NamedTuple):
    values: np.ndarray
    unit: str  # empty if neither the header nor a cell has one
    partly_bare: bool  # only some cells had a unit, and the others were taken as they are


def read_numbers(
    table: Table, column: Column, unit: str, wanted: Callable[[str], str], gaps: bool = False
) -> Numbers:
    """The values of a column whose title gives `unit`, in the unit that is `wanted` for that.

    With `gaps`, a cell that is empty or says so is NaN.
    """
    where = f"column {quoted(column.title)}"
    target, scaled, bare = "", "", 0
    try:
        if unit and column.unit and not _same(unit, column.unit):
            raise ValueError(f"the row of units says {quoted(column.unit)}")
        if unit := unit or column.unit:
            convert(1.0, unit, target := wanted(unit))
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None

    def value_of(cell: str) -> float:
        nonlocal target, scaled, bare
        if gaps and cell.lower() in (*NO_VALUE, "#n/a"):
            return np.nan
        value, own = read_quantity(cell, table.marks)
        if unit:
            _check_against_header(cell, own, unit)
        elif own:
            target = target or wanted(own)
            if convert(1.0, own, target) != 1 and "rad" not in unit_named(own).powers:
                scaled = own
            return convert(value, own, target)
        bare += bool(value)
        return value

    parts = []
    share = 1 / (len(table.rows) * len(table.columns))
    for rows, piece in zip(table.rows, column.pieces, strict=True):
        values = _floats(piece, table.marks) if isinstance(piece, str) else piece
        if values is None:
            values = np.empty(len(rows))
            for i, cell in enumerate(unpack(str(piece))):
                try:
                    values[i] = value_of(cell)
                except ValueError as error:
                    hint = "" if is_quantity_name(column.title) else LABEL_HINT
                    raise ValueError(f"row {rows[i]}, {where}: {error}{hint}") from None
        else:
            bare += bool(values.any())
        parts.append(values)
        table.report(column.title, len(parts) * share)
    if bare and scaled:
        warn(f"{where} has cells in {scaled} and cells without a unit, which are taken in {target}")
    values = np.concatenate(parts)
    if unit:
        return Numbers(convert(values, unit, target), target, False)
    return Numbers(values, target, bool(bare and target))


def _floats(packed: str, marks: set[str]) -> np.ndarray | None:
    """The cells at once, if each is a plain number that can be read in only one way."""
    mark = "," if marks == {","} else "."
    if marks <= {mark} and re.fullmatch(rf"[-+0-9eE\0{mark}]*", packed):
        with suppress(ValueError):
            values = np.array(list(map(float, unpack(packed.replace(",", ".")))))
            return values if np.isfinite(values).all() else None
    return None


def _same(a: str, b: str) -> bool:
    return a == b or (unit_named(a).powers == unit_named(b).powers and convert(1.0, a, b) == 1)


def _check_against_header(cell: str, own: str, unit: str) -> None:
    if own and not _same(own, unit):
        raise ValueError(f"{quoted(cell)} is not in the unit that the header gives")
    if not own and re.search("pi|π", cell.lower()) and not unit_named(unit).is_si:
        raise ValueError(f"{quoted(cell)} is in radians, but the header gives another unit")
