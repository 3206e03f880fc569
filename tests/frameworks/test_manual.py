"""The manual's examples that need torch or optax."""

import pytest
import torch
from cases import ROOT
from manual import PAGES, blocks, needs_framework, run_examples

TRAINING = ROOT / "docs" / "training.md"


def examples(page):
    return list(filter(needs_framework, blocks(page, "python")))


def test_no_other_page_has_examples_that_would_go_untested():
    assert [page for page in PAGES if examples(page)] == [TRAINING]


def test_the_training_page_runs_and_opens_with_a_short_prediction_of_its_loop():
    _, prediction, *_ = examples(TRAINING)
    assert len(prediction.splitlines()) <= 10
    torch.manual_seed(0)
    names = run_examples(TRAINING, examples(TRAINING))
    # One run's first epochs depend on its own start, so only its end is near the mean.
    predicted = names["curve"].loss[-1], names["curve"].test_loss[-1]
    assert predicted == pytest.approx(names["losses"][-1], rel=0.03)
