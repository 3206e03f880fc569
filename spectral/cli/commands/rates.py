from spectral import plots
from spectral.analysis.scaling import rates
from spectral.cli.family import FamilyOptions
from spectral.cli.method_options import MethodOptions
from spectral.cli.output import Claim, Output
from spectral.cli.problem_options import ProblemOptions
from spectral.cli.run_options import ShapeOptions, TrainingOptions


def command(
    problem_options: ProblemOptions,
    *,
    family_options: FamilyOptions,
    shape: ShapeOptions,
    method_options: MethodOptions,
    run: TrainingOptions,
    output: Output,
) -> None:
    """Measure how fast the final risk falls as the number of steps T grows.

    It fits a constant and a power of T. The minimax power is the best possible.
    """
    problem = problem_options.build()
    steps, schedule, method = family_options.build(problem, shape, method_options)
    result = rates(problem, schedule, method, steps=steps, **run.keywords_by_steps())
    names = "constant", "exponent", "log_power", "exponent_error", "fitted_from", "minimax"
    parts = {"bias_fit": result.bias, "variance_fit": result.variance}
    fit = {name: getattr(result, name) for name in names}
    fit |= {name: part and part._asdict() for name, part in parts.items()}
    last = f"The longest run: {schedule(max(steps))}, {method(max(steps))}"
    claim = Claim.of(problem, result.curve)
    heading = claim.heading(last, *run.summary(max(steps)))
    output.show(
        result,
        heading=heading,
        footing=result.summary().splitlines(),
        facts=claim.facts | fit,
    )
    output.draw(lambda: plots.rates(result, **output.scales))
