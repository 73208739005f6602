"""Over which of three magnets does a pendulum come to rest?"""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import chaoskit as ck
from studies.report import Report

DAMPINGS, T_MAX, RADIUS = (0.2, 0.1), 400, 2.0


def run(report: Report) -> dict[float, dict[str, Any]]:
    cells = report.size(400, 40)
    axis = np.linspace(-RADIUS, RADIUS, 2 * cells + 1)[1::2]
    figure, axes = plt.subplots(1, 2, figsize=(12, 6.6))
    found = {}
    for ax, damping in zip(axes, DAMPINGS, strict=True):
        basins = ck.basins(ck.MagneticPendulum(damping=damping), ck.grid(x=axis, y=axis), T_MAX)
        ck.plot(basins, ax=ax, title=f"Damping {damping}")
        disc = basins.basin.values[np.hypot(*np.meshgrid(axis, axis)) < RADIUS]
        found[damping] = {
            "shares": np.bincount(disc)[1:] / disc.size,
            "unsettled": int((basins.basin == 0).sum()),
            "time": float(basins.settling_time.median()),
            "entropy": float(ck.basin_entropy(basins).boundary_entropy),
        }
    report.say(f"""The bob is released from rest at each of {cells} × {cells} points. `basins` is
        told nothing of the magnets: it finds the resting points, marked in white, and stops each
        start once it has reached one. By symmetry each should take a third of the disc of radius
        {RADIUS:g}. The boundary entropy is for boxes of 5 cells a side; above ln 2 = 0.693 it
        needs boxes that hold all three colours, a sign of a fractal boundary.""")
    rows = [
        {
            "damping": damping,
            "shares of the disc": ", ".join(f"{share:.1%}" for share in one["shares"]),
            "not settled": one["unsettled"],
            "median settling time": f"{one['time']:.0f}",
            "boundary entropy": f"{one['entropy']:.3f}",
        }
        for damping, one in found.items()
    ]
    report.table(rows)
    report.figure(figure, "magnets", "The basins of a pendulum over three magnets", dpi=110)
    return found
