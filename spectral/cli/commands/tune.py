from spectral import plots
from spectral.analysis.optimal import optimal_schedule
from spectral.analysis.tuning import tune
from spectral.cli import counts, options
from spectral.cli.output import Output, describe, model_facts, save_schedule
from spectral.cli.problem_options import ProblemOptions
from spectral.cli.run_options import (
    MethodOptions,
    RunOptions,
    ShapeOptions,
    one_length,
)
from spectral.errors import SpectralError


def command(
    problem_options: ProblemOptions,
    *,
    steps: options.Steps = None,
    lr: options.Lr = None,
    shape: ShapeOptions,
    method_options: MethodOptions,
    run: RunOptions,
    tune_momentum: options.TuneMomentum = False,
    max_lr: options.MaxLr = None,
    optimal: options.Optimal = False,
    stages: options.Stages = None,
    save: options.Save = None,
    output: Output,
) -> None:
    """The best peak rate for a schedule's shape, or the best schedule of any shape.

    --lr is not needed: the shape is rescaled.
    """
    problem, method, length = problem_options.build(), method_options.build(), one_length(steps)
    if not optimal and stages is None:
        schedule = shape.build(lr, length, any_lr=True)
        keywords = run.keywords(schedule.steps)
        best = tune(
            problem, schedule, method, tune_momentum=tune_momentum, max_lr=max_lr, **keywords
        )
    elif (
        length is None
        or lr is not None
        or shape != ShapeOptions()
        or tune_momentum
        or run.average_last
    ):
        raise SpectralError(
            "--optimal and --stages choose the whole shape, for the last iterate at a given "
            "momentum. Of the schedule's options give --steps alone (no --schedule, --lr or "
            "--warmup), and leave out --tune-momentum and --average-last."
        )
    else:
        best = optimal_schedule(
            problem,
            length,
            method,
            max_lr=max_lr,
            stages=None if stages is None else counts.count("--stages", stages),
            batch_size=run.batch,
            **run.speed(),
        )
    heading = describe(problem, best.schedule, best.method, *run.summary(best.schedule.steps))
    output.show(best, heading=heading, facts=model_facts(problem), single=True)
    if save:
        save_schedule(best.schedule, save)
    output.draw(lambda: plots.comparison(problem, [best], **run.keywords(best.schedule.steps)))
