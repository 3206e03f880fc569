"""Ctrl-C ends the command at once, even inside LAPACK or a compiler."""

import os
import signal
import socket
import threading
from contextlib import suppress

from spectral.files.access import drafts

_STDERR = 2
_CLEAR_LINE_AND_SHOW_CURSOR = b"\r\x1b[2K\x1b[?25h"


def stop_at_once_on_signals() -> None:
    """Python runs a handler only once a C call returns, but it wakes a socket straight away."""
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    for number in numbers:
        # This keeps the main thread from starting a new draft while the watcher removes the old.
        signal.signal(number, lambda number, frame: _stop(number))

    def watch() -> None:
        while (number := receiver.recv(1)[0]) not in numbers:
            pass
        _stop(number)

    threading.Thread(target=watch, daemon=True).start()


def _stop(number: int) -> None:
    """Takes no lock and uses no buffered stream, as the interrupted thread may hold either."""
    with suppress(OSError):
        for draft in list(drafts):
            draft.unlink(missing_ok=True)
        if os.isatty(_STDERR):
            os.write(_STDERR, _CLEAR_LINE_AND_SHOW_CURSOR)
    os._exit(128 + number)
