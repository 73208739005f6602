"""Which parameters and initial values drive a measure?"""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np
import xarray as xr

from chaoskit.analysis.compare import compare
from chaoskit.analysis.flip_time import flip_time
from chaoskit.analysis.lyapunov import lyapunov
from chaoskit.analysis.shared import axis, observables
from chaoskit.analysis.simulate import simulate
from chaoskit.checks import ChaoskitWarning, count, finite, positive, unknown, warn
from chaoskit.engine.codes import Status
from chaoskit.limits import check_entries
from chaoskit.quantities import in_own_unit
from chaoskit.results.provenance import provenance, with_definition
from chaoskit.starts.forms import VALUE_BYTES, split_ranges
from chaoskit.starts.space import Space
from chaoskit.sweep.precision import finest_detail, with_precision
from chaoskit.sweep.settings import Options, Physics, Settings
from chaoskit.systems.system import System

# The analysis behind each measure, and what keeps its result small.
MEASURES: dict[str, tuple[Callable[..., xr.Dataset], dict[str, Any]]] = {
    "flip_time": (flip_time, {}),
    "lyapunov": (lyapunov, {}),
    "horizon": (compare, {"times": 2}),
}
RESAMPLES = 500
PROBES = 32  # starts that are run again to measure the noise
NOISY, ROUND_OFF = 0.1, 1e-14  # of the standard deviation; of the value
LEAST_ROWS, MOST_ROWS = 8, 2**30  # SciPy's Sobol sequence ends there
INDICES = [f"{order}_order{end}" for end in ("", "_low", "_high") for order in ("first", "total")]


def sobol(
    system: System,
    ranges: Mapping[Any, Any],
    t_max: float,
    *,
    of: str = "flip_time",
    n: int = 1024,
    seed: int = 0,
    confidence: float = 0.95,
    measure_options: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> xr.Dataset:
    """Sobol indices: the share of a measure's variance that each factor explains.

    The estimators are Saltelli's (2010) for the first order and Jansen's (1999) for the total, on
    a scrambled Sobol sequence; n × (factors + 2) starts are run. A start that does not flip or
    part counts as doing so at `t_max`. If a start fails, its row of the design is left out.

    Returns
    -------
    Dataset
        `first_order` and `total_order` over `factor`, each with `_low` and `_high` ends of a
        bootstrap interval. `censored_count` and `failed_count` count the starts that fell under
        the two rules, and `rows_used` the rows that remain. `status` is over `matrix` and `start`.

    Parameters
    ----------
    ranges : {name: (low, high), or a fixed number}
        Each range is a factor, uniformly distributed.
    of : str
        "flip_time", "lyapunov" (the largest), "horizon", or a variable or "energy" at `t_max`.
    n : int
        Rows of the design; a power of two is best.
    seed : int
        Of the design and of the bootstrap.
    confidence : float
    measure_options : dict
        Arguments for the measure's own analysis, such as ``{"eps": 1e-6}`` for the horizon.
    **options
        See `Options`.

    Examples
    --------
    >>> import chaoskit as ck
    >>> ranges = {"l1": (0.5, 2), "m1": (0.9, 1.1), "theta1": 0.1, "theta2": 0.1}
    >>> found = ck.sobol(ck.DoublePendulum(), ranges, t_max=0.5, of="theta1", n=256)
    >>> found.total_order.values.round(1).tolist()
    [1.0, 0.0]
    """
    settings = Settings.of(sobol, t_max, options, system)
    if not isinstance(ranges, Mapping):
        raise TypeError(f"ranges must be a dict such as {{'m2': (1, 5)}}, not {ranges!r:.80}")
    spans, fixed = split_ranges(
        {k: in_own_unit(system.model, str(k), v) for k, v in ranges.items()}
    )
    n, seed = count("n", n, LEAST_ROWS), count("seed", seed, 0)
    check_entries("n", n, VALUE_BYTES * (len(spans) + 2) ** 2, MOST_ROWS)
    if not 0 < finite("confidence", confidence) < 1:
        raise ValueError(f"confidence must be between 0 and 1, not {confidence}")
    starts = _design(spans, n, seed).assign_coords(fixed)
    space, of = Space(system, starts), str(of)
    measures = MEASURES | dict.fromkeys(
        observables(space.model), (simulate, {"times": [settings.physics.t_max], "max_impacts": 0})
    )
    if of not in measures:
        raise ValueError(unknown("measure", of, measures))
    analysis, own = measures[of]
    own = dict(measure_options or {}) | own

    arguments = {
        "ranges": spans | fixed, "of": of, "n": n, "seed": seed,
        "confidence": confidence, "measure_options": measure_options,
    }  # fmt: skip
    coords = {name: v for name, v in space.coordinates().items() if not v.ndim}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ChaoskitWarning)  # the sweep gives its own
        eps = (
            dict.fromkeys(space.model.coordinates, np.array([positive("eps", own["eps"])]))
            if own.get("eps")
            else {}
        )
        physics = with_precision(
            settings.physics, space, finest_detail(space, settings.physics, eps)
        )
    attrs = provenance("sobol", system, physics.attributes(), arguments, coords)

    def compute(store: Any) -> xr.Dataset:
        storing = {"out": store, "overwrite": False}
        runs = analysis(system, starts, t_max, **own, **{**options, **storing})
        result = _summarise(runs, of, list(spans), seed, confidence)
        if analysis is simulate and not system.model.is_map:
            _warn_of_noise(system, starts, runs, of, physics)
        return with_definition(result.assign_coords(coords).assign_attrs(attrs))

    if settings.out is None:
        return compute(None)
    from chaoskit.results.target import Target

    indices = dict.fromkeys(INDICES, xr.Variable("factor", np.zeros(len(spans))))
    template = xr.Dataset(indices, coords, attrs)
    with Target(
        settings.out, attrs, settings.overwrite, template, physics.left_open, summary=True
    ) as target:
        return target.summarise(compute)


def _design(spans: Mapping[str, list[float]], n: int, seed: int) -> xr.Dataset:
    """The matrices A and B, then for each factor A with that factor's column from B."""
    from scipy.stats import qmc

    size = len(spans)
    unit = qmc.Sobol(2 * size, rng=seed).random_base2((n - 1).bit_length())[:n]
    columns = {}
    for i, (name, (low, high)) in enumerate(spans.items()):
        a, b = low + (high - low) * unit[:, i], low + (high - low) * unit[:, size + i]
        columns[name] = (("matrix", "start"), [a, b, *(b if j == i else a for j in range(size))])
    return xr.Dataset(columns)


def _indices(values: np.ndarray) -> np.ndarray:
    """First and total order for each factor, from values over matrix and row."""
    centred = values - values[:2].mean()
    a, b, mixed = centred[0], centred[1], centred[2:]
    parts = [(b * (mixed - a)).mean(axis=1), ((mixed - a) ** 2).mean(axis=1) / 2]
    with np.errstate(all="ignore"):
        return np.array(parts) / centred[:2].var()


def _warn_of_noise(
    system: System, starts: xr.Dataset, runs: xr.Dataset, of: str, physics: Physics
) -> None:
    """Run a few starts again with other steps, and see if they move as much as the factors do."""
    stepping, few = physics.stepping, {"matrix": 0, "start": slice(PROBES)}
    other: dict[str, Any] = {"dt": stepping.dt and stepping.dt * 0.6, "method": stepping.method}
    if stepping.tol:
        other["tol"] = stepping.tol / 10 if stepping.tol > 1e-14 else stepping.tol * 10
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ChaoskitWarning)
        again = simulate(
            system, starts.isel(few), physics.t_max, times=[physics.t_max], max_impacts=0,
            t0=physics.t0, progress=False, **other,
        )  # fmt: skip
    first = runs[of].isel(time=0)
    values, moved = first.values.ravel(), again[of].values[:, 0] - first.isel(few).values
    values, moved = values[np.isfinite(values)], moved[np.isfinite(moved)]
    if len(moved) and np.ptp(values) > 0:
        noise = np.sqrt(np.mean(moved**2)) + ROUND_OFF * np.abs(values).max()
        if noise > NOISY * values.std():
            warn(
                f"{of} varies by {values.std():.1e}, and by {noise:.1e} when only the steps "
                "change: its variance is the integrator's noise, and the indices mean little"
            )


def _summarise(
    runs: xr.Dataset, of: str, factors: list[str], seed: int, confidence: float
) -> xr.Dataset:
    status = runs["status"].values
    values = runs[of].values.reshape(*status.shape, -1)[..., 0]
    censored, failed = np.isposinf(values), status > Status.DRIFTED
    usable = np.where(censored, runs.attrs["t_max"], values)[:, ~failed.any(axis=0)]
    rows = usable.shape[1]

    estimates = np.full((3, 2, len(factors)), np.nan)
    if rows < LEAST_ROWS:
        warn(f"only {rows} rows of the design have no failed start: narrow the ranges")
    elif np.ptp(usable[:2]) == 0:
        warn(
            f"{of} is the same for every start and has no indices: widen the ranges or raise t_max"
        )
    else:
        # One resample at a time, so that memory stays that of the design.
        random = np.random.default_rng(seed)
        draws = [_indices(usable[:, random.integers(rows, size=rows)]) for _ in range(RESAMPLES)]
        with np.errstate(invalid="ignore"):  # a resample may have no variance
            ends = np.nanquantile(draws, [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)
        estimates = np.array([_indices(usable), *ends])

    def variable(dims: Any, data: Any, long_name: str) -> xr.Variable:
        return xr.Variable(dims, data, {"long_name": long_name, "units": "1"})

    result = xr.Dataset(coords=axis("factor", factors, "factor"))
    for name, data in zip(INDICES, estimates.reshape(len(INDICES), -1), strict=True):
        result[name] = variable("factor", data, f"Sobol index of {of}: {name.replace('_', ' ')}")
    result["censored_count"] = variable((), censored.sum(), "starts counted as t_max")
    result["failed_count"] = variable((), failed.sum(), "starts that failed")
    result["rows_used"] = variable((), rows, "rows of the design without a failed start")
    result["status"] = xr.Variable(runs["status"].dims, status, runs["status"].attrs)
    return result
