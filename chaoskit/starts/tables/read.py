"""Starts from a table."""

import xarray as xr

from chaoskit.checks import quoted
from chaoskit.engine.codes import Status
from chaoskit.files import PathLike
from chaoskit.progress import Show
from chaoskit.quantities import system_unit
from chaoskit.results.schema import LABELS, RESERVED
from chaoskit.starts.tables import names
from chaoskit.starts.tables.cells import unpack
from chaoskit.starts.tables.numbers import read_numbers
from chaoskit.starts.tables.table import Column, Table, open_table
from chaoskit.systems.system import System
from chaoskit.units import unit_named


def read_starts(
    path: PathLike, system: System | None = None, *, sheet: str | None = None, progress: Show = None
) -> xr.Dataset:
    """Read a table with one start in each row, and the names of values in its header.

    The file is text or an .xlsx workbook. The delimiter, encoding and decimal mark are found from
    it, and title rows, comments and blank rows are passed over. A header may give a unit, as
    ``theta1 (deg)`` does, and a cell may be written ``120°`` or ``pi/2``. Names match a system's
    in any letter case, and ``Theta 1``, ``θ1`` and ``θ₁`` are all read as ``theta1``.

    Returns
    -------
    Dataset
        A variable along `start` for each column, in SI units and radians. A column of text, or
        one named like ``label``, ``name`` or ``id``, stays text and reaches the result.

    Parameters
    ----------
    system : System
        Values come in its own units, and under its own names if those have Greek letters.
    sheet : str
        The sheet to read, if several in a workbook hold a table.
    progress : bool, or a function of the share done
        By default, a slow read shows a bar in a terminal or a notebook.

    Raises
    ------
    ValueError
        For whatever could be read in two ways, with its row and column. A misspelt name is
        refused by the analysis, which knows the system.

    Examples
    --------
    >>> import pathlib, tempfile, chaoskit as ck
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "starts.csv")
    ...     _ = file.write_text("Label;theta1 (deg);m2\\n007;90;1,5\\n")
    ...     starts = ck.read_starts(file)
    >>> starts.label.item(), round(starts.theta1.item(), 4), starts.m2.item()
    ('007', 1.5708, 1.5)
    """
    with open_table(path, sheet, progress) as table:
        if _is_result(table):
            raise ValueError(
                "this is an exported result, not a table of starts: take the starts from its .nc "
                "or .zarr file, or keep only the columns of initial values, parameters and labels"
            )
        if all(column.is_label for column in table.columns):
            raise ValueError("no column holds initial values or parameters")
        found: dict[str, xr.Variable] = {}
        for column in table.columns:
            name, variable = _label(column) if column.is_label else _values(table, column, system)
            if name in found:
                raise ValueError(f"the column {quoted(name)} is there twice")
            found[name] = variable
        return xr.Dataset(found)


def _is_result(table: Table) -> bool:
    columns = {column.title.partition(" (")[0]: column for column in table.columns}
    words = {"", *(status.name.lower() for status in Status)}
    findings = set(columns) & ({*RESERVED, "failure_time"} - {"status", *LABELS})
    status = columns.get("status")
    return bool(findings and status and status.packed and set(unpack(status.packed)) <= words)


def _label(column: Column) -> tuple[str, xr.Variable]:
    name = names.storable(column.title or "index")
    if names.is_label_name(column.title):
        return name.lower(), xr.Variable("start", column.text())
    return name, xr.Variable("start", column.text(), {names.ANY_CASE: 1})


def _values(table: Table, column: Column, system: System | None) -> tuple[str, xr.Variable]:
    meaning = names.meanings(system.model) if system else {}
    title, unit = names.split_title(column.title)
    name = names.symbol(title, meaning)
    own = meaning.get(names.matching(name, meaning))

    def wanted(given: str) -> str:
        if system and own:
            return system_unit(system.model, own, given)
        # As 1/s, a rate in 1/min would later pass for rad/s.
        return given if unit_named(given).may_count_turns else unit_named(given).si_name

    numbers = read_numbers(table, column, unit, wanted)
    attrs = {names.ANY_CASE: 1, "units": numbers.unit, names.PARTLY_BARE: int(numbers.partly_bare)}
    return name, xr.Variable("start", numbers.values, {k: v for k, v in attrs.items() if v})
