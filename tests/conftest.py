import os
from pathlib import Path

# Subprocesses inherit both: the tests leave the user's own cache alone, and open no window.
os.environ.setdefault(
    "CHAOSKIT_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache/chaoskit")
)
os.environ.setdefault("MPLBACKEND", "Agg")
