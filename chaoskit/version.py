"""The versions of the package and of its stored format."""

__version__ = "1.1.0"

FORMAT = 2
CONVENTIONS = "CF-1.11"
