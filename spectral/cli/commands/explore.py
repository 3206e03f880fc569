from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from spectral import progress
from spectral.errors import SpectralError


def command(
    spectrum_file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="A spectrum file to start with.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, max=65535, help="The port: by default 5006, or else a free one."
        ),
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Print the address without opening it.")
    ] = False,
) -> None:
    """Open a local page with sliders for the rate, momentum, batch size and steps.

    It listens on this machine alone. Ctrl-C ends it.
    """
    if find_spec("bokeh") is None:
        raise SpectralError(
            "The explorer needs Bokeh. Run pip install bokeh, or in the project's folder "
            "pip install '.[explore]'"
        )
    # These load here, so that no other command waits for them.
    import asyncio
    import threading
    import webbrowser

    from spectral.explorer.server import serve

    def started(url: str) -> None:
        progress.finish()
        typer.echo(url)
        typer.echo("The explorer is at that address. Ctrl-C ends it.", err=True)
        if not no_browser:  # some browsers return only when they close
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    raise typer.Exit(128 + asyncio.run(serve(spectrum_file, port, started)))
