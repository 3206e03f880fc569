from spectral import plots
from spectral.analysis.scaling import final_risks
from spectral.calculator.risks import risk_curve
from spectral.cli import counts, options
from spectral.cli.family import FamilyOptions
from spectral.cli.method_options import MethodOptions
from spectral.cli.output import Claim, Output
from spectral.cli.problem_options import ProblemOptions
from spectral.cli.run_options import ShapeOptions, TrainingOptions
from spectral.errors import SpectralError


def command(
    problem_options: ProblemOptions,
    *,
    family_options: FamilyOptions,
    shape: ShapeOptions,
    method_options: MethodOptions,
    run: TrainingOptions,
    at: options.At = None,
    output: Output,
) -> None:
    """Follow the risk along a run.

    With a list or a range of --steps, it gives the final risk of each run.
    """
    problem = problem_options.build()
    steps, schedule, method = family_options.build(problem, shape, method_options)
    longest, along = max(steps), len(steps) == 1
    if along:
        marks = None if at is None else counts.counts("--at", at)
        curve = risk_curve(
            problem, schedule(longest), method(longest), at=marks, **run.keywords(longest)
        )
    elif at is None:
        curve = final_risks(problem, schedule, method, steps=steps, **run.keywords_by_steps())
    else:
        raise SpectralError("--at marks steps along one run, so it needs a single --steps.")
    run_text = ", ".join(map(str, [schedule(longest), method(longest), *run.summary(longest)]))
    last = f"{'' if along else 'The longest run: '}{run_text}"
    claim = Claim.of(problem, curve)
    output.show(curve, heading=claim.heading(last), facts=claim.facts | {"stable": curve.stable})
    output.draw(
        lambda: plots.curve(
            curve, title=last, xlabel="step" if along else "steps T", **output.scales
        )
    )
