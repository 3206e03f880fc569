"""The manual's pages, and running their examples."""

import doctest
import re

from cases import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def needs_framework(code):
    """Such examples run in tests/frameworks."""
    return bool(
        re.search(r"import (torch|optax)|optimizer\.step|\bfrom_(torch|optax|network)\(", code)
    )


def run_examples(page, examples):
    """Runs them in order, and returns the names that they define."""
    names = {"__name__": "example"}
    for code in examples:
        if code.startswith(">>>"):
            example = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            assert not doctest.DocTestRunner().run(example, clear_globs=False).failed
            names = example.globs
        else:
            exec(compile(code, page.name, "exec"), names)
    return names
