"""The losses come from a NumPy recursion that shares no code with the package."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from spectral import SpectralError, risk, schedules
from spectral.cli.problem_options import ProblemOptions
from spectral.files.datasets import Selection, read_data

LOSS = pytest.approx(0.1772780751, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "line",
    [
        "row_names.csv",
        "short_header.txt --label y",
        "text_first.csv --label 4 --ignore 1",
        "spaces_then_tab.data --label 1 --ignore 4",
        "sparse.svm",
    ],
)
def test_tables_of_the_same_rows(command, line):
    assert command.value(f"DATA {line}") == LOSS


WRITERS = {
    "t.xlsx": lambda frame, name: frame.to_excel(name, startrow=2, startcol=1),
    "t.parquet": lambda frame, name: frame.to_parquet(name),
    "t.csv.gz": lambda frame, name: frame.to_csv(name),
    "t.json": lambda frame, name: frame.to_json(name),
    "t.jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True),
    "t.mat": lambda frame, name: savemat(name, {"X": frame.values[:, :2], "y": frame.y.values}),
    "utf16.txt": lambda frame, name: frame.to_csv(name, sep="\t", encoding="utf-16"),
    "cp1252.csv": lambda frame, name: frame.to_csv(name, sep=";", decimal=",", encoding="cp1252"),
    "printed.txt": lambda frame, name: Path(name).write_text(frame.to_string(), "utf-8"),
    "a9a.gz": lambda _, name: Path(name).write_bytes(
        gzip.compress(Path("sparse.svm").read_bytes())
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format(command, name):
    frame = pd.read_csv("row_names.csv")[["a", "b", "y"]].rename(columns={"a": "Größe"})
    WRITERS[name](frame, name)
    encoding = {"utf16.txt": " --encoding utf-16", "cp1252.csv": " --encoding cp1252"}
    line = f"DATA {name}{encoding.get(name, '')}"
    assert command.value(line) == LOSS
    assert name.endswith((".mat", "a9a.gz")) or "Größe" in command.run(line).stderr


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz", "t.json", "t.mat", "t.csv"])
def test_a_damaged_file_is_a_refusal(command, name):
    Path(name).write_bytes(bytes(range(200)))
    assert command.refusal(f"DATA {name}").startswith(name)


def test_a_pickle_is_refused_by_name(command):
    Path("rows.pt").write_text("x,y\n1,2\n")
    assert "never loaded" in command.refusal("DATA rows.pt")


@pytest.mark.parametrize(
    ("line", "summary"),
    [
        ("hash_ids.csv --ignore order", "label y; 3 features (a, b, c); ignored order; header on"),
        ("flag_column.csv --ignore member", "label y; 3 features (a, b, c); ignored member"),
        ("years_as_header.csv --label 4", "label 2022; 3 features (2019, 2020, 2021); header on"),
        ("x_y_z_price.csv", "label y; 3 features (x, z, price)"),
    ],
)
def test_a_command_says_what_it_read(command, line, summary):
    assert f": 30 rows; {summary}" in command.run(f"DATA {line}").stderr


def test_following_the_advice_for_a_table_without_a_header(command):
    line = "DATA text_first.csv"
    for _ in "label", "ignore":
        line += f" {command.advice(line)[-1]}"
    assert command.value(line) == LOSS
    assert "no header" in command.run(line).stderr


def test_a_missing_first_cell_is_no_header(command):
    assert "line 1, column 1: '?'" in command.refusal("DATA first_cell_missing.csv --label 4")


def test_following_the_advice_for_a_column_that_counts_rows(command):
    Path("t.csv").write_text(Path("row_names.csv").read_text().replace("row.names", "day"))
    ignore, keep = command.advice("DATA t.csv")
    assert command.value(f"DATA t.csv {ignore}") == LOSS
    assert "3 features (day, a, b)" in command.run(f"DATA t.csv {keep}").stderr


def test_following_the_advice_for_the_header_of_pandas(command):
    pd.DataFrame(pd.read_csv("row_names.csv").values[:, 1:]).to_csv("t.csv", index=False)
    assert "--header or --no-header" in command.refusal("DATA t.csv --label 3")
    assert "9 rows" in command.run("DATA t.csv --label 3 --no-header").stderr
    by_name, _ = command.advice("DATA t.csv --label 2 --header")
    assert command.value(f"DATA t.csv --header {by_name}") == LOSS


def test_libsvm_test_rows_may_lack_columns(command):
    Path("test.svm").write_text("1 1:0.5\n")
    arrays = read_data("sparse.svm", "test.svm", Selection())
    assert arrays["X_test"].toarray().tolist() == [[0, 0.5, 0]]


@pytest.mark.parametrize("rows", [4, 3000], ids=["short", "long"])
@pytest.mark.parametrize(
    ("last", "outcome"),
    [
        ("#7,True,2.5", [1, 2.5]),
        ('"a, b", false ,1e-3', [0, 1e-3]),
        ("\n# z,True,1\nb,False,−2", [0, -2]),
        ("b,True,2,5", "4 cells"),
        ("b,True", "empty"),
        ("b,True,nan", "not a finite number"),
        ("Total,3,2", "summary"),
        ('"b,True,1\nc",True,1', "quote is not closed"),
    ],
)
def test_a_long_table_is_read_by_the_rules_of_a_short_one(tmp_path, rows, last, outcome):
    (path := tmp_path / "t.csv").write_text("n,flag,y\n" + "a,True,0.5\n" * rows + last, "utf-8")
    if isinstance(outcome, str):
        with pytest.raises(SpectralError, match=f"line {rows + 2}.*{outcome}"):
            read_data(path, None, Selection(ignore=["n"]))
    else:
        X, y = read_data(path, None, Selection(ignore=["n"])).values()
        assert (len(y), X[-1, 0], y[-1]) == (rows + 1, *outcome)


@pytest.mark.parametrize("shape", [(20, 7000), (3000, 3)])
def test_a_large_table_keeps_every_digit(tmp_path, shape):
    values = np.random.default_rng(0).normal(size=shape)
    pd.DataFrame(values).to_csv(tmp_path / "t.csv", index=False, header=False)
    X, y = read_data(tmp_path / "t.csv", None, Selection(["1"])).values()
    np.testing.assert_array_equal(np.column_stack([y, X]), values)


def test_categories_and_scales_come_from_the_training_rows(tmp_path):
    (tmp_path / "a.csv").write_text("size,colour,kind\n1,red,cat\n5,blue,dog\n3,red,eel\n")
    (tmp_path / "b.csv").write_text("kind,colour,size\ndog,red,7\ncat,green,3\n")
    problem = ProblemOptions(
        data=tmp_path / "a.csv",
        test_data=tmp_path / "b.csv",
        label=["kind"],
        one_hot=["colour", "kind"],
        standardise=True,
        intercept=True,
        loss="mse",
    ).build()
    rows = np.array([[1, 0, 1], [5, 1, 0], [3, 0, 1], [7, 0, 1], [3, 0, 0]])
    rows = np.c_[(rows - rows[:3].mean(axis=0)) / rows[:3].std(axis=0), np.ones(5)]
    weights = 0.1 * 2 * rows[:3].T / 9
    expected = np.mean((rows[3:] @ weights - np.eye(3)[[1, 0]]) ** 2)
    found = risk(problem, schedules.constant(0.1, 1), batch_size=10**15)
    assert found.test_loss == pytest.approx(expected, rel=1e-12)


def test_several_labels_keep_their_order(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c\n4,2,3\n7,5,6\n")
    X, y = read_data(tmp_path / "t.csv", None, Selection(["c", "a"])).values()
    assert (X.tolist(), y.tolist()) == ([[2], [5]], [[3, 4], [6, 7]])


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        (Selection(["a"]), "one_hot"),
        (Selection(["a", "1"]), "same column twice"),
        (Selection(["a"], one_hot=["b"]), "line 3.*empty"),
        (Selection(["a"], ignore=["b"], one_hot=["b"]), "in both"),
    ],
)
def test_categories_that_are_refused(tmp_path, selection, message):
    (tmp_path / "t.csv").write_text("a,b,c\n4,red,3\n7,,6\n1,blue,2\n")
    with pytest.raises(SpectralError, match=message):
        read_data(tmp_path / "t.csv", None, selection)


def test_categories_that_look_alike(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("c,y\ncaf\u00e9,1\ncafe\u0301,2\nred,3\nRed,4\n", "utf-8")
    with caplog.at_level("INFO", "spectral.files"):
        X, _ = read_data(tmp_path / "t.csv", None, Selection(one_hot=["c"])).values()
    assert X.argmax(axis=1).tolist() == [1, 1, 2, 0]
    assert "'Red' and 'red' count as different" in caplog.text
