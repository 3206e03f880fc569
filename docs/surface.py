"""The package's public functions and classes, found by introspection, with their docstrings.

Public is what a module lists in `__all__`, what `spectral` loads on first use, the members of those
classes, and the types of what they return or hold. A member whose description starts with
"Internal:" is left out of the reference, and so is its type.
"""

import dataclasses
import inspect
import re
import sys
from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import docstring_parser

import spectral
from spectral.display import Tabular

INTERNAL = "Internal:"
_PROGRAMS = {"cli", "explorer"}
"""They are run, not imported, and the explorer needs an optional extra."""


class Entry(NamedTuple):
    name: str
    """As it is reached from `spectral`."""
    subject: Any


class Description(NamedTuple):
    prose: str
    parameters: dict[str, str]
    fields: dict[str, str]
    result: str
    example: str


def described(subject: Any) -> Description:
    # A class does not inherit its description, and the one that dataclass makes up is none.
    own = vars(subject).get("__doc__") if inspect.isclass(subject) else inspect.getdoc(subject)
    text = inspect.cleandoc(own if isinstance(own, str) else "")
    if inspect.isclass(subject) and text.startswith(f"{subject.__name__}("):
        text = ""
    text, prompt, example = text.partition("\n>>>")
    parsed = docstring_parser.parse(text, docstring_parser.Style.GOOGLE)

    def section(kind: str) -> dict[str, str]:
        entries = (x for x in parsed.params if x.args[0] == kind)
        return {x.arg_name.lstrip("*"): one_line(x.description) for x in entries}

    result = one_line(parsed.returns and parsed.returns.description)
    prose = (parsed.description or "").strip()
    example = (prompt + example).strip()
    return Description(prose, section("param"), section("attribute"), result, example)


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def entries() -> list[Entry]:
    """Every public function and class once, under its shortest name."""
    names: dict[Any, str] = {}
    for module in _modules():
        prefix = f"{module.__name__}.".removeprefix("spectral.")
        for name in [*module.__all__, *getattr(module, "_LAZY", ())]:
            if callable(subject := getattr(module, name)):
                names.setdefault(subject, prefix + name)
    waiting = list(names)
    while waiting:
        for kind in _types_given_by(waiting.pop()):
            if kind not in names:
                names[kind] = f"{kind.__module__}.{kind.__name__}".removeprefix("spectral.")
                waiting.append(kind)
    return [Entry(name, subject) for subject, name in names.items()]


def members(kind: type) -> dict[str, Any]:
    """Its public methods and properties, with those that it inherits within the package."""
    found = {}
    for base in reversed(_own_bases(kind)):
        for name, value in vars(base).items():
            forms = inspect.isfunction(value) or isinstance(value, classmethod | staticmethod)
            if not name.startswith("_") and (forms or is_property(value)):
                found[name] = getattr(kind, name)
    return found


def is_property(member: Any) -> bool:
    return isinstance(member, property | cached_property)


def fields(kind: type) -> list[str]:
    if issubclass(kind, Enum):
        names = list(kind.__members__)
    elif dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    elif hasattr(kind, "_fields"):
        names = list(kind._fields)
    else:
        source = inspect.getsource(kind.__init__) if has_constructor(kind) else ""
        targets = " ".join(re.findall(r"^\s*(self\..*?) = ", source, re.MULTILINE))
        names = [*inspect.get_annotations(kind), *re.findall(r"self\.(\w+)", targets)]
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


def has_constructor(kind: type) -> bool:
    """One that was written, unlike that of a record, whose parameters are its fields."""
    code = getattr(kind.__init__, "__code__", None)
    written = code is not None and Path(code.co_filename).is_file()
    return written and kind.__init__.__module__ == kind.__module__


def parameters(subject: Any) -> list[inspect.Parameter]:
    if inspect.isclass(subject) and not has_constructor(subject):
        return []
    return [x for x in inspect.signature(subject).parameters.values() if x.name != "self"]


def _modules() -> Iterator[Any]:
    root = Path(spectral.__file__).parent
    paths = (path.relative_to(root.parent) for path in root.rglob("*.py"))
    paths = (path for path in paths if path.parts[1] not in _PROGRAMS)
    for path in sorted(paths, key=lambda path: (len(path.parts), path.stem != "__init__", path)):
        if re.search(r"^__all__\b", (root.parent / path).read_text("utf-8"), re.MULTILINE):
            yield import_module(".".join(path.with_suffix("").parts).removesuffix(".__init__"))


def _own_bases(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if _is_ours(base) or base is kind]


def _is_ours(value: Any) -> bool:
    return inspect.isclass(value) and value.__module__.startswith("spectral.")


def _types_given_by(subject: Any) -> Iterator[type]:
    if not inspect.isclass(subject):
        function = getattr(subject, "fget", None) or getattr(subject, "func", subject)
        if not inspect.isroutine(function):  # an update rule
            yield type(function)
        elif not described(subject).prose.startswith(INTERNAL):
            yield from _named_in(inspect.signature(function).return_annotation, function)
        return
    texts = described(subject).fields
    for base in _own_bases(subject):
        if base is Tabular:
            yield base
        for name, annotation in inspect.get_annotations(base).items():
            if name in fields(subject) and not texts.get(name, "").startswith(INTERNAL):
                yield from _named_in(annotation, base)
    for member in members(subject).values():
        yield from _types_given_by(member)


def _named_in(annotation: Any, owner: Any) -> Iterator[type]:
    """By name, since some annotations are text that cannot be evaluated at run time."""
    scope = vars(sys.modules[owner.__module__])
    return (
        scope[word] for word in re.findall(r"\w+", str(annotation)) if _is_ours(scope.get(word))
    )
