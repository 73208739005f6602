"""The `chaoskit` command: arguments or a study file -> a `Study` -> one public call.

The modules that build the commands import nothing heavy, so that `--help` answers at once.
"""

from chaoskit.cli.commands import main

__all__ = ["main"]
