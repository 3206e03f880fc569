"""Serving the page to this machine alone."""

import asyncio
import signal
import socket
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from bokeh.document import Document
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from bokeh.settings import settings as bokeh_settings
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.routing import Matcher, Rule, RuleRouter

from spectral import SpectralError
from spectral.explorer.controls import UPLOAD_MEGABYTES, Counter
from spectral.explorer.page import Page
from spectral.explorer.settings import FileSource
from spectral.explorer.worker import Workers

ADDRESS = "127.0.0.1"
USUAL_PORT = 5006


class _OwnPage(Matcher):
    """Another site may send requests here, or point its own name here. Neither is answered."""

    def __init__(self, hosts: list[str]) -> None:
        self.hosts = hosts

    def match(self, request: HTTPServerRequest) -> dict[str, Any] | None:
        host = request.headers.get("Host")
        origin = request.headers.get("Origin")
        return {} if host in self.hosts and origin in (None, f"http://{host}") else None


def listen(port: int | None, usual: int = USUAL_PORT) -> socket.socket:
    """On this port. Without one, on the usual port or else on any that is free."""
    if port is None:
        with suppress(OSError):
            return socket.create_server((ADDRESS, usual))
    try:
        return socket.create_server((ADDRESS, port or 0))
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise SpectralError(
            f"Cannot listen on port {port}: {cause}. Leave out --port to get a free one."
        ) from None


async def serve(
    path: Path | None, port: int | None, count: Counter, started: Callable[[str], None]
) -> int:
    """Calls `started` with the URL, and serves until a signal comes. Returns its number."""
    file = FileSource(path.expanduser(), str(path)) if path else None
    if file and not file.path.is_file():
        raise SpectralError(f"Cannot read {path}: there is no such file.")
    loop = asyncio.get_running_loop()
    signals: asyncio.Queue[int] = asyncio.Queue()
    with suppress(NotImplementedError):  # on Windows the workers end when their pipes close
        for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            if signal.getsignal(number) != signal.SIG_IGN:
                loop.add_signal_handler(number, signals.put_nowait, number)
    with (
        listen(port) as listener,
        tempfile.TemporaryDirectory(prefix="spectral-") as uploads,
        closing(Workers()) as workers,
    ):

        def open_page(document: Document) -> None:
            Page(document, workers, file, Path(uploads), count, loop)

        port = listener.getsockname()[1]
        hosts = [f"{name}:{port}" for name in (ADDRESS, "localhost")]
        bokeh_settings.resources.set_value("server")  # never a CDN, whatever the environment says
        application = BokehTornado(
            open_page,
            extra_websocket_origins=hosts,
            websocket_max_message_size_bytes=UPLOAD_MEGABYTES * 1_400_000,  # base64 adds a third
        )
        http = HTTPServer(RuleRouter([Rule(_OwnPage(hosts), application)]))
        listener.setblocking(False)
        http.add_socket(listener)
        server = BaseServer(IOLoop.current(), application, http)
        server.start()
        started(f"http://{hosts[0]}/")
        received = await signals.get()
        server.stop()
        return received
