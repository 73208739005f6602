"""Chaos and sensitivity analysis: ``result = analysis(system, starts, t_max)``.

`__init__.pyi` lists the whole public surface. Each name is imported when it is first used, so that
a run loads neither SymPy, Matplotlib nor Zarr unless it needs them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
