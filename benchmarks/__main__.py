"""python -m benchmarks [solver] [sparse] [tracking] [scale] [commands]

A part's own functions can be named too: tracking.single, tracking.file, tracking.server, tracking.postgres.
"""

import os
import platform
import sys
from importlib import import_module

# One thread for every solver, set before any of them loads.
os.environ |= {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
    "JAX_ENABLE_X64": "true",
    "JAX_PLATFORMS": "cpu",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
for name in ("PYTHONDONTWRITEBYTECODE", "MLFLOW_TRACKING_URI"):
    os.environ.pop(name, None)

print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for part in sys.argv[1:] or ["tracking", "scale", "commands", "solver", "sparse"]:
    module, _, function = part.partition(".")
    getattr(import_module(f"benchmarks.{module}"), function or "main")()
