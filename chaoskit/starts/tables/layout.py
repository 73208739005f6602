"""Finding the table in a text file: its encoding, delimiter, header and rows."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

from chaoskit.starts.tables.cells import is_unit_row, looks_numeric, tidy

# Of two that fit equally well the earlier is taken, so a lone column keeps its decimal commas.
DELIMITERS = "\t;,| "
PREAMBLE = 200  # rows within which the header must come

# A spreadsheet's errors, such as #N/A and #DIV/0!, are cells.
_COMMENT = re.compile(r"\s*#(?!N/A\b|NV\b|[A-Z/0]+[!?])")


@dataclass(frozen=True)
class Row:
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
    header: list[str]
    units: list[str]  # from a row beneath the header, if there is one
    rows: list[Row]


def decode(data: bytes) -> str:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError("this is a workbook or an archive: save the sheet as CSV")
    encodings = ["utf-8-sig", "cp1252", "latin-1"]
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encodings = ["utf-32"]
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif data.count(0) > len(data) / 4:
        encodings = ["utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"]
    for encoding in encodings:
        try:
            text = data.decode(encoding).rstrip("\x1a")  # the end-of-file mark of DOS
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise ValueError("this is not a text file: save the table as CSV")


def find_layout(text: str) -> Layout:
    lines = list(io.StringIO(text, newline=None))
    delimiters = DELIMITERS
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?[,;]*\s*', lines[0], re.IGNORECASE)):
        delimiters, lines[0] = declared[1], "\n"
    guesses = [
        (*guess, -rank, delimiter)
        for rank, delimiter in enumerate(delimiters)
        for guess in _headers(list(_rows(lines[:PREAMBLE], delimiter, strict=False)), delimiter)
    ]
    if not guesses:
        raise ValueError(
            "there is no row of column names, such as theta1,theta2, with numbers beneath it"
        )
    *_, number, _, _, delimiter = max(guesses)

    rows = list(_rows(lines, delimiter, strict=True))
    header = next(row for row in rows if row.number == number)
    for row in rows:
        if row.number < number and not row.commented and row.numbers == row.width > 1:
            raise ValueError(f"row {row.number} has numbers above the header in row {number}")
    body = [row for row in rows if row.number > number and row.cells != header.cells]
    if len(body) > 1 and body[-1].cells[0].lower().rstrip(":") in (
        "total",
        "sum",
        "mean",
        "average",
    ):
        raise ValueError(
            f"row {body[-1].number}, column 1: {body[-1].cells[0]!r} looks like a summary of the "
            "rows above, not a start: delete the row, or rename it"
        )
    units = body.pop(0).cells if len(body) > 1 and is_unit_row(body[0].cells) else []
    names = [header.cells[0].lstrip("# ") if header.commented else header.cells[0]]
    return Layout(names + header.cells[1:], units, body)


def _rows(lines: list[str], delimiter: str, strict: bool) -> Iterator[Row]:
    """The rows that are not blank."""
    if delimiter == " ":
        lines = [re.sub(r"^#\s+", "#", line.strip()).replace("\t", " ") + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if strict and reader.line_num > number and "".join(lines[number - 1 :]).count('"') % 2:
                raise ValueError(f"row {number} opens a quotation that is never closed")
            if any(cells := [tidy(cell) for cell in cells]):
                yield Row(number, cells, bool(_COMMENT.match(lines[number - 1])))
            number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"row {number} cannot be read ({error}): check its quotes") from None


def _headers(rows: list[Row], delimiter: str) -> Iterator[tuple[int, bool, int, int, bool]]:
    """Each row that could be the header, as a key that is greatest for the likeliest."""
    below = None
    for row in reversed(rows):
        if row.numbers and not row.commented:
            below = row
        elif below and not row.numbers and not is_unit_row(row.cells):
            # Prose splits at spaces too, so they count only if everything fits.
            fit, splits = min(row.width, below.width), len(row.cells) > 1
            if delimiter != " " or len(row.cells) == len(below.cells) > 1:
                yield fit, not row.commented, -below.number, row.number, splits
