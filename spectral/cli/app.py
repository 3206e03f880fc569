"""The `spectral` command."""

from typing import Annotated

import typer

from spectral.cli.commands import (
    batches,
    bounds,
    compare,
    curve,
    explore,
    figure,
    fit,
    frontier,
    predict,
    rates,
    risk,
    stability,
    tune,
    verify,
)
from spectral.cli.help import WithExamples
from spectral.cli.interrupt import stop_at_once_on_signals
from spectral.cli.wiring import wired

_COMMANDS = {
    "Calculate": (risk, curve, rates, explore),
    "Choose a run": (tune, compare, batches, frontier, stability),
    "Learn from training logs": (fit, predict),
    "Check the paper": (verify, bounds, figure),
}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

for _panel, _modules in _COMMANDS.items():
    for _module in _modules:
        _name = _module.__name__.rpartition(".")[2]
        app.command(_name, cls=WithExamples, rich_help_panel=_panel)(wired(_module.command))


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(version("spectral-sgd"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """The exact bias, variance and excess risk of SGD with momentum on a quadratic.

    The risk is the expected loss above its least value.
    It is the bias (left without noise) plus the variance (added by noise).

    Start with: spectral risk --help

    Counts may be written 1000000, 1_000_000, 1e6 or 2^20.
    """


def main() -> None:
    stop_at_once_on_signals()
    app(prog_name="spectral")
