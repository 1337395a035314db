"""The command line. Only this package prints, and each command imports only what it needs."""

import gc
import io
import os
import sys

from gdlab.cli.interruption import Interruption, end_interrupted


def main() -> None:
    interruption = Interruption()
    try:
        try:
            interruption.listen()
            _tune_process()
            from gdlab.cli.commands import app

            app(prog_name="gdlab")
        finally:
            interruption.stop_listening()
            gc.freeze()  # Spares the interpreter a last collection of everything Numba has loaded.
    except SystemExit as ending:
        if interruption.happened and ending.code:
            end_interrupted(explain=False)
        raise
    except BaseException:
        if interruption.happened:  # Whatever a library has made of the KeyboardInterrupt
            end_interrupted(explain=True)
        raise


def _tune_process() -> None:
    # gdlab keeps BLAS to one thread anyway, and idle ones spin on the cores that workers need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The process that tidies up after joblib would complain of having to.
    os.environ["PYTHONWARNINGS"] = f"{os.environ.get('PYTHONWARNINGS', '')},ignore:resource_tracker"
    # Importing and sweeping make many objects and few cycles.
    gc.set_threshold(100_000, 20, 50)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
