"""What workbooks, Parquet and LIBSVM can hold beside a plain table."""

import re
import sys
import zipfile

import pandas as pd
import pytest
from openpyxl import Workbook

from spectral import SpectralError, schedules
from spectral.files.datasets import Selection, read_data


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(hidden=(), **sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row if isinstance(row, list) else [row])
    book.save("r.xlsx")


def store_results(value, recalculate, kind="n"):
    """Give every formula this result, as the program that saves a workbook would."""
    with zipfile.ZipFile("r.xlsx") as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile("r.xlsx", "w") as archive:
        for name, xml in parts.items():
            xml = re.sub(
                r"><f>(.*?)</f><v ?(/>|></v>)", rf' t="{kind}"><f>\1</f><v>{value}</v>', xml
            )
            archive.writestr(name, xml if recalculate else xml.replace('fullCalcOnLoad="1"', ""))


def rates():
    return schedules.from_file("r.xlsx").rates().tolist()


@pytest.mark.parametrize(("rows", "cell"), [([0.5, "=A2/2"], "A3"), (["=1/2", "=A2/2"], "A2")])
@pytest.mark.parametrize("zeros", [False, True])
def test_a_formula_that_was_never_computed_is_refused(rows, cell, zeros):
    workbook(rates=["lr", *rows], other=[1, 2, 3, 4])
    if zeros:
        store_results(0, recalculate=True)
    with pytest.raises(SpectralError, match=f"sheet 'rates', cell {cell}: the formula"):
        rates()


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [(0.25, "n", [0.5, 0.25]), (0, "n", [0.5, 0]), ("", "str", [0.5])],
)
def test_a_computed_formula_is_its_result(value, kind, expected):
    workbook(rates=["lr", 0.5, "=B1"])
    store_results(value, recalculate=False, kind=kind)
    assert rates() == expected


def test_formulas_on_another_sheet_do_not_matter():
    workbook(notes=["total", "=1+1"], rates=["lr", 0.5, 0.25])
    assert rates() == [0.5, 0.25]


def test_a_hidden_sheet_is_not_read():
    workbook(["old"], old=["lr", 9, 9, 9], new=[0.5, 0.25])
    assert rates() == [0.5, 0.25]
    workbook(["old"], old=["lr", 9, 9, 9])
    with pytest.raises(SpectralError, match="'old', unhide"):
        rates()


FRAME = pd.DataFrame({"patient": [7, 3, 9], "site": ["a", "b", "a"], "x": [0.5, 1.5, 2], "y": 1.0})


@pytest.mark.parametrize("index", [["patient"], ["patient", "site"]])
def test_a_named_parquet_index_is_no_feature_unless_it_is_kept(index):
    FRAME.set_index(index)[["x", "y"]].to_parquet("t.parquet")
    assert read_data("t.parquet", None, Selection())["X"].tolist() == [[0.5], [1.5], [2]]
    kept = read_data("t.parquet", None, Selection(keep=["patient"]))
    assert kept["X"].tolist() == [[7, 0.5], [3, 1.5], [9, 2]]


@pytest.mark.parametrize("drop", [True, False])
def test_a_parquet_index_may_be_the_steps_of_a_log(drop):
    log = pd.DataFrame({"step": [2, 4], "lr": [0.5, 0.25]})
    log.set_index("step", drop=drop).to_parquet("r.parquet")
    assert schedules.from_file("r.parquet", "hold").rates().tolist() == [0.5, 0.5, 0.25, 0.25]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("first", "label", "row"),
    [
        ("1.5E-3 1:2", 0.0015, [0, 2, 0]),
        ("1.5e-3", 0.0015, [0, 0, 0]),
        ("-1 ", -1, [0, 0, 0]),
        ("+1 # no features", 1, [0, 0, 0]),
        ("\n # a comment\n  2 2:1E+1", 2, [0, 0, 10]),
    ],
)
def test_the_first_row_of_libsvm(first, label, row, end, tmp_path):
    (tmp_path / "t.svm").write_bytes(f"{first}\n3 1:4 2:5\n".replace("\n", end).encode())
    data = read_data("t.svm", None, Selection())
    assert (data["X"].toarray().tolist(), data["y"].tolist()) == ([row, [0, 4, 5]], [label, 3])


@pytest.mark.parametrize(("name", "package"), [("t.parquet", "pyarrow"), ("t.svm", "scikit-learn")])
def test_a_missing_library_is_refused_with_its_install_command(
    name, package, tmp_path, monkeypatch
):
    FRAME.to_parquet("t.parquet")
    (tmp_path / "t.svm").write_text("1 1:2\n")
    for module in "pyarrow", "pyarrow.parquet", "fastparquet", "sklearn.datasets":
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SpectralError, match=rf"pip install {package}.*pip install '\.\[formats\]'"):
        read_data(name, None, Selection())
