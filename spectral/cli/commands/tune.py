from dataclasses import replace

from spectral import checks, limits, plots
from spectral.analysis.optimal import optimal_schedule
from spectral.analysis.tuning import Tuned, tune
from spectral.cli import counts, options
from spectral.cli.method_options import MethodOptions, SearchOptions
from spectral.cli.output import Claim, Output, save_schedule
from spectral.cli.problem_options import ProblemOptions
from spectral.cli.run_options import ShapeOptions, TrainingOptions, one_length
from spectral.errors import SpectralError


def command(
    problem_options: ProblemOptions,
    *,
    steps: options.Steps = None,
    lr: options.Lr = None,
    shape: ShapeOptions,
    method_options: MethodOptions,
    run: TrainingOptions,
    search: SearchOptions,
    samples: options.Samples = None,
    minimise: options.Minimise = "risk",
    optimal: options.Optimal = False,
    stages: options.Stages = None,
    save: options.Save = None,
    output: Output,
) -> None:
    """Find the best peak rate for a schedule, or the best schedule of all.

    --lr is not needed: the shape is rescaled. --samples takes the place of --steps, and
    --tune batch-size then finds the batch size that makes the most of them.
    """
    problem, length = problem_options.build(), one_length(steps)
    budget = None if samples is None else counts.count("--samples", samples)
    if not optimal and stages is None:
        schedule = shape.build(lr, _first_length(shape, length, budget), any_lr=True)
        keywords = search.keywords() | run.keywords(schedule.steps)
        if "decay_stages" in (ranges := keywords["parameters"]):  # as its flag is called
            ranges["stages"] = ranges.pop("decay_stages")
        method = method_options.build()
        best = tune(problem, schedule, method, minimise=minimise, samples=budget, **keywords)
    elif (
        length is None
        or lr is not None
        or budget is not None
        or shape != ShapeOptions(warmup=shape.warmup)
        or minimise != "risk"
        or search.tune
        or search.tune_momentum
    ):
        raise SpectralError(
            "--optimal and --stages choose the whole shape, for a given method. Of the schedule's "
            "options give --steps alone or with --warmup (no --schedule or --lr), and leave out "
            "--samples, --tune, --tune-momentum and --minimise."
        )
    else:
        best = optimal_schedule(
            problem,
            length,
            method_options.build(),
            max_lr=search.max_lr,
            stages=None if stages is None else counts.count("--stages", stages),
            warmup=counts.share_or_count("--warmup", shape.warmup or "0"),
            **run.keywords(length),
        )
    run = _as_chosen(run, best)
    claim = Claim.of(problem, best.risk)
    heading = claim.heading(best.schedule, best.method, *run.summary(best.schedule.steps))
    typed = {name: [f"{x:.7g}"] for name, x in best.settings.items() if isinstance(x, float)}
    printed = best.columns() | typed
    output.show(best, heading=heading, facts=claim.facts, single=True, printed=printed)
    if save:
        save_schedule(best.schedule, save)
    output.draw(
        lambda: plots.comparison(
            problem, [best], **run.keywords(best.schedule.steps), **output.scales
        )
    )


def _first_length(shape: ShapeOptions, steps: int | None, samples: int | None) -> int | None:
    """The steps that a shape's counts refer to. `tune` stretches it from there."""
    if steps is not None or samples is None or shape.piecewise or shape.schedule_file:
        return steps
    return min(checks.whole("--samples", samples, 1, limits.SAMPLES), limits.STEPS)


def _as_chosen(run: TrainingOptions, best: Tuned) -> TrainingOptions:
    sizes, last = best.batch_size, best.average_last
    typed = str(sizes) if isinstance(sizes, int) else ",".join(f"{x}:{n}" for x, n in sizes)
    ema = best.ema and float(best.ema)
    return replace(run, batch_size=typed, average_last=str(last) if last else None, ema=ema)
