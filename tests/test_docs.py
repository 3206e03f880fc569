"""Every example in the manual runs, and so does every notebook."""

import json
import re
import shlex
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from cases import ROOT
from manual import PAGES, blocks, needs_framework, run_examples
from nbclient import NotebookClient

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    words = [shlex.split(line, comments=True) for line in lines if line.startswith("spectral ")]
    words = [w for w in words if w[1] != "explore"]  # it serves until stopped: see tests/explorer
    # A verify of the whole paper is slow, and has tests of its own.
    return [w[1:] for w in words if w[1] != "verify" or (w[2:] and not w[2].startswith("--"))]


@pytest.fixture
def users_files(spectral_cli):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(60, 3)), random.normal(size=60)
    shutil.copytree(ROOT / "examples", "examples")
    np.savez("data.npz", X=X[:40], y=y[:40], X_test=X[40:], y_test=y[40:])
    pd.DataFrame(X, columns=["a", "b", "c"]).assign(price=y).to_csv("train.csv")
    Path("spectrum.csv").write_text("eigenvalue,target\n1,1\n0.01,3\n")
    Path("density.txt").write_text("-0.5 0.4\n0.1 0.5\n2 0.1\n")


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page, [code for code in blocks(page, "python") if not needs_framework(code)])


@pytest.mark.parametrize("words", [w for page in PAGES for w in commands(page)], ids=" ".join)
def test_command_examples(words, spectral_cli, users_files):
    assert spectral_cli("", *words).stdout.strip()


def test_the_readmes_cifar_run_agrees_with_real_ones(spectral_cli, users_files):
    (words,) = (w for w in commands(ROOT / "README.md") if "cifar" in w[1])
    table = json.loads(spectral_cli("", *words, "--json").stdout)
    assert table["stable"]
    # The mean of 200 runs of kernel SGD on the images, and three of its standard errors.
    assert table["total"][-1] == pytest.approx(0.2517, abs=0.0006)


@pytest.mark.parametrize("settings", ["", "alpha=0.5, eta0=0.03, power_t=0.3, "])
def test_the_recipe_for_scikit_learn_predicts_its_fits(settings):
    page = ROOT / "docs" / "training.md"
    (recipe,) = (code for code in blocks(page, "python") if "SGDRegressor(" in code)
    names = run_examples(page, [recipe.replace("SGDRegressor(", f"SGDRegressor({settings}")])
    regressor, rows, labels = (names[x] for x in ("regressor", "rows", "labels"))
    fits = (regressor.set_params(random_state=seed).fit(rows, labels) for seed in range(500))
    losses = [np.mean((fit.predict(rows) - labels) ** 2) / 2 for fit in fits]
    error = np.std(losses) / len(losses) ** 0.5
    assert names["predicted"].loss == pytest.approx(np.mean(losses), abs=3 * error)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)(?:#[\w-]+)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.notebook
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_notebooks_are_stored_with_pictures_and_run(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)

    def pictures():
        outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
        return sum("image/png" in output.get("data", {}) for output in outputs)

    stored = pictures()
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert pictures() == stored > 0
