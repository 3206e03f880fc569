import shutil
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spectral import progress
from spectral.cli import options
from spectral.cli.output import note, print_json
from spectral.errors import SpectralError
from spectral.files.access import check_writable, writing

if TYPE_CHECKING:
    from spectral.paper.claims import Result, Results

_COLOURS = {"proved": "green", "tested": "cyan", "refuted": "red", "unchecked": "yellow"}
_NARROWEST, _WIDEST = 60, 120


def command(
    ids: Annotated[
        list[str] | None,
        typer.Argument(help="Claims to show in full, such as lemma-B.3.", metavar="ID"),
    ] = None,
    as_json: options.Json = False,
    markdown: Annotated[
        Path | None, typer.Option(help="Write the whole report as Markdown.", metavar="FILE")
    ] = None,
    smtlib: Annotated[
        Path | None,
        typer.Option(help="Write the steps as SMT-LIB, for a solver such as z3.", metavar="FILE"),
    ] = None,
) -> None:
    """Prove, test or refute the paper's statements.

    The exit status is 1 only if a check does not come out as its claim expects.
    """
    from spectral.paper import claims

    asked = (markdown, claims.markdown), (smtlib, claims.smtlib)
    files = [(path, text_of) for path, text_of in asked if path]
    if markdown and smtlib and markdown.resolve() == smtlib.resolve():
        raise SpectralError("--markdown and --smtlib name the same file. Give each its own.")
    for path, _ in files:
        check_writable(path)
    results = claims.verify(ids or None)
    progress.finish()
    for path, text_of in files:
        with writing(path) as draft:
            draft.write_text(text_of(results), encoding="utf-8")
    if as_json:
        print_json([result.to_dict() for result in results])
    elif ids:
        for result in results:
            _print_in_full(result)
        _print_section("Notation", [claims.NOTATION])
    else:
        _print_table(results)
        note("Give an id to see its evidence: spectral verify theorem-1")
    for path, _ in files:
        note(f"Wrote {path}.")
    if not results.as_expected:
        note(f"Error: {results.tally}")
        raise typer.Exit(1)


def _print_table(results: "Results") -> None:
    width = max(len(result.id) for result in results)
    for result in results:
        _print_verdict(result, width)
    typer.echo(f"\n{results.tally}")


def _print_in_full(result: "Result") -> None:
    _print_verdict(result, len(result.id))
    for heading, texts in result.sections().items():
        _print_section(heading, texts)
    typer.echo()


def _print_verdict(result: "Result", id_width: int) -> None:
    start = f"{result.id:{id_width}}  "
    line = _wrapped(f"{start}{result.verdict:9}  ", result.remark)
    coloured = typer.style(result.verdict, fg=_COLOURS[result.verdict], bold=True)
    typer.echo(start + coloured + line.removeprefix(start + result.verdict))


def _print_section(heading: str, texts: list[str]) -> None:
    typer.secho(heading, bold=True)
    for text in texts:
        typer.echo(_wrapped("  - " if len(texts) > 1 else "  ", text))


def _wrapped(start: str, text: str) -> str:
    width = min(max(shutil.get_terminal_size((_WIDEST, 0)).columns, _NARROWEST), _WIDEST)
    return textwrap.fill(
        text,
        width,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_on_hyphens=False,
    )
