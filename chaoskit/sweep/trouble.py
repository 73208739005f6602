"""The one warning that counts a sweep's failed starts, and says what to do about them."""

from collections import Counter

import numpy as np
import xarray as xr

from chaoskit import tiles
from chaoskit.checks import warn
from chaoskit.engine.codes import Status
from chaoskit.sweep.job import Job

SLAB = 2**21  # cells read at a time from a result that may be on disk


def warn_of_trouble(job: Job, result: xr.Dataset) -> None:
    space, physics = job.space, job.settings.physics
    stepping = physics.stepping
    finer = f"a tol below {stepping.tol}"
    if stepping.tol is None:
        finer = f'a dt below {stepping.dt}, or method="dop853"'
    advice = {
        Status.DRIFTED: f"drifted in energy beyond max_drift={physics.max_drift:g}: use {finer}",
        Status.DIVERGED: f"diverged: unless the motion really blows up, use {finer}",
        Status.STALLED: "stalled: raise max_steps if the equations are stiff or fast"
        + ("; a body needs a rest_speed above 0 to rest on a wall" if space.model.gaps else ""),
        Status.INVALID: "are invalid: a value is not finite, or breaks a condition of the system",
    }
    counts: Counter[str] = Counter()
    for slab in tiles.slabs(space.shape, (1,) * len(space.shape), SLAB):
        part = result.isel(dict(zip(space.dims, slab, strict=True)))
        status = part["status"].values
        counts.update({text: np.count_nonzero(status == code) for code, text in advice.items()})
        counts.update({text: np.count_nonzero(test(part)) for text, test in job.concerns.items()})
    lines = [f"{n:,} of {space.size:,} starts {text}." for text, n in counts.items() if n]
    if lines:
        warn(" ".join(lines) + " See the result's status.")
