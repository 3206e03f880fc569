"""What many functions and results have in common, described once and filled into each docstring."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

Documented = TypeVar("Documented", bound=Callable[..., Any])

PARAMETERS = {
    "problem": "The quadratic loss and its gradient noise, as a `Problem`.",
    "schedule": """The learning rate of each step, and so the number of steps T, as a
        `Schedule` such as `schedules.cosine(0.1, 1000)`.""",
    "method": """The optimiser, as a `Method` such as `HeavyBall(0.9)`. `HeavyBall()` is plain
        SGD.""",
    "batch_size": """The examples in each step, which divide the variance of the noise. For a size
        that changes, give a list of (size, steps) pairs whose steps, or shares of the run, add up
        to T, or a function of the step t that returns whole numbers.""",
    "average_last": """A number n from 1 to T, to measure the mean of the last n iterates, the final
        one included, or their share of T, such as 0.5 or "100%". None measures the final
        iterate.""",
    "ema": """A decay ρ from 0 to 1, or a function of the step t, to measure the moving average e
        of the iterates w: e_0 = w_0 and e_{t+1} = ρ·e_t + (1 − ρ)·w_{t+1}. A run has one
        average, so this excludes `average_last`.""",
    "shuffle": """For a problem from data, go through the rows in epochs, as a shuffled `DataLoader`
        does, instead of drawing each example afresh. The risk is then a model,
        and results say so.""",
    "drop_last": "With `shuffle`, leave out an epoch's last batch if it is short.",
    "engine": """What does the arithmetic: "numpy", "numba" (compiled, and faster on large jobs) or
        "auto", which chooses between them.""",
    "compress": """Sum a large spectrum from a sample of its eigenvalues, which is refined until the
        sum is accurate. False computes every mode by itself.""",
    "tolerance": """The relative error allowed, from 1e-12 to 0.1. A larger one is quicker. At least
        1e-11 is allowed under noise that grows with the error, and 1e-9 in infinite dimension.""",
    "tune_momentum": "Tune the method's momentum together with the rate.",
    "parameters": """What to tune together with the rate: names of the method's constant
        parameters, of a named shape's options, "ema" or "average_last", or a mapping from each name
        to its range (low, high) or to None for a default range.""",
    "max_lr": "The highest rate to try. By default it is the largest stable one.",
    "runs": "How many independent runs to sample, at least 2.",
    "seed": "Seeds the random numbers. The same seed gives the same result.",
    "lr": "The learning rate at which the shape starts, after any warm-up.",
    "steps": "The number of steps T, up to 2^64.",
    "warmup": """How many steps at the start rise in a line from zero toward the rate that follows.
        They count among `steps`, and the shape fills the rest. A number between 0 and 1, or text
        such as "10%", is a share of `steps`, rounded up.""",
    "end_lr": "The rate toward which the schedule falls. The last step stops just short of it.",
    "noise_variance": """The level σ² ≥ 0 of the gradient noise: the variance of the labels' noise.
        Additive noise has the variance σ²·λ in a mode with the eigenvalue λ.""",
    "noise": """The model of gradient noise. "additive" does not depend on the iterate. "gaussian"
        and "rademacher" add the noise of drawing Gaussian or ±√λ features, which grows with the
        error. "empirical" draws the rows of a problem from data.""",
    "size": "The model's size, if that varied among the fitted runs.",
    "dim": "The number of modes: a whole number up to 10^100, or `math.inf`.",
    "negative": """What to do with negative eigenvalues: "drop" them or take their "abs". By default
        those down to −1e-6 times the largest count as zero, and lower ones are refused.""",
    "loss": """"mse" is the mean squared error over rows and outputs, as in `torch.nn.MSELoss`.
        "half-mse" is half of that.""",
    "X_test": "Rows that are not trained on, in the form of `X`. Results then have a `test_loss`.",
    "y_test": "The labels of the test rows.",
    "momentum": """The momentum β: a number, a function of the step t, a schedule, or an array with
        a value for each step. For one too near 1 for a float, give `gap`, which is 1 − β.""",
    "weight_decay": """The multiple of the weights that is added to the gradient. The risk stays
        that of the loss without this penalty.""",
    "beta1": "The decay of the mean of the gradients.",
    "beta2": "The decay of the mean of their squares.",
    "eps": "What is added to the root of the squares, so that it is never 0.",
    "lr_column": "The column of the rates, by name or by position from 1, if it is not recognised.",
    "step_column": "The column of a log's steps, by name or by position from 1.",
    "step_unit": 'What that column counts, where its name misleads: "steps", "epochs" or "tokens".',
    "on_restart": """Where a log's count starts again: "append" if training went on, or "replace"
        if it began anew.""",
    "run": "The name of the run to read, in a file or a folder that has several.",
    "encoding": 'That of a text file, such as "cp1252" or "utf-16". By default UTF-8.',
    "ax": "The matplotlib Axes to draw on. By default, a new figure.",
    "label": "The result's name in the legend.",
    "title": "Plain text above the picture.",
    "outside": """Also leave the hypotheses of Theorem 1: T from 2, β almost up to 1, and rates up
        to the limit of stability.""",
    "text": "The step of the proof in words, as it is to be printed.",
    "goal": "The sympy relation that the step derives, or a list of several.",
    "reasons": "The facts that the step may use, and the names that it may write out.",
}

FIELDS = {
    "bias": """The risk of the mean iterate: what is still to be learnt. With a random start it is
        a mean over the starts.""",
    "variance": "The rest of the risk, which the gradient noise causes.",
    "error": "An estimate of the absolute numerical error of `total`.",
    "noise": "The name of the model of gradient noise.",
    "stable": "Whether every step of the run, if repeated for ever, would keep the risk bounded.",
    "notes": "Sentences on what to know about this result, such as why a run is unstable.",
    "kind": """Which kind of answer this is. "exact" has the promised digits. "limit" is the value
        that large sizes tend to. "model" rests on an approximation, whose error was measured.""",
    "exact_for": "The noise under which these values are exact, in words.",
    "work": "What was done to get it, as a `Work`: nodes, blocks, steps and precision.",
    "loss_floor": "The least possible loss, if the problem has one, as data do. Otherwise None.",
    "test_loss": "The expected loss on test rows or under test eigenvalues. Otherwise None.",
}


def documented(subject: Documented) -> Documented:
    """Complete a Google-style docstring with the shared entries that it does not have itself.

    A dataclass gets its fields under `Attributes:`, and anything else its parameters under `Args:`.
    """
    if not subject.__doc__:  # python -OO
        return subject
    text = inspect.cleandoc(subject.__doc__)
    if fields := getattr(subject, "__dataclass_fields__", None):
        text = _filled(text, "Attributes:", fields, FIELDS)
    if not fields or "\nArgs:" in text:
        text = _filled(text, "Args:", inspect.signature(subject).parameters, PARAMETERS)
    subject.__doc__ = text
    return subject


def _filled(text: str, title: str, names: Iterable[str], shared: Mapping[str, str]) -> str:
    """With the section's entries in the order of `names`. Any others stay, at its end."""
    blocks = text.split("\n\n")
    later = (title, "Returns:", ">>>")
    place = next((i for i, block in enumerate(blocks) if block.startswith(later)), len(blocks))
    own: dict[str, str] = {}
    if place < len(blocks) and blocks[place].startswith(title):
        for line in blocks.pop(place).splitlines()[1:]:
            if not line.startswith(8 * " "):
                name = line.partition(":")[0].strip(" *")
            own[name] = f"{own.get(name, '')}\n{line}"
    entries = [
        own.pop(name, "") or f"\n    {name}: {shared[name]}"
        for name in names
        if name in own or name in shared
    ]
    blocks.insert(place, "".join([title, *entries, *own.values()]))
    return "\n\n".join(blocks)
