"""The analyses as commands: what each calls, what it takes, and what it does unless told."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from chaoskit.checks import unknown
from chaoskit.cli.options import ANIMATION, OUTPUT, OWN, PLOT, RUN, STARTS, Table, only


@dataclass(frozen=True)
class Analysis:
    command: str
    function: str  # its name in the package
    summary: str
    own: str  # the names of its own options
    duration: float  # s, unless told
    examples: list[str]
    alone: Mapping[str, Any] = field(default_factory=dict)  # defaults that one start can afford
    on_map: Mapping[str, Any] = field(default_factory=dict)  # defaults that keep a map small
    resolution: int | None = None  # of the map that it sweeps unless told

    @property
    def sections(self) -> dict[str, Table]:
        """The options that it takes, by their table in a study file."""
        return {
            "starts": only(STARTS, ["set", "range"]) if self.function == "sobol" else STARTS,
            "options": only(OWN | RUN, self.own.split()) | RUN,
            "output": OUTPUT,
            "plot": PLOT,
            "animation": ANIMATION,
        }


# fmt: off
ANALYSES = [
    Analysis(
        "flip-map", "flip_time", "Map the time until an arm first goes over the top.",
        "verify", 100,
        ["",
         "compound-pendulum --set l2=1.5 --sweep theta1=-180deg:180deg:512 --dt 0.002 "
         "-o map.nc --plot map.png",
         "jack-box --resolution 128 --verify --trusted"],
        resolution=512,
    ),
    Analysis(
        "simulate", "simulate", "Follow the motion of each start.", "times max_impacts", 20,
        ["",
         "chain-pendulum --set n=5 --set theta1=90deg --t-max 10 -o chain.csv",
         "jack-box --set restitution=0.8"],
    ),
    Analysis(
        "drift", "energy_drift", "Show how well the integration keeps the energy.", "times", 100,
        ["", "compound-pendulum --method gauss --dt 0.005 --t-max 1000"],
    ),
    Analysis(
        "lyapunov", "lyapunov", "Measure Lyapunov exponents, with errors and a verdict.",
        "k transient history target_error estimator", 1000,
        ["",
         "lorenz -k all --transient 20",
         "--set theta1=2 --sweep m2=0.1:10:32:log",
         "--sample 100 --range theta1=-pi:pi --range m2=1:5 --t-max 200 -o random.csv"],
        alone={"history": True},
    ),
    Analysis(
        "compare", "compare", "Watch near-identical starts part.",
        "eps n vary against threshold metric times keep_states seed", 40,
        ["",
         "--eps 1e-6 -n 20 --vary m2,l2",
         "--set theta1=2 --against theta1=2.001,2.01",
         "--resolution 64 --t-max 30"],
        alone={"n": 8}, on_map={"times": 2},
    ),
    Analysis(
        "sensitivity", "sensitivity", "Differentiate the final state by starts and parameters.",
        "wrt", 5,
        ["", "compound-pendulum --wrt theta1,m2,l2 --t-max 2"],
    ),
    Analysis(
        "poincare", "poincare", "Cut the motion with a surface, or sample it once a period.",
        "section direction period transient max_crossings", 500,
        ["",
         "henon-heiles --sweep y=-0.4:0.6:21 --energy 1/8 --solve px --t-max 3000",
         "driven-pendulum --set damping=0.5,frequency=2/3 --sweep amplitude=1:1.5:200 "
         "--transient 1000"],
        alone={"duration": 5000, "max_crossings": 10_000},
    ),
    Analysis(
        "indicators", "indicators", "Tell chaos from order by MEGNO, FLI, SALI and GALI.",
        "k history", 200,
        ["", "henon-heiles --resolution 48 -k 2 --t-max 500"],
        alone={"history": True},
    ),
    Analysis(
        "sobol", "sobol", "Find which parameters and initial values drive a measure.",
        "of n confidence measure_options seed", 100,
        ["", "--set theta1=2.5 --range m2=0.5:2 --range l2=0.5:2 --of lyapunov -n 256"],
    ),
    Analysis(
        "dimension", "boundary_dimension", "Measure how fractal the boundaries in a map are.",
        "outcome below fit_range", 10,
        ["", "map.nc --outcome flip_time --below 10 --fit-range 2:32"],
        resolution=512,
    ),
]
# fmt: on


def analysis_named(name: str) -> Analysis:
    """The analysis with this name as a command, or in Python."""
    for analysis in ANALYSES:
        if name in (analysis.command, analysis.function):
            return analysis
    raise ValueError(unknown("analysis", name, [analysis.command for analysis in ANALYSES]))
