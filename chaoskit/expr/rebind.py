"""A copy of a user's function in which `np` makes arrays that can hold traced values.

NumPy asks a traced value about np.sin(x), but nobody about np.zeros(3). Patching NumPy itself would
reach other threads, so only the names that the copy sees are replaced.
"""

import functools
import random
import sys
from contextlib import suppress
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NoReturn

import numpy as np

from chaoskit.expr import array_functions  # noqa: F401  (it fills REPLACED)
from chaoskit.expr.tracer import REPLACED, Untraceable, traced

LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "sympy", "numba", "pandas", "chaoskit"}
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
NO_NOISE = "random numbers cannot be traced. Draw them outside the function: noise is not supported"


class _Random:
    def __call__(self, *args: Any, **options: Any) -> NoReturn:
        raise Untraceable(NO_NOISE)

    def __getattr__(self, name: str) -> NoReturn:
        raise Untraceable(NO_NOISE)


class _Module:
    def __init__(self, module: ModuleType, done: dict[int, Any]) -> None:
        self._module, self._done = module, done

    def __getattr__(self, name: str) -> Any:
        return rebound(getattr(self._module, name), self._done)


def is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in LIBRARIES


def rebound(item: Any, done: dict[int, Any]) -> Any:
    """What stands for `item` during a trace. `done` has the functions already copied."""
    owner = item.__self__ if callable(item) and hasattr(item, "__self__") else item
    if item is np.random or item is random or isinstance(owner, GENERATORS):
        return _Random()
    if isinstance(item, ModuleType):
        is_open = item in (np, np.linalg) or not is_library(item.__name__)
        return _Module(item, done) if is_open else item
    if not callable(item) or isinstance(item, type | np.ufunc):
        return item
    for original, replacement in REPLACED.items():
        if item is original:
            return replacement
    if isinstance(item, functools.partial):
        return functools.partial(rebound(item.func, done), *item.args, **item.keywords)
    if isinstance(item, MethodType):
        return MethodType(rebound(item.__func__, done), item.__self__)
    if hasattr(item, "py_func"):  # compiled by Numba
        return rebound(item.py_func, done)
    if isinstance(item, FunctionType) and not is_library(item.__globals__.get("__name__")):
        return done.get(id(item)) or _copied(item, done)
    if item is vars(np).get(getattr(item, "__name__", ""), np):
        return lambda *args, **options: traced(item(*args, **options))
    return item


def _copied(function: FunctionType, done: dict[int, Any]) -> FunctionType:
    names = dict(function.__globals__)
    cells = tuple(CellType() for _ in function.__closure__ or ())
    copy = FunctionType(function.__code__, names, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__, copy.__dict__ = function.__kwdefaults__, dict(function.__dict__)
    done[id(function)] = copy
    for name in _names_in(function.__code__) & names.keys():
        names[name] = rebound(names[name], done)
    for cell, original in zip(cells, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that has no value yet
            cell.cell_contents = rebound(original.cell_contents, done)
    return copy


def _names_in(code: CodeType) -> set[str]:
    inner = [_names_in(part) for part in code.co_consts if isinstance(part, CodeType)]
    return set(code.co_names).union(*inner)
