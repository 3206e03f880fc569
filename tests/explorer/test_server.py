"""Where the command listens, and whom it answers."""

import socket
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

from spectral.explorer.server import listen


def status(server, path, method="GET", **headers):
    with closing(HTTPConnection("127.0.0.1", urlsplit(server.url).port, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        return connection.getresponse().status


def test_it_listens_on_loopback_alone(server):
    sockets = psutil.Process(server.pid).net_connections()
    listening = [tuple(x.laddr) for x in sockets if x.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", urlsplit(server.url).port)]


@pytest.mark.parametrize("path", ["/", "/js/bokeh.min.js"])
def test_only_its_own_host_and_origin_are_answered(server, path):
    port = urlsplit(server.url).port
    assert status(server, path) == status(server, path, Host=f"localhost:{port}") == 200
    assert status(server, path, Host=f"other.invalid:{port}") == 404
    for origin in ("http://other.invalid", "http://127.0.0.1", "null"):
        assert status(server, path, Origin=origin) == 404


def test_another_origin_gets_no_work_done(server):
    for path in ("/source", "/upload", "/named"):
        assert status(server, path, "POST") == 200
        assert status(server, path, "POST", Origin="http://other.invalid") == 404
        assert status(server, path) == 405


def test_a_busy_port(spectral_cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with listen(None, usual=port) as moved:
            assert moved.getsockname()[1] != port
        refusal = spectral_cli(f"explore --no-browser --port {port}", status=2).stderr
        assert f"Cannot listen on port {port}" in refusal
    with listen(None, usual=port) as free:
        assert free.getsockname()[1] == port


def test_the_browser_is_opened(start, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "opened $1"\n')
    browser.chmod(0o755)
    server = start("--port", "0", BROWSER=str(browser))
    assert server.stdout.readline().strip() == f"opened {server.url}"


def test_a_missing_file(spectral_cli):
    refusal = spectral_cli("explore nowhere.csv --no-browser --port 0", status=2).stderr
    assert "Cannot read nowhere.csv" in refusal


def test_without_the_extra(spectral_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "bokeh", None)
    assert (
        "pip install '.[explore]'" in spectral_cli("explore --no-browser --port 0", status=2).stderr
    )
