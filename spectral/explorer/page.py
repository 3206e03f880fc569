"""One open page: it follows the controls, and says which of its parts are out of date."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from importlib.resources import files
from pathlib import Path
from typing import Any

from bokeh.document import Document
from bokeh.layouts import row
from bokeh.models import Button, CheckboxGroup, ColumnDataSource, CustomJS

from spectral import RiskCurve, SpectralError
from spectral.explorer import panels
from spectral.explorer.charts import PIN_COLOURS, CurveChart, ModeChart
from spectral.explorer.controls import Controls, Counter
from spectral.explorer.settings import FileSource, PageState, number_text
from spectral.explorer.worker import Worker, Workers

_PATIENCE_SECONDS = 0.3
"""How long the controls rest before a worker that is still on older settings is killed."""
_POLL_SECONDS = 0.05
_JOBS: dict[str, Callable[[PageState], object]] = {
    "curve": panels.curve,
    "limits": panels.limits,
    "modes": panels.modes,
}


class Page:
    """Bokeh may run its callbacks on other threads, so they reach the `loop` only by safe calls."""

    def __init__(
        self,
        document: Document,
        workers: Workers,
        file: FileSource | None,
        uploads: Path,
        count: Counter,
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        self.document, self.workers, self.loop = document, workers, loop
        self.worker: Worker | None = None
        self.task: Future[None] | None = None
        self.controls = Controls(file, uploads, count, self._changed)
        self.curves, self.modes = CurveChart(), ModeChart()
        self.settings: PageState | None = None
        self.curve: RiskCurve | None = None
        self.pinned: dict[PageState, RiskCurve] = {}
        self.stale = set(_JOBS)
        self.tuning = False
        self.version_to_pin: int | None = None
        # Each change of the controls is a new version, and work on older ones is out of date.
        self.version, self.changed_at, self.wake = 0, 0.0, asyncio.Event()
        self.unread = False
        self.texts: dict[str, Any] = {}
        self.board = ColumnDataSource(name="board")
        self.board.js_on_change("tags", CustomJS(code="show(cb_obj.tags[0])"))

        self.momentum_too = CheckboxGroup(labels=["with momentum"], align="center")
        buttons = [
            _button("Tune", self._tune, button_type="primary"),
            self.momentum_too,
            _button("Pin", self._pin),
            _button("Clear", self._clear),
        ]
        document.title = "spectral explore"
        document.template = files(__package__).joinpath("page.html").read_text("utf-8")
        document.template_variables["pin_colours"] = PIN_COLOURS
        document.config.update(reconnect_session=False, notify_connection_status=False)
        roots = self.controls.problem, self.controls.run, self.curves.figure, self.modes.figure
        for root in (*roots, row(*buttons, name="buttons"), self.board):
            document.add_root(root)
        document.js_on_event("connection_lost", CustomJS(code="disconnected()"))
        document.on_event("document_ready", self._open)
        document.on_session_destroyed(self._close)

    def _open(self, event: object) -> None:
        self.task = self.task or asyncio.run_coroutine_threadsafe(self._follow(), self.loop)
        self._changed()

    def _close(self, context: object) -> None:
        if self.task:
            self.task.cancel()
        if self.worker:
            self.loop.call_soon_threadsafe(self.worker.kill)

    def _changed(self) -> None:
        """Changes that arrive together are read together."""
        if not self.unread:
            self.unread = True
            self.document.add_next_tick_callback(self._read)
        self.changed_at, self.version = time.monotonic(), self.version + 1
        self.stale, self.tuning = set(_JOBS), False

    def _read(self) -> None:
        try:
            self.settings = settings = self.controls.read()
        except SpectralError as refusal:
            self.settings = None
            self._refuse(refusal)
            self._say(python="", command="", file="")
            return
        finally:
            self.unread = False
        file = f"File: {settings.source}" if isinstance(settings.source, FileSource) else ""
        self._say(python=settings.python(), command=settings.command(), file=file, advice="")
        self.loop.call_soon_threadsafe(self.wake.set)

    async def _follow(self) -> None:
        """Computes for the newest settings, the curve first."""
        while True:
            await self.wake.wait()
            self.wake.clear()
            version, unread, settings = self.version, self.unread, self.settings  # in this order
            if settings is None or unread:
                continue
            if self.tuning:
                best = await self._compute(panels.tuned, settings, bool(self.momentum_too.active))
                await self._on_page(self._show_tuned, best, version)
                continue
            for name, job in _JOBS.items():
                if version == self.version and name in self.stale:
                    result = await self._compute(job, settings)
                    await self._on_page(self._show, name, result, version)

    async def _compute(self, job: Callable[..., Any], *arguments: Any) -> Any:
        """The job's outcome, or None if it was given up for newer settings."""
        if not (self.worker and self.worker.alive):
            self.worker = self.workers.take()
        worker, version, preparing = self.worker, self.version, False
        outcome = asyncio.create_task(worker.run(job, *arguments))
        while not (await asyncio.wait([outcome], timeout=_POLL_SECONDS))[0]:
            rested = time.monotonic() - self.changed_at > _PATIENCE_SECONDS
            if version != self.version and rested and not worker.preparing:
                worker.kill()
                return None
            if preparing != worker.preparing:
                preparing = worker.preparing
                self.document.add_next_tick_callback(self._say)
        return outcome.result()

    async def _on_page(self, change: Callable[..., None], *arguments: Any) -> None:
        """Bokeh lets only its own callbacks change a document."""
        done = asyncio.Event()

        def callback() -> None:
            try:
                change(*arguments)
            finally:
                self.loop.call_soon_threadsafe(done.set)

        self.document.add_next_tick_callback(callback)
        await done.wait()

    def _show(self, name: str, result: Any, version: int) -> None:
        refused = isinstance(result, SpectralError)
        if version == self.version:
            self.stale.discard(name)
        elif name != "curve" or refused or result is None or self.settings is None:
            return  # a curve that comes during a drag is drawn, and stays marked as out of date
        if name == "modes":
            self.modes.draw(None if refused else result)
            self._say(unsplit=str(result) if refused else "")
        elif refused:
            self._refuse(result)
        elif name == "curve":
            self.curve = result
            self.curves.draw(result, list(self.pinned.values()))
            finals = {x: f"{getattr(result, x)[-1]:.6g}" for x in ("total", "bias", "variance")}
            notes = list(result.notes)
            if result.kind == "limit":
                notes.append(
                    f"This is {result.exact_for}. The loss floor is {result.loss_floor:.6g}."
                )
            self._say(**finals, notes="\n".join(notes), refusal="")
            if version == self.version and not 0 < (final := result.total[-1]) < math.inf:
                nothing = f"The final risk is {final:g}, so there is nothing to split."
                self._show("modes", SpectralError(nothing), version)
            if version == self.version == self.version_to_pin:
                self._pin()
        else:
            self._say(limits={bound: self._limit(value) for bound, value in result.items()})

    def _limit(self, value: float | str) -> list[str]:
        if isinstance(value, str):
            return [value]
        exact = float(self.curve.total[-1]) if self.curve else 0.0
        return [f"{value:.4g}", f"{value / exact:.3g} × risk" if 0 < exact < math.inf else ""]

    def _refuse(self, refusal: SpectralError) -> None:
        self.curve, self.stale, self.tuning = None, set(), False
        self.curves.draw(None, list(self.pinned.values()))
        self.modes.draw(None)
        blank = dict.fromkeys(("total", "bias", "variance", "notes", "unsplit", "advice"), "")
        self._say(**blank, limits={}, refusal=str(refusal))

    def _tune(self) -> None:
        if self.settings and not self.tuning:
            self.version, self.changed_at, self.tuning = self.version + 1, time.monotonic(), True
            self._say(advice="")
            self.loop.call_soon_threadsafe(self.wake.set)

    def _show_tuned(self, best: Any, version: int) -> None:
        if version != self.version:
            return
        if isinstance(best, SpectralError):
            advice = f"Not tuned. {best}"
        else:
            lr, beta, notes = best
            self.controls.dials["lr"].box.value = number_text(lr)
            self.controls.dials["momentum"].box.value = str(beta)
            advice = "\n".join(notes)
        self._changed()
        self.document.add_next_tick_callback(lambda: self._say(advice=advice))

    def _pin(self) -> None:
        if "curve" in self.stale:
            self.version_to_pin = self.version
        elif not (self.settings and self.curve):
            self._say(advice="There is no run to pin.")
        elif len(self.pinned) == len(PIN_COLOURS):
            self._say(advice=f"At most {len(PIN_COLOURS)} runs can be pinned. Clear them first.")
        else:
            self.pinned[self.settings] = self.curve
            self._show_pins()

    def _clear(self) -> None:
        self.pinned.clear()
        self._show_pins()

    def _show_pins(self) -> None:
        self.curves.draw(self.curve, list(self.pinned.values()))
        rows = [[f"{curve.total[-1]:.6g}", str(run)] for run, curve in self.pinned.items()]
        self._say(pins=rows, advice="")

    def _say(self, **texts: Any) -> None:
        """page.html puts each text in the element of that name, as text and never as markup."""
        status = "Tuning…" if self.tuning else "Computing…" if self.stale else ""
        if status and self.worker and self.worker.preparing:
            status = "Preparing, which takes longer the first time…"
        self.texts = self.texts | texts | {"status": status, "stale": sorted(self.stale)}
        self.board.tags = [self.texts]


def _button(label: str, action: Callable[[], None], **style: object) -> Button:
    button = Button(label=label, **style)
    button.on_event("button_click", lambda event: action())
    return button
