import numpy as np
import pytest

from spectral import Problem, SpectralError
from spectral.files.access import writing

EIGENVALUES, TARGET = [1.5, 0.25], [-2.0, 3.5]


def load(path, **options):
    return Problem.from_file(path, noise_variance=1, **options)


@pytest.fixture
def text_file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "spectrum.csv").write_bytes(text.encode(encoding))
        return tmp_path / "spectrum.csv"

    return write


SAME_TABLE = {
    "clean": "eigenvalue,target\n1.5,-2\n0.25,3.5\n",
    "tabs, BOM and CRLF": "\ufeffeigenvalue\ttarget\r\n1.5\t-2\r\n0.25\t3.5",
    "aligned": "  eigenvalue   target\n  1.5   -2\n 0.25 \t 3.5\n",
    "savetxt": "# eigenvalue target\n1.5 -2\n0.25 3.5\n",
    "decimal commas": "Eigenvalue;Target\n1,5;−2\n0,25;3,5\n",
    "quoted": '"EIGENVALUES", "target"\n"1.5", "-2"\n"0.25", "3.5"\n',
    "other columns": ',note,target,eigenvalue\n0,"a, b",-2,1.5\n1,,3.5,0.25\n',
    "empty rows": "Eigenvalues of run 3,\n\neigenvalue,target,\n,,\n1.5,-2,\n\n0.25,3.5,\n,\n",
    "title that is a column's name": "Eigenvalues\neigenvalue,target\n1.5,-2\n0.25,3.5\n",
    "title with a number": "2024 target 3\neigenvalue,target\n1.5,-2\n0.25,3.5\n",
    "comments": '# a "target\neigenvalue,target\n# eigenvalue 1 is\n1.5,-2\n# more\n0.25,3.5\n',
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_table_as_people_save_it(text_file, form):
    problem = load(text_file(SAME_TABLE[form]))
    assert (problem.eigenvalues.tolist(), problem.target.tolist()) == (EIGENVALUES, TARGET)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1.5\n0.25\n", {}),
        ("My spectrum\n1.5\n0.25\n", {}),
        ("eigenvalue\n1.5\n0.25\n", {}),
        ("eigenvalue,target\n1.5,7\n0.25,8\n", {}),
        (",0\n0,1.5\n1,0.25\n", {"columns": "_,eigenvalue"}),
        ("0 1.5\n1 0.25\n", {"columns": "_,eigenvalue"}),
        ("i;lambda\n0;1,5\n1;0,25\n", {"columns": ["_", "eigenvalue"]}),
    ],
)
def test_a_constant_target(text_file, text, options):
    problem = load(text_file(text), target=2, **options)
    assert (problem.eigenvalues.tolist(), problem.target.tolist()) == (EIGENVALUES, [2, 2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows of numbers"),
        ("eigenvalue,target\n", "no rows of numbers"),
        ("1.5,-2\n0.25,3.5\n", "columns='eigenvalue,target'"),
        ("eigenvalue\n1\n2\n", "target=…"),
        ("a,b\n1,2\n", "no column named eigenvalue"),
        ("eigenvalue,target\n1,2\n3,abc\n", "line 3, column 'target': 'abc' is not a number"),
        ("eigenvalue,target\nabc,def\n1,2\n", "line 2"),
        ("eigenvalue,target\n1,2\n#DIV/0!,3\n", "line 3.*not a number"),
        ("0,1\n0.5,2.0\n", "header that pandas"),
        ("#N/A\n1\n2\n", "line 1.*not a number"),
        ("eigenvalue,target\n1,nan\n", "line 2.*not a finite number"),
        ("eigenvalue,target\n1,\n2,3\n", "line 2.*empty"),
        ("eigenvalue,target\n1,2\n1,5,2,5\n", "line 3: 4 cells"),
        ("eigenvalue,target\n1,5,2,5\n1,2\n", "line 2: 4 cells"),
        ("eigenvalue;target\n1,234;2\n", "decimals or thousands"),
        ("eigenvalue,target,Target\n1,2,3\n", "more than one target"),
        ("eigenvalue,target\n1,__import__('os')\n", "not a number"),
    ],
)
def test_a_bad_table_names_the_cause(text_file, text, cause):
    with pytest.raises(SpectralError, match=cause):
        load(text_file(text))


def test_a_missing_file(tmp_path):
    with pytest.raises(SpectralError, match="Cannot read"):
        load(tmp_path / "absent.csv")


def test_a_density_is_refused_with_all_that_it_needs_and_then_runs(text_file):
    path = text_file("-0.5 0.25\n2.0 0.25\n0.1 0.51\n")
    with pytest.raises(SpectralError, match=r"(?s)eigenvalue,weight.*target=.*dim=.*negative="):
        load(path)
    problem = load(path, columns="eigenvalue,weight", target=1, dim=101, negative="drop")
    assert problem.eigenvalues.tolist() == [2, 0.1]
    np.testing.assert_allclose(problem.weights, [25, 51])
    with pytest.raises(SpectralError, match="leave the dimension out"):
        load(text_file(SAME_TABLE["clean"]), dim=10)


def test_numpy_files(tmp_path):
    np.savez(tmp_path / "a.npz", Target=TARGET, eigenvalues=EIGENVALUES, other=np.eye(3))
    np.save(tmp_path / "b.npy", np.rec.fromarrays([TARGET, EIGENVALUES], names="target,eigenvalue"))
    np.save(tmp_path / "c.npy", np.transpose([EIGENVALUES, TARGET]))
    for name, columns in ("a.npz", None), ("b.npy", None), ("c.npy", "eigenvalue,target"):
        problem = load(tmp_path / name, columns=columns)
        assert (problem.eigenvalues.tolist(), problem.target.tolist()) == (EIGENVALUES, TARGET)


def test_pickles_and_damaged_files_are_not_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.savez(tmp_path / "objects.npz", eigenvalue=np.array([{}]))
    (tmp_path / "damaged.npz").write_bytes(b"PK\x03\x04 not an archive")
    for path in tmp_path.iterdir():
        with pytest.raises(SpectralError, match="plain arrays"):
            load(path, target=1)


@pytest.mark.parametrize("ending", ["csv", "tsv", "npz"])
def test_a_saved_spectrum_comes_back_exactly(tmp_path, ending):
    columns = np.random.default_rng(0).random((3, 20))
    Problem(*columns[:2], weights=columns[2], noise_variance=1).save(tmp_path / f"s.{ending}")
    problem = load(tmp_path / f"s.{ending}")
    np.testing.assert_array_equal([problem.eigenvalues, problem.target, problem.weights], columns)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def fail(path):
        with writing(path) as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(SpectralError, match="No space left"):
        fail(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
