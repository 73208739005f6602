"""Starts from a table, as people and their spreadsheets save one."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from chaoskit.engine.codes import Status
from chaoskit.files import PathLike
from chaoskit.results.schema import LABELS, RESERVED
from chaoskit.starts.tables.cells import (
    Unit,
    decimal_mark,
    looks_numeric,
    read_number,
    unguarded,
    unit_named,
)
from chaoskit.starts.tables.layout import Layout, Row, decode, find_layout
from chaoskit.systems.system import System

# A column whose name is made of these words is text, whatever it holds.
LABEL_WORDS = {*LABELS, "comment", "note", "remark", "description", "tag", "sample", "date"}
LABEL_WORDS |= {"no", "nr", "number"}
NO_VALUE = {"", "-", "?", "na", "n/a", "nan", "null", "none", "inf", "-inf"}

_HEADER_WITH_UNIT = re.compile(
    r"(.+?)\s*(?:\((.*)\)|\[(.*)\]|(?:/|,| in )(.+)|[ _]((?:deg|rad)(?:rees?|ians?)?(?:/s)?)|(°))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Column:
    title: str
    cells: list[str]
    unit: str  # from a row of units

    @property
    def is_named_label(self) -> bool:
        words = re.findall(r"[^\W_]+", self.title.lower())
        return all(word.removesuffix("s") in LABEL_WORDS for word in words)

    @property
    def is_label(self) -> bool:
        """Text rides along. Anything like a number makes it values, so that a slip is refused."""
        if self.is_named_label:
            return True
        filled = [unguarded(cell) for cell in self.cells if cell.lower() not in NO_VALUE]
        if not filled:
            return False
        padded = all(map(str.isdigit, filled)) and len(set(map(len, filled))) == 1
        if padded and any(re.match(r"0\d", cell) for cell in filled):
            return not (re.search(r"\d", self.title) or _HEADER_WITH_UNIT.fullmatch(self.title))
        return not any(map(looks_numeric, filled))


def read_starts(path: PathLike, system: System | None = None) -> xr.Dataset:
    """Read a table with one start in each row, and the names of values in its header.

    The delimiter, encoding and decimal mark are found from the file, and title rows, comments
    and blank rows are passed over. A header may give a unit, as ``theta1 (deg)`` does, and a cell
    may be written ``120°`` or ``pi/2``. Names match a system's in any letter case, and
    ``Theta 1``, ``θ1`` and ``θ₁`` are all read as ``theta1``.

    Returns
    -------
    Dataset
        A variable along `start` for each column, in SI units and radians. A column of text, or
        one named like ``label``, ``name`` or ``id``, stays text and reaches the result.

    Parameters
    ----------
    system : System
        Its own names are left as they are. Only needed if they have Greek letters.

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
    source = Path(path).expanduser()
    data = source.read_bytes()
    own = {name.lower() for name in system.variables + system.model.parameters} if system else set()
    try:
        return _starts(find_layout(decode(data)), own)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None


def _starts(layout: Layout, own: set[str]) -> xr.Dataset:
    rows = [row for row in layout.rows if not _is_comment(row, layout)]
    columns = _columns(layout, rows)
    if _is_result(columns):
        raise ValueError(
            "this is an exported result, not a table of starts: take the starts from its .nc or "
            ".zarr file, or keep only the columns of initial values, parameters and labels"
        )
    numeric = [not column.is_label for column in columns]
    if not any(numeric):
        raise ValueError("no column holds initial values or parameters")
    cells = (c.cells for c, holds in zip(columns, numeric, strict=True) if holds)
    marks = {decimal_mark(cell) for column in cells for cell in column} - {""}

    found: dict[str, xr.Variable] = {}
    for column, holds_numbers in zip(columns, numeric, strict=True):
        name, variable = _values(column, rows, marks, own) if holds_numbers else _label(column)
        if name in found:
            raise ValueError(f"the column {name!r} is there twice")
        found[name] = variable
    return xr.Dataset(found)


def _is_result(columns: list[Column]) -> bool:
    cells = {column.title: column.cells for column in columns}
    words = {"", *(status.name.lower() for status in Status)}
    has_status = "status" in cells and set(cells["status"]) <= words
    return has_status and bool(set(cells) & (RESERVED - {"status", *LABELS}))


def _is_comment(row: Row, layout: Layout) -> bool:
    first = Column(layout.header[0], [], "")
    if row.commented and first.is_named_label and re.match(r"#\S", row.cells[0]) and row.numbers:
        raise ValueError(
            f"row {row.number}, column {first.title!r}: {row.cells[0]!r} may be a label or begin "
            "a comment: put the label in quotes, or a space after the #"
        )
    return row.commented


def _columns(layout: Layout, rows: list[Row]) -> list[Column]:
    header = list(layout.header)
    while not header[-1]:
        header.pop()
    for row in rows:
        if len(row.cells) < len(header):
            raise ValueError(
                f"row {row.number}, column {header[len(row.cells)]!r}: the row ends after "
                f"{len(row.cells)} of {len(header)} cells"
            )
        for place in range(len(header), len(row.cells)):
            if row.cells[place]:
                raise ValueError(
                    f"row {row.number}, column {place + 1}: {row.cells[place]!r} has no header; "
                    "a cell with the delimiter in it, such as a decimal comma, needs quotes"
                )
    columns = []
    for place, title in enumerate(header):
        cells = [row.cells[place] for row in rows]
        if not title or re.fullmatch(r"Unnamed: \d+", title):
            if not any(cells) or (not place and cells == list(map(str, range(len(rows))))):
                continue
            if place:
                raise ValueError(f"column {place + 1} has values but no name in the header")
            title = "index"
        unit = "".join(layout.units[place : place + 1]).strip("()[]").lstrip("-")
        columns.append(Column(unicodedata.normalize("NFKC", unguarded(title)), cells, unit))
    return columns


def _name(title: str) -> str:
    """A name that NetCDF and Zarr can store."""
    return re.sub(r"\W+", "_", title).strip("_") or "number"


def _symbol(title: str, own: set[str]) -> str:
    """The name of a value: as one of a system's `own`, or else with θ 1 spelt theta1."""

    def spelt(letter: re.Match[str]) -> str:
        return unicodedata.name(letter[0].lower()).split()[-1].lower().replace("lamda", "lambda")

    joined = _name(re.sub(r"(?<=[^\W\d])\s+(?=\d)", "", title))
    for name in (_name(title), joined):
        if {name.lower(), name.lower().removesuffix("_0")} & own:
            return name
    return re.sub(r"(?<![^\W\d_])[α-ωΑ-Ω](?![^\W\d_])", spelt, joined)


def _label(column: Column) -> tuple[str, xr.Variable]:
    name = _name(column.title)
    text = np.array([unguarded(cell) for cell in column.cells], str)
    if column.is_named_label:
        return name.lower(), xr.Variable("start", text)
    return name, xr.Variable("start", text, {"any_case": 1})


def _values(
    column: Column, rows: list[Row], marks: set[str], own: set[str]
) -> tuple[str, xr.Variable]:
    name, written = column.title, column.unit
    if match := _HEADER_WITH_UNIT.fullmatch(column.title):
        name, written = match[1], "".join(filter(None, match.groups()[1:]))
    unit: Unit | None = None
    values, row = [], None
    try:
        unit = unit_named(written) if written else None
        if column.unit and unit_named(column.unit) != unit:
            raise ValueError(f"the row of units says {column.unit!r}")
        for row, cell in zip(rows, column.cells, strict=True):  # noqa: B007
            values.append(read_number(cell, unit, marks))
    except ValueError as error:
        where = f"row {row.number}, " if row else ""
        mostly_text = 2 * sum(map(looks_numeric, column.cells)) <= len(rows) and any(column.cells)
        hint = "; if the column is a label, name it label, name or id" * mostly_text
        raise ValueError(f"{where}column {column.title!r}: {error}{hint}") from None
    attrs = {"any_case": 1} | ({"units": unit.si} if unit else {})
    return _symbol(name, own), xr.Variable("start", np.array(values), attrs)
