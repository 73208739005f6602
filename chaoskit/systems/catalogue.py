"""The built-in systems by name."""

from chaoskit.systems.builtin import BuiltIn
from chaoskit.systems.chain import ChainPendulum
from chaoskit.systems.classics import DrivenPendulum, HenonHeiles, Lorenz
from chaoskit.systems.jack_box import JackBox
from chaoskit.systems.pendulums import CompoundPendulum, DoublePendulum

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
    )
}
