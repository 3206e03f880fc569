"""Training logs as measured curves: files, folders, and what is said of each run in them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from spectral import checks
from spectral.advice import option
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.logs import Reading, read_log
from spectral.files.logs.order import NO_COLUMN
from spectral.files.logs.runs import LoggedRun, find_runs
from spectral.files.logs.sources import several_runs
from spectral.files.logs.stretches import BETWEEN
from spectral.files.table import counted, listed, summaries
from spectral.fitting.curves import Curve
from spectral.fitting.divergence import Diverged
from spectral.fitting.logged import RunFacts, Shape, logged_curve
from spectral.fitting.plan import ROW_FOR_EACH_SHAPE
from spectral.schedules import Schedule

OF_RATES = ("schedule", "lr", "schedule_file")
_OF_A_RUN = ("warmup", "run_steps", "size", "batch_size", *OF_RATES)


class NamedCurve(NamedTuple):
    source: int
    """The place of its path among those given."""
    name: str
    curve: Curve


@documented
def read_curve(
    path: PathLike,
    between: str = "linear",
    *,
    warmup: int | None = None,
    run_steps: int | None = None,
    schedule: str | Shape | Schedule | None = None,
    lr: float | None = None,
    schedule_file: PathLike | None = None,
    size: float | None = None,
    batch_size: float | None = None,
    run: str | None = None,
    lr_column: str | int | None = None,
    loss_column: str | int | None = None,
    step_column: str | int | None = None,
    step_unit: str | None = None,
    on_restart: str | None = None,
    encoding: str | None = None,
) -> Curve:
    """Read the schedule and the losses in a training log (docs/files.md).

    Args:
        path: The log, or TensorBoard's folder.
        between: The rates between its rows: "linear" or "hold".
        warmup: How many steps at the run's start rose in a line from zero. From there to the first
            row, that row's rate is taken to have held.
        run_steps: The run's length, which a log needs if it counts epochs, tokens or nothing.
        schedule: For a log without rates: the `Schedule` that was run, or its shape, as a name or
            a function such as `schedules.cosine`.
        lr: The peak rate of that shape.
        schedule_file: For a log without rates: the file that has them.
        size: The model's size. By default that in a column such as `size` or `n_params`.
        batch_size: By default that in a column such as `batch_size`.
        lr_column: The column of the rates, by name or by position from 1, if it is not recognised.
            "none" sets the logged rates aside, for `schedule` or `schedule_file` to replace.
        loss_column: The column of the losses, by name or by position from 1. By default the
            validation loss, or else the test loss, or else the training loss.

    Returns:
        A `Curve` for `fit`.
    """
    options = {name: value for name, value in locals().items() if name != "path"}
    runs, facts = _runs([path], options)
    if len(runs) > 1:
        every = ", or read all with fitting.read_curves"
        raise several_runs(path, [run.name for run in runs], every)
    return logged_curve(runs[0].losses, runs[0].rates, facts[0])


def read_curves(paths: PathLike | Sequence[PathLike], **options: Any) -> dict[str, Curve]:
    """Read every run in some logs and folders. A file of rates joins the losses named like it.

    Of several runs in one file or folder, any that diverged is left out with a warning.

    Args:
        paths: One path, or a list of them.
        **options: Those of `read_curve`. `run` may be a list. So may `warmup`, `run_steps`,
            `schedule`, `lr`, `schedule_file`, `size` and `batch_size`, with an entry for each run.

    Returns:
        A `Curve` for each run, by name, for `fit`.
    """
    return {x.name: x.curve for x in curves_in(_listed(paths), options)}


def curves_in(
    paths: Sequence[PathLike], options: dict[str, Any], shared: Collection[str] = ()
) -> list[NamedCurve]:
    """The `shared` options also serve something else, so no log has to need them."""
    runs, facts = _runs(paths, options, shared)
    found = []
    for run, name, own in zip(runs, _names(paths, runs), facts, strict=True):
        try:
            found.append(NamedCurve(run.source, name, logged_curve(run.losses, run.rates, own)))
        except Diverged as error:
            # Its path is not the user's to leave out, unless that would leave nothing.
            if not run.name or (run is runs[-1] and not found):
                raise
            summaries.warning(f"Left out {name}. {error.cause}")
    return found


def _runs(
    paths: Sequence[PathLike], options: dict[str, Any], shared: Collection[str] = ()
) -> tuple[list[LoggedRun], list[RunFacts]]:
    """The runs, with any file of rates that the options give, and what they say of each."""
    of_logs = [field.name for field in fields(Reading)]
    for name in options.keys() - {*of_logs, *_OF_A_RUN, "between", "run"}:
        raise SpectralError(f"There is no option {name!r}. They are those of read_curve.")
    between = checks.named("between", options.get("between", "linear"), BETWEEN)
    reading = Reading(**{name: options.get(name) for name in of_logs})
    given = {name: _listed(options.get(name)) for name in _OF_A_RUN}
    if replacing := reading.lr_column == NO_COLUMN:
        if not (given["schedule"] or given["schedule_file"]):
            raise SpectralError(
                f"{option('lr_column', NO_COLUMN)} sets the logged rates aside. Give others, in "
                f"{option('schedule')} or {option('schedule_file')}."
            )
        reading = replace(reading, lr_column=None)
    runs = find_runs(paths, reading, _listed(options.get("run")), given["schedule_file"])
    runs = [replace(run, rates=None) if replacing else run for run in runs]
    each = [dict.fromkeys(_OF_A_RUN) for _ in runs]
    lacking = [place for place, run in enumerate(runs) if replacing or not _has_rates(run)]
    for name, values in given.items():
        # What stands in for missing rates leaves the other runs theirs.
        for_all = name not in OF_RATES or 1 < len(values) == len(runs)
        places = range(len(runs)) if for_all else lacking
        if not places and any(value is not None for value in values):
            if name in shared:
                continue
            raise _would_replace(name, runs)
        if places and len(values) not in (0, 1, len(places)):
            raise SpectralError(
                f"{option(name)} takes one value, or one for each of the "
                f"{counted(len(places), 'run')}, not {len(values)}. In order, those are "
                f"{listed([str(runs[place].losses) for place in places])}."
            )
        for place, value in zip(places, values * len(places), strict=False):
            if name in OF_RATES and value is not None and place not in lacking:
                raise _would_replace(name, [runs[place]])
            each[place][name] = value
    runs = [_with_rates(run, own, reading) for run, own in zip(runs, each, strict=True)]
    facts = [{name: x for name, x in own.items() if name != "schedule_file"} for own in each]
    return runs, [RunFacts(between, **own) for own in facts]


def _has_rates(run: LoggedRun) -> bool:
    """Also where `lr_column` is mistyped, and so finds none."""
    log = run.losses
    plain = replace(log, reading=replace(log.reading, lr_column=None))
    return run.rates is not None or (log.reading.lr_column is not None and plain.has("lr"))


def _would_replace(name: str, runs: list[LoggedRun]) -> SpectralError:
    return SpectralError(
        f"The rates are logged in {listed([str(run.losses) for run in runs])}, and {option(name)} "
        "would replace them: it says how a log without rates was run, not what to plan.\n"
        f"  {ROW_FOR_EACH_SHAPE}\n"
        f"  If the logged rates are wrong, add {option('lr_column', NO_COLUMN)} to replace them."
    )


def _with_rates(run: LoggedRun, own: dict[str, Any], reading: Reading) -> LoggedRun:
    shape, file = own["schedule"], own["schedule_file"]
    if shape is not None and file is not None:
        raise SpectralError(f"Give {option('schedule')} or {option('schedule_file')}, not both.")
    if own["lr"] is not None and (shape is None or isinstance(shape, Schedule)):
        raise SpectralError(
            f"{option('lr')} goes with a shape, as in {option('schedule', 'cosine')}."
        )
    if file is None:
        return run
    return replace(run, rates=read_log(file, reading, like=run.losses.run))


def _names(paths: Sequence[PathLike], runs: list[LoggedRun]) -> list[str]:
    """The shortest that tell the runs apart."""
    short = [run.name or Path(paths[run.source]).resolve().name for run in runs]
    if max(Counter(short).values()) == 1:
        return short
    return [str(Path(paths[run.source], run.name)) for run in runs]


def _listed(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
