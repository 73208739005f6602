"""A stretch of a table's rows, held by column."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from chaoskit.checks import quoted
from chaoskit.starts.tables.cells import pack
from chaoskit.starts.tables.layout import Layout, Row


class Block(NamedTuple):
    rows: np.ndarray  # their numbers, as an editor counts lines
    columns: list[np.ndarray | str]  # floats, or packed cells
    doubtful: list[Row]  # comments such as #2,1.5, which may be rows with a label


def from_rows(rows: Iterable[Row], layout: Layout) -> Block:
    """The rows that are neither blank, comments nor the header again."""
    titles = layout.titles
    numbers, kept, doubtful = [], [], []
    for row in rows:
        if not any(row.cells) or row.cells == layout.header.cells:
            continue
        if not row.commented:
            if len(row.cells) != len(titles):
                _check_width(row, titles)
            numbers.append(row.number)
            kept.append(row.cells)
        elif row.cells[0][1:2].strip() and row.numbers:
            doubtful.append(row)
    columns = (pack([cells[place] for cells in kept]) for place in range(len(titles)))
    return Block(np.array(numbers, int), list(columns), doubtful)


def _check_width(row: Row, titles: list[str]) -> None:
    if len(row.cells) < len(titles):
        raise ValueError(
            f"row {row.number}, column {quoted(titles[len(row.cells)])}: the row ends after "
            f"{len(row.cells)} of {len(titles)} cells"
        )
    for place in range(len(titles), len(row.cells)):
        if row.cells[place]:
            raise ValueError(
                f"row {row.number}, column {place + 1}: {quoted(row.cells[place])} has no header; "
                "a cell with the delimiter in it, such as a decimal comma, needs quotes"
            )
