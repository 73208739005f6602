"""The versions of the package and of its stored format."""

__version__ = "1.0.0"

FORMAT = 1
