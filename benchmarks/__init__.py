"""Speed and memory, as ratios to peers in the same run. Run a module with `python -m`."""

import os

# One thread each: this must be set before NumPy loads.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
