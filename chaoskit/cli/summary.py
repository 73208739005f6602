"""A result in a few lines: what it found, and how it was made."""

import json
import math
from collections import Counter
from collections.abc import Callable

import numpy as np
import xarray as xr

from chaoskit.catalogue import analysis_named
from chaoskit.cli.digits import percent, resolved, span
from chaoskit.cli.recorded_summary import recorded_findings
from chaoskit.cli.studies.repeat import MAP_STUDY
from chaoskit.cli.systems import command_name
from chaoskit.results.origin import description
from chaoskit.results.schema import DEFINITION, INITIAL, PARAMETER, ROLE, STEPPING, variables
from chaoskit.results.stated_units import time_unit, unit_suffix, with_stated_units
from chaoskit.results.storage import pieces
from chaoskit.version import __version__

MOST_VALUES = 2**22  # a median of more is taken over an even selection
MOST_ATTRACTORS = 12
BOUNDARY = "boundary"  # the attribute in which the dimension command says what it measured


def summary(result: xr.Dataset) -> list[str]:
    heading, *lines = setting_of(result)
    result = with_stated_units(result)
    if analysis_named(result.attrs["analysis"]).takes_recordings:
        return [heading, *(f"  {line}" for line in recorded_findings(result))]
    lines += result.attrs.get(BOUNDARY, "").splitlines()
    if result.attrs["analysis"] == "measure":  # the names of its variables are the user's
        lines += _measures(result) + _spread("relative energy drift", result.get("energy_drift"))
        return [heading, *(f"  {line}" for line in lines)]
    own = set(result.data_vars) - _system_variables(result)
    for name, line in FINDINGS.items():
        if name in own:
            lines += line(result)
    for name, variable in variables().items():
        if variable.summary and name in own:
            lines += _spread(variable.summary, result[name])
    return [heading, *(f"  {line}" for line in lines)]


def _system_variables(result: xr.Dataset) -> set[str]:
    """These are the user's, even if another analysis has a variable of the same name."""
    if "system" not in result.attrs:
        return set()
    return {*_state_names(result), *description(result)["momenta"]}


def setting_of(result: xr.Dataset) -> list[str]:
    """What was run, and then from which starts."""
    attrs, result = result.attrs, with_stated_units(result)
    heading = analysis_named(attrs["analysis"]).command
    if "system" in attrs:
        system = command_name(attrs["system"]) if description(result)["built_in"] else None
        step = ", ".join(f"{key}={attrs[key]:g}" for key in ("dt", "tol") if key in attrs)
        times = span(attrs["t0"], attrs["t_max"])
        run = (f"{times} s" if time_unit(result) else f"t = {times}") + f" by {attrs['method']}"
        if attrs["method"] == "map":
            run = f"iterations {times}"
        heading += f" of {system or attrs['system']}, {run}" + f" ({step})" * bool(step)
    lines = []
    if "status" in result:
        size, shape = result["status"].size, " x ".join(map(str, result["status"].shape))
        total = f"{shape} = {size:,}" if result["status"].ndim > 1 else f"{size:,}"
        lines.append(f"starts: {total} ({_codes(result['status'])})")
    if "system" in attrs:
        lines.append(f"initial values: {_initial_values(result)}")
    return [heading, *lines]


def _initial_values(result: xr.Dataset) -> str:
    described = description(result)
    coordinates, *rates = (described[kind] for kind in ("coordinates", "velocities", "momenta"))
    factors = {name.removesuffix("_0") for name in np.ravel(result.get("factor", []))}
    fixed, varied = [], []
    for name in dict.fromkeys([*coordinates, *rates[0], *rates[1]]):
        given = result.coords.get(f"{name}_0")
        if given is not None and given.attrs.get(ROLE) == INITIAL and given.size == 1:
            fixed.append(f"{name}={_extent(given)}")
        elif given is not None or name in factors:
            varied.append(name)
    parts = [", ".join(fixed)] if fixed else []
    parts += [f"{', '.join(varied)} varied"] if varied else []
    if len(fixed) + len(varied) < len(coordinates) + max(map(len, rates)):
        parts.append("the others are zero" if parts else "all zero")
    return "; ".join(parts)


def account(result: xr.Dataset) -> list[str]:
    """Everything that a result says of its making."""
    attrs, lines, result = result.attrs, summary(result), with_stated_units(result)
    if "status" in result and _count(result["status"], lambda status: status < 0):
        began = attrs["chaoskit_version"]
        needs = f", with chaoskit {began}" * (began != __version__)
        lines.append(f"  unfinished: the command or call that began it resumes it{needs}")
    parts: dict[str, list[str]] = {}
    if "system" in attrs:
        described = description(result)
        given = {str(name): c for name, c in result.coords.items() if ROLE in c.attrs}
        held = "holds its" if DEFINITION in attrs else "holds no"
        own = f"{described['source'] or attrs['system']} (this result {held} definition)"
        parts["system"] = [] if described["built_in"] else [own]
        parts["given"] = [f"{name}: {_extent(values)}" for name, values in given.items()]
        unsaid = [f"{k}={x:g}" for k, x in described["defaults"].items() if k not in given]
        parts["defaults"] = [", ".join(unsaid)] if unsaid else []
    options = {key: attrs[key] for key in STEPPING if key in attrs} | json.loads(attrs["arguments"])
    parts["options"] = [", ".join(f"{key}={value!s:.80}" for key, value in options.items())]
    parts["map"] = [f"{attrs[MAP_STUDY]:.300}"] if MAP_STUDY in attrs else []
    parts["variables"] = [
        f"{name}({', '.join(map(str, array.dims))}): {array.attrs.get('long_name', '')}"
        for name, array in result.data_vars.items()
    ]
    for title, entries in parts.items():
        lines += [title, *(f"  {entry}" for entry in entries)] if entries else []
    return [*lines, f"made by chaoskit {attrs['chaoskit_version']}"]


def _extent(array: xr.DataArray) -> str:
    (first, last), is_number = array.values.flat[[0, -1]], array.dtype.kind == "f"
    if array.size == 1:
        return (f"{first:g}" if is_number else str(first)) + unit_suffix(array)
    ends = span(first, last) if is_number else f"{first} to {last}"
    return f"{' x '.join(map(str, array.shape))} values from {ends}{unit_suffix(array)}"


def _count(array: xr.DataArray, test: Callable[[np.ndarray], np.ndarray]) -> int:
    return sum(int(np.count_nonzero(test(values))) for _, values in pieces(array.variable))


def _codes(array: xr.DataArray) -> str:
    counts: Counter[str] = Counter()
    names = array.attrs["flag_meanings"].split()
    for _, values in pieces(array.variable):
        for code, name in zip(array.attrs["flag_values"], names, strict=True):
            counts[name.replace("_", " ")] += int(np.count_nonzero(values == code))
    if array.size == 1:
        return next(iter(+counts), "none")
    return ", ".join(f"{n:,} {name}" for name, n in counts.items() if n) or "none"


def _spread(title: str, array: xr.DataArray | None) -> list[str]:
    """The finite values: the only one, or their median and range."""
    if array is None:
        return []
    stride, kept, ends = 1 + array.size // MOST_VALUES, [], []
    for _, values in pieces(array.variable):
        good = values[np.isfinite(values) if values.dtype.kind == "f" else values >= 0]
        kept.append(good[::stride].copy())
        ends += [good.min(), good.max()] if good.size else []
    if not ends:
        return []
    low, high = float(min(ends)), float(max(ends))
    middle = resolved(np.median(np.concatenate(kept)), high - low) + unit_suffix(array)
    if low == high:
        return [f"{title}: {middle}"]
    return [f"{title}: median {middle}, from {span(low, high, 4)}"]


def _shares(result: xr.Dataset, names: dict[str, str]) -> list[str]:
    """For each title, the share of the computed starts in which a variable is true, or finite."""
    status = result["status"]
    computed = _count(status, lambda codes: codes >= 0)
    if not computed:
        return []
    shares = []
    for title, name in names.items():
        if name in result:
            array = result[name]
            found = _count(array, np.isfinite if array.dtype.kind == "f" else np.asarray)
            shares.append(f"{title}: {percent(found / (computed * (array.size // status.size)))}")
    return ["; ".join(shares) + f" (of the {computed:,} computed)" * (computed < status.size)]


def _flips(result: xr.Dataset) -> list[str]:
    names = {"flipped": "flip_time", "cannot flip": "forbidden", "trusted": "trusted"}
    return _shares(result, names) + _spread("flip time", result["flip_time"])


def _events(result: xr.Dataset) -> list[str]:
    until = json.loads(result.attrs["arguments"])["until"]
    named = until.items() if isinstance(until, dict) else [("reached", until)]
    lines = [f"{name}: {condition}" for name, condition in named]
    return [*lines, f"events: {_codes(result['event'])}", *_trusted(result)]


def _state_names(result: xr.Dataset) -> list[str]:
    described = description(result)
    return described["coordinates"] + (described["velocities"] or described["momenta"])


def _basins(result: xr.Dataset) -> list[str]:
    lines = _trusted(result)
    if "basin_fraction" not in result:  # it is unfinished
        return [f"basins: {_codes(result['basin'])}", *lines]
    if left := _count(result["basin"], lambda labels: labels == 0):
        lines.append(f"not settled: {left:,}")
    names = _state_names(result)
    moves = any(c.attrs.get(ROLE) == PARAMETER and c.size > 1 for c in result.coords.values())
    attractors = np.ravel(result["attractor"]).tolist()
    points = {k: np.atleast_2d(result[f"attractor_{k}"].values) for k in names}
    for index, share in enumerate(np.ravel(result["basin_fraction"])[:MOST_ATTRACTORS]):
        line = f"{attractors[index].replace('_', ' ')}: {percent(share)}"
        count = np.isfinite(points[names[0]][index]).sum()
        if count and not moves and "attractors" not in json.loads(result.attrs["arguments"]):
            at = ", ".join(f"{k}={points[k][index, 0]:.6g}" for k in names)
            line += f", {'at' if count == 1 else 'through'} {at:.200}"
        lines.append(line)
    return lines + ["..."] * (len(attractors) > MOST_ATTRACTORS)


def _entropies(result: xr.Dataset) -> list[str]:
    box, edge = json.loads(result.attrs["arguments"])["box"], float(result["boundary_entropy"])
    verdict = ", above ln 2: a sign of a fractal boundary" * (edge > math.log(2) + 1e-12)
    return [
        f"basin entropy: {float(result['basin_entropy']):.4f}, in boxes of {box} cells a side",
        "no box holds a boundary" if math.isnan(edge) else f"boundary entropy: {edge:.4f}{verdict}",
    ]


def _trusted(result: xr.Dataset) -> list[str]:
    return _shares(result, {"trusted": "trusted"}) if "trusted" in result else []


def _measures(result: xr.Dataset) -> list[str]:
    named = json.loads(result.attrs["arguments"])["of"].items()
    return [line for name, text in named for line in _spread(f"{name} = {text}", result[name])]


def _exponents(result: xr.Dataset) -> list[str]:
    exponents, verdict = result["lyapunov"], f"verdict: {_codes(result['verdict'])}"
    if result["status"].size > 1:
        largest = exponents.isel(exponent=0, missing_dims="ignore")
        return [*_spread("largest exponent", largest), verdict]
    unit = unit_suffix(exponents)
    both = zip(exponents.values.flat, result["lyapunov_error"].values.flat, strict=True)
    return [
        *(f"exponent: {resolved(x, error, 4)} +/- {error:.2g}{unit}" for x, error in both),
        verdict,
    ]


def _horizons(result: xr.Dataset) -> list[str]:
    return _shares(result, {"parted": "horizon"}) + _spread("horizon", result["horizon"])


def _largest_derivative(result: xr.Dataset) -> list[str]:
    array, peaks = result["sensitivity"], []
    for region, values in pieces(array.variable):
        if np.isfinite(values).any():
            at = np.unravel_index(np.nanargmax(np.abs(values)), values.shape)
            peaks.append(array[region][at])
    if not peaks:
        return []
    peak = max(peaks, key=lambda one: abs(one.item()))
    state, cause = peak["state"].item(), peak["wrt"].item()
    kind = "initial " * (cause in result["state"].values)
    state = f"{state} at {_extent(peak['time'])}" if "time" in peak.coords else f"the final {state}"
    return [f"largest derivative: {peak.item():.6g}, of {state} by the {kind}{cause}"]


def _orbits(result: xr.Dataset) -> list[str]:
    largest = result["multiplier"].isel(mode=0, missing_dims="ignore")
    lines = _shares(result, {"converged": "converged"})
    if result["status"].size > 1 or not result["converged"].item():
        return lines + _spread("largest multiplier", largest)
    names = _state_names(result)
    point = ", ".join(f"{name}={result[name].item():.10g}" for name in names)
    moduli = ", ".join(f"{modulus:.6g}" for modulus in result["multiplier"].values.flat)
    return [f"a point of the orbit: {point}", f"moduli of its multipliers: {moduli}"]


def _crossings(result: xr.Dataset) -> list[str]:
    counts, room = result["crossing_count"], result.sizes.get("crossing", 1)
    cut = _count(counts, lambda found: found > room)
    return _spread("crossings", counts) + [f"kept: the first {room:,} (max_crossings)"] * bool(cut)


def _factors(result: xr.Dataset) -> list[str]:
    names = ("factor", "first_order", "total_order", "total_order_low", "total_order_high")
    rows = zip(*(np.ravel(result[name]) for name in names), strict=True)
    line = "{}: first order {:.3f}, total {:.3f} ({:.3f} to {:.3f})"
    censored = f"starts counted as t_max: {int(result['censored_count']):,}"
    measure = json.loads(result.attrs["arguments"])["of"]
    is_time = measure in ("flip_time", "first_time", "horizon")
    is_final = measure.isidentifier() and not is_time and measure != "lyapunov"
    title = measure + " at t_max" * is_final
    return [f"measure: {title}", *(line.format(*row) for row in rows), *[censored] * is_time]


def _dimensions(result: xr.Dataset) -> list[str]:
    low, high = json.loads(result.attrs["arguments"])["fit_range"]
    return [
        f"{result[name].long_name}: {float(result[name]):.3f} +/- "
        f"{float(result[f'{name}_error']):.3f} over {low} to {high} cells"
        for name in ("uncertainty_exponent", "box_dimension")
    ]


# What is said of the variables for which a median and a range are not enough.
FINDINGS: dict[str, Callable[[xr.Dataset], list[str]]] = {
    "flip_time": _flips,
    "first_time": _events,
    "settling_time": _basins,
    "box_entropy": _entropies,
    "lyapunov": _exponents,
    "horizon": _horizons,
    "crossing_count": _crossings,
    "sensitivity": _largest_derivative,
    "multiplier_angle": _orbits,
    "first_order": _factors,
    "box_dimension": _dimensions,
}
