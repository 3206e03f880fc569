from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from spectral import plots
from spectral.cli import counts, options
from spectral.cli.log_options import LogOptions
from spectral.cli.output import Output, note, print_table
from spectral.cli.problem_options import refuse_unused
from spectral.display import Columns
from spectral.errors import SpectralError
from spectral.files.access import check_writable
from spectral.fitting import Curve, LossModel, fit
from spectral.fitting.curves import after_warmup, shared_loss_kind, thinned

_plan = partial(typer.Option, rich_help_panel="The best schedule")
_model = partial(typer.Option, metavar="FILE", rich_help_panel="Model")
_Logs = Annotated[
    list[Path] | None, typer.Argument(metavar="LOG...", help="Training logs, or folders of them.")
]
_KEYS = {
    "parameters": ("low to high is each parameter's 95% range.",),
    "logs": (
        "mean_error is the mean distance between the measured and the modelled loss.",
        "in_band is the share of measured losses inside the model's 95% band.",
        "Both leave out the warm-up, and use averages of neighbouring rows if a log is dense.",
    ),
}


@dataclass(frozen=True)
class PlanOptions:
    steps: Annotated[
        str | None, _plan(metavar="T", help="Find the best schedule of this many steps.")
    ] = None
    max_lr: Annotated[
        float | None, _plan(metavar="RATE", help="Its largest rate (the largest fitted).")
    ] = None
    plan_warmup: Annotated[
        str | None, _plan(metavar="N", help="Its warm-up's steps or share (the fitted run's).")
    ] = None
    save: options.Save = None

    def __post_init__(self) -> None:
        if self.steps is None:
            refuse_unused(self, ("max_lr", "plan_warmup", "save"), "--steps")


def command(
    logs: _Logs = None,
    *,
    reading: LogOptions,
    budget: PlanOptions,
    model: Annotated[Path | None, _model(help="Use a saved model, and do not fit.")] = None,
    save_model: Annotated[Path | None, _model(help="Keep the model, as JSON.")] = None,
    predict: Annotated[
        list[Path] | None, _model(help="Score the model on a log that it is not fitted to.")
    ] = None,
    output: Output,
) -> None:
    """Fit measured loss curves, then find the best schedule for a budget.

    The runs must differ only in their schedules.
    The result is a fitted model, not an exact value.
    For a schedule of your choice, use --save-model and then spectral predict.
    """
    logs, others = logs or [], predict or []
    if bool(logs) == bool(model):
        raise SpectralError("Give either logs to fit, or --model with a saved model.")
    inputs = [*logs, *others, model, *{*(reading.schedule_file or [])} - {*logs, *others}]
    _check_outputs(inputs, [save_model, budget.save, output.csv, output.plot])
    steps = None if budget.steps is None else counts.count("--steps", budget.steps)
    given = budget.plan_warmup
    warmup = None if given is None else counts.share_or_count("--plan-warmup", given)
    fitted, held_out = reading.read(logs, others)
    curves = fitted | held_out
    saved = LossModel.load(model) if model else None
    shared_loss_kind(curves.items(), saved.loss_kind if saved else None)
    found = saved or fit(fitted)
    plan = (
        None if steps is None else found.best_schedule(steps, max_lr=budget.max_lr, warmup=warmup)
    )

    tables = {"parameters": found.columns()}
    if curves:
        tables["logs"] = _scores(found, curves, len(fitted))
    if plan:
        tables["schedules"] = plan.columns()
    *earlier, last = tables
    for title in () if output.as_json else earlier:
        print_table(tables[title])
        for text in _KEYS[title]:
            note(text)
        typer.echo()
    cautions = [text for curve in held_out.values() for text in found.cautions(curve.schedule)]
    notes = dict.fromkeys([*(plan.notes if plan else _KEYS[last]), *found.notes, *cautions])
    facts = tables | {"kind": found.kind, "undetermined": found.undetermined}
    output.show(Columns(tables[last], tuple(notes)), facts=facts)
    for result, path in ((found, save_model), (plan, budget.save)):
        if result and path:
            result.save(path)
            note(f"Wrote {path}.")
    best = {"best": plan.schedule} if plan else None
    output.draw(lambda: plots.fitted(found, fitted, best, held_out=held_out, **output.scales))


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


def _scores(model: LossModel, curves: dict[str, Curve], fitted: int) -> dict[str, Any]:
    """A dense log is averaged as for the fit, since the band is that of its averages."""
    errors, covered = [], []
    for curve in curves.values():
        schedule, steps, losses = thinned(after_warmup(curve))
        low, high = model.band(schedule, steps)
        errors.append(float(abs(model.predict(schedule, steps) - losses).mean()))
        covered.append(float(((low <= losses) & (losses <= high)).mean()))
    used = [number < fitted for number in range(len(curves))]
    return {"log": list(curves), "fitted": used, "mean_error": errors, "in_band": covered}
