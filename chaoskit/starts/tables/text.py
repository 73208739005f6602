"""A table in a text file, read in blocks: by pandas where it is regular, and else row by row."""

import codecs
import io
import itertools
import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from chaoskit.starts.tables.blocks import Block, from_rows
from chaoskit.starts.tables.cells import pack, tidy, unpack
from chaoskit.starts.tables.layout import (
    DELIMITERS,
    PREAMBLE,
    Layout,
    Row,
    find_layout,
    split_rows,
)

BLOCK = 2**21  # bytes

# Before 3.1, pandas gets the last digit of some floats wrong unless asked.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}
_LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_UNTIDY = re.compile("\0[\\s\ufeff\u200b]")


class TextTable:
    def __init__(self, data: bytes) -> None:
        if not data.isascii() or b"\0" in data or data.endswith(b"\x1a"):
            data = _decode(data).lstrip("\ufeff").encode()
        self.data, self.position = data, 0
        lines, starts = [], [0]
        for line in itertools.islice(self._lines(), PREAMBLE):
            lines.append(line)
            starts.append(self.position)
        delimiters = DELIMITERS
        if lines and (declared := re.fullmatch(r'"?sep=([^"\w])"?[,;]*\s*', lines[0], re.I)):
            delimiters, lines[0] = declared[1], "\n"
        splits = {mark: split_rows(lines, mark, 1, strict=False) for mark in delimiters}
        self.layout: Layout = find_layout(splits)
        self.start = starts[self.layout.sample[0].number - 1]

    def _lines(self) -> Iterator[str]:
        while self.position < len(self.data):
            line = _LINE.match(self.data, self.position)
            assert line
            self.position = line.end()
            yield line[1].decode() + "\n"

    def blocks(
        self, plain: list[bool], mark: str, report: Callable[[float], None]
    ) -> Iterator[Block]:
        """The body. Columns of `plain` numbers with this decimal `mark` may come as floats."""
        edges = [self.start]
        while edges[-1] < len(self.data):
            edges.append(self.data.find(b"\n", edges[-1] + BLOCK) + 1 or len(self.data))
        spans = list(itertools.pairwise(edges))
        self.position, number = self.start, self.layout.sample[0].number
        pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
        try:
            parsed = pool.map(
                lambda span: self._regular(self.data[slice(*span)], plain, mark), spans
            )
            for (start, end), columns in zip(spans, parsed, strict=True):
                # A quotation may have run on from the block before.
                if columns and start == self.position:
                    size = len(columns[plain.index(True)])
                    yield Block(np.arange(number, number + size), columns, [])
                    self.position, number = end, number + size
                elif self.position < end:
                    begin = self.position
                    yield from_rows(self._rows(number, end), self.layout)
                    number += len(self.data[begin : self.position].splitlines())
                report(end / len(self.data))
        finally:
            pool.shutdown(cancel_futures=True)

    def _rows(self, first: int, end: int) -> Iterator[Row]:
        for row in split_rows(self._lines(), self.layout.delimiter, first, strict=True):
            yield row
            if self.position >= end:
                return

    def _regular(self, data: bytes, plain: list[bool], mark: str) -> list[np.ndarray | str] | None:
        """The columns, if each line is one full row with a finite number in each `plain` column."""
        delimiter = self.layout.delimiter
        if not any(plain) or delimiter == mark or not delimiter.isascii():
            return None
        if (b"#" in data and re.search(rb"(?:^|[\r\n])[^\w#\r\n]*#", data)) or data[:1] == b"\xef":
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
        lines = data.count(b"\n", 0, -1) + 1 if b'"' in data else len(frame)
        if len(frame) != lines or frame.shape[1] < len(plain):
            return None
        columns: list[np.ndarray | str] = []
        for numbers, (_, series) in itertools.zip_longest(plain, frame.items()):
            values = series.to_numpy()
            if numbers is None:  # beyond the header
                if (values != "").any():
                    return None
            elif not numbers:
                columns.append(_tidied(pack(values.tolist())))
            elif values.dtype.kind in "if" and np.isfinite(values).all():
                columns.append(values.astype(float, copy=False))
            else:
                return None
        # pandas fills a short row with empty cells.
        if isinstance(last := columns[-1], str) and ("\0\0" in last or last.endswith("\0")):
            quoted = sum(cells.count(delimiter) for cells in columns if isinstance(cells, str))
            full = lines * (frame.shape[1] - 1) + quoted
            if delimiter == " " or data.count(delimiter.encode()) != full:
                return None
        return columns


def _tidied(packed: str) -> str:
    untidy = _UNTIDY.search(packed) or _UNTIDY.search(f"\0{packed[::-1]}")
    return pack(map(tidy, unpack(packed))) if untidy else packed


def _decode(data: bytes) -> str:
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
