"""Chaos and sensitivity analysis: ``result = analysis(system, starts, t_max)``.

The imports below are the whole public surface. Each is carried out when its name is first used,
so that a run loads neither SymPy, Matplotlib nor Zarr unless it needs them.
"""

import ast
import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chaoskit.version import __version__ as __version__

# isort: off
if TYPE_CHECKING:
    # Systems
    from chaoskit.systems.system import System as System
    from chaoskit.systems.pendulums import DoublePendulum as DoublePendulum
    from chaoskit.systems.pendulums import CompoundPendulum as CompoundPendulum
    from chaoskit.systems.chain import ChainPendulum as ChainPendulum
    from chaoskit.systems.jack_box import JackBox as JackBox
    from chaoskit.systems.classics import DrivenPendulum as DrivenPendulum
    from chaoskit.systems.classics import HenonHeiles as HenonHeiles
    from chaoskit.systems.classics import Lorenz as Lorenz

    # Starts
    from chaoskit.sweep.starts import grid as grid
    from chaoskit.sweep.starts import nearby as nearby
    from chaoskit.sweep.starts import sample as sample
    from chaoskit.sweep.surface import on_energy as on_energy
    from chaoskit.sweep.tables import read_starts as read_starts

    # Analyses
    from chaoskit.analysis.simulate import simulate as simulate
    from chaoskit.analysis.flip_time import flip_time as flip_time
    from chaoskit.analysis.energy_drift import energy_drift as energy_drift
    from chaoskit.analysis.lyapunov import lyapunov as lyapunov
    from chaoskit.analysis.compare import compare as compare
    from chaoskit.analysis.sensitivity import sensitivity as sensitivity
    from chaoskit.analysis.indicators import indicators as indicators
    from chaoskit.analysis.poincare import poincare as poincare
    from chaoskit.analysis.sobol import sobol as sobol
    from chaoskit.analysis.dimension import boundary_dimension as boundary_dimension
    from chaoskit.sweep.settings import Options as Options

    # Results
    from chaoskit.engine.codes import Status as Status
    from chaoskit.engine.codes import Caveat as Caveat
    from chaoskit.analysis.verdict import Verdict as Verdict
    from chaoskit.checks import ChaoskitWarning as ChaoskitWarning
    from chaoskit.sweep.origin import starts_of as starts_of
    from chaoskit.sweep.origin import system_of as system_of
    from chaoskit.sweep.storage import save as save
    from chaoskit.sweep.storage import load as load

    # Pictures
    from chaoskit.plotting.plot import plot as plot
    from chaoskit.plotting.animate import animate as animate
    from chaoskit.cli.explorer import explore as explore
# isort: on

_HOMES = {
    alias.name: str(statement.module)
    for statement in ast.walk(ast.parse(Path(__file__).read_bytes()))
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
    if alias.asname
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'chaoskit' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
