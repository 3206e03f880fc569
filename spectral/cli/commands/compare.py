from typing import Annotated

import typer

from spectral import plots
from spectral.analysis.comparison import compare
from spectral.cli import counts
from spectral.cli.output import Output, describe, model_facts, note
from spectral.cli.problem_options import ProblemOptions
from spectral.cli.run_options import (
    MaxLr,
    MethodChoices,
    RunOptions,
    Save,
    ShapeDetails,
    Steps,
    TuneMomentum,
    plain,
)
from spectral.display import count_text
from spectral.errors import SpectralError


def command(
    problem_options: ProblemOptions,
    *,
    steps: Steps = None,
    schedules: Annotated[
        str,
        typer.Option(metavar="NAMES", help="The shapes to compare.", rich_help_panel="Schedule"),
    ] = "step-decay,constant,cosine,linear,wsd",
    details: ShapeDetails,
    methods: MethodChoices,
    run: RunOptions,
    tune_momentum: TuneMomentum = False,
    max_lr: MaxLr = None,
    save: Save = None,
    output: Output,
) -> None:
    """Schedules and methods, each at its own best rate, ranked."""
    if steps is None or details.end_lr:
        raise SpectralError(
            "compare needs --steps, and rescales every rate, so leave --end-lr out."
        )
    problem, length = problem_options.build(), counts.count("--steps", steps)
    names = list(dict.fromkeys(map(plain, schedules.split(","))))
    details.check_used(names)
    shapes = [details.named(name, 1.0, length) for name in names]
    options = run.keywords(length)
    result = compare(
        problem, shapes, methods.build(), tune_momentum=tune_momentum, max_lr=max_lr, **options
    )
    heading = describe(problem, f"{count_text(length)} steps", *run.summary(length))
    printed = {
        name: column for name, column in result.columns().items() if name not in ("gap", "on_limit")
    }
    output.show(result, heading=heading, facts=model_facts(problem), printed=printed)
    if save:
        result.ranked[0].schedule.save(save)
        note(f"Wrote {save}. Run it with --schedule-file.")
    output.draw(lambda: plots.comparison(problem, result.ranked, **options))
