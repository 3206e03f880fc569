import json

import pytest
import z3
from typer.testing import CliRunner

from spectral.cli.app import app
from spectral.engine.stages import algebra
from spectral.paper.claims import CLAIMS, catalogue


def verify(*arguments):
    return CliRunner().invoke(app, ["verify", *map(str, arguments)])


def test_without_ids_it_lists_every_claim(monkeypatch):
    quick = {id: CLAIMS[id] for id in ("lemma-B.1", "sign-of-b", "lemma-5.7")}
    monkeypatch.setattr(catalogue, "CLAIMS", quick)
    result = verify()
    assert result.exit_code == 0
    assert "sign-of-b  refuted" in result.stdout
    assert "2 proved, 1 refuted (1 typo)." in result.stdout
    assert "(0 steps on trust.)" in result.stdout
    assert "Evidence" not in result.stdout


def test_an_id_shows_its_whole_evidence():
    result = verify("lemma-5.10")
    assert result.exit_code == 0
    for words in ("Statement", "Hypotheses", "Repair", "witness:", "Taken on trust", "Notation"):
        assert words in result.stdout


def test_json_is_a_list_of_objects():
    objects = json.loads(verify("lemma-B.2", "eq-A.9", "--json").stdout)
    assert [(each["id"], each["verdict"]) for each in objects] == [
        ("lemma-B.2", "proved"),
        ("eq-A.9", "refuted"),
    ]


def test_a_wrong_sign_in_the_engine_gives_status_1(monkeypatch):
    monkeypatch.setattr(algebra, "push", lambda step: algebra.Vector(step.al, step.cl))
    result = verify("engine")
    assert result.exit_code == 1
    assert "failed:" in result.stdout
    assert "Not as expected: engine" in result.stderr


def test_an_unknown_id_is_refused_as_typed():
    result = verify("[bold]lemma-B3")
    assert result.exit_code == 2
    assert "'[bold]lemma-B3'. The nearest ids are lemma-B.3" in result.stderr
    assert not result.stdout


def test_markdown_is_written_with_formulas_escaped(tmp_path):
    page = tmp_path / "verdicts.md"
    assert verify("lemma-B.3", "--markdown", page).exit_code == 0
    text = page.read_text(encoding="utf-8")
    assert "| [lemma-B.3](#lemma-b3) | proved |" in text
    assert r"\|Δ²(z)\|" in text


def test_z3_answers_the_written_steps(tmp_path):
    path = tmp_path / "steps.smt2"
    assert verify("lemma-B.2", "lemma-5.7", "--smtlib", path).exit_code == 0
    script = path.read_text(encoding="utf-8")

    def answers(text):
        context = z3.Context()
        return z3.Z3_eval_smtlib2_string(context.ref(), text).splitlines()

    assert answers(script)[0] == "lemma-B.2 S1"
    assert answers(script).count("unsat") == script.count("(check-sat)") > 5
    assert "sat" in answers(script.replace("(assert (not ", "(assert (and "))


def test_two_outputs_need_two_files(tmp_path):
    assert verify("--markdown", tmp_path / "a", "--smtlib", tmp_path / "a").exit_code == 2


@pytest.mark.parametrize("option", ["--markdown", "--smtlib"])
def test_an_impossible_destination_is_refused(option, tmp_path):
    result = verify(option, tmp_path / "missing" / "verdicts.md")
    assert result.exit_code == 2
    assert "folder does not exist" in result.stderr
