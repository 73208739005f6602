"""A fit or a forecast in a few lines."""

import json
import math

import xarray as xr

from chaoskit.cli.digits import resolved
from chaoskit.results.stated_units import unit_suffix


def recorded_findings(result: xr.Dataset) -> list[str]:
    files = json.loads(result.attrs["arguments"]).get("recordings")
    lines = [f"recorded: {', '.join(files)}"] if files else []
    return lines + (_fit if result.attrs["analysis"] == "fit" else _forecast)(result)


def _fit(result: xr.Dataset) -> list[str]:
    lines, names = [], result["parameter"].values
    for name in names:
        value, error = (
            result[k].sel(parameter=name).item() for k in ("estimate", "estimate_error")
        )
        said = f"{name} = {resolved(value, error)}" + f" +/- {error:.2g}" * math.isfinite(error)
        lines.append(said + unit_suffix(result[name]) + " (not determined)" * math.isinf(error))
    for name in result["seen"].values:
        rms, wild = (result[k].sel(seen=name).item() for k in ("rms", "wild_count"))
        without = f", without {wild:,} wild value{'s' * (wild > 1)}" * bool(wild)
        lines.append(f"RMS miss of {name}: {rms:.2g}{unit_suffix(result[name])}{without}")
    length = result["piece_length"]
    lines.append(
        f"pieces: {int(result['piece'].max()) + 1}, {length.item():.3g}{unit_suffix(length)} long"
    )
    verdict = "converged" if result["converged"] else "NOT converged"
    return [*lines, f"{verdict}; the model {'fits' if result['fits'] else 'does NOT fit'}"]


def _forecast(result: xr.Dataset) -> list[str]:
    horizon, now = result["horizon"], result.attrs["t0"]
    if math.isinf(horizon):
        return ["horizon: beyond the end of the forecast"]
    unit, lead = unit_suffix(horizon), horizon.item() - now
    return [f"horizon: {resolved(horizon.item(), lead)}{unit}, which is {lead:.3g}{unit} ahead"]
