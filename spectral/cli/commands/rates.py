from spectral import plots
from spectral.analysis.scaling import rates
from spectral.cli.family import FamilyOptions
from spectral.cli.method_options import MethodOptions
from spectral.cli.output import Output, describe, model_facts
from spectral.cli.problem_options import ProblemOptions
from spectral.cli.run_options import RunOptions, ShapeOptions


def command(
    problem_options: ProblemOptions,
    *,
    family_options: FamilyOptions,
    shape: ShapeOptions,
    method_options: MethodOptions,
    run: RunOptions,
    output: Output,
) -> None:
    """The final risk over a range of T, its fitted exponent and the minimax one."""
    problem = problem_options.build()
    steps, schedule, method = family_options.build(problem, shape, method_options)
    result = rates(problem, schedule, method, steps=steps, **run.keywords_by_steps())
    fit = {
        name: getattr(result, name) for name in ("exponent", "log_power", "fitted_from", "minimax")
    }
    last = f"The longest run: {schedule(max(steps))}, {method(max(steps))}"
    heading = describe(problem, last, *run.summary(max(steps)))
    output.show(
        result, heading=heading, footing=[result.summary()], facts=model_facts(problem) | fit
    )
    output.draw(lambda: plots.rates(result))
