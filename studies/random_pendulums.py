"""How many random pendulums are chaotic?"""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import binomtest

import chaoskit as ck
from studies.report import VERDICTS, Report

RANGES = {
    "m1": (3, 10), "m2": (3, 10), "l1": (3, 10), "l2": (1, 10),
    "theta1": (-2 * np.pi, 2 * np.pi), "theta2": (-2 * np.pi, 2 * np.pi),
    "omega1": (-4, 4), "omega2": (-2, 2),
}  # fmt: skip
SHOWN = (ck.Verdict.CHAOTIC, ck.Verdict.REGULAR)
TRACED = 60  # s


def run(report: Report) -> dict[str, Any]:
    n, t_max = report.size(1000, 48), report.size(2000, 400)
    pendulum, starts = ck.DoublePendulum(), ck.sample(n, **RANGES)
    result = ck.lyapunov(pendulum, starts, t_max)
    counts = {name: int((result.verdict == v).sum()) for v, (name, _) in VERDICTS.items()}
    low, high = binomtest(counts["chaotic"], n).proportion_ci()
    chaotic = result.lyapunov.where(result.verdict == ck.Verdict.CHAOTIC)
    ranges = ", ".join(f"`{name}` {a:.3g} to {b:.3g}" for name, (a, b) in RANGES.items())
    report.say(f"""Of {n:,} random pairs of point masses,
        **{counts["chaotic"] / n:.1%} are chaotic** (95% interval {low:.1%} to {high:.1%}),
        {counts["regular"] / n:.1%} are regular, and
        {counts["not converged"] / n:.1%} are undecided after {t_max:,} s. The median exponent of
        the chaotic ones is {float(chaotic.median()):.2f} /s. Values are uniform, in SI units:
        {ranges}.""")

    columns = report.size(6, 2)
    wild, calm = (np.flatnonzero(result.verdict == v) for v in SHOWN)
    wild, calm = wild[: 2 * columns], calm[:columns]
    shown = result.isel(start=[*wild, *calm])
    motion = ck.simulate(pendulum, ck.starts_of(shown), TRACED, times=50 * TRACED)
    figure = plt.figure(figsize=(12, 6.8))
    for i in range(shown.sizes["start"]):
        ax = figure.add_subplot(3, columns, i + 1)
        one, (label, colour) = motion.isel(start=i), VERDICTS[int(shown.verdict[i])]
        reach = float(one.l1 + one.l2)
        ax.plot(one.end2_x, one.end2_y, color=colour, lw=0.45)
        ax.plot(0, 0, "k+", ms=5)
        ax.set(xlim=(-1.03 * reach, 1.03 * reach), ylim=(-1.03 * reach, 1.03 * reach), aspect=1)
        exponent = shown.lyapunov[i].item()
        ax.set_title(f"{label}\nλ = {exponent:.2f} /s, reach {reach:.0f} m", fontsize=9)
        ax.set_axis_off()
    report.say(f"""These are the first {wild.size} chaotic ones and the first {calm.size} regular
        ones. Each shows the path of the tip for {TRACED} s, scaled to the pendulum's reach, with a
        cross at the pivot.""")
    report.figure(figure, "random_pendulums", "A gallery of tip patterns", dpi=100)
    report.keep(result, "random_pendulums")
    return counts
