"""What do two unequal rods do when released from the top?"""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import chaoskit as ck
from studies.report import Report, with_error

RODS = ck.CompoundPendulum(l2=1.5, m2=2)
START = {"theta1": np.pi, "theta2": np.pi / 2}
T_MAX, EPS, TOL = 10, 1e-9, 1e-13


def run(report: Report) -> dict[str, Any]:
    motion = ck.simulate(RODS, START, T_MAX, tol=TOL)
    flip = ck.flip_time(RODS, START, T_MAX, tol=TOL)
    twins = ck.compare(RODS, START, 3 * T_MAX, eps=EPS, n=16, tol=TOL)
    cloud = ck.nearby(START, EPS, report.size(63, 7))
    exponents = ck.lyapunov(RODS, cloud, report.size(2000, 300)).lyapunov
    horizon = float(twins.horizon.median())

    report.say(f"""The second rod is {RODS.params["l2"]:g} m long and weighs {RODS.params["m2"]:g}
        kg. The first starts upright and the second level. Rod {int(flip.flip_arm)} is the first to
        go over the top, after {float(flip.flip_time):.3f} s. The largest exponent is
        {with_error(exponents)} /s over {exponents.size} runs, and starts {EPS:g} rad away part
        after a median of {horizon:.1f} s. The film shows {T_MAX} s at true speed, with trails from
        both centres of mass; its relative energy drift is {float(motion.energy_drift):.0e}.""")
    report.film(motion, "rods", "Two rods with trails", theme="dark")
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.8), width_ratios=(1, 1.3))
    given = ["theta1_0", "theta2_0"]  # the text has them, and the captions have no room
    ck.plot(motion.drop_vars(given), x="end2_x", y="end2_y", ax=left, title="The path of the tip")
    left.set(xlabel="x (m)", ylabel="y (m)")
    ck.plot(twins.drop_vars(given), ax=right, title="Near-identical starts part")
    report.say("""The slope on the right is the growth along this first stretch of the orbit. The
        exponent is the long-run average of such slopes.""")
    report.figure(figure, "rods", "The path of the tip, and the separation of neighbours")
    report.keep(motion, "rods")
    return {"exponent": float(exponents.mean()), "horizon": horizon}
