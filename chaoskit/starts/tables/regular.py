"""The fast way through a text table: pandas reads a stretch in which nothing needs judgement.

Whatever it returns is what reading row by row would give. In any doubt it returns None.
"""

import io
import itertools
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from chaoskit.starts.tables.cells import pack, tidy, unpack

# Before 3.1, pandas gets the last digit of some floats wrong unless asked.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}
_COMMENT = re.compile(rb"(?:^|[\r\n])[^\w#\r\n]*#")
_UNTIDY = re.compile("\0[\\s\ufeff\u200b]")


class Regular(NamedTuple):
    lines: np.ndarray  # how many come before each row, and then how many there are
    columns: list[np.ndarray | str]  # floats, or packed cells


def read_regular(data: bytes, delimiter: str, plain: list[bool], mark: str) -> Regular | None:
    """The columns, if each row is full and has a finite number in each `plain` column."""
    if not any(plain) or delimiter == mark or not delimiter.isascii():
        return None
    if (b"#" in data and _COMMENT.search(data)) or data[:1] == b"\xef":
        return None  # a comment, or a byte order mark that pandas would drop
    try:
        frame = pd.read_csv(
            io.BytesIO(data), sep=r"\s+" if delimiter == " " else delimiter, decimal=mark,
            header=None, dtype={i: object for i, numbers in enumerate(plain) if not numbers},
            na_filter=False, skip_blank_lines=False, skipinitialspace=True, low_memory=False,
            **_EXACT,
        )  # fmt: skip
    except (ValueError, OverflowError):
        return None
    lines = _lines_with_quotes(data, delimiter) if b'"' in data else np.arange(len(frame) + 1)
    columns = _columns(frame, plain)
    if lines is None or columns is None or len(lines) != len(frame) + 1:
        return None
    # pandas fills a short row with empty cells, so the delimiters are counted.
    if isinstance(last := columns[-1], str) and ("\0\0" in last or last.endswith("\0")):
        quoted = sum(cells.count(delimiter) for cells in columns if isinstance(cells, str))
        full = len(frame) * (frame.shape[1] - 1) + quoted
        if delimiter == " " or data.count(delimiter.encode()) != full:
            return None
    return Regular(lines, [_tidied(c) if isinstance(c, str) else c for c in columns])


def _lines_with_quotes(data: bytes, delimiter: str) -> np.ndarray | None:
    """`Regular.lines`, if each quotation is a whole cell and each line ends with a line feed."""
    text = np.frombuffer(b"\n" + data.removesuffix(b"\n") + b"\n", np.uint8)
    quotes, feeds = np.flatnonzero(text == ord('"')), np.flatnonzero(text == ord("\n"))
    beside = np.concatenate([text[quotes[::2] - 1], text[quotes[1::2] + 1]])
    if len(quotes) % 2 or beside.tobytes().translate(None, f'{delimiter}"\r\n'.encode()):
        return None
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        return None
    return np.flatnonzero(np.searchsorted(quotes, feeds) % 2 == 0)


def _columns(frame: pd.DataFrame, plain: list[bool]) -> list[np.ndarray | str] | None:
    if frame.shape[1] < len(plain):
        return None
    columns: list[np.ndarray | str] = []
    for numbers, (_, series) in itertools.zip_longest(plain, frame.items()):
        values = series.to_numpy()
        if numbers is None:  # beyond the header
            if (values != "").any():
                return None
        elif not numbers:
            columns.append(pack(values.tolist()).replace("\r\n", "\n"))
        elif values.dtype.kind in "if" and np.isfinite(values).all():
            columns.append(values.astype(float, copy=False))
        else:
            return None
    return columns


def _tidied(packed: str) -> str:
    untidy = _UNTIDY.search(packed) or _UNTIDY.search(f"\0{packed[::-1]}")
    return pack(map(tidy, unpack(packed))) if untidy else packed
