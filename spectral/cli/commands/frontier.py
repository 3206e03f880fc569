from spectral import plots
from spectral.analysis.frontiers import frontier
from spectral.cli import counts, options
from spectral.cli.method_options import MethodOptions, SearchOptions
from spectral.cli.output import Claim, Output
from spectral.cli.problem_options import ProblemOptions, refuse_unused
from spectral.cli.run_options import ShapeOptions, UnbatchedOptions
from spectral.errors import SpectralError


def command(
    problem_options: ProblemOptions,
    *,
    compute: options.Compute,
    lr: options.Lr = None,
    shape: ShapeOptions,
    method_options: MethodOptions,
    batch_size: options.BatchSize = "1",
    run: UnbatchedOptions,
    tune_lr: options.TuneLr = False,
    search: SearchOptions,
    output: Output,
) -> None:
    """Find the best number of random features, and of steps, for each budget of compute.

    Compute is features × batch size × steps. It fits a power of that to the loss and the size.

    The steps vary, so give --warmup and --decay as shares, such as 5%.
    """
    refuse_unused(problem_options, ("features", "precondition"), "a command that runs one size")
    problem, tuning = problem_options.build(), search.keywords()
    tuned = bool(tune_lr or search.tune_momentum or search.tune)
    if lr is None and not (tuned or shape.piecewise or shape.schedule_file):
        raise SpectralError("Add --lr with the rate to keep, or --tune-lr.")
    schedule, method = shape.stretchable(lr), method_options.build()
    size = counts.count("--batch-size", batch_size)
    budgets = counts.counts("--compute", compute, factor=10)
    keywords = tuning | run.unbatched()
    result = frontier(
        problem, schedule, method, compute=budgets, batch_size=size, tune_lr=tune_lr, **keywords
    )
    rate = "tuned rates" if tuned else f"peak rate {schedule.lr:.7g}"
    batches = [f"batches of {size:,}"] * (size > 1)
    names = "exponent", "exponent_error", "size_exponent", "size_exponent_error", "fitted_from"
    fit = {name: x if (x := getattr(result, name)) == x else None for name in names}  # not NaN
    claim = Claim.of(problem, result.kind)
    output.show(
        result,
        heading=claim.heading(schedule.label, rate, method, *batches, *run.summary()),
        footing=result.summary().splitlines(),
        facts=claim.facts | fit,
    )
    output.draw(lambda: plots.frontier(result, **output.scales))
