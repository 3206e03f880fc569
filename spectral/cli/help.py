"""How a command's help is laid out: the order of its panels, what it omits, and its examples."""

import textwrap
from copy import copy
from inspect import Parameter
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand

from spectral.cli.options import PANELS

_LAW = "--power-law 3 2 --dim 100 --noise-variance 0.3"
_LOGS = "examples/logs/constant.csv examples/logs/cosine.csv examples/logs/drop.csv"
EXAMPLES = {
    "risk": (
        f"{_LAW} --steps 1e6 --lr 0.1 --momentum 0.9",
        "--data train.csv --label price --steps 1000 --lr 0.01 --batch-size 8 --shuffle",
    ),
    "curve": (f"{_LAW} --steps 1000 --lr 0.5 --schedule cosine --plot curve.png",),
    "rates": ("--power-law 3 2 --dim inf --noise-variance 1 --steps 2^10..2^40 --lr 0.1",),
    "tune": (
        f"{_LAW} --steps 1000 --schedule cosine --warmup 5%",
        f"{_LAW} --samples 1024 --schedule constant --tune batch-size",
    ),
    "compare": (f"{_LAW} --steps 1000 --schedules constant,cosine --methods sgd,nesterov",),
    "batches": (f"{_LAW} --target-risk 0.05 --batch-sizes 1..16 --methods sgd",),
    "frontier": (
        "--power-law 2 2.4 --dim inf --noise-variance 0 --compute 1e6..1e9 --schedule constant "
        "--lr 0.2",
    ),
    "stability": (f"{_LAW} --noise gaussian --momentum 0.9 --batch-size 8",),
    "fit": (f"{_LOGS} --warmup 200 --save-model model.json",),
    "predict": ("model.json --schedule cosine --steps 6000 --lr 0.01 --csv losses.csv",),
    "verify": ("lemma-B.3",),
    "bounds": (f"{_LAW} --steps 2^10..2^14 --lr 0.1 --ridge",),
    "figure": ("5.1e --steps 2^8..2^12 --plot panel.pdf",),
}

_LEADING = (
    "compute",
    "method",
    "methods",
    "momentum",
    "steps",
    "lr",
    "schedule",
    "schedules",
    "target_risk",
)
"""These stand at the top of their panels."""

_REFUSED = {
    "bounds": ("ema", "shuffle", "drop_last"),
    "compare": ("end_lr",),
    "batches": ("end_lr",),
    "frontier": ("features", "feature_seed", "precondition", "start", "shuffle", "drop_last"),
}
"""Options that come with a shared group, but which this command can only refuse."""


class WithExamples(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        super().format_help(ctx, formatter)
        # Not an epilog, which is wrapped so that it cannot be pasted into a shell.
        if examples := EXAMPLES.get(self.name or ""):
            lines = (_pasteable(f"spectral {self.name} {example}") for example in examples)
            typer.echo("\n For example:\n\n" + "\n\n".join(lines))


def arranged(command: str, options: list[Parameter]) -> list[Parameter]:
    """In the order of PANELS. A panel that is not among those comes first."""

    def place(option: Parameter) -> tuple[int, int]:
        panel = getattr((None, *get_args(option.annotation))[-1], "rich_help_panel", None)
        if panel not in PANELS:
            return -1, 0
        return PANELS.index(panel), (*_LEADING, option.name).index(option.name)

    refused = _REFUSED.get(command, ())
    return [_hidden(x) if x.name in refused else x for x in sorted(options, key=place)]


def _hidden(option: Parameter) -> Parameter:
    kind, shared = get_args(option.annotation)
    own = copy(shared)
    own.hidden = True
    return option.replace(annotation=Annotated[kind, own])


def _pasteable(line: str) -> str:
    """Broken only before an option or a path, so that a value stays beside its option."""
    glued = line.replace(" ", "\0").replace("\0--", " --").replace("\0examples/", " examples/")
    parts = textwrap.wrap(glued, 70, break_on_hyphens=False, break_long_words=False)
    return "   " + " \\\n       ".join(parts).replace("\0", " ")
