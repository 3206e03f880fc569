"""Write docs/reference.md from the docstrings: `python docs/generate.py`."""

import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import surface
from surface import INTERNAL, Entry, described, one_line

from spectral.display import count_text
from spectral.docstrings import FIELDS, PARAMETERS

PAGE = Path(__file__).with_name("reference.md")

TASKS = {
    "Describe a problem": "model.problem",
    "Choose a schedule": "schedules model.schedule formulas",
    "Choose an optimiser": "model.optimisers model.published model.adaptive model.grouped "
    "model.methods",
    "Compute a risk": "calculator.risks calculator.continuing calculator.results work "
    "calculator.enclosure "
    "calculator.by_mode analysis.scaling analysis.exponents calculator.deviation "
    "calculator.gradient analysis.sampling",
    "Tune and compare": "analysis.tuning analysis.comparison analysis.optimal calculator.stability "
    "analysis.frontiers analysis baselines",
    "Predict real training": "frameworks.torch_optimisers frameworks",
    "Fit measured losses": "fitting.estimation fitting.model fitting",
    "Draw pictures": "plots.curves plots.risks plots.choices plots.fits plots plots.canvas",
    "Test a conjecture": "theory symbolic strategies",
    "Use the paper's results": "paper.bounds paper.sharp paper.settings calculator.products paper",
    "Check the paper's claims": "spectral paper.claims.results paper.claims",
    "Tables, progress and errors": "display progress errors",
}
"""The modules whose definitions each section holds, in order. The longest match decides."""

INTRODUCTION = """\
# Python reference

Each name is reached from `spectral`: `risk` is `spectral.risk`, and `plots.curve` needs
`from spectral import plots`. `help(name)` shows the same text. `import spectral` loads only NumPy
until more is needed. `python docs/generate.py` writes this page from the docstrings.

A *mode* is an eigenvector of the Hessian, and λ its eigenvalue. A run has T steps, numbered
t = 0 … T − 1. Its *risk* is the expected loss above the least possible one. [The model](model.md)
explains these. The examples start from:

```python
>>> import math, sympy
>>> from spectral import *
```"""

_SHARED_PARAMETERS, _SHARED_FIELDS = "Shared parameters", "Shared fields"
_LONGEST_DEFAULT = 24


def page() -> str:
    entries = sorted(surface.entries(), key=_place)
    listed = {entry.subject: entry.name for entry in entries}
    sections: dict[str, list[str]] = {task: [] for task in TASKS}
    index: dict[str, list[str]] = {task: [] for task in TASKS}
    anchors = Counter[str]()
    for entry in entries:
        task = list(TASKS)[_place(entry)[0]]
        sections[task] += _blocks(entry, listed)
        # A heading that differs from an earlier one only in case gets a number.
        repeats = anchors[anchor := _anchor(entry.name)]
        anchors[anchor] += 1
        if "." not in entry.name or not inspect.isclass(entry.subject):
            index[task].append(f"[`{entry.name}`](#{anchor}{f'-{repeats}' if repeats else ''})")
    rows = [f"| {_link(task)} | {', '.join(links)} |" for task, links in index.items()]
    blocks = [INTRODUCTION, "\n".join(["| Task | Names |", "|---|---|", *rows])]
    blocks += [f"## {_SHARED_PARAMETERS}", "These mean the same wherever an entry links here."]
    blocks.append(_table("Parameter", PARAMETERS))
    blocks += [f"## {_SHARED_FIELDS}", _table("Field", FIELDS)]
    for task, section in sections.items():
        blocks += [f"## {task}", *section]
    text = "\n\n".join(filter(None, blocks)) + "\n"
    return re.sub(r"\bdocs/(\w+\.md)", r"[\1](\1)", text)


def _place(entry: Entry) -> tuple[int, bool, int, str, int]:
    """Its section, and its place there: what is called comes before what is returned."""
    module = entry.subject.__module__.removeprefix("spectral.")
    matches = [
        (len(prefix), section, order)
        for section, prefixes in enumerate(TASKS.values())
        for order, prefix in enumerate(prefixes.split())
        if f"{module}.".startswith(f"{prefix}.")
    ]
    if not matches:
        raise LookupError(f"{entry.name} has no section. Add {module} to TASKS in {__file__}.")
    _, section, order = max(matches)
    line = inspect.getsourcelines(inspect.unwrap(entry.subject))[1]
    is_class = inspect.isclass(entry.subject)
    is_returned = _is_record(entry.subject) or (is_class and "." in entry.name)
    return section, is_returned, order, module, line


def _is_record(subject: Any) -> bool:
    """A class whose instances come from functions."""
    return inspect.isclass(subject) and not surface.has_constructor(subject)


def _blocks(entry: Entry, listed: dict[Any, str]) -> Iterator[str]:
    name, subject = entry
    text = described(subject)
    yield f"### {name}"
    if not _is_record(subject):
        yield _signature(name, subject)
    yield text.prose
    yield from _explained("Parameter", text.parameters, PARAMETERS, _SHARED_PARAMETERS)
    yield text.result and f"**Returns:** {text.result}"
    methods = {}
    if inspect.isclass(subject):
        bases = [base for base in subject.__mro__[1:] if base in listed]
        inherited = {member for base in bases for member in surface.members(base)}
        own = {
            key: member
            for key, member in surface.members(subject).items()
            if key not in inherited and not described(member).prose.startswith(INTERNAL)
        }
        methods = {key: x for key, x in own.items() if not surface.is_property(x)}
        values = {key: one_line(described(x).prose) for key, x in own.items() if key not in methods}
        yield from _explained("Field", text.fields | values, FIELDS, _SHARED_FIELDS)
        for base in bases:
            yield f"It also has the members of {_link(listed[base], f'`{base.__name__}`')}."
    yield _example(name, text.example)
    for key in sorted(methods, key=lambda key: key not in vars(subject)):
        yield from _blocks(Entry(f"{name}.{key}", methods[key]), listed)


def _explained(
    title: str, texts: dict[str, str], shared: dict[str, str], heading: str
) -> Iterator[str]:
    texts = {name: text for name, text in texts.items() if not text.startswith(INTERNAL)}
    common = [x for x in texts if x in shared and texts[x] == one_line(shared[x])]
    yield _table(title, {name: text for name, text in texts.items() if name not in common})
    if common:
        yield f"{_link(heading)}: {', '.join(f'`{name}`' for name in common)}."


def _table(title: str, texts: dict[str, str]) -> str:
    cells = {name: one_line(text).replace("|", r"\|") for name, text in texts.items()}
    rows = [f"| `{name}` | {cell} |" for name, cell in cells.items()]
    return "\n".join([f"| {title} | Meaning |", "|---|---|", *rows]) if rows else ""


class _Shown(str):
    __repr__ = str.__str__


def _signature(name: str, subject: Any) -> str:
    """Without types, and with each default as a caller would write it."""
    plain = [
        x.replace(annotation=x.empty, default=x.empty if x.default is x.empty else _default(x))
        for x in surface.parameters(subject)
    ]
    lines = textwrap.wrap(f"{name}{inspect.Signature(plain)}", 96, subsequent_indent="    ")
    return "\n".join(["```text", *lines, "```"])


def _default(parameter: inspect.Parameter) -> _Shown:
    value = parameter.default
    text = repr(value).replace("'", '"').replace("HeavyBall(momentum=0.0)", "HeavyBall()")
    if isinstance(value, int) and value >= 2**16:
        text = count_text(value).replace("^", "**").replace(",", "_")
    return _Shown("..." if callable(value) or len(text) > _LONGEST_DEFAULT else text)


def _example(name: str, example: str) -> str:
    """With the import that a docstring's example has from its own module."""
    if not example:
        return ""
    path = name.rpartition(".")[0]
    if path.islower():
        module = import_module(f"spectral.{path}")
        if used := [x for x in module.__all__ if re.search(rf"(?<![.\w]){x}\(", example)]:
            example = f">>> from {module.__name__} import {', '.join(used)}\n{example}"
    elif not path and name not in import_module("spectral").__all__:
        example = f">>> from spectral import {name}\n{example}"
    return f"```python\n{example}\n```"


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def _link(heading: str, text: str = "") -> str:
    return f"[{text or heading}](#{_anchor(heading)})"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
