"""The verdicts, how claims are asked for, and the rules of evidence."""

import json
from fractions import Fraction
from pathlib import Path

import pytest

from spectral import SpectralError
from spectral.paper.claims import CLAIMS, Results, Verdict, claim, markdown, verify

VERDICTS = {
    "proved": "theorem-1 theorem-2 theorem-3 theorem-4 eq-4.7 lemma-5.1 lemma-5.2 lemma-5.3 "
    "lemma-5.4 lemma-5.5 lemma-5.6 lemma-5.7 lemma-5.8 lemma-A.1 lemma-B.1 lemma-B.2 lemma-B.3 "
    "lemma-B.4 lemma-B.5 lemma-B.6 lemma-B.7 eq-B.4 sharp-sgd sharp-momentum sharp-lower engine "
    "theorem-1-sgd best-linear minimax-upper past-2b-lower past-2b-upper",
    "tested": "ridge-saturation minimum-norm figure-5.1a figure-5.1c figure-5.1e figure-5.1f",
    "refuted": "theorem-1-small-T lemma-5.9 lemma-5.10 eq-A.9 eq-B.6 sign-of-b last-step-size "
    "eq-4.6 eq-4.3 figure-5.1b figure-5.1d theorem-3-small-T eq-A.10",
}

WITNESSES = {
    "theorem-1-small-T": ["-135539865903561/70368744177664", "-7/128"],
    "lemma-5.9": ["0.099493", "0.198986"],
    "eq-B.6": ["1.00256"],
    "eq-4.3": ["4.7e-10"],
    "lemma-5.10": ["1/5 at w = 0 and 1/5 at w = 1"],
}


def test_the_whole_paper(memory):
    """One test, so that the checks run once however the tests are shared among processes."""
    results = Results([claim.result(memory) for claim in CLAIMS.values()])
    expected = {id: verdict for verdict, ids in VERDICTS.items() for id in ids.split()}
    assert {result.id: result.verdict for result in results} == expected
    assert results.as_expected
    assert results.tally.endswith("(2 errors, 4 missing hypotheses, 6 typos).")
    questions = [x for result in results for line in result.evidence for x in line.obligations]
    assert 0.6 < sum(x.certified for x in questions) / len(questions) < 0.75  # as the manual says

    by_id = {result.id: result for result in results}
    for id, numbers in WITNESSES.items():
        shown = " ".join(line.text for line in by_id[id].evidence if line.kind == "witness")
        assert all(number in shown for number in numbers), id
    assert all(r.severity for r in results if r.verdict is Verdict.REFUTED)
    assert all(r.repair and r.consequence for r in results if r.verdict is Verdict.REFUTED)

    # Where a search ends on a plateau depends on rounding, so those lines may differ.
    page = (Path(__file__).parents[2] / "docs" / "verdicts.md").read_text(encoding="utf-8")
    written, fresh = (
        [line for line in text.splitlines() if "Closest that the search" not in line]
        for text in (page, markdown(results))
    )
    assert written == fresh, "Run: spectral verify --markdown docs/verdicts.md"


@pytest.mark.parametrize(
    ("id", "changes"),
    [
        ("figure-5.1a", {"exponent": -1 / 3}),
        ("figure-5.1b", {"printed": Fraction(-1, 2)}),
        ("figure-5.1c", {"powers": (2, 2, 2)}),
        ("figure-5.1d", {"powers": (3, 4, 5)}),
        ("figure-5.1e", {"exponents": (-1 / 3, -1 / 3)}),
        ("figure-5.1f", {"exponents": (-2 / 3, -1 / 5)}),
    ],
)
def test_a_wrong_rate_or_constant_is_noticed(id, changes):
    result = CLAIMS[id].run(**changes)
    assert result.verdict is Verdict.UNCHECKED
    assert not result.as_expected


def test_ids_come_back_in_order_once_each_in_any_case():
    results = verify(["LEMMA-b.2", "eq-B.4", "lemma-B.2"])
    assert list(results.to_frame()["id"]) == ["lemma-B.2", "eq-B.4"]


@pytest.mark.parametrize(
    ("ids", "words"),
    [
        ("B.3", "nearest ids are lemma-B.3"),
        ("theorm-2", "nearest ids are theorem-2"),
        (["lemma-B.1", 3], "no claim 3"),
        (3, "list of ids"),
        ([], "empty"),
    ],
)
def test_bad_ids_are_refused(ids, words):
    with pytest.raises(SpectralError, match=words):
        verify(ids)


def test_a_result_survives_json():
    result = json.loads(json.dumps(verify("sign-of-b")[0].to_dict()))
    assert result["verdict"] == "refuted"
    assert "witness" in [line["kind"] for line in result["evidence"]]


@pytest.mark.parametrize(
    "finish",
    [
        lambda evidence: evidence.proved("By assertion."),
        lambda evidence: evidence.tested("By assertion."),
        lambda evidence: evidence.refuted("By assertion.", repair="None.", consequence="None."),
    ],
)
def test_a_verdict_needs_evidence(finish):
    assert claim("bare", Verdict.PROVED, "Anything.")(finish).run().verdict is Verdict.UNCHECKED


def test_a_fault_that_shows_twice_counts_once():
    results = verify(["lemma-5.9", "lemma-5.10", "eq-A.9"])
    assert results.tally == "3 refuted (2 errors)."
    assert json.loads(json.dumps(results[2].to_dict()))["severity"] == "error"


def test_trust_is_inherited_and_counted_once():
    result = verify("lemma-B.3")[0]
    used = {step for other in verify(["lemma-B.2", "eq-B.4"]) for step in other.trusted}
    assert set(result.inherited) == used - set(result.trusted) != used
    assert result.to_dict()["trusted_steps"] == len({*result.trusted, *result.inherited})
    assert f"({result.trusted_steps} steps on trust.)" in repr(result)


def test_one_side_is_no_inequality():
    @claim("lopsided", Verdict.PROVED, "Anything.")
    def lopsided(evidence):
        evidence.ordered("−1 is not negative.", -1)
        return evidence.proved("Nothing was compared.")

    with pytest.raises(TypeError, match="second"):
        lopsided.run()


def test_a_failure_is_never_the_expected_lack_of_a_check():
    @claim("broken", Verdict.UNCHECKED, "Anything.")
    def broken(evidence):
        evidence.ordered("2 ≤ 1.", 2, 1)

    assert not broken.run().as_expected
