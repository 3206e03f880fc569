from itertools import chain

from spectral import plots
from spectral.analysis.batches import steps_to_target
from spectral.analysis.comparison import tuned_among
from spectral.calculator.setup import kind_of
from spectral.cli import counts, options
from spectral.cli.method_options import MethodChoices, SearchOptions
from spectral.cli.output import Claim, Output
from spectral.cli.problem_options import ProblemOptions
from spectral.cli.run_options import ShapeOptions, UnbatchedOptions, one_length
from spectral.display import Columns, stacked


def command(
    problem_options: ProblemOptions,
    *,
    target_risk: options.TargetRisk,
    batch_sizes: options.BatchSizes = "1..2^16",
    max_steps: options.MaxSteps = None,
    shape: ShapeOptions,
    methods: MethodChoices,
    run: UnbatchedOptions,
    search: SearchOptions,
    output: Output,
) -> None:
    """Find the fewest steps that reach a target risk, for each batch size.

    The critical batch size is where the examples needed are twice their least.

    The steps vary, so give --warmup and --decay as shares, such as 5%.
    """
    problem = problem_options.build()
    schedule = shape.stretchable()
    chosen, asked = methods.build(), search.keywords()
    results = {
        method: steps_to_target(
            problem,
            schedule,
            method,
            target=target_risk,
            batch_sizes=counts.counts("--batch-sizes", batch_sizes),
            max_steps=one_length(max_steps),
            **asked | tuned_among(method, chosen, asked["tune_momentum"], asked["parameters"]),
            **run.unbatched(),
        )
        for method in chosen
    }
    tables = [{"method": [m.name] * len(r.runs)} | r.columns() for m, r in results.items()]
    risks = [x and x.risk for result in results.values() for x in result.runs]
    kinds = [x and x.kind for x in risks]
    claim = Claim.of(problem, next((x for x in risks if x and x.kind == "model"), kind_of(problem)))
    names = sorted(dict.fromkeys(chain(*tables)), key="total".__eq__)
    table = stacked({x: t.get(x, [None] * len(t["method"])) for x in names} for t in tables)
    if "kind" in table:
        table["kind"] = kinds
    notes = tuple(
        f"{method}: {text}" for method, result in results.items() for text in result.notes
    )
    target = f"target risk {target_risk:g}"
    heading = claim.heading(schedule.label, target, *run.summary())
    critical = {method.name: result.critical_batch_size for method, result in results.items()}
    facts = claim.facts | {"critical_batch_size": critical}
    output.show(Columns(table, notes), heading=heading, facts=facts)
    output.draw(lambda: plots.batches(list(results.values()), **output.scales))
