"""What processes tell later ones about a kernel: that it is cached, or how much it was missed.

These are hints, so a file that is lost or cannot be written costs only time.
"""

import os
import sys
import zlib
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from spectral.engine.backends.primitives import INSTRUCTIONS
from spectral.engine.backends.sources import Kernel, checksum

TICK = 0.1
"""The seconds that one byte stands for. Appending bytes needs no lock, and nothing is parsed."""
_COMPILER = Path(__file__).with_name("compiler.py")


class Entry:
    def __init__(self, kernel: Kernel) -> None:
        stem = _folder() / f"{kernel.name}-{_stamp(kernel)}"
        self._cached, self._missed = Path(f"{stem}.cached"), Path(f"{stem}.missed")

    def is_cached(self) -> bool:
        with suppress(OSError, ValueError):
            return Path(os.fsdecode(self._cached.read_bytes())).is_file()
        return False

    def note_cached(self, index: Path) -> None:
        """`index` is numba's file, so whoever clears the cache also voids this note."""
        with suppress(OSError):
            self._missed.unlink(missing_ok=True)
            self._cached.write_bytes(bytes(index.absolute()))

    def missed(self) -> float:
        """The seconds that the kernel would have saved."""
        with suppress(OSError):
            return TICK * self._missed.stat().st_size
        return 0.0

    def note_missed(self, ticks: int) -> None:
        with suppress(OSError), self._missed.open("ab") as file:
            file.write(b"." * ticks)


def _folder() -> Path:
    """The first that can be written, in the order in which numba seeks one for its cache."""
    own, given = _COMPILER.with_name("__pycache__"), os.environ.get("NUMBA_CACHE_DIR")
    shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "numba", "spectral")
    for place in (Path(given, "spectral"), own, shared) if given else (own, shared):
        with suppress(OSError, RuntimeError):  # the second, if there is no home
            folder = place.expanduser() if place is shared else place
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return own


def _stamp(kernel: Kernel) -> int:
    """Changes whenever numba would compile again. Importing it to ask would take too long."""
    numba = getattr(find_spec("numba"), "origin", None)
    files = [(str(x), Path(x).stat().st_mtime) for x in (_COMPILER, numba) if x]
    return zlib.crc32(repr((sys.version, INSTRUCTIONS, files)).encode(), checksum(kernel.function))
