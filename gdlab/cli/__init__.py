"""The command line. Only this package prints, and each command imports only what it needs."""

import gc
import io
import os
import signal
import sys


def main() -> None:
    # gdlab keeps BLAS to one thread anyway, and idle ones spin on the cores that workers need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing and sweeping make many objects and few cycles.
    gc.set_threshold(100_000, 20, 50)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        from gdlab.cli.commands import app

        app(prog_name="gdlab")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # Spares the interpreter a last collection of everything Numba has loaded.
