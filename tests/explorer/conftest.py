"""The real command, and its page in the Chromium that is on the PATH."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

# Generous, since a first run compiles. No test asserts how long anything takes.
expect.set_options(timeout=120_000)


def obey_signals():
    """A background job or nohup ignores these, and the command would inherit that."""
    for number in signal.SIGINT, signal.SIGHUP:
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def running(*words, folder=None, **environment):
    process = subprocess.Popen(
        [sys.executable, "-m", "spectral", "explore", *words],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=obey_signals,
    )
    with process:
        try:
            process.url = process.stdout.readline().strip()
            assert process.url.startswith("http://127.0.0.1:"), process.stderr.read()
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            errors = process.stderr.read()  # its workers hold this open too
    assert "Traceback" not in errors, errors


class Explorer:
    """The page, as a user handles it."""

    def __init__(self, page):
        self.page = page

    def __getitem__(self, name):
        return self.page.locator(f"#{name}")

    def box(self, name):
        return self.page.locator(f"[name={name}]")

    def slider(self, label):
        return self.page.get_by_role("slider", name=label)

    def type(self, **texts):
        for name, text in texts.items():
            self.box(name).fill(text)
            self.box(name).press("Enter")

    def choose(self, **labels):
        for name, label in labels.items():
            self.box(name).select_option(label=label)

    def press(self, *labels):
        for label in labels:
            self.page.get_by_role("button", name=label, exact=True).click()

    def upload(self, path):
        self.page.get_by_label("Own file").check()
        with self.page.expect_file_chooser() as chooser:
            self["upload"].click()
        chooser.value.set_files(path)

    def settled(self, words="spectral"):
        """The final risk, bias and variance, once the command has `words` and all is current."""
        expect(self["command"]).to_contain_text(words)
        expect(self["status"]).to_be_empty()
        assert self["refusal"].text_content() == ""
        assert self.page.locator(".stale").count() == 0
        return [float(self[name].text_content()) for name in ("total", "bias", "variance")]

    def pinned(self):
        """Each pin's number and label, once the chart is seen to have a line that ends there."""
        self.settled()
        cells = (self["pins"].locator(f"td:nth-child({place})") for place in (2, 3))
        numbers, labels = (x.all_text_contents() for x in cells)
        ends = [line[-1] for line in self.drawn("pins")["loss"]]
        assert ends == pytest.approx(list(map(float, numbers)), rel=1e-5)
        return ends, labels

    def drawn(self, name):
        """The columns behind the lines, the pins or the bars."""
        script = "name => Bokeh.documents.map(x => x.get_model_by_name(name)).find(Boolean).data"
        return self.page.evaluate(script, name)

    @contextmanager
    def delaying(self, job):
        """The page waits for these answers until the block ends, however quick the work is."""
        waiting, pattern = [], re.compile(rf"/{job}(\?|$)")
        self.page.route(pattern, lambda route: waiting.append(route))
        yield
        self.page.route(pattern, lambda route: route.continue_())
        for route in waiting:
            route.continue_()


@pytest.fixture(scope="module")  # while it lives, no other event loop can run
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "These tests need Chromium on the PATH."
    with sync_playwright() as playwright:
        options = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=chromium, args=options)


@pytest.fixture(scope="session")
def server():
    with running("--no-browser", "--port", "0") as process:
        yield process


@pytest.fixture
def start():
    with ExitStack() as stack:
        yield lambda *words, **more: stack.enter_context(running(*words, **more))


@pytest.fixture
def visit(browser):
    """Opens a page. Whatever a test does there, it may ask only its own server for anything."""
    context = browser.new_context(viewport={"width": 1440, "height": 800})
    faults, requests, servers = [], [], []

    def opened(url, **settings):
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", faults.append)
        # What the page's own policy blocks never becomes a request.
        page.on("console", lambda x: "Content Security Policy" in x.text and faults.append(x.text))
        servers.append(url.partition("?")[0])
        page.goto(f"{url}?{urlencode(settings)}" if settings else url)
        return Explorer(page)

    yield opened
    context.close()
    assert requests
    assert [x for x in requests if not x.startswith((*servers, "data:", "blob:"))] == []
    assert faults == []


@pytest.fixture
def explorer(server, visit):
    page = visit(server.url)
    page.settled()
    return page
