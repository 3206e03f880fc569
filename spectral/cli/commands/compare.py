from spectral import plots
from spectral.analysis.comparison import compare
from spectral.analysis.rate_line import PLACEHOLDER_LR
from spectral.cli import counts, options
from spectral.cli.method_options import MethodChoices, SearchOptions
from spectral.cli.output import Claim, Output, save_schedule
from spectral.cli.problem_options import ProblemOptions
from spectral.cli.run_options import ShapeDetails, TrainingOptions, shape_name
from spectral.display import count_text
from spectral.errors import SpectralError

_ALWAYS, _NEVER = ("lr", "momentum", "bias", "variance", "total"), ("gap", "on_limit")
"""Other columns are printed if they hold a number for some method. Files get them all."""


def command(
    problem_options: ProblemOptions,
    *,
    steps: options.Steps = None,
    schedules: options.Shapes = "step-decay,constant,cosine,linear,wsd",
    details: ShapeDetails,
    methods: MethodChoices,
    run: TrainingOptions,
    search: SearchOptions,
    minimise: options.Minimise = "risk",
    save: options.Save = None,
    output: Output,
) -> None:
    """Rank schedules and methods, each at its own best rate."""
    if steps is None or details.end_lr:
        raise SpectralError(
            "compare needs --steps, and rescales every rate, so leave --end-lr out."
        )
    problem, length = problem_options.build(), counts.count("--steps", steps)
    names = list(dict.fromkeys(map(shape_name, schedules.split(","))))
    details.check_used(names)
    shapes = [details.named(name, PLACEHOLDER_LR, length) for name in names]
    keywords = run.keywords(length)
    result = compare(
        problem, shapes, methods.build(), minimise=minimise, **search.keywords(), **keywords
    )
    least_sure = max((run.risk for run in result.ranked), key=lambda x: x.kind == "model")
    claim = Claim.of(problem, least_sure)
    heading = claim.heading(f"{count_text(length)} steps", *run.summary(length))
    printed = {
        name: column
        for name, column in result.columns().items()
        if name in _ALWAYS or (name not in _NEVER and set(column) - {None, 0, "f(t)"})
    }
    output.show(result, heading=heading, facts=claim.facts, printed=printed)
    if save:
        save_schedule(result.ranked[0].schedule, save)
    output.draw(lambda: plots.comparison(problem, result.ranked, **keywords, **output.scales))
