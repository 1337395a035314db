"""Ending promptly on Ctrl-C and SIGTERM."""

import _thread
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Any, NoReturn

_GRACE_SECONDS = 1.5


class Interruption:
    """Ctrl-C and SIGTERM raise one KeyboardInterrupt, and the process ends soon whatever becomes of it."""

    def __init__(self) -> None:
        self.happened = self._raised = False
        self._signals = [s for s in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(s) != signal.SIG_IGN]
        self._wakeup_reader, self._wakeup_writer = socket.socketpair()

    def listen(self) -> None:
        for number in self._signals:
            signal.signal(number, self._raise_once)
        sys.unraisablehook = self._raise_again
        # The socket hears of a signal at once, whereas a handler waits for the compiler or BLAS to return.
        self._wakeup_writer.setblocking(False)
        signal.set_wakeup_fd(self._wakeup_writer.fileno())
        threading.Thread(target=self._end_after_grace, daemon=True).start()

    def stop_listening(self) -> None:
        if not self.happened:
            for number in self._signals:
                signal.signal(number, lambda *_: os._exit(130))

    def _raise_once(self, *_: object) -> None:
        """A second Ctrl-C must not cut short the saving of runs."""
        if not self._raised:
            self.happened = self._raised = True
            threading.excepthook = lambda _: None  # Threads fail as their work is pulled away.
            raise KeyboardInterrupt

    def _raise_again(self, lost: Any) -> None:
        """Python drops an exception that strikes in a finalizer, or in a callback from C."""
        if isinstance(lost.exc_value, KeyboardInterrupt):
            threading.Timer(0.01, _thread.interrupt_main, self._signals[:1]).start()
            self._raised = False
        elif not self.happened:
            sys.__unraisablehook__(lost)

    def _end_after_grace(self) -> None:
        while self._wakeup_reader.recv(1)[0] not in self._signals:
            pass
        time.sleep(_GRACE_SECONDS)
        end_interrupted(explain=True)


def end_interrupted(explain: bool) -> NoReturn:
    """Without waiting for threads or workers. The store is built to survive any end."""
    with suppress(OSError):
        if explain:
            show_cursor = b"\x1b[?25h\n" if os.isatty(2) else b""
            os.write(2, show_cursor + b"Interrupted. Run the same command again to go on.\n")
    os._exit(130)
