"""Which method keeps the energy best for its cost?"""

import platform
import time
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import chaoskit as ck
from studies.report import Report

PENDULUM = ck.DoublePendulum()
# Each method's option, its values from coarse to fine, and its value in the long run.
METHODS = {
    "RK4": ("dt", np.geomspace(2e-2, 3e-4, 7), 4e-3),
    "DOP853": ("tol", np.geomspace(1e-5, 1e-14, 7), 1e-9),
    "Taylor": ("tol", np.geomspace(1e-5, 1e-13, 7), 1e-9),
    "Gauss": ("dt", np.geomspace(4e-2, 1e-3, 7), 1e-2),
}
TARGETS, LONG_RUNS = (1e-6, 1e-8, 1e-10), 32
MEASURING = {"max_drift": 1e9}  # drift is the subject here, so none of it is a failure


def released(n: int) -> Any:
    return ck.sample(n, theta1=(-np.pi, np.pi), theta2=(-np.pi, np.pi))


def measure(n: int, t_max: float, **options: Any) -> dict[str, float]:
    """The median drift, and the processor time (µs) of a simulated second on one thread."""
    for span in (t_max / 1000, t_max):  # a brief run first, so that compiling is not timed
        began = time.process_time()
        result = ck.energy_drift(PENDULUM, released(n), span, times=2, n_jobs=1, **options)
    cost = 1e6 * (time.process_time() - began) / (n * t_max)
    return {"drift": float(result.energy_drift.median()), "cost": cost}


def run(report: Report) -> dict[str, Any]:
    n, t_max, t_long = report.size(512, 64), report.size(100, 5), report.size(10_000, 100)
    figure, (left, right) = plt.subplots(1, 2, figsize=(11.5, 4.5))
    for ax in (left, right):
        ax.set_prop_cycle(color=["#0072B2", "#D55E00", "#009E73", "#CC79A7"])
    numbers, rows = {}, []
    for (name, (option, values, in_long_run)), marker in zip(METHODS.items(), "osD^", strict=True):
        method = {"method": name.lower(), **MEASURING}
        values = values[:: report.size(1, 2)]
        runs = pd.DataFrame([measure(n, t_max, **method, **{option: v}) for v in values], values)
        left.loglog(runs.cost, runs.drift, marker=marker, label=name)

        times = np.geomspace(1, t_long, 400)
        method[option] = in_long_run
        long = ck.energy_drift(PENDULUM, released(LONG_RUNS), t_long, times=times, **method)
        worst = np.median(np.maximum.accumulate(abs(long.energy_error.values), axis=1), axis=0)
        label = f"{name}, {option} = {in_long_run:g}"
        right.loglog(times, worst, marker=marker, markevery=50, label=label)
        late = times > t_long / 100
        growth = np.polyfit(np.log(times[late]), np.log(worst[late]), 1)[0]

        curve = np.log(runs.sort_values("drift"))
        costs = np.exp(np.interp(np.log(TARGETS), curve.drift, curve.cost, np.nan, np.nan))
        numbers[name] = {
            "runs": runs,
            "growth": growth,
            "cost": np.nan_to_num(costs[1], nan=np.inf),
        }
        rows.append(
            {"method": name}
            | {
                f"cost of a drift of {target:g}": "out of range" if np.isnan(c) else f"{c:.1f} µs"
                for target, c in zip(TARGETS, costs, strict=True)
            }
            | {"long-run error grows as": f"t^{growth:.2f}"}
        )
    left.set(xlabel="processor time for a simulated second (µs)", ylabel="relative energy drift")
    right.set(xlabel="time (s)", ylabel="largest energy error so far (J)")
    left.set_title(f"Drift against cost, over {t_max} s")
    right.set_title("Error in a long run")
    left.xaxis.set_major_formatter("{x:g}")
    for ax in (left, right):
        ax.legend()
        ax.grid(alpha=0.25)

    cheapest = min(numbers, key=lambda name: numbers[name]["cost"])
    steadiest = min(numbers, key=lambda name: numbers[name]["growth"])
    report.say(f"""Over {t_max} s, **{cheapest}** is the cheapest way to a drift of {TARGETS[1]:g}.
        Over {t_long:,} s the error grows most slowly with **{steadiest}**. Of the four, only Gauss
        is symplectic.""")
    report.say(f"""A cost is the processor time for one simulated second of one pendulum, on one
        {platform.machine()} thread, and depends on the machine. The table interpolates between the
        points on the left. Each is the median over {n} pairs of point masses released from random
        angles; the long runs are medians over {LONG_RUNS}.""")
    report.table(rows)
    report.figure(figure, "integrators", "Energy drift against cost and against time")
    return numbers
