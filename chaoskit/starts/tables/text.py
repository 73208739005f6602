"""A table in a text file, read in blocks: by pandas where it is regular, and else row by row."""

import codecs
import itertools
import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from mmap import mmap

import numpy as np

from chaoskit.starts.tables.blocks import Block, from_rows
from chaoskit.starts.tables.layout import (
    DELIMITERS,
    PREAMBLE,
    Layout,
    Row,
    find_layout,
    split_rows,
)
from chaoskit.starts.tables.regular import Regular, read_regular

BLOCKS = (2**22, 2**17)  # bytes

_LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_REST_OF_ROW = re.compile(rb'[^"]*+"(?:[^"\n]++|"[^"]*+")*+\n')  # from within a quotation


class TextTable:
    def __init__(self, data: bytes | mmap) -> None:
        self.data, self.position = _as_utf8(data)  # the position of the next line
        self.number = 1  # and its number
        lines, starts = [], [self.position]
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
        self.position, self.number = self.start, self.layout.sample[0].number
        pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))

        def regular(span: tuple[int, int]) -> Regular | None:
            return read_regular(self.data[slice(*span)], self.layout.delimiter, plain, mark)

        def up_to(last: int, sizes: tuple[int, ...]) -> Iterator[Block]:
            """Where pandas cannot take a block, it is offered smaller ones."""
            spans = list(itertools.pairwise(self._edges(last, sizes[0])))
            for (start, end), found in zip(spans, pool.map(regular, spans), strict=True):
                if found and start == self.position:  # unless a quotation has run on into it
                    yield Block(self.number + found.lines[:-1], found.columns, [])
                    self.position, self.number = end, self.number + int(found.lines[-1])
                elif self.position < end:
                    yield from up_to(end, sizes[1:]) if sizes[1:] else [self._by_rows(end)]
                report(end / len(self.data))

        try:
            yield from up_to(len(self.data), BLOCKS)
        finally:
            pool.shutdown(cancel_futures=True)

    def _edges(self, last: int, size: int) -> Iterator[int]:
        """Line ends about `size` apart, outside quotations where that is easily seen."""
        edge = self.position
        yield edge
        while edge < last:
            start, edge = edge, self.data.find(b"\n", edge + size, last) + 1 or last
            if self.data.find(b'"', start, edge) >= 0 and self.data[start:edge].count(b'"') % 2:
                closing = _REST_OF_ROW.match(self.data, edge, min(last, edge + size))
                edge = closing.end() if closing else edge
            yield edge

    def _by_rows(self, end: int) -> Block:
        def rows() -> Iterator[Row]:
            for row in split_rows(self._lines(), self.layout.delimiter, self.number, strict=True):
                yield row
                if self.position >= end:
                    return

        start, block = self.position, from_rows(rows(), self.layout)
        self.number += len(self.data[start : self.position].splitlines())
        return block


def _as_utf8(data: bytes | mmap) -> tuple[bytes | mmap, int]:
    """The text, and where it begins. If only its head is more than ASCII, it is not copied."""
    cut = data.find(b"\n", 2**12) + 1
    # As signed bytes, NUL and all that is not ASCII are below 1.
    if cut and np.frombuffer(data, np.int8)[cut:].min(initial=1) > 0 and data[-1:] != b"\x1a":
        head = _decode(data[:cut]).encode()
        if data[:cut].endswith(head):
            return data, cut - len(head)
    return _decode(data[:]).encode(), 0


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
            return text.lstrip("\ufeff")
    raise ValueError("this is not a text file: save the table as CSV")
