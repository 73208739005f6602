"""What makes a double pendulum chaotic: its shape, or its energy?"""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import chaoskit as ck
from studies.report import VERDICTS, Report

PENDULUM = ck.DoublePendulum()
G = PENDULUM.params["g"]
AT_REST = -3 * G  # J: both unit arms hang down
RELEASE = 2.0  # rad, both arms
SECTION_ENERGIES = (3, 12, 15, 20, 45, 200)  # J above rest
SHAPE = dict.fromkeys(["m1", "m2", "l1", "l2"], (0.5, 2))
ANGLES = dict.fromkeys(["theta1", "theta2"], (0, np.pi))
FACTORS = SHAPE | ANGLES
# Too small to matter but through chaos, so its total index measures the noise of a finite run.
CONTROL = {"omega1": (0, 1e-6)}


def run(report: Report) -> dict[str, Any]:
    numbers = {"shape": shape(report), "chaotic": energy(report)}
    sections(report)
    return numbers | {"sobol": factors(report)}


def shape(report: Report) -> xr.Dataset:
    ratios, t_max = np.geomspace(0.1, 10, report.size(48, 5)), report.size(400, 100)
    starts = ck.grid(m2=ratios, l2=ratios, theta1=RELEASE, theta2=RELEASE)
    result = ck.lyapunov(PENDULUM, starts, t_max)
    ax = ck.plot(result, title="The largest exponent over mass ratio and length ratio")
    ax.set(xlabel="mass ratio m₂/m₁", ylabel="length ratio l₂/l₁")
    largest = result.lyapunov.squeeze()
    peak = largest[largest.argmax(...)]
    shares = [f"{float((result.verdict == v).mean()):.1%} {s}" for v, (s, _) in VERDICTS.items()]
    report.say(f"""**Shape.** Point masses are released with both arms at {RELEASE:g} rad, and the
        first arm stays at unit mass and length. After {t_max} s the shapes are {", ".join(shares)}.
        The exponent is highest, {float(peak):.2f} /s, at m₂/m₁ = {float(peak.m2):.2g} and
        l₂/l₁ = {float(peak.l2):.2g}.""")
    report.figure(ax.figure, "onset_shape", "The exponent over mass ratio and length ratio")
    report.keep(result, "onset_shape")
    return result


def on_section(above_rest: float, n: int) -> xr.Dataset:
    """Starts at θ₁ = 0, uniform in θ₂ and p₂: the area that the section's map preserves."""
    angle, momentum = np.arccos(max(-1, 1 - above_rest / G)), np.sqrt(2 * above_rest)
    box = ck.sample(4 * n, theta2=(-angle, angle), p2=(-momentum, momentum))
    starts = ck.on_energy(PENDULUM, box, AT_REST + above_rest, solve="p1")
    return starts.dropna("start").isel(start=slice(n))


def energy(report: Report) -> xr.DataArray:
    energies, n = np.geomspace(1, 1000, report.size(28, 4)), report.size(96, 12)
    t_max = report.size(400, 150)
    verdicts = np.array([ck.lyapunov(PENDULUM, on_section(e, n), t_max).verdict for e in energies])
    figure, ax = plt.subplots(figsize=(8, 4))
    for (verdict, (label, colour)), marker in zip(VERDICTS.items(), "so^", strict=True):
        share = 100 * (verdicts == verdict).mean(axis=1)
        ax.plot(energies, share, marker=marker, ms=4, color=colour, label=label)
    ax.axvline(2 * G, color="black", lw=0.8, ls="--", label="least energy for a flip")
    ax.set(xscale="log", xlabel="energy above rest (J)", ylabel="share of starts (%)")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.legend(loc="center left")

    chaotic = xr.DataArray((verdicts == ck.Verdict.CHAOTIC).mean(axis=1), {"energy": energies})
    report.say(f"""**Energy.** With equal arms, {n} starts at each energy are spread evenly over the
        section θ₁ = 0 and followed for {t_max} s. The chaotic share is {float(chaotic[0]):.0%} at
        {energies[0]:g} J above rest, first reaches its peak of {float(chaotic.max()):.0%} at
        {float(chaotic.idxmax()):.0f} J, and is {float(chaotic[-1]):.0%} at {energies[-1]:,.0f} J.
        Without gravity the angular momentum would be conserved and no orbit chaotic; high energy
        approaches that limit.""")
    report.figure(figure, "onset_energy", "The chaotic share against energy")
    return chaotic


def sections(report: Report) -> None:
    figure, axes = plt.subplots(2, 3, figsize=(12, 7.4))
    t_max = report.size(800, 60)
    for above_rest, ax in zip(SECTION_ENERGIES, axes.flat, strict=True):
        starts = on_section(above_rest, report.size(40, 4))
        verdicts = ck.lyapunov(PENDULUM, starts, t_max).verdict
        cut = ck.poincare(PENDULUM, starts, t_max, section="theta1", max_crossings=600)
        cut["theta2"] = (cut.theta2 + np.pi) % (2 * np.pi) - np.pi
        for verdict, (label, colour) in VERDICTS.items():
            theta2, p2 = (
                cut[name][verdicts == verdict].values.ravel() for name in ("theta2", "p2")
            )
            ax.plot(theta2, p2, ".", ms=1.3, mew=0, color=colour, label=label)
        ax.set(title=f"{above_rest} J above rest", xlabel="θ₂ (rad)", ylabel="p₂ (kg m²/s)")
        ax.locator_params(nbins=6)
    figure.legend(handles=ax.lines, loc="outside lower center", ncols=3, markerscale=10)
    report.say("""In the sections, each point is a passage of the first arm through the bottom,
        anticlockwise. Each orbit has the colour of its exponent's verdict.""")
    report.figure(figure, "onset_sections", "Poincaré sections at rising energy", dpi=100)


def factors(report: Report) -> xr.Dataset:
    n, t_max = report.size(1024, 64), report.size(100, 30)
    result = ck.sobol(PENDULUM, FACTORS | CONTROL, t_max, of="lyapunov", n=n)
    total = result.total_order.to_series()
    first = result.first_order.to_series()
    by_angles = first[list(ANGLES)].sum()
    ranked = total[list(FACTORS)].sort_values(ascending=False)
    report.say(f"""**Which matters more.** Let masses (kg) and lengths (m) range from
        {SHAPE["m1"][0]} to {SHAPE["m1"][1]}, and release angles from hanging to upright.
        One at a time, the angles explain
        {by_angles:.0%} of the variance of the exponent over {t_max} s, and the masses and
        lengths {max(0, first[list(SHAPE)].sum()):.0%}. With interactions, the total Sobol indices
        are {", ".join(f"`{k}` {v:.2f}" for k, v in ranked.items())}.
        `omega1` is a control that varies by just {CONTROL["omega1"][1]:g} rad/s. Its index,
        {total["omega1"]:.2f}, is the noise of a finite run, which every total index includes.""")
    report.figure(ck.plot(result).figure, "onset_sobol", "Sobol indices of the exponent")
    report.keep(result, "onset_sobol")
    return result
