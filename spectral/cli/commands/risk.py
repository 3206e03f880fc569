from typing import Annotated, Any

import typer

from spectral import plots
from spectral.analysis.sampling import simulate
from spectral.calculator.by_mode import risk_by_mode
from spectral.calculator.risks import risk
from spectral.cli.output import Output, describe, model_facts
from spectral.cli.problem_options import ProblemOptions
from spectral.cli.run_options import Lr, MethodOptions, RunOptions, ShapeOptions, Steps, one_length
from spectral.display import Columns
from spectral.errors import SpectralError


def command(
    problem_options: ProblemOptions,
    *,
    steps: Steps = None,
    lr: Lr = None,
    shape: ShapeOptions,
    method_options: MethodOptions,
    run: RunOptions,
    by_mode: Annotated[bool, typer.Option("--by-mode", help="List each mode's share.")] = False,
    digits: Annotated[int | None, typer.Option(metavar="N", help="Prove this many digits.")] = None,
    sample: Annotated[
        int | None, typer.Option("--simulate", metavar="RUNS", help="Also sample this many runs.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of the sampled runs.")] = 0,
    output: Output,
) -> None:
    """The expected bias, variance and excess risk after the last step.

    --plot draws the split by mode.
    """
    if by_mode + (digits is not None) + (sample is not None) > 1:
        raise SpectralError("Give only one of --by-mode, --digits and --simulate.")
    problem = problem_options.build()
    schedule, method = shape.build(lr, one_length(steps)), method_options.build()
    call, options = (problem, schedule, method), run.keywords(schedule.steps)
    sampling = {name: options[name] for name in ("batch_size", "average_last")}
    heading, facts = describe(*call, *run.summary(schedule.steps)), model_facts(problem)
    split = risk_by_mode(*call, **sampling, engine=run.engine) if by_mode or output.plot else None

    if split and by_mode:
        output.show(split, heading=heading, facts=facts)
    elif digits is not None:
        enclosure = risk(*call, digits=digits, **options)
        output.show(
            enclosure, heading=heading, facts=facts | {"stable": enclosure.stable}, single=True
        )
    else:
        result = risk(*call, **options)
        values: dict[str, Any] = result.values()
        if sample is not None:
            sampled = simulate(*call, runs=sample, seed=seed, **sampling)
            values |= {"sampled_total": sampled.total, "standard_error": sampled.standard_error}
        table = Columns({name: [value] for name, value in values.items()}, result.notes)
        output.show(table, heading=heading, facts=facts | {"stable": result.stable}, single=True)
    if split:
        output.draw(lambda: plots.modes(split))
