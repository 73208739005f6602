"""The built-in systems by name."""

from chaoskit.systems.builtin.base import BuiltIn
from chaoskit.systems.builtin.chain import ChainPendulum
from chaoskit.systems.builtin.classics import (
    DrivenPendulum,
    Duffing,
    HenonHeiles,
    Lorenz,
    MagneticPendulum,
    Rossler,
)
from chaoskit.systems.builtin.jack_box import JackBox
from chaoskit.systems.builtin.maps import HenonMap, LogisticMap, StandardMap
from chaoskit.systems.builtin.pendulums import CompoundPendulum, DoublePendulum

BUILT_IN: dict[str, type[BuiltIn]] = {
    kind.__name__: kind
    for kind in (
        DoublePendulum,
        CompoundPendulum,
        JackBox,
        ChainPendulum,
        DrivenPendulum,
        HenonHeiles,
        Lorenz,
        Rossler,
        Duffing,
        MagneticPendulum,
        LogisticMap,
        HenonMap,
        StandardMap,
    )
}
