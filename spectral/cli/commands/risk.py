from typing import Any

from spectral import plots
from spectral.analysis import sampling
from spectral.calculator.by_mode import risk_by_mode
from spectral.calculator.deviation import risk_deviation
from spectral.calculator.results import kind_column
from spectral.calculator.risks import risk
from spectral.cli import counts, options
from spectral.cli.method_options import MethodOptions
from spectral.cli.output import Claim, Output
from spectral.cli.problem_options import ProblemOptions
from spectral.cli.run_options import ShapeOptions, TrainingOptions, one_length
from spectral.display import Columns, Tabular
from spectral.errors import SpectralError

_MOST_MODES_DRAWN = 10**5


def command(
    problem_options: ProblemOptions,
    *,
    steps: options.Steps = None,
    lr: options.Lr = None,
    shape: ShapeOptions,
    method_options: MethodOptions,
    run: TrainingOptions,
    by_mode: options.ByMode = False,
    deviation: options.Deviation = False,
    digits: options.Digits = None,
    simulate: options.Simulate = None,
    seed: options.Seed = None,
    output: Output,
) -> None:
    """Compute the bias, variance and risk at the end of a run.

    Give a problem, --steps and --lr. --plot draws each eigenvalue's share.
    """
    if by_mode + (digits is not None) + (simulate is not None) > 1:
        raise SpectralError("Give only one of --by-mode, --digits and --simulate.")
    if deviation and (by_mode or digits is not None or run.shuffle):
        raise SpectralError("--deviation does not go with --by-mode, --digits or --shuffle.")
    if seed is not None and simulate is None:
        raise SpectralError("--seed goes with --simulate. Nothing else here is random.")
    problem = problem_options.build()
    schedule = shape.build(lr, one_length(steps))
    method = method_options.build()
    call, keywords = (problem, schedule, method), run.keywords(schedule.steps)

    def show(table: Tabular, claim: Claim, single: bool = True, **facts: bool) -> None:
        heading = claim.heading(schedule, method, *run.summary(schedule.steps))
        output.show(table, heading=heading, facts=claim.facts | facts, single=single)

    split = None
    if by_mode or output.plot:
        in_bands = not by_mode and problem.spectrum.size > _MOST_MODES_DRAWN
        banded: dict[str, Any] = keywords | {"compress": in_bands}
        split = risk_by_mode(*call, **banded)

    if split and by_mode:
        show(split, Claim.of(problem, split.kind), single=False)
    elif digits is not None:
        enclosure = risk(*call, digits=digits, **keywords)
        show(enclosure, Claim.of(problem, enclosure.kind), stable=enclosure.stable)
    else:
        result = risk(*call, **keywords)
        values: dict[str, Any] = result.values()
        if deviation:
            values["deviation"] = risk_deviation(*call, **keywords)
        if simulate is not None:
            runs = counts.count("--simulate", simulate)
            sampled = sampling.simulate(*call, runs=runs, seed=seed or 0, **keywords)
            values |= {"sampled_total": sampled.total, "standard_error": sampled.standard_error}
        row = {name: [value] for name, value in values.items()}
        table = Columns(row | kind_column(result.kind), result.notes)
        show(table, Claim.of(problem, result), stable=result.stable)
    if split:
        output.draw(lambda: plots.modes(split, **output.scales))
