"""A table in a sheet of an .xlsx workbook. Its cells are read as the text that they stand for."""

import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from chaoskit.checks import unknown
from chaoskit.limits import check_memory
from chaoskit.starts.tables.blocks import Block, from_rows
from chaoskit.starts.tables.cells import tidy, unmistakable
from chaoskit.starts.tables.layout import COMMENT, PREAMBLE, Layout, NoHeader, Row, find_layout
from chaoskit.starts.tables.names import is_label_name
from chaoskit.units import is_likely_unit

BLOCK = 2**11  # rows
NOT_XLSX = "this is not a readable .xlsx workbook: save the sheet as CSV or .xlsx"


@contextmanager
def _reading() -> Iterator[None]:
    """openpyxl warns of each feature that it skips, and raises anything for a damaged file."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Exception as error:
        raise ValueError(f"{NOT_XLSX} ({error})") from None


class SheetTable:
    def __init__(self, data: bytes, sheet: str | None) -> None:
        with _reading():
            size = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist())
        check_memory("this workbook", 2 * size, "split it, or save the sheet as CSV")
        try:
            from openpyxl import load_workbook
        except ImportError:
            raise RuntimeError(
                "reading a workbook needs openpyxl: pip install 'chaoskit[excel]', "
                "or save the sheet as CSV"
            ) from None
        with _reading():
            self.formulas, self.values = (
                load_workbook(io.BytesIO(data), read_only=True, data_only=computed)
                for computed in (False, True)
            )
        sheets = self.values.worksheets
        lengths = {s.title: s.max_row or 1 for s in sheets}
        if sheet is None:
            sheet = self._only_table([s.title for s in sheets if s.sheet_state == "visible"])
        elif sheet not in lengths:
            raise ValueError(unknown("sheet", sheet, lengths))
        self.sheet, self.length = sheet, lengths[sheet]
        self.layout = self._layout(sheet)

    def _layout(self, sheet: str) -> Layout:
        return find_layout({"\t": itertools.islice(self._rows(sheet), PREAMBLE)})

    def _only_table(self, sheets: list[str]) -> str:
        tables = []
        for sheet in sheets if len(sheets) > 1 else []:
            with suppress(NoHeader):
                self._layout(sheet)
                tables.append(sheet)
        if len(tables) > 1:
            raise ValueError(
                f"the sheets {', '.join(map(repr, tables))} each hold a table: "
                "choose one with sheet= or --sheet"
            )
        return (tables or sheets or self.values.sheetnames)[0]

    def _cells(self, book: Any, sheet: str) -> Iterator[tuple[Any, ...]]:
        book[sheet].reset_dimensions()  # some programs record too small a range
        rows = book[sheet].iter_rows()
        while True:
            with _reading():
                some = list(itertools.islice(rows, PREAMBLE))
            if not some:
                return
            yield from some

    def _rows(self, sheet: str, labels: Collection[int] = ()) -> Iterator[Row]:
        computed = enumerate(self._cells(self.values, sheet), 1)  # read only as far as needed
        for number, cells in enumerate(self._cells(self.formulas, sheet), 1):
            if formulas := [i for i, cell in enumerate(cells) if cell.data_type == "f"]:
                cells = next(row for at, row in computed if at == number)
                if any(cells[i].value is None and cells[i].data_type == "n" for i in formulas):
                    raise ValueError(
                        f"row {number} has a formula that was never computed: "
                        "open the workbook in a spreadsheet, and save it"
                    )
            texts = [_text(cell, place in labels) for place, cell in enumerate(cells)] or [""]
            # A sheet has no quotes to tell the label #2 by, so it is one if its row goes on.
            is_label = texts[0][1:2].strip() and any(texts[1:])
            yield Row(number, texts, bool(COMMENT.match(texts[0])) and not is_label)

    def blocks(
        self, plain: list[bool], mark: str, report: Callable[[float], None]
    ) -> Iterator[Block]:
        """The body, as text."""
        width = len(self.layout.header.cells)
        labels = {place for place, title in enumerate(self.layout.titles) if is_label_name(title)}
        first = self.layout.sample[0].number
        rows = itertools.islice(self._rows(self.sheet, labels), first - 1, None)
        while some := list(itertools.islice(rows, BLOCK)):
            for row in some:
                row.cells.extend([""] * (width - len(row.cells)))
            yield from_rows(some, self.layout)
            report(some[-1].number / self.length)


def _text(cell: Any, is_label: bool) -> str:
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else tidy(str(value).replace("\0", ""))
    shape = cell.number_format.split(";")[0]
    if isinstance(value, int) and re.fullmatch("00+", shape):
        return str(value).zfill(len(shape))
    # A format such as 0.0"°" shows a unit that the value lacks.
    unit = re.sub(r'["\\]', "", re.sub(r"^(?:General|[#0.,E+]+)", "", shape)).strip()
    is_unit = unit and unit not in ("%", "-") and is_likely_unit(unit)
    digits = repr(value) if is_label else unmistakable(repr(value))
    return f"{digits} {unit}" if is_unit else digits
