"""A fit or a forecast in a few lines."""

import json
import math

import xarray as xr


def findings(result: xr.Dataset) -> list[str]:
    files = json.loads(result.attrs["arguments"]).get("recordings")
    lines = [f"recorded: {', '.join(files)}"] if files else []
    return lines + (_fit if result.attrs["analysis"] == "fit" else _forecast)(result)


def _unit(array: xr.DataArray) -> str:
    units = array.attrs.get("units", "1")
    return "" if units == "1" else f" {units}"


def _fit(result: xr.Dataset) -> list[str]:
    lines, names = [], result["parameter"].values
    for name in names:
        value, error = (
            result[k].sel(parameter=name).item() for k in ("estimate", "estimate_error")
        )
        said = f"{name} = {value:.6g}" + f" +/- {error:.2g}" * math.isfinite(error)
        lines.append(said + _unit(result[name]) + " (not determined)" * math.isinf(error))
    for name in result["seen"].values:
        rms, wild = (result[k].sel(seen=name).item() for k in ("rms", "wild_count"))
        without = f", without {wild:,} wild value{'s' * (wild > 1)}" * bool(wild)
        lines.append(f"RMS miss of {name}: {rms:.2g}{_unit(result[name])}{without}")
    length = result["piece_length"]
    lines.append(
        f"pieces: {int(result['piece'].max()) + 1}, {length.item():.3g}{_unit(length)} long"
    )
    verdict = "converged" if result["converged"] else "NOT converged"
    return [*lines, f"{verdict}; the model {'fits' if result['fits'] else 'does NOT fit'}"]


def _forecast(result: xr.Dataset) -> list[str]:
    horizon, now = result["horizon"], result.attrs["t0"]
    if math.isinf(horizon):
        return ["horizon: beyond the end of the forecast"]
    unit = _unit(horizon)
    return [f"horizon: {horizon.item():.6g}{unit}, which is {horizon.item() - now:.3g}{unit} ahead"]
