"""Spectrum files, known by their content. A key means the same numbers for as long as it lasts."""

import hashlib
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from spectral import SpectralError

UPLOAD_MEGABYTES = 100
_KEY_LENGTH = 20


class Files:
    """Copies in `folder`, of uploads and of each version of the file that the command `named`."""

    def __init__(self, folder: Path, named: Path | None) -> None:
        self.folder, self.named = folder, named
        self.kept: dict[str, Path] = {}
        self._version: tuple[int, ...] = ()
        self._newest: dict[str, str] = {}
        if named and not (named.expanduser().is_file() and self.newest()):
            raise SpectralError(f"Cannot read {named}: there is no such file, or it is protected.")

    def keep(self, name: str, content: BinaryIO) -> dict[str, str]:
        """The settings that choose it. Of its name, only plain endings reach the disk."""
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as copy:
            shutil.copyfileobj(content, copy)
        with (draft := Path(copy.name)).open("rb") as written:
            digest = hashlib.file_digest(written, "sha256").hexdigest()
        key = digest[:_KEY_LENGTH] + "".join(re.findall(r"(?:\.[A-Za-z0-9]{1,8}){1,2}\Z", name))
        self.kept[key] = draft.replace(self.folder / key)
        return {"file": key, "name": name}

    def newest(self) -> dict[str, str]:
        """The settings that choose the named file as it was last saved, if there is one."""
        if self.named:
            with suppress(OSError):  # an editor may be replacing it
                status = (path := self.named.expanduser()).stat()
                version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
                if version != self._version:
                    with path.open("rb") as content:
                        self._newest, self._version = self.keep(str(self.named), content), version
        return self._newest
