"""Readers of single values. Each takes a command's text, or the TOML value that means the same."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from chaoskit.checks import count, finite

Reader = Callable[[Any], Any]

_COMMA = re.compile(r",(?![^(]*\))")  # not the one in atan2(1, 2)
_NEXT_PAIR = re.compile(r",(?=\s*\w+\s*=)")


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Begin the message of a wrong value with where it stands."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{subject}: {error}") from None


def _expect(value: Any, kind: Any, wanted: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {wanted}, not {value!r:.60}")
    return value


def text(value: Any) -> str:
    return _expect(value, str, "text")


def path(value: Any) -> Path:
    if not text(value):
        raise ValueError("the path is empty")
    return Path(value).expanduser()


def flag(value: Any) -> bool:
    return _expect({"true": True, "false": False}.get(str(value), value), bool, "true or false")


def number(value: Any) -> float:
    from chaoskit.expr import parse

    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    if len(_COMMA.split(_expect(value, str, "a number"))) > 1 or ":" in value:
        raise ValueError(f"expected one number, such as 1.5 or 120deg, not {value!r}")
    return parse.number(value)


def whole(value: Any) -> int:
    if re.fullmatch(r"[-+]?\d+", str(value)):
        return int(value)  # a seed may have more digits than a float
    return count("it", number(value), least=-(2**63))


def word_or(reader: Reader, *words: str) -> Reader:
    return lambda value: value if value in words else reader(value)


def formula(value: Any) -> str | float:
    """Text for the analysis to parse, since only it knows the system's names."""
    return value if isinstance(value, str) else number(value)


def items(value: Any) -> list[Any]:
    """The entries of `a,b,c`, of a list, or of an option that was repeated."""
    entries = value if isinstance(value, list | tuple) else [value]
    split = [part for e in entries for part in (_COMMA.split(e) if isinstance(e, str) else [e])]
    return [e.strip() if isinstance(e, str) else e for e in split if str(e).strip()]


def names(value: Any) -> list[str]:
    return [text(name) for name in items(value)]


def axis(value: Any) -> Any:
    """The values of `a:b:n`, `a:b:n:log` or a list."""
    import numpy as np

    if not (isinstance(value, str) and ":" in value):
        return np.array([number(entry) for entry in items(value)])
    parts = [part.strip() for part in value.split(":")]
    if len(parts) < 3 or parts[3:] not in ([], ["log"]):
        raise ValueError(f"expected first:last:count, first:last:count:log or a,b,c, not {value!r}")
    first, last = (finite("each end", number(end)) for end in parts[:2])
    size = count("the count in first:last:count", number(parts[2]))
    if parts[3:] and first * last <= 0:
        raise ValueError(f"the ends of a log axis must have one sign and not be 0, as in {value!r}")
    return (np.geomspace if parts[3:] else np.linspace)(first, last, size)


def axis_or(reader: Reader) -> Reader:
    """An axis if the value is written as one, and a single value otherwise."""

    def read(value: Any) -> Any:
        several = isinstance(value, str) and (":" in value or _COMMA.search(value))
        return axis(value) if several or isinstance(value, list) else reader(value)

    return read


times = axis_or(whole)


def history(value: Any) -> Any:
    return flag(value) if str(value).lower() in ("true", "false") else times(value)


def span(reader: Reader) -> Reader:
    def read(value: Any) -> tuple[Any, ...]:
        ends = value.split(":") if isinstance(value, str) else value
        if not isinstance(ends, list) or len(ends) != 2:
            raise ValueError(f"expected low:high, not {value!r}")
        return tuple(map(reader, ends))

    return read


def pairs(reader: Reader) -> Reader:
    """A dict from a TOML table, or from `name=value` given any number of times."""

    def read(value: Any) -> dict[str, Any]:
        found = {}
        for name, entry in value.items() if isinstance(value, Mapping) else _assignments(value):
            if name in found:
                raise ValueError(f"{name} is given twice")
            with about(name):
                found[name] = reader(entry)
        return found

    return read


def _assignments(value: Any) -> Iterator[tuple[str, str]]:
    for entry in value if isinstance(value, list | tuple) else [value]:
        for pair in _NEXT_PAIR.split(_expect(entry, str, "name=value")):
            name, _, right = (part.strip() for part in pair.partition("="))
            if not name or not right:
                raise ValueError(f"expected name=value, not {pair!r}")
            yield name, right


def nested(value: Any) -> Any:
    """Lists of any depth, as they are."""
    return _expect(value, list | int | float | str, "a value or a list")
