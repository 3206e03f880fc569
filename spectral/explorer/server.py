"""Serving the page to this machine alone. Each request stands by itself: no page has state here."""

import asyncio
import io
import json
import signal
import socket
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bokeh.settings import settings as bokeh_settings
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest
from tornado.routing import Matcher, Rule, RuleRouter
from tornado.web import Application, RequestHandler, StaticFileHandler

from spectral import SpectralError
from spectral.explorer import charts, panels
from spectral.explorer.files import UPLOAD_MEGABYTES, Files
from spectral.explorer.panels import Answer
from spectral.explorer.settings import FIELDS, READING, Settings
from spectral.explorer.worker import JOBS, Workers

ADDRESS = "127.0.0.1"
USUAL_PORT = 5006
_PAGE = Path(__file__).with_name("page")
_POLICY = "default-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"


class _Handler(RequestHandler):
    def initialize(self, files: Files, workers: Workers) -> None:
        self.files, self.workers = files, workers

    @property
    def texts(self) -> dict[str, str]:
        given = self.request.query_arguments
        return {name: texts[-1].decode(errors="replace") for name, texts in given.items()}

    def send(self, message: Answer) -> None:
        self.write(json.dumps(message) + "\n")
        self.flush()


class _Page(_Handler):
    def get(self) -> None:
        self.set_header("Content-Security-Policy", _POLICY)
        facts = {
            "charts": charts.charts(),
            "pinColours": charts.PIN_COLOURS,
            "reading": list(READING),
            "uploadMegabytes": UPLOAD_MEGABYTES,
        }
        self.render("index.html", fields=FIELDS, colours=charts.COLOURS, facts=facts)


class _Named(_Handler):
    async def post(self) -> None:
        self.send(await asyncio.to_thread(self.files.newest))


class _Upload(_Handler):
    def post(self) -> None:
        self.send(self.files.keep(self.texts.get("name", ""), io.BytesIO(self.request.body)))


class _Job(_Handler):
    """Sends lines of progress and then the answer. The work ends if the page hangs up."""

    work: asyncio.Task[Answer] | None = None

    async def post(self, job: str) -> None:
        with suppress(asyncio.CancelledError):
            self.send(await self._answer(job))

    async def _answer(self, job: str) -> Answer:
        try:
            settings = Settings.read(self.texts, self.files.kept)
        except SpectralError as refusal:
            return {"refusal": str(refusal)}
        if job == "source":
            return panels.source(settings)
        self.work = asyncio.create_task(self.workers.run(job, settings, self.send))
        return await self.work

    def on_connection_close(self) -> None:
        if self.work:
            self.work.cancel()


class _Static(StaticFileHandler):
    def set_extra_headers(self, path: str) -> None:
        self.set_header("Cache-Control", "no-cache")  # another version may have had this port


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


async def serve(path: Path | None, port: int | None, started: Callable[[str], None]) -> int:
    """Calls `started` with the URL, and serves until a signal comes. Returns its number."""
    loop = asyncio.get_running_loop()
    signals: asyncio.Queue[int] = asyncio.Queue()
    with suppress(NotImplementedError):  # on Windows the workers end when their pipes close
        for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            if signal.getsignal(number) != signal.SIG_IGN:
                loop.add_signal_handler(number, signals.put_nowait, number)
    with listen(port) as listener, tempfile.TemporaryDirectory(prefix="spectral-") as folder:
        application = _application(Files(Path(folder), path), workers := Workers())
        hosts = [f"{name}:{listener.getsockname()[1]}" for name in (ADDRESS, "localhost")]
        router = RuleRouter([Rule(_OwnPage(hosts), application)])
        http = HTTPServer(router, max_body_size=UPLOAD_MEGABYTES * 10**6)
        listener.setblocking(False)
        http.add_socket(listener)
        try:
            await workers.keep_spare()
            started(f"http://{hosts[0]}/")
            return await signals.get()
        finally:
            http.stop()
            await http.close_all_connections()
            await workers.close()


def _application(files: Files, workers: Workers) -> Application:
    shared = {"files": files, "workers": workers}
    return Application(
        [
            ("/", _Page, shared),
            ("/named", _Named, shared),
            ("/upload", _Upload, shared),
            (f"/(source|{'|'.join(JOBS)})", _Job, shared),
            (r"/(\w+\.(?:js|css))", _Static, {"path": _PAGE}),
            (r"/(js/bokeh\.min\.js)", _Static, {"path": bokeh_settings.bokehjs_path()}),
        ],
        template_path=_PAGE,
        log_function=lambda handler: None,
    )
