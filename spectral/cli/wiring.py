"""What every command gets: shared groups of options, progress bars and tidy refusals."""

import dataclasses
import inspect
import logging
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import typer

from spectral import advice, progress
from spectral.cli.help import arranged
from spectral.cli.output import note
from spectral.errors import SpectralError
from spectral.files.access import check_writable
from spectral.files.saving import table_ending
from spectral.files.table import summaries

_OUTPUTS = ("csv", "plot", "save", "save_spectrum")
_TEXT_INPUTS = ("spectrum_file", "data", "schedule_file", "logs", "predict")


def wired(command: Callable[..., None]) -> Callable[..., None]:
    """A parameter whose type is a dataclass becomes that class's fields, as options.

    A field that two groups have is one option, which both get.
    """
    parameters = inspect.signature(command).parameters.values()
    groups = {p.name: p.annotation for p in parameters if dataclasses.is_dataclass(p.annotation)}
    flat = [
        option.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for p in parameters
        for option in (
            inspect.signature(p.annotation).parameters.values() if p.name in groups else [p]
        )
    ]
    flat = list({option.name: option for option in flat}.values())
    flat = arranged(command.__module__.rpartition(".")[2], flat)

    @wraps(command)
    def run(**values: Any) -> None:
        try:
            _check_destinations(values)
            _check_encoding(values)
            arguments = {p.name: values[p.name] for p in parameters if p.name not in groups}
            for name, group in groups.items():
                fields = {field.name: values[field.name] for field in dataclasses.fields(group)}
                arguments[name] = group(**fields)  # type: ignore[operator]
            with (
                advice.spelled(flag),
                _saying_what_is_read(),
                progress.bars(),
                progress.waiting("Working"),
            ):
                command(**arguments)
        except (SpectralError, MemoryError) as error:
            memory = "There is not enough memory for this. Use fewer modes, rows or steps."
            typer.echo(f"Error: {error if isinstance(error, SpectralError) else memory}", err=True)
            raise typer.Exit(2) from None

    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {option.name: option.annotation for option in flat}
    return run


def flag(name: str, value: object) -> str:
    word = name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return f"--no-{word}" if value is False else f"--{word}"
    return f"--{word} {shlex.quote(str(value))}"


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def _saying_what_is_read() -> Iterator[None]:
    handler, level = _Notes(), summaries.level
    summaries.addHandler(handler)
    summaries.setLevel(logging.INFO)
    try:
        yield
    finally:
        summaries.removeHandler(handler)
        summaries.setLevel(level)


def _check_encoding(values: dict[str, Any]) -> None:
    if values.get("encoding") is not None and not any(map(values.get, _TEXT_INPUTS)):
        raise SpectralError("--encoding goes with a table or a log to read. Leave it out here.")


def _check_destinations(values: dict[str, Any]) -> None:
    """Before any work: each output can be written, and lands on no other file of this command."""
    paths = {name: value for name, value in values.items() if isinstance(value, Path)}
    taken = {path.expanduser().resolve() for name, path in paths.items() if name not in _OUTPUTS}
    for name in filter(paths.__contains__, _OUTPUTS):
        destination = check_writable(paths[name])
        if name != "plot":
            table_ending(paths[name])
        if destination in taken:
            raise SpectralError(
                f"--{name.replace('_', '-')} would overwrite {paths[name]}, which this command "
                "also uses. Choose another name."
            )
        taken.add(destination)
