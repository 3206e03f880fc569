"""Every option that commands share, declared once and grouped as in `--help`.

Counts are taken as text, since they may be typed as 1e6 or 2^20.
"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from spectral.model.names import METHODS, parameter_names


def _option(panel: str, metavar: str, help: str) -> Any:
    """A metavar that starts with dashes is the name of a flag, and then any metavar."""
    if metavar.startswith("--"):
        flag, _, rest = metavar.partition(" ")
        return typer.Option(flag, metavar=rest or None, help=help, rich_help_panel=panel)
    return typer.Option(metavar=metavar, help=help, rich_help_panel=panel)


_problem = partial(_option, "Problem")
SpectrumFile = Annotated[Path | None, typer.Argument(metavar="FILE", help="A spectrum file.")]
PowerLaw = Annotated[tuple[float, float] | None, _problem("A B", "λ = i^-A and λw² = i^-B.")]
LogLaw = Annotated[float | None, _problem("C", "λ = 1/(i·ln^C(i+1)) and w = 1.")]
Exponential = Annotated[bool, _problem("--exponential", "λ = e^-i and w = 1.")]
Dim = Annotated[str | None, _problem("N", "A law's dimension, or inf. Scales a file's weights.")]
Target = Annotated[float | None, _problem("C", "The same target for every mode.")]
Start = Annotated[float | None, _problem("C", "The same start for every mode (0).")]
Precondition = Annotated[float | None, _problem("P", "Multiply gradients by H^-P.")]
Columns = Annotated[str | None, _problem("NAMES", "A file's columns, as in eigenvalue,weight.")]
Negative = Annotated[str | None, _problem("HOW", "For negative eigenvalues: drop or abs.")]
Header = Annotated[bool | None, _problem("--header/--no-header", "Whether the table has one.")]
NoiseVariance = Annotated[float | None, _problem("S", "σ². For data, twice the loss floor.")]
Noise = Annotated[str | None, _problem("MODEL", "additive, gaussian, rademacher or empirical.")]

_data = partial(_option, "Problem from data")
Data = Annotated[Path | None, _data("FILE", "A table with a label, or arrays X (or K) and y.")]
TestData = Annotated[Path | None, _data("FILE", "Test rows, in the same form as --data.")]
Label = Annotated[list[str] | None, _data("COLUMN", "A label's name or position. May be repeated.")]
OneHot = Annotated[
    list[str] | None, _data("COLUMN", "Turn its categories into columns of 0 and 1.")
]
Standardise = Annotated[bool, _data("--standardise", "Give each feature mean 0 and variance 1.")]
Intercept = Annotated[bool, _data("--intercept", "Add a feature of ones.")]
Loss = Annotated[str | None, _data("NAME", "half-mse (the default), or mse as in torch.")]
StartVariance = Annotated[float | None, _data("V", "The variance of each first weight (0).")]
Ignore = Annotated[str | None, _data("COLUMNS", "Names or positions that are not features.")]
Keep = Annotated[str | None, _data("COLUMNS", "Features that look like a row index.")]
Kernel = Annotated[str | None, _data("NAME", "linear (the default) or ntk.")]
UnitNorm = Annotated[bool, _data("--unit-norm", "Scale each row to length 1.")]
SaveSpectrum = Annotated[Path | None, _data("FILE", "Keep the spectrum for later runs.")]

_schedule = partial(_option, "Schedule")
_SHAPES = "step-decay (the default), constant, cosine, linear, polynomial, inverse-power or wsd."
Steps = Annotated[str | None, _schedule("T", "The number of updates.")]
StepRange = Annotated[str | None, _schedule("T", "A count, a list, or a range: 2^10..2^40.")]
Lr = Annotated[float | None, _schedule("RATE", "The peak rate.")]
Shape = Annotated[str | None, _schedule("NAME", _SHAPES)]
Shapes = Annotated[str, _schedule("NAMES", "The shapes to compare.")]
Piecewise = Annotated[str | None, _schedule("RATE:N,…", "Stages, as in 0.1:1e4,0.01:5000.")]
ScheduleFile = Annotated[
    Path | None, _schedule("FILE", "Saved rates or stages, or a training log.")
]
Warmup = Annotated[str | None, _schedule("N", "Steps, or a share as 5%, rising from 0.")]

_shape = partial(_option, "Shape of the schedule")
EndLr = Annotated[float | None, _shape("RATE", "cosine, linear, polynomial, wsd: the end (0).")]
Factor = Annotated[float | None, _shape("F", "step-decay: each stage's factor (0.25).")]
DecayStages = Annotated[str | None, _shape("N", "step-decay: the stages (log₂T).")]
Power = Annotated[float | None, _shape("P", "polynomial (2), inverse-power (0.5).")]
Offset = Annotated[float | None, _shape("B", "inverse-power: lr·(B/(B + t))^P, with B = 1.")]
Decay = Annotated[str | None, _shape("N", "wsd: the steps that decay (20%).")]
Cooldown = Annotated[str | None, _shape("NAME", "wsd: linear (the default), sqrt or cosine.")]

_log = partial(_option, "Schedule from a file")
Between = Annotated[str | None, _log("HOW", "The rates between a log's rows: hold or linear.")]
LrColumn = Annotated[str | None, _log("COLUMN", "The name or position of the rates.")]
StepColumn = Annotated[str | None, _log("COLUMN", "That of a log's steps. none: a step a row.")]
LengthColumn = Annotated[str | None, _log("COLUMN", "That of the stages' lengths.")]

PARAMETER_FLAGS = ("momentum", "gap", "dampening", "weight_decay")
_method = partial(_option, "Method")
_METHODS = ", ".join(METHODS)
_OWN_PARAMETERS = "; ".join(
    f"{name} has {', '.join(own)}"
    for name in METHODS
    if (own := [x for x in parameter_names(name) if x not in PARAMETER_FLAGS])
)
MethodName = Annotated[str, _method("NAME", f"{_METHODS}. nesterov is PyTorch's.")]
MethodNames = Annotated[str, _method("NAMES", f"Any of {_METHODS}.")]
Momentum = Annotated[float | None, _method("BETA", "β. For heavy ball 0, but 0.9 in --methods.")]
Gap = Annotated[float | None, _method("G", "1 − β, for β very near 1.")]
Dampening = Annotated[float | None, _method("D", "As in torch.optim.SGD.")]
WeightDecay = Annotated[float | None, _method("W", "Add W·w to the gradient, not to the risk.")]
Settings = Annotated[
    list[str] | None, _method("--set NAME=X", f"Any parameter, repeatable: {_OWN_PARAMETERS}.")
]

_run = partial(_option, "Batches and averages")
BatchSize = Annotated[str, _run("N", "Examples in each step.")]
BatchStages = Annotated[str, _run("N", "Examples a step, or stages: 8:100,64:900 or 8:10%,64:90%.")]
Shuffle = Annotated[bool, _run("--shuffle", "Take the data's rows in shuffled epochs (a model).")]
AverageLast = Annotated[str | None, _run("N", "Average the last N iterates, or a share as 50%.")]
Ema = Annotated[float | None, _run("DECAY", "Report a moving average of the iterates.")]

_family = partial(_option, "Dependence on T")
LrExponent = Annotated[float | None, _family("E", "The rate is lr·T^E.")]
GapExponent = Annotated[float | None, _family("E", "1 − β is gap·T^E.")]
Theorem3 = Annotated[bool, _family("--theorem3", "Theorem 3's rate and momentum.")]

_search = partial(_option, "Search")
Tune = Annotated[list[str] | None, _search("NAME[=LOW:HIGH]", "Tune a parameter too. Repeatable.")]
TuneMomentum = Annotated[bool, _search("--tune-momentum", "Tune the momentum too.")]
MaxLr = Annotated[float | None, _search("RATE", "Search up to this rate, stable or not.")]
Optimal = Annotated[bool, _search("--optimal", "Free the rate of every step.")]
Stages = Annotated[str | None, _search("N", "Free the rates of N equal stages.")]
TargetRisk = Annotated[float, _search("R", "The excess risk to reach.")]
BatchSizes = Annotated[str, _search("SIZES", "A list, or a range that doubles.")]
MaxSteps = Annotated[str | None, _search("T", "Give up past this many steps.")]

_computation = partial(_option, "Computation")
Engine = Annotated[str, _computation("NAME", "auto, numpy or numba.")]
NoCompress = Annotated[bool, _computation("--no-compress", "Take every mode by itself.")]
Digits = Annotated[int | None, _computation("N", "Prove this many digits.")]
Simulate = Annotated[str | None, _computation("RUNS", "Also sample this many runs.")]
Seed = Annotated[int | None, _computation("N", "The seed of sampled runs (0).")]

_output = partial(_option, "Output")
At = Annotated[str | None, _output("STEPS", "Where to report: 10,100 or 1..2^20.")]
ByMode = Annotated[bool, _output("--by-mode", "List each mode's share.")]
Json = Annotated[bool, _output("--json", "Print JSON instead of text.")]
Csv = Annotated[Path | None, _output("FILE", "Write the numbers, with every digit.")]
Plot = Annotated[Path | None, _output("FILE", "Draw it, as .png, .pdf or .svg.")]
Save = Annotated[Path | None, _output("FILE", "Write the best schedule's rates.")]
Minimise = Annotated[
    str,
    typer.Option(
        metavar="WHAT", help="risk, or test-loss for data with test rows.", rich_help_panel="Search"
    ),
]
