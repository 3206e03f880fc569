from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from spectral import advice, plots, progress
from spectral.cli import counts, options
from spectral.cli.final_options import FinalOptions, pointing_to_finals
from spectral.cli.log_options import Curves, LogOptions, run_flag
from spectral.cli.output import Output, note, print_table
from spectral.cli.problem_options import refuse_unused
from spectral.display import Columns, stacked
from spectral.errors import SpectralError
from spectral.files.access import check_writable
from spectral.files.table import listed
from spectral.fitting import LossModel, Plan, fit
from spectral.fitting.curves import SCALES, shared_loss_kind
from spectral.fitting.plan import KEY, as_printed
from spectral.fitting.scores import own_scales, score

_plan = partial(typer.Option, rich_help_panel="The best run")
_model = partial(typer.Option, metavar="FILE", rich_help_panel="Model")
_Logs = Annotated[
    list[Path] | None, typer.Argument(metavar="LOG...", help="Training logs, or folders of them.")
]
_BUDGETS = ("steps", "samples", "compute")
_KEYS = {
    "schedules": KEY,
    "logs": (
        "mean_error is the mean distance from the measured losses, after any warm-up.",
        "in_band is their share inside the 95% band, which reaches half_width to each side.",
    ),
    "parameters": ("low to high is each parameter's 95% range.",),
}


@dataclass(frozen=True)
class PlanOptions:
    steps: Annotated[
        str | None, _plan(metavar="T", help="Find the best schedule of this many steps.")
    ] = None
    samples: Annotated[
        str | None, _plan(metavar="D", help="Or also the batch size, for this batch size × steps.")
    ] = None
    compute: Annotated[
        str | None, _plan(metavar="C", help="Or also the size, for this size × batch size × steps.")
    ] = None
    size: Annotated[str | None, _plan(metavar="N", help="Its model's size.")] = None
    batch_size: Annotated[str | None, _plan(metavar="B", help="Its batch size.")] = None
    max_lr: Annotated[
        float | None, _plan(metavar="RATE", help="Its largest rate (the largest fitted).")
    ] = None
    plan_warmup: Annotated[
        str | None, _plan(metavar="N", help="Its warm-up's steps or share (the fitted run's).")
    ] = None
    save: options.Save = None

    def keywords(self) -> dict[str, Any]:
        """For `best_schedule` if they have steps, else for `best_run`. Empty for no plan."""
        if len(budgets := [name for name in _BUDGETS if getattr(self, name) is not None]) > 1:
            raise SpectralError("Give only one of --steps, --samples and --compute.")
        if not budgets:
            others = (*SCALES, "max_lr", "plan_warmup", "save")
            refuse_unused(self, others, "--steps, --samples or --compute")
            return {}
        found: dict[str, Any] = {"max_lr": self.max_lr}
        for name in *budgets, *SCALES:
            if (text := getattr(self, name)) is not None:
                parse = counts.count if name == "steps" else counts.number
                found[name] = parse(f"--{name.replace('_', '-')}", text)
        if self.plan_warmup is not None:
            found["warmup"] = counts.share_or_count("--plan-warmup", self.plan_warmup)
        return found


def command(
    logs: _Logs = None,
    *,
    reading: LogOptions,
    tables: FinalOptions,
    budget: PlanOptions,
    model: Annotated[Path | None, _model(help="Use a saved model, and do not fit.")] = None,
    save_model: Annotated[Path | None, _model(help="Keep the model, as JSON.")] = None,
    predict: Annotated[
        list[Path] | None, _model(help="Score the model on a log that it is not fitted to.")
    ] = None,
    parameters: Annotated[
        bool, typer.Option("--parameters", help="Print them too.", rich_help_panel="Model")
    ] = False,
    output: Output,
) -> None:
    """Fit measured losses, then find the best run for a budget.

    The runs may differ in their schedules, sizes and batch sizes.
    The result is a fitted model, not an exact value.
    For a run of your choice, use --save-model and then spectral predict.
    """
    logs, others, wanted = logs or [], predict or [], budget.keywords()
    if bool(logs or tables.finals) == bool(model):
        raise SpectralError("Give either logs or --finals to fit, or --model with a saved model.")
    inputs = [*logs, *others, *tables.paths, model]
    inputs += {*(reading.schedule_file or [])} - {*inputs}
    _check_outputs(inputs, [save_model, budget.save, output.csv, output.plot])
    with pointing_to_finals([*logs, *others]):
        fitted, held_out = reading.read(logs, others, tables=bool(tables.paths))
    groups = {name: {name: curve} for name, curve in (fitted | held_out).items()}
    for path, rows in tables.read(reading, alone=not groups).items():
        groups[str(path)] = rows
        (fitted if path in (tables.finals or []) else held_out).update(rows)
    saved = LossModel.load(model) if model else None
    shared_loss_kind((fitted | held_out).items(), saved.loss_kind if saved else None)
    with progress.waiting("Fitting"):
        found = saved or fit(fitted)
        plan = (
            (found.best_schedule if "steps" in wanted else found.best_run)(**wanted)
            if wanted
            else None
        )
        with advice.spelled(run_flag):
            scores = _scores(found, groups, fitted)
    _show(output, found, plan, scores, _cautions(found, held_out), parameters=parameters)
    for result, target in ((found, save_model), (plan, budget.save)):
        if result and target:
            result.save(target)
            note(f"Wrote {target}.")
    best = {"best": plan.schedule} if plan else None
    scales: dict[str, Any] = {name: getattr(plan, name, None) for name in SCALES} | output.scales
    output.draw(lambda: plots.fitted(found, fitted, best, held_out=held_out, **scales))


def _show(
    output: Output,
    model: LossModel,
    plan: Plan | None,
    scores: dict[str, Any],
    cautions: list[str],
    *,
    parameters: bool,
) -> None:
    """The answer leads, then what may spoil it, and then the evidence."""
    every = {
        "schedules": plan.columns() if plan else {},
        "logs": scores,
        "parameters": model.columns(),
    }
    tables = {title: table for title, table in every.items() if table}
    first, *later = [x for x in tables if x != "parameters" or parameters or len(tables) == 1]
    warnings = [*(text for text in (plan.notes if plan else ()) if text not in KEY), *cautions]
    facts: dict[str, Any] = tables | {"kind": model.kind, "undetermined": model.undetermined}
    if plan:
        best = {"steps": plan.schedule.steps, "lr": plan.lr, "loss": plan.loss}
        facts["best"] = {name: getattr(plan, name) for name in (*SCALES, "lr_range")} | best
    notes = tuple(dict.fromkeys([*warnings, *model.notes, *_KEYS[first]]))
    heading, printed = ([plan.summary], as_printed(tables[first])) if plan else ([], None)
    output.show(Columns(tables[first], notes), heading=heading, facts=facts, printed=printed)
    for title in () if output.as_json else later:
        typer.echo()
        print_table(tables[title])
        for text in _KEYS[title]:
            note(text)


def _check_outputs(inputs: list[Path | None], outputs: list[Path | None]) -> None:
    taken = [path.expanduser().resolve() for path in inputs if path]
    if len(set(taken)) < len(taken):
        raise SpectralError("A log is given twice. Give each once.")
    for path in filter(None, outputs):
        if (destination := check_writable(path)) in taken:
            raise SpectralError(
                f"That would overwrite {path}, which this command also uses. Choose another name."
            )
        taken.append(destination)


def _scores(model: LossModel, groups: dict[str, Curves], fitted: Curves) -> dict[str, Any]:
    """A row for each log, and one for each table."""
    rows, diverged = [], set(model.diverged)
    for title, group in groups.items():
        used = group.keys() <= fitted.keys()
        if kept := [curve for name, curve in group.items() if not (used and name in diverged)]:
            row = {"log": title, "fitted": used, **score(model, kept)}
            rows.append({name: [value] for name, value in row.items()})
    return stacked(rows)


def _cautions(model: LossModel, held_out: Curves) -> list[str]:
    """Each once, after the logs that it is about. A table would have some for every row."""
    about: dict[str, list[str]] = {}
    for name, curve in held_out.items():
        if len(curve.steps) > 1:
            for text in model.cautions(curve.schedule, **own_scales(model, curve)):
                about.setdefault(text, []).append(name)
    return [f"{listed(names)}: {text}" for text, names in about.items()]
