"""Every option that commands share, declared once and grouped as in `--help`.

Counts are taken as text, since they may be typed as 1e6 or 2^20.
"""

from collections.abc import Callable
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


PANELS: list[str] = []
"""In the order of the help: what most runs need comes first."""


def _panel(title: str) -> Callable[[str, str], Any]:
    PANELS.append(title)
    return partial(_option, title)


_problem = _panel("Problem: a FILE, a law or --data")
_schedule = _panel("Schedule of learning rates")
_method = _panel("Method")
_search = _panel("Search")
_run = _panel("Batches and averages")
_output = _panel("Output")
_family = _panel("Settings that depend on the steps T")
_shape = _panel("More on the schedule's shape")
_log = _panel("More on --schedule-file")
_spectrum = _panel("More on a FILE or a law")
_data = _panel("More on --data")
_computation = _panel("Computation")

SpectrumFile = Annotated[
    Path | None, typer.Argument(metavar="FILE", help="A table of eigenvalues and targets.")
]
PowerLaw = Annotated[
    tuple[float, float] | None,
    _problem("A B", "Eigenvalue i is λ = i^-A, and its target w has λw² = i^-B."),
]
LogLaw = Annotated[float | None, _spectrum("C", "Eigenvalue i is 1/(i·ln^C(i+1)); targets are 1.")]
NoiseExponent = Annotated[
    float | None, _spectrum("N", "With --power-law: mode i's noise has the variance σ²·i^-N.")
]
TestExponent = Annotated[
    float | None, _spectrum("N", "With --power-law: a test loss that weighs mode i by i^-N.")
]
Exponential = Annotated[bool, _spectrum("--exponential", "Eigenvalue i is e^-i; targets are 1.")]
Dim = Annotated[
    str | None, _problem("N", "The dimension, or inf. A FILE's weights are scaled to it.")
]
Features = Annotated[
    str | None, _problem("N", "Train on N random features. Results are then a limit.")
]
FeatureSeed = Annotated[
    int | None, _spectrum("N", "Draw the --features once from this seed, for exact results.")
]
Target = Annotated[float | None, _spectrum("C", "Put the optimum at C along every eigenvector.")]
Start = Annotated[float | None, _spectrum("C", "Start at C along every eigenvector (0).")]
Precondition = Annotated[
    float | None, _method("P", "Multiply gradients by the Hessian to the power -P.")
]
Columns = Annotated[str | None, _spectrum("NAMES", "A file's columns, as in eigenvalue,weight.")]
Negative = Annotated[str | None, _spectrum("HOW", "For negative eigenvalues: drop or abs.")]
Header = Annotated[
    bool | None, _spectrum("--header/--no-header", "Whether the table's first row holds names.")
]
Encoding = Annotated[
    str | None, _spectrum("NAME", "The text files' encoding: utf-8, cp1252, utf-16 and so on.")
]
NoiseVariance = Annotated[
    float | None, _problem("S", "The variance of the labels' noise. --data gives its own.")
]
Noise = Annotated[
    str | None,
    _problem(
        "MODEL", "The gradients' noise: additive, gaussian, rademacher or, for --data, empirical."
    ),
]

Data = Annotated[
    Path | None, _problem("FILE", "A data set: a table, or arrays X (or a kernel K) and y.")
]
TestData = Annotated[Path | None, _data("FILE", "Test rows, in the same form as --data.")]
Label = Annotated[
    list[str] | None, _problem("COLUMN", "The column of --data to predict. Repeatable.")
]
OneHot = Annotated[
    list[str] | None, _data("COLUMN", "Turn its categories into columns of 0 and 1.")
]
Standardise = Annotated[bool, _data("--standardise", "Give each feature mean 0 and variance 1.")]
Intercept = Annotated[bool, _data("--intercept", "Add a feature of ones.")]
Loss = Annotated[str | None, _data("NAME", "half-mse (the default), or mse as in torch.")]
StartVariance = Annotated[float | None, _data("V", "The variance of each first weight (0).")]
Ignore = Annotated[str | None, _data("COLUMNS", "Names or positions that are not features.")]
Keep = Annotated[str | None, _data("COLUMNS", "Features that look like a row index.")]
Kernel = Annotated[
    str | None, _data("NAME", "linear (the default), or ntk: a wide ReLU network's.")
]
UnitNorm = Annotated[bool, _data("--unit-norm", "Scale each row to length 1.")]
SaveSpectrum = Annotated[Path | None, _data("FILE", "Keep the spectrum for later runs.")]

_SHAPES = (
    "step-decay (the default), constant, cosine, linear, polynomial, inverse-power or wsd "
    "(warm-up, stable, decay)."
)
Steps = Annotated[str | None, _schedule("T", "The number of updates.")]
StepRange = Annotated[str | None, _schedule("T", "A count, a list, or a range: 2^10..2^40.")]
Lr = Annotated[float | None, _schedule("RATE", "The peak learning rate.")]
Shape = Annotated[str | None, _schedule("NAME", _SHAPES)]
Shapes = Annotated[
    str, _schedule("NAMES", "The shapes to compare. Also: polynomial, inverse-power.")
]
Piecewise = Annotated[
    str | None, _schedule("RATE:N,…", "Rates and their steps: 0.1:1e4,0.01:5000.")
]
ScheduleFile = Annotated[
    Path | None, _schedule("FILE", "Saved rates or stages, or a training log.")
]
Warmup = Annotated[
    str | None, _schedule("N", "First rise from 0 over N steps, or a share such as 5%.")
]

Cycles = Annotated[str | None, _shape("N", "Run the shape N times, restarting at the peak rate.")]
EndLr = Annotated[
    float | None, _shape("RATE", "cosine, linear, polynomial, wsd: the last rate (0).")
]
Factor = Annotated[float | None, _shape("F", "step-decay: each stage's factor (0.25).")]
DecayStages = Annotated[str | None, _shape("N", "step-decay: how many stages (log₂ of the steps).")]
Power = Annotated[
    float | None, _shape("P", "The exponent of polynomial (2) or inverse-power (0.5).")
]
Offset = Annotated[
    float | None, _shape("B", "inverse-power: step t has the rate lr·(B/(B+t))^P (1).")
]
Decay = Annotated[str | None, _shape("N", "wsd: the steps that decay (20%).")]
Cooldown = Annotated[str | None, _shape("NAME", "wsd: linear (the default), sqrt or cosine.")]

Between = Annotated[str | None, _log("HOW", "The rates between a log's rows: hold or linear.")]
LrColumn = Annotated[str | None, _log("COLUMN", "The name or position of the rates.")]
StepColumn = Annotated[
    str | None, _log("COLUMN", "The column of a log's steps. none: a step a row.")
]
StepUnit = Annotated[str | None, _log("UNIT", "What that column counts: steps, epochs or tokens.")]
OnRestart = Annotated[
    str | None, _log("HOW", "Where the count starts again: append, or replace earlier rows.")
]
Run = Annotated[str | None, _log("NAME", "The run to read, in a file or folder of several.")]
ScheduleEncoding = Annotated[
    str | None, _log("NAME", "The schedule file's encoding, if not that of the others.")
]
LengthColumn = Annotated[str | None, _log("COLUMN", "The column of the stages' lengths.")]

PARAMETER_FLAGS = ("momentum", "gap", "dampening", "weight_decay")
_METHODS = ", ".join(METHODS)
_OWN_PARAMETERS = "; ".join(
    f"{name} has {', '.join(own)}"
    for name in METHODS
    if (own := [x for x in parameter_names(name) if x not in PARAMETER_FLAGS])
)
MethodName = Annotated[str, _method("NAME", f"{_METHODS}. nesterov is PyTorch's.")]
MethodNames = Annotated[str, _method("NAMES", f"Any of {_METHODS}.")]
Momentum = Annotated[
    str | None,
    _method(
        "BETA", "A number, or stages: 0.5:100,0.9:900. Heavy ball has 0, or 0.9 when comparing."
    ),
]
Gap = Annotated[float | None, _method("G", "1 − momentum, for a momentum very near 1.")]
Dampening = Annotated[float | None, _method("D", "As in torch.optim.SGD.")]
WeightDecay = Annotated[float | None, _method("W", "Add W times the weights to the gradient.")]
Settings = Annotated[
    list[str] | None, _method("--set NAME=X", f"Any parameter, repeatable: {_OWN_PARAMETERS}.")
]

BatchSize = Annotated[str, _run("N", "Examples in each step.")]
BatchStages = Annotated[str, _run("N", "Examples a step, or stages: 8:100,64:900 or 8:10%,64:90%.")]
Shuffle = Annotated[
    bool, _run("--shuffle", "Take --data in shuffled epochs. The risk is then a model.")
]
DropLast = Annotated[bool, _run("--drop-last", "With --shuffle, skip an epoch's short last batch.")]
AverageLast = Annotated[
    str | None, _run("N", "Average the weights of the last N steps, or a share such as 50%.")
]
Ema = Annotated[float | None, _run("DECAY", "Use a moving average of the weights, such as 0.99.")]

LrExponent = Annotated[float | None, _family("E", "The rate is lr·T^E.")]
GapExponent = Annotated[float | None, _family("E", "1 − momentum is gap·T^E.")]
Theorem3 = Annotated[bool, _family("--theorem3", "The rate and momentum of the paper's Theorem 3.")]

Tune = Annotated[
    list[str] | None,
    _search(
        "NAME",
        "Also tune a parameter, a shape's option such as decay, ema, average-last or "
        "batch-size. A range is optional: nu=0:1. Repeatable.",
    ),
]
Compute = Annotated[str, _search("BUDGETS", "A list, or a range in factors of ten: 1e6..1e12.")]
TuneLr = Annotated[bool, _search("--tune-lr", "Tune the rate for each size and budget.")]
Samples = Annotated[str | None, _search("N", "Stretch the run to use so many examples.")]
TuneMomentum = Annotated[bool, _search("--tune-momentum", "Tune the momentum too.")]
MaxLr = Annotated[float | None, _search("RATE", "Search up to this rate, stable or not.")]
Optimal = Annotated[bool, _search("--optimal", "Find the best rate for every step.")]
Stages = Annotated[str | None, _search("N", "Find the best rates for N equal stages.")]
Minimise = Annotated[str, _search("WHAT", "risk, or test-loss for a problem that has one.")]
TargetRisk = Annotated[float, _search("R", "The excess risk to reach.")]
BatchSizes = Annotated[str, _search("SIZES", "A list, or a range that doubles.")]
MaxSteps = Annotated[str | None, _search("T", "Give up past this many steps.")]

Engine = Annotated[str, _computation("NAME", "auto, numpy or numba.")]
NoCompress = Annotated[
    bool, _computation("--no-compress", "Sum over every eigenvalue, without interpolating.")
]
Tolerance = Annotated[
    float, _computation("ERROR", "The relative error allowed. A larger one is quicker.")
]
Digits = Annotated[int | None, _computation("N", "Give N digits that are proved correct.")]
Simulate = Annotated[
    str | None, _computation("RUNS", "Check the result against this many sampled runs.")
]
Seed = Annotated[int | None, _computation("N", "The seed of sampled runs (0).")]

At = Annotated[str | None, _output("STEPS", "Where to report: 10,100 or 1..2^20.")]
ByMode = Annotated[bool, _output("--by-mode", "List each eigenvalue's share of the risk.")]
Deviation = Annotated[bool, _output("--deviation", "Add the standard deviation between runs.")]
Ridge = Annotated[bool, _output("--ridge", "Add the best ridge regression on as many examples.")]
Json = Annotated[bool, _output("--json", "Print JSON instead of text.")]
Csv = Annotated[Path | None, _output("FILE", "Write the numbers, with every digit.")]
Plot = Annotated[Path | None, _output("FILE", "Draw it, as .png, .pdf or .svg.")]
XScale = Annotated[str | None, _output("SCALE", "The plot's x axis: linear or log.")]
YScale = Annotated[str | None, _output("SCALE", "The plot's y axis: linear or log.")]
Save = Annotated[Path | None, _output("FILE", "Write the best schedule's rates.")]
