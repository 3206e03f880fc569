"""Opening files: errors that name the cause, and output that is whole or absent."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spectral import limits
from spectral.errors import SpectralError

PathLike = str | os.PathLike[str]

drafts: set[Path] = set()
"""Files being written, for a process that has to end without unwinding."""


@contextmanager
def reading(path: PathLike) -> Iterator[Path]:
    """The path, with any failure to read it inside the block turned into a refusal."""
    source = Path(path).expanduser()
    try:
        if source.stat().st_size > limits.FILE_BYTES:
            raise SpectralError(f"{path} is past the limit of {limits.FILE_BYTES >> 30} GiB.")
        yield source
    except OSError as error:
        raise SpectralError(f"Cannot read {path}: {error.strerror or error}.") from None


def check_writable(path: PathLike) -> Path:
    """Refuse an impossible destination, before the work that would fill it."""
    destination = Path(path).expanduser().resolve()
    if not destination.parent.is_dir():
        raise SpectralError(f"Cannot write {path}: its folder does not exist.")
    if destination.exists() and not destination.is_file():
        raise SpectralError(f"Cannot write {path}: it is a folder or a device, not a file.")
    return destination


@contextmanager
def writing(path: PathLike) -> Iterator[Path]:
    """A draft with the same ending, which replaces `path` only if the block succeeds."""
    destination = check_writable(path)
    draft = destination.with_name(f".{secrets.token_hex(6)}{destination.suffix.lower()}")
    drafts.add(draft)
    try:
        yield draft
        if destination.exists():
            shutil.copymode(destination, draft)
        draft.replace(destination)
    except OSError as error:
        raise SpectralError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        draft.unlink(missing_ok=True)
        drafts.discard(draft)
