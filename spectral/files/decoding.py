"""Bytes as text, in the one encoding that the caller names."""

import re

from spectral.advice import option
from spectral.errors import SpectralError
from spectral.files.access import PathLike


def decoded(path: PathLike, content: bytes, encoding: str | None) -> str:
    name = "utf-8" if encoding is None else encoding
    try:
        text = content.decode(name)
    except (LookupError, TypeError):
        raise SpectralError(
            f"{option('encoding')} takes a name such as utf-8, utf-16 or cp1252, not {name!r:.40}."
        ) from None
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(name, "replace")
        raise _refusal(path, name, before, f"the byte 0x{error.object[error.start]:02x}") from None
    # UTF-16 and the encodings of single bytes can pass for one another, but then read as nonsense.
    if "\0" in text:
        raise _refusal(path, name, text.partition("\0")[0], "the byte 0x00")
    if not re.search("[0-9]", text) and re.search(b"[0-9]", content):
        raise _refusal(path, name, "", "what it holds")
    return text.removeprefix("\ufeff")


def _refusal(path: PathLike, name: str, before: str, fault: str) -> SpectralError:
    line = 1 + len(re.findall(r"\r\n?|\n", before))
    return SpectralError(
        f"{path}, line {line}: {fault} is not {name} text. Correct it, or give the file's "
        f"encoding, such as {option('encoding', 'cp1252')} for Excel's CSV, "
        f"{option('encoding', 'utf-16')} for Windows' “Unicode”, or {option('encoding', 'utf-8')}."
    )
