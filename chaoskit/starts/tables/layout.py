"""Finding the table among a file's first rows: its header, its units and its delimiter."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from chaoskit.starts.tables.cells import looks_numeric, tidy
from chaoskit.starts.tables.names import is_quantity_name
from chaoskit.units import everyday, is_likely_unit

# Of two that fit equally well the earlier is taken, so a lone column keeps its decimal commas.
DELIMITERS = "\t;,| "
PREAMBLE = 200  # rows within which the header must come

# A spreadsheet's errors, such as #N/A and #DIV/0!, are cells.
COMMENT = re.compile(r"\s*#(?!N/A\b|NV\b|[A-Z/0]+[!?])")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
# Spaces that part no columns: after the # of a header, and between a name and its unit.
_NO_GAP = re.compile(r"(?<=^#)\s+|(?<=\w) (?=[(\[](?:[^\W\d]|°|1/))")


class NoHeader(ValueError):
    """No table was found."""


class Row(NamedTuple):
    number: int  # as an editor counts lines
    cells: list[str]
    commented: bool

    @property
    def width(self) -> int:
        """The cells with content, and the nameless one of a pandas index."""
        return sum(map(bool, self.cells)) + (not self.cells[0])

    @property
    def numbers(self) -> int:
        return sum(map(looks_numeric, self.cells))


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: Row
    units: list[str]  # from a row beneath the header, if there is one
    sample: list[Row]  # the first rows of the body

    @property
    def titles(self) -> list[str]:
        first, *rest = self.header.cells
        titles = [first.lstrip("# ") if self.header.commented else first, *rest]
        while len(titles) > 1 and not titles[-1]:
            titles.pop()
        return titles


def split_rows(lines: Iterable[str], delimiter: str, first: int, strict: bool) -> Iterator[Row]:
    """A row for each record, blank or not. No line is taken before its record is asked for."""
    record: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            if delimiter == " " and not record:
                line = _single_spaced(line)
            record.append(line)
            yield line

    number = first
    try:
        for cells in csv.reader(noted(), delimiter=delimiter, skipinitialspace=True):
            if strict and len(record) > 1 and not _is_closed("".join(record), delimiter):
                raise ValueError(f"row {number} opens a quotation that is never closed")
            yield Row(number, list(map(tidy, cells)), bool(COMMENT.match(record[0])))
            number += len(record)
            record.clear()
    except csv.Error as error:
        if strict:
            raise ValueError(f"row {number} cannot be read ({error}): check its quotes") from None


def _single_spaced(line: str) -> str:
    """A line whose columns are parted by any white space. What is in quotes stays as it is."""
    parts = line.strip().split('"')
    parts[::2] = [_NO_GAP.sub("", part.replace("\t", " ")) for part in parts[::2]]
    return '"'.join(parts) + "\n"


def _is_closed(record: str, delimiter: str) -> bool:
    """Whether each quotation ends with its cell. Otherwise it has swallowed the rows beneath."""
    mark = re.escape(delimiter)
    cell = rf'(?> *"(?:[^"]|"")*+"(?:(?!{mark})[ \t])*|(?! *")[^{mark}\n]*)'
    return bool(re.fullmatch(rf"{cell}(?:{mark}{cell})*+\n?", record))


def find_layout(splits: Mapping[str, Iterable[Row]]) -> Layout:
    """The likeliest layout, given a file's first rows as each possible delimiter splits them."""
    rows = {
        delimiter: [row for row in split if any(row.cells)] for delimiter, split in splits.items()
    }
    pairs = {delimiter: dict(_headers(split)) for delimiter, split in rows.items()}
    guesses = [
        (*_fit(row, below), -rank, delimiter)
        for rank, delimiter in enumerate(pairs)
        for row, below in pairs[delimiter].values()
        if delimiter != " " or _spaces_delimit(row, below, pairs)
    ]
    if not guesses:
        hidden = any(row.commented and row.numbers for split in rows.values() for row in split)
        raise NoHeader(
            "there is no row of column names, such as theta1,theta2, with numbers beneath it"
            + "; a row that begins with # is a comment, unless that cell is in quotes" * hidden
        )
    *_, number, _, _, delimiter = max(guesses)
    above = [row for row in rows[delimiter] if row.number < number]
    header, *body = rows[delimiter][len(above) :]
    for row in above:
        if not row.commented and row.numbers == row.width > 1:
            raise ValueError(f"row {row.number} has numbers above the header in row {number}")
    # Units such as nm and ms could be names, were it not for the names right above them.
    if above and _has_units_beneath(above[-1], header):
        return Layout(delimiter, above[-1], header.cells, body)
    body = [row for row in body if row.cells != header.cells]
    units = body.pop(0).cells if len(body) > 1 and _is_unit_row(body[0].cells) else []
    return Layout(delimiter, header, units, body)


def _headers(rows: list[Row]) -> Iterator[tuple[int, tuple[Row, Row]]]:
    """By number, each row that could be the header, with the first row of numbers beneath it."""
    below = None
    for row in reversed(rows):
        if row.numbers and not row.commented:
            below = row
        elif below and not row.numbers and not _is_unit_row(row.cells):
            yield row.number, (row, below)


def _fit(header: Row, below: Row) -> tuple[int, bool, int, int, bool]:
    """A key that is greatest for the likeliest header."""
    shared = min(header.width, below.width)
    return shared, not header.commented, -below.number, header.number, len(header.cells) > 1


def _spaces_delimit(
    header: Row, below: Row, pairs: Mapping[str, Mapping[int, tuple[Row, Row]]]
) -> bool:
    """Prose, titles and labels split at spaces too, so spaces count only if nothing else fits.

    What spaces make a row of numbers may be the header, as ``Theta 1;Theta 2`` beneath a title is.
    """
    if not len(header.cells) == len(below.cells) > 1:
        return False
    for delimiter in [other for other in pairs if other != " "]:
        for number in pairs[delimiter].keys() & {header.number, below.number}:
            titles, cells = (row.cells for row in pairs[delimiter][number])
            fits = len(titles) == len(cells) and (len(cells) > 1 or " " not in cells[0])
            if fits and '"' not in "".join(titles):
                return delimiter == "\t" and any(map(_hides_a_column, titles, cells))
    return True


def _hides_a_column(title: str, cell: str) -> bool:
    """Whether text between two tabs is itself several columns, aligned by spaces."""
    names, words = title.split(), cell.split()
    return len(names) == len(words) > 1 and any(
        is_quantity_name(name) and looks_numeric(word)
        for name, word in zip(names, words, strict=True)
    )


def _is_unit_row(cells: list[str]) -> bool:
    """Single letters alone do not count: m and g may as well be the names of columns."""
    units = [cell for cell in cells if cell.strip("-")]
    known = all(_BRACKETED.fullmatch(unit) or everyday(unit) for unit in units)
    letters = bool(units) and max(map(len, units)) == 1 and "°" not in units
    return known and not letters and not any(map(looks_numeric, units))


def _has_units_beneath(names: Row, row: Row) -> bool:
    units = [cell for cell in row.cells if cell.strip("-")]
    fits = sum(map(bool, names.cells)) == len(row.cells) and names.number + 1 == row.number
    # Single letters need more proof: m and g beneath a title are names.
    sure = any(len(unit) > 1 for unit in units) or any(
        name.isidentifier() and is_quantity_name(name) for name in names.cells
    )
    likely = sure and all(map(is_likely_unit, units))
    return fits and likely and not names.numbers and not names.commented
