from spectral import baselines, plots
from spectral.cli import counts, options
from spectral.cli.family import FamilyOptions
from spectral.cli.method_options import MethodOptions
from spectral.cli.output import Claim, Output
from spectral.cli.problem_options import ProblemOptions
from spectral.cli.run_options import ShapeOptions, TrainingOptions
from spectral.display import Columns
from spectral.errors import SpectralError
from spectral.paper.sandwich import risk_between_bounds


def command(
    problem_options: ProblemOptions,
    *,
    family_options: FamilyOptions,
    shape: ShapeOptions,
    method_options: MethodOptions,
    run: TrainingOptions,
    ridge: options.Ridge = False,
    output: Output,
) -> None:
    """Show the exact risk between its lower and upper bounds.

    Below: the paper's Theorem 2, and the best of any linear method that knows only the gradients.
    Above: the sharp bound, and the paper's Theorem 1.
    """
    if run.in_stages or run.ema is not None:
        raise SpectralError(
            "The bounds are for one batch size and no moving average. Leave out --ema and "
            "the stages of --batch-size, or use curve."
        )
    problem = problem_options.build()
    steps, schedule, method = family_options.build(problem, shape, method_options)
    result = risk_between_bounds(problem, schedule, method, steps=steps, **run.keywords_by_steps())
    longest = max(steps)
    claim = Claim.of(problem, result.kind)
    heading = claim.heading(schedule(longest), method(longest), *run.summary(longest))
    table = result.columns()
    if ridge:
        size = counts.count("--batch-size", run.batch_size)
        table["ridge"] = [baselines.ridge(problem, t * size).total for t in result.steps]
        heading.append("ridge is an approximation for many examples with Gaussian features.")
    output.show(
        Columns(table, result.notes),
        heading=heading,
        facts=claim.facts,
        single=len(steps) == 1,
    )
    output.draw(lambda: plots.bounds(result, **output.scales))
