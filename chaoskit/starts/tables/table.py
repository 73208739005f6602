"""Reading a table into columns of labels and of numbers. It knows nothing of starts or systems."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from mmap import ACCESS_READ, mmap
from pathlib import Path

import numpy as np

from chaoskit.checks import quoted
from chaoskit.expr.parse import folded
from chaoskit.files import PathLike
from chaoskit.limits import check_memory
from chaoskit.progress import Progress, Show
from chaoskit.starts.tables.blocks import Block
from chaoskit.starts.tables.cells import (
    LONGEST,
    any_numeric,
    decimal_marks,
    pack,
    unguarded,
    unpack,
)
from chaoskit.starts.tables.layout import Layout
from chaoskit.starts.tables.names import is_label_name, is_quantity_name
from chaoskit.starts.tables.text import TextTable
from chaoskit.starts.tables.workbook import NOT_XLSX, SheetTable

NO_VALUE = ("", "-", "?", "na", "n/a", "nan", "null", "none", "inf", "-inf")
SUMMARIES = ("total", "sum", "mean", "average")

_VALUE = re.compile(rf"\0(?!(?i:{'|'.join(map(re.escape, NO_VALUE))})(?:\0|$))")


@dataclass(frozen=True)
class Column:
    title: str
    unit: str  # from a row of units
    pieces: list[np.ndarray | str]  # of each block: floats, or packed cells

    @cached_property
    def is_label(self) -> bool:
        """Text rides along. Anything like a number makes it values, so that a slip is refused."""
        if not all(isinstance(piece, str) for piece in self.pieces):
            return False
        if is_label_name(self.title):
            return True
        if not any_numeric(self.packed):
            return bool(_VALUE.search(self.packed))
        if is_quantity_name(self.title) or not re.search(r"\0(?:'|=\")?0\d", self.packed):
            return False
        filled = [unguarded(cell) for cell in unpack(self.packed) if cell.lower() not in NO_VALUE]
        return all(map(str.isdigit, filled)) and len(set(map(len, filled))) == 1  # such as 007

    @cached_property
    def packed(self) -> str:
        """The cells that are held as text."""
        return "".join(piece for piece in self.pieces if isinstance(piece, str))

    def text(self) -> np.ndarray:
        cells = unpack(self.packed)
        if "'" in self.packed or '="' in self.packed:
            cells = list(map(unguarded, cells))
        width = max(1, max(map(len, cells), default=0))
        what = f"the column {quoted(self.title)}, at {width:,} characters a cell,"
        check_memory(what, 4 * width * len(cells), "shorten its longest cell, or delete it")
        return np.array(cells, f"U{width}")


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    rows: list[np.ndarray]  # of each block: their numbers, as an editor counts lines
    marks: set[str]  # the decimal marks that its cells are proof of
    report: Callable[[object, float], None]  # takes a task, and the share of the cells it has done


@contextmanager
def open_table(path: PathLike, sheet: str | None = None, progress: Show = None) -> Iterator[Table]:
    """The table in a text file or a workbook. An error within the block gets the file's name."""
    file = Path(path).expanduser()
    try:
        check_memory("reading it", 4 * file.stat().st_size, "split the table")
        with Progress(f"reading {file.name}", 2, progress) as bar:
            with _contents(file) as data:
                table = _read(_source(data, sheet), bar)
            yield table
            bar.update("the rest", 2, finished=True)
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _contents(file: Path) -> AbstractContextManager[bytes | mmap]:
    """Mapping a long file saves copying it, which takes half as long as parsing it."""
    with file.open("rb") as stream:
        try:
            return mmap(stream.fileno(), 0, access=ACCESS_READ)
        except (ValueError, OSError):  # empty, or a pipe
            return nullcontext(stream.read())


def _source(data: bytes | mmap, sheet: str | None) -> TextTable | SheetTable:
    if data[:4] == b"PK\x03\x04":
        return SheetTable(data[:], sheet)
    if data[:4] == b"\xd0\xcf\x11\xe0":  # .xls, or a workbook with a password
        raise ValueError(NOT_XLSX)
    if sheet is not None:
        raise ValueError("this is a text file, and has no sheets")
    return TextTable(data)


def _read(source: TextTable | SheetTable, bar: Progress) -> Table:
    """The first rows say which columns hold numbers, and with which decimal mark."""
    layout = source.layout
    if any(len(title) > LONGEST for title in layout.titles):
        raise ValueError(f"row {layout.header.number} is too long for a header")
    width = len(layout.titles)
    rows = [row.cells + [""] * width for row in layout.sample if not row.commented]
    sample = [
        Column(_title(title), "", [pack(cells[place] for cells in rows)])
        for place, title in enumerate(layout.titles)
    ]
    plain = [not column.is_label for column in sample]
    seen = _marks(sample)
    mark = "," if seen == {","} else "."

    def read(plain: list[bool]) -> tuple[list[Block], list[Column]]:
        blocks = list(source.blocks(plain, mark, lambda share: bar.update("rows", min(share, 1))))
        return blocks, _columns(layout, blocks)

    blocks, columns = read(plain)
    if (marks := _marks(columns) | seen) - {mark}:  # then a cell such as 1.234 is in doubt
        blocks, columns = read([False] * width)
        marks = _marks(columns)
    _check_comments(columns[0], blocks)
    numbers = [block.rows for block in blocks]
    size = sum(map(len, numbers))
    named = [column for place, column in enumerate(columns) if not _is_filler(column, place, size)]
    if named and size > 1:
        _check_last_row(named[0], numbers)
    return Table(named, numbers, marks, bar.update)


def _title(cell: str) -> str:
    if re.fullmatch(r"Unnamed: \d+", cell):
        return ""
    in_quotes = re.fullmatch(r"(['\"`]).+\1|[‘“„].+[’”“]", cell)  # one alone may be a prime
    return folded((cell[1:-1] if in_quotes else unguarded(cell)).replace("º", "°"))


def _marks(columns: list[Column]) -> set[str]:
    pieces = (p for c in columns if not c.is_label for p in c.pieces if isinstance(p, str))
    return set().union(*map(decimal_marks, pieces))


def _columns(layout: Layout, blocks: list[Block]) -> list[Column]:
    units = [unit.strip("()[]").lstrip("-") for unit in layout.units] + [""] * len(layout.titles)
    return [
        Column(_title(title), units[place], [block.columns[place] for block in blocks])
        for place, title in enumerate(layout.titles)
    ]


def _is_filler(column: Column, place: int, rows: int) -> bool:
    """Whether a column has no name, and is empty or the plain index that pandas writes."""
    if column.title:
        return False
    if len(column.packed) == rows or (not place and column.packed == pack(map(str, range(rows)))):
        return True
    if place:
        raise ValueError(f"column {place + 1} has values but no name in the header")
    return False


def _check_comments(first: Column, blocks: list[Block]) -> None:
    """Refuse a row that would be dropped or kept on a guess."""
    for block in blocks if first.is_label else []:
        for row in block.doubtful:
            if is_label_name(first.title) or len(row.cells) >= len(block.columns):
                raise ValueError(
                    f"row {row.number}, column {quoted(first.title)}: {quoted(row.cells[0])} may "
                    "be a label or begin a comment: put the label in quotes, or a space after the #"
                )


def _check_last_row(first: Column, numbers: list[np.ndarray]) -> None:
    block = max(place for place, rows in enumerate(numbers) if len(rows))
    last, number = first.pieces[block], numbers[block][-1]
    cell = last.rpartition("\0")[2] if isinstance(last, str) else ""
    if cell.lower().rstrip(":") in SUMMARIES:
        raise ValueError(
            f"row {number}, column 1: {cell!r} looks like a summary of the rows above: "
            "delete the row, or rename it"
        )
