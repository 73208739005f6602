"""Chaos and sensitivity analysis: ``result = analysis(system, starts, t_max)``.

Each name is imported when it is first used, so that a run loads neither SymPy, Matplotlib nor
Zarr unless it needs them.
"""

import importlib
from typing import TYPE_CHECKING, Any

from chaoskit.version import __version__

_EXPORTS = {
    # Systems
    "System": "systems.system",
    "DoublePendulum": "systems.pendulums",
    "CompoundPendulum": "systems.pendulums",
    "ChainPendulum": "systems.chain",
    "JackBox": "systems.jack_box",
    "DrivenPendulum": "systems.classics",
    "HenonHeiles": "systems.classics",
    "Lorenz": "systems.classics",
    # Starts
    "grid": "sweep.starts",
    "nearby": "sweep.starts",
    "sample": "sweep.starts",
    "on_energy": "sweep.surface",
    "read_starts": "sweep.tables",
    # Analyses
    "simulate": "analysis.simulate",
    "flip_time": "analysis.flip_time",
    "energy_drift": "analysis.energy_drift",
    "lyapunov": "analysis.lyapunov",
    "compare": "analysis.compare",
    "sensitivity": "analysis.sensitivity",
    "indicators": "analysis.indicators",
    "poincare": "analysis.poincare",
    "sobol": "analysis.sobol",
    "boundary_dimension": "analysis.dimension",
    "Options": "sweep.settings",
    # Results
    "Status": "engine.codes",
    "Caveat": "engine.codes",
    "Verdict": "analysis.verdict",
    "ChaoskitWarning": "checks",
    "starts_of": "sweep.origin",
    "system_of": "sweep.origin",
    "save": "sweep.storage",
    "load": "sweep.storage",
    # Pictures
    "plot": "plotting.plot",
    "animate": "plotting.animate",
    "explore": "cli.explorer",
}
__all__ = ["__version__", *_EXPORTS]


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'chaoskit' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"chaoskit.{_EXPORTS[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
