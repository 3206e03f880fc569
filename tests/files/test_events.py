"""TensorBoard's event files, written by its own library."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from cases import ROOT
from loggers import LOSSES, RATES, ROWS, STEPS
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from spectral import SpectralError, fit, schedules
from spectral.fitting import read_curve, read_curves
from spectral.fitting.given import named_curves

RUN = [x for t, _, lr, y in ROWS for x in (("train/lr", t, lr), ("Loss/val", t, y))]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(folder, scalars, tensors=False, time=1700000000):
    """torch writes simple values, and TensorFlow 2 tensors."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder, f"events.out.tfevents.{time}.host.1.0")
    values = [(0, Summary.Value(tag="note", tensor=make_tensor_proto("text")))]
    for tag, step, x in scalars:
        value = {"tensor": make_tensor_proto(np.float32(x))} if tensors else {"simple_value": x}
        values.append((step, Summary.Value(tag=tag, **value)))
    with path.open("wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(file_version="brain.Event:2").SerializeToString())
        for step, value in values:
            writer.write(Event(step=step, summary=Summary(value=[value])).SerializeToString())
    return path


def assert_is_the_run(curve):
    assert (curve.steps.tolist(), curve.losses.tolist()) == (STEPS, LOSSES)
    assert curve.schedule.rates().tolist() == np.repeat(RATES, 100).tolist()


@pytest.mark.parametrize("tensors", [False, True])
def test_a_file_or_its_folder(tensors):
    micro_batches = [("time/batch", 4 * step, 0.5) for step in STEPS]
    for path in write("a", [*RUN, *micro_batches, ("batch_size", 0, 64)], tensors), "a":
        assert_is_the_run(curve := read_curve(path, "hold"))
        assert (curve.batch_size, curve.loss_kind) == (64, "validation")
        assert schedules.from_file(path, "hold").rates().tolist() == np.repeat(RATES, 100).tolist()


def test_every_scalar_is_read():
    """The library's own accumulator keeps 10,000."""
    write("a", [("lr", step, step) for step in range(10_100)])
    assert schedules.from_file("a").rates().tolist() == list(range(10_100))


def test_a_resumed_run_has_a_second_file():
    write("a", [(tag, t, 9 if t > 1000 else x) for tag, t, x in RUN[:28]])
    write("a", RUN[20:], time=1700000500)
    assert_is_the_run(read_curve("a", "hold"))


def test_keras_has_a_folder_for_training_and_one_for_validation():
    write("a/train", [("epoch_learning_rate", e - 1, lr) for _, e, lr, _ in ROWS], True)
    by_epoch = [("epoch_loss", e - 1, y) for _, e, _, y in ROWS]
    write("a/validation", by_epoch, True)
    with pytest.raises(SpectralError, match=r"counts epochs.*run_steps"):
        read_curve("a")
    assert_is_the_run(read_curve("a", "hold", run_steps=2400))
    by_step = [("evaluation_loss_vs_iterations", t, y) for t, _, _, y in ROWS]
    write("a/validation", by_epoch + by_step, True)
    assert_is_the_run(read_curve("a", "hold"))


def test_a_validation_loss_by_epoch_beside_rates_by_step():
    write("a", [x for t, e, lr, y in ROWS for x in (("lr", t, lr), ("val_loss", e - 1, y))])
    assert_is_the_run(read_curve("a", "hold"))


def test_a_folder_of_runs(spectral_cli):
    write("runs/first", RUN)
    write("runs/first/1700000000.5", [("hparam/loss", 0, 1)])
    write("runs/deep/second", RUN[::2])
    write("runs/deep/second/Loss_val", [("Loss", t, y) for t, _, _, y in ROWS])
    write("runs/deep/second/Loss_train", [("Loss", t, 9) for t in STEPS])
    write("runs/crashed", RUN[:4])
    write(
        "runs/diverged", [(tag, t, np.inf if t > 900 and "Loss" in tag else x) for tag, t, x in RUN]
    )
    curves = read_curves("runs", between="hold")
    assert list(curves) == ["deep/second", "first"]
    for curve in curves.values():
        assert_is_the_run(curve)
    assert [name for name, _ in named_curves(["runs"])] == ["runs: deep/second", "runs: first"]
    line = f"fit --model {ROOT / 'tests/fitting/model_v1.json'} --json --predict runs"
    result = spectral_cli(line)
    assert json.loads(result.stdout)["logs"]["log"] == list(curves)
    assert "Left out diverged" in result.stderr
    assert "Left out runs/crashed" in result.stderr
    assert json.loads(spectral_cli(f"{line} --run first").stdout)["logs"]["log"] == ["first"]


def test_a_file_that_is_cut_short_or_is_something_else(caplog):
    path = write("a", RUN)
    path.write_bytes(path.read_bytes()[:-5])
    assert read_curve(path).steps.tolist() == STEPS[:-1]
    assert "unfinished or damaged" in caplog.text
    path.write_text("step,lr\n" * 9)
    with pytest.raises(SpectralError, match="no event file"):
        read_curve(path)
    with pytest.raises(SpectralError, match="no scalars"):
        read_curve(write("b", []))


def test_without_the_library_the_extra_is_named(monkeypatch):
    path = write("a", RUN)
    monkeypatch.setitem(sys.modules, "tensorboard.backend.event_processing.event_file_loader", None)
    with pytest.raises(SpectralError, match=r"pip install tensorboard.*'\.\[tensorboard\]'"):
        read_curve(path)


def test_a_folder_gives_a_rate_as_the_manual_says(spectral_cli):
    steps = np.arange(25, 1001, 25)
    for lr in 0.01, 0.1:
        rates = [("lr", t, lr * (1 - t / 1000)) for t in range(0, 1000, 25)]
        write(f"runs/{lr}", rates + [("Loss/val", t, 1 + (lr * t + 1) ** -0.5) for t in steps])
    best = json.loads(spectral_cli("fit runs --steps 100 --json").stdout)["best"]
    assert fit("runs").best_schedule(100).lr == best["lr"] == pytest.approx(0.1)
