"""Reading one cell of a table: a number as people write it, with its unit."""

import math
import re
import unicodedata
from typing import NamedTuple

from chaoskit.expr import parse


class Unit(NamedTuple):
    si: str
    times: float = 1.0
    over: float = 1.0  # dividing by 100 rounds once, where multiplying by 0.01 rounds twice

    def convert(self, value: float) -> float:
        return value * self.times / self.over


DEGREE = math.radians(1)
_SI = "rad, rad/s, m, m/s, m/s^2, kg, kg m^2, kg m/s, kg m^2/s, s, 1/s, N, N/m, N m, N m s, J, 1"
_SPELLINGS = {
    "radians?": "rad", "degrees?|degs|°|º": "deg", "seconds?|secs?": "s", "met(?:er|re)s?": "m",
    "kilograms?": "kg", r"s\^?-1$": "/s", r"[\s^*·.]": "", "^-$": "1",
}  # fmt: skip


def _key(unit: str) -> str:
    key = unicodedata.normalize("NFKC", unit.replace("º", "°")).replace("−", "-").lower()
    for pattern, plain in _SPELLINGS.items():
        key = re.sub(pattern, plain, key)
    return key


UNITS = {_key(name): Unit(name) for name in _SI.split(", ")} | {
    "deg": Unit("rad", DEGREE),
    "deg/s": Unit("rad/s", DEGREE),
    "rpm": Unit("rad/s", math.tau, 60),
    "km": Unit("m", 1000),
    "cm": Unit("m", over=100),
    "mm": Unit("m", over=1000),
    "cm/s": Unit("m/s", over=100),
    "mm/s": Unit("m/s", over=1000),
    "g": Unit("kg", over=1000),
}

_DIGITS = r"[-+]?[.,]?\d(?:[\d.,'’ ]*[\d.,])?(?:[eE][-+]?\d+)?"
_QUANTITY = re.compile(rf"({_DIGITS})\s*(.*)", re.DOTALL)
_FORMULA = re.compile(r"[-+(\s]*(?:[.,]?\d|(?:pi|π)(?:$|\s*[-+*/)])|sqrt\()", re.IGNORECASE)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")  # thousands, or three decimals
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([.,'’ ])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d*))?")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}(?:[T ].*)?|\d\d?:\d\d.*")


def tidy(cell: str) -> str:
    return cell.strip().strip("\ufeff\u200b")


def _plain(cell: str) -> str:
    """With ordinary minus signs and spaces."""
    return cell if cell.isascii() else re.sub(r"\s", " ", re.sub("[−–‐‑]", "-", cell))


def unguarded(cell: str) -> str:
    """A cell without the marks that keep it text in a spreadsheet: '007 and ="007"."""
    if formula := re.fullmatch(r'="(.*)"', cell):
        return formula[1].replace('""', '"')
    return cell.removeprefix("'")


def looks_numeric(cell: str) -> bool:
    """Whether a cell was meant as a number, be it a readable one or not."""
    text = _plain(unguarded(cell))
    return bool(_FORMULA.match(text)) and not _DATE.fullmatch(text)


def unit_named(text: str) -> Unit:
    if _key(text) not in UNITS:
        raise ValueError(
            f"the unit {text!r} is not known: use SI units such as rad, m, kg and m/s, "
            "or deg, deg/s, rpm, cm, mm, km or g"
        )
    return UNITS[_key(text)]


def is_unit_row(cells: list[str]) -> bool:
    """Single letters alone do not count: m and g may as well be the names of columns."""
    units = [cell for cell in cells if cell.strip("-")]
    known = all(re.fullmatch(r"\(.*\)|\[.*\]", unit) or _key(unit) in UNITS for unit in units)
    letters = bool(units) and max(map(len, units)) == 1 and "°" not in units
    return known and not letters and not any(map(looks_numeric, units))


def decimal_mark(cell: str) -> str:
    """The decimal mark that a cell is proof of, if any."""
    match = _QUANTITY.fullmatch(_plain(cell))
    if not match or _EITHER.fullmatch(match[1]):
        return ""
    marks = re.findall("[.,]", match[1])
    return marks[-1] if marks and marks.count(marks[-1]) == 1 else ""


def read_number(cell: str, unit: Unit | None, marks: set[str]) -> float:
    """A cell's value in SI units, given its column's unit and the table's decimal marks."""
    text = _plain(unguarded(cell))
    if not text:
        raise ValueError("the cell is empty: fill it in, or delete the row")
    if not looks_numeric(cell):
        raise ValueError(f"{cell!r} is not a number")
    match = _QUANTITY.fullmatch(text)
    if match and (not match[2] or (match[2][0] not in "-1" and _key(match[2]) in UNITS)):
        value = _digits(match[1], marks)
        own = unit_named(match[2]) if match[2] else unit
        if unit and own != unit:
            raise ValueError(f"{cell!r} is not in the unit that the header gives")
    else:
        # 1-2 is more likely a range, or a spreadsheet's idea of a date, than a difference.
        if re.fullmatch(r"[\d.,]+\s*-\s*[\d.,]+", text):
            raise ValueError(f"{cell!r} is not one number")
        if re.fullmatch(rf"\(\s*{_DIGITS}\s*\)", text):
            raise ValueError(f"{cell!r} may be negative, as in accounts: write it without brackets")
        if unit and unit != Unit(unit.si) and re.search("pi|π|deg|°|rad", text.lower()):
            raise ValueError(f"{cell!r} is in radians, but the header gives another unit")
        digits = re.sub(r"\d+[.,]\d+", lambda part: repr(_digits(part[0], marks)), text)
        value, own = parse.number(digits.lower()), unit
    if not math.isfinite(value):
        raise ValueError(f"{cell!r} is not a finite number")
    return own.convert(value) if own else value


def _digits(text: str, marks: set[str]) -> float:
    if either := _EITHER.fullmatch(text):
        if marks != {","} if either[1] == "," else "," in marks:
            decimal, whole = text.replace(",", "."), text.replace(either[1], "")
            raise ValueError(f"{text!r} may be {decimal} or {whole}: write {text}0 or {whole}")
    elif grouped := _GROUPED.fullmatch(text):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None
