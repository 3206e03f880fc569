"""Whichever logger wrote it, a run is the same curve and the same schedule."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from cases import ROOT
from loggers import IN_STEPS, LOSSES, RATES, ROWS, SCALED, STEPS, chart, lines, plain

from spectral import SpectralError, fit, schedules
from spectral.fitting import read_curve, read_curves

SCORE = f"fit --model {ROOT / 'tests/fitting/model_v1.json'} --json --predict"
OTHER = [(t, e, lr / 2, y + 0.5) for t, e, lr, y in ROWS[:20]]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, "utf-8")
    return name


def assert_is_the_run(curve, rows=ROWS):
    steps, _, rates, losses = zip(*rows, strict=True)
    assert (tuple(curve.steps), tuple(curve.losses)) == (steps, losses)
    assert curve.schedule.rates().tolist() == np.repeat(rates, 100).tolist()


def columns(name, header, place, rows=ROWS):
    return write(name, lines(lambda *row: f"1.7e9,{row[0]},{row[place]}", header + "\n", rows=rows))


def board(name, place, rows=ROWS):
    return columns(name, "Wall time,Step,Value", place, rows)


@pytest.mark.parametrize("name", IN_STEPS)
def test_a_log_in_steps(name):
    assert_is_the_run(read_curve(write(name, IN_STEPS[name]), "hold"))
    for between in "hold", "linear":
        rates = read_curve(name, between).schedule.rates()
        assert schedules.from_file(name, between).rates().tolist() == rates.tolist()


@pytest.mark.parametrize("name", SCALED)
def test_a_log_in_epochs_tokens_or_rows_is_scaled_to_the_run(name, caplog):
    assert_is_the_run(read_curve(write(name, SCALED[name]), "hold", run_steps=2400))
    unit = {"step_unit": "epochs"} if name == "epochs_as_steps.csv" else {}
    rates = schedules.from_file(name, "hold", steps=2400, **unit).rates()
    assert rates.tolist() == np.repeat(RATES, 100).tolist()
    if unit:
        read_curve(name)
        assert "If those are epochs, add run_steps" in caplog.text
    else:
        with pytest.raises(SpectralError, match="Add run_steps"):
            read_curve(name)


@pytest.mark.parametrize(("every", "first", "gap"), [(5, 0, ""), (4, 3, "NA")])
def test_a_loss_of_some_epochs_is_known_at_their_ends(every, first, gap):
    text = lines(
        lambda t, e, lr, y: f"{e - 1},{lr},{y if (e - 1) % every == first else gap}",
        "epoch,lr,val_loss\n",
    )
    curve = read_curve(write("a.csv", text), run_steps=2400)
    assert curve.steps.tolist() == STEPS[first::every]


def test_epoch_0_without_a_rate_is_the_start():
    text = lines(lambda t, e, lr, y: f"{e},{lr},{y}", "epoch,lr,val_loss\n0,,11\n")
    assert read_curve(write("a.csv", text), run_steps=2400).steps.tolist() == [0, *STEPS]


def test_many_rows_share_their_epoch():
    text = lines(
        lambda t, e, lr, y: f"Epoch: [{(e - 1) // 4}]  [{t % 400}/400]  lr: {lr}  loss: {y} (9)"
    )
    assert_is_the_run(read_curve(write("a.txt", text), "hold", run_steps=2400))


@pytest.mark.parametrize("name", ["resumed.csv", "evaluated_twice.csv", "best_checkpoint_last.csv"])
def test_rows_that_are_dropped_are_named(name, caplog):
    read_curve(write(name, IN_STEPS[name]))
    assert re.search(rf"{name}, line (16|26): step \d+ .*(kept|left out)", caplog.text)


@pytest.mark.parametrize("second", [100, 50])
def test_a_count_that_starts_again_is_refused_until_it_is_explained(second):
    later = [(t - 1300 + second, *rest) for t, *rest in ROWS[12:]]
    write("a.csv", plain(rows=ROWS[:12] + later))
    for read in read_curve, schedules.from_file:
        with pytest.raises(
            SpectralError, match=f"line 14: step {second} starts.*'append'.*'replace'"
        ):
            read("a.csv", "hold")
    assert read_curve("a.csv", on_restart="append").steps[12:].tolist() == [
        1200 + x[0] for x in later
    ]
    assert read_curve("a.csv", on_restart="replace").losses.tolist() == LOSSES[12:]


def test_a_count_within_each_epoch_is_appended():
    text = lines(
        lambda t, e, lr, y: json.dumps(
            {"mode": "train", "iter": (t - 1) % 600 + 1, "lr": lr, "loss": y}
        ),
        '{"env_info": "sys.platform: linux", "seed": 0}\n',
    )
    assert_is_the_run(read_curve(write("a.json", text), "hold", on_restart="append"))


def test_a_count_within_each_epoch_gives_way_to_the_epochs():
    write(
        "a.txt", lines(lambda t, e, lr, y: f"Epoch [{e}/24], Step [100/100], Loss: {y}, LR: {lr}")
    )
    with pytest.raises(SpectralError, match=r"within each epoch. Add step_column='Epoch'"):
        read_curve("a.txt")
    assert_is_the_run(read_curve("a.txt", "hold", step_column="Epoch", run_steps=2400))


def test_a_length_far_from_the_count_is_not_taken_on_trust():
    write("a.csv", plain(rows=[(4096 * t, *rest) for t, *rest in ROWS]))
    with pytest.raises(SpectralError, match="step_unit='tokens'"):
        read_curve("a.csv", run_steps=2400)
    assert_is_the_run(read_curve("a.csv", "hold", run_steps=2400, step_unit="tokens"))
    assert_is_the_run(read_curve(write("a.csv", plain()), "hold", run_steps=2000), ROWS[:20])


def test_a_count_under_an_unknown_name_is_not_ignored():
    with pytest.raises(SpectralError, match="step_column='n'"):
        read_curve(write("a.csv", plain("n,lr,loss")), run_steps=2400)
    assert_is_the_run(read_curve("a.csv", "hold", step_column="n"))


def test_groups_are_all_offered():
    text = lines(lambda t, e, lr, y: f"{t},{y},{lr + (e < 3)},{lr}", "step,loss,lr/pg0,lr/pg1\n")
    with pytest.raises(SpectralError, match=r"'lr/pg0' \(from 1.1 .*'lr/pg1' \(from 0.1 "):
        read_curve(write("a.csv", text))
    assert_is_the_run(read_curve("a.csv", "hold", lr_column="lr/pg1"))


def test_a_log_without_rates_takes_a_schedule_or_a_file():
    cosine = schedules.cosine(0.1, 2400, warmup=50)
    cosine.save("saved.csv")
    with pytest.raises(
        SpectralError, match=r"(?s)schedule='cosine' with lr=.*schedule_file=.*read_curves"
    ):
        fit([columns("a.csv", "time,step,val_loss", 3)])
    for given in (
        {"schedule": "cosine", "lr": 0.1, "warmup": 50},
        {"schedule": schedules.cosine, "lr": 0.1, "warmup": 50},
        {"schedule": cosine},
        {"schedule_file": "saved.csv"},
    ):
        curve = read_curve("a.csv", **given)
        assert curve.schedule.rates().tolist() == cosine.rates().tolist()
        assert curve.steps.tolist() == STEPS
    with pytest.raises(SpectralError, match="past the 2,000 steps of its schedule"):
        read_curve("a.csv", schedule=cosine.with_steps(2000))
    assert_is_the_run(read_curve("a.csv", "hold", schedule_file=board("b.csv", 2)))


def test_a_schedule_stands_in_only_for_missing_rates():
    paths = write("a.csv", plain()), columns("b.csv", "time,step,loss", 3)
    curves = read_curves(paths, between="hold", schedule="constant", lr=0.5)
    assert_is_the_run(curves["a.csv"])
    assert set(curves["b.csv"].schedule.rates()) == {0.5}


@pytest.mark.parametrize(
    "given",
    [
        {"schedule": "constant", "lr": 0.5},
        {"schedule": schedules.constant(0.5, 2400)},
        {"schedule_file": "saved.csv"},
    ],
)
def test_logged_rates_are_replaced_only_on_request(given):
    schedules.constant(0.5, 2400).save("saved.csv")
    own, bare = write("a.csv", plain()), columns("b.csv", "time,step,loss", 3)
    paired = [board("c_loss.csv", 3), board("c_lr.csv", 2)]
    for_each = {name: [value] * 2 for name, value in given.items()}
    for paths, options in ([own], given), (paired, given), ([bare, own], for_each):
        with pytest.raises(SpectralError, match=r"(?s)rates are logged in [ac].*lr_column='none'"):
            read_curves(paths, **options)
        curves = read_curves(paths, lr_column="none", **options).values()
        assert {rate for curve in curves for rate in curve.schedule.rates()} == {0.5}


def test_a_mistyped_column_or_a_lone_rate_replaces_nothing():
    path = write("a.csv", plain())
    for options in {"lr": 0.5}, {"schedule": "cosine", "lr": 0.5, "lr_column": "typo"}:
        with pytest.raises(SpectralError, match="rates are logged in a"):
            read_curve(path, **options)
    with pytest.raises(SpectralError, match="Give others, in schedule"):
        read_curve(path, lr_column="none")


@pytest.mark.parametrize("form", ["{}_{}.csv", "run-{}-tag-train_{}.csv", "{}/{}.csv"])
def test_files_of_losses_and_of_rates_are_paired_by_name(form):
    runs = {"lr_0.1": ROWS, "lr_0.05": OTHER}
    losses = [board(form.format(run, "loss"), 3, rows) for run, rows in runs.items()]
    rates = [board(form.format(run, "learning_rate"), 2, rows) for run, rows in runs.items()]
    curves = read_curves([*rates[::-1], *losses], between="hold")
    for curve, rows in zip(curves.values(), runs.values(), strict=True):
        assert_is_the_run(curve, rows)


def test_of_a_runs_two_losses_in_two_files_one_is_fitted():
    paths = (
        write("train.csv", plain(rows=[(*row[:3], 9) for row in ROWS])),
        columns("val.csv", "time,step,loss", 3),
    )
    (curve,) = read_curves(paths, between="hold").values()
    assert_is_the_run(curve)


def test_rates_by_epoch_in_a_file_of_their_own():
    rates = board("lr.csv", 2, [(e - 1, e, lr, y) for _, e, lr, y in ROWS])
    assert_is_the_run(read_curves([board("loss.csv", 3), rates], between="hold")["loss.csv"])


def test_the_rates_show_which_epochs_a_few_losses_are_of():
    by_epoch = [(e - 1, e, lr, y) for _, e, lr, y in ROWS]
    paths = board("val_loss.csv", 3, by_epoch[4::5]), board("lr.csv", 2, by_epoch)
    assert read_curves(paths, run_steps=2400)["val_loss.csv"].steps.tolist() == STEPS[4::5]


def test_runs_side_by_side_or_one_below_another():
    runs = {"lr0.1": ROWS, "loss - b": OTHER}
    below = "".join(
        lines(lambda *x, run=run: f"{run},{x[0]},{x[2]},{x[3]}", rows=rows)
        for run, rows in runs.items()
    )
    for paths in (
        [write("both.csv", chart(runs, lr=2, loss=3))],
        [
            write("1.csv", chart(runs, loss=3)),
            write("2.csv", chart(dict(reversed(runs.items())), lr=2)),
        ],
        [write("below.csv", f"run,step,lr,loss\n{below}")],
    ):
        curves = read_curves(paths, between="hold")
        for run, rows in runs.items():
            assert_is_the_run(curves[run], rows)
    for read in read_curve, schedules.from_file:
        with pytest.raises(SpectralError, match=r"2 runs: lr0.1, loss - b.*run='lr0.1'"):
            read("both.csv", "hold")
    assert_is_the_run(read_curve("both.csv", "hold", run="loss - b"), OTHER)
    assert schedules.from_file("both.csv", "hold", lr_column="loss - b - lr").steps == 2000
    with pytest.raises(SpectralError, match=r"no run 'c'.*The runs are lr0.1"):
        read_curve("both.csv", run="c")


def test_sizes_and_batch_sizes_reach_the_curve():
    text = lines(
        lambda t, e, lr, y: f"{t},{lr},{y},124M,{32 if e < 24 else 7}",
        "step,lr,loss,n_params,batch_size\n",
    )
    curve = read_curve(write("a.csv", text))
    assert (curve.size, curve.batch_size) == (124e6, 32)
    write(
        "ramp.csv", lines(lambda t, e, lr, y: f"{t},{lr},{y},{8 * e}", "step,lr,loss,batch_size\n")
    )
    with pytest.raises(SpectralError, match=r"goes from 8 to 192.*batch_size=…"):
        read_curve("ramp.csv")
    curves = read_curves(["a.csv", "ramp.csv"], batch_size=[16, 64])
    assert [curve.batch_size for curve in curves.values()] == [16, 64]


def test_a_validation_loss_that_rises_is_not_divergence():
    def log(more):
        return write(
            "a.csv",
            lines(
                lambda t, e, lr, y: f"{t},{lr},{y},{y + more(e)}", "step,lr,train_loss,val_loss\n"
            ),
        )

    with pytest.raises(
        SpectralError, match=r"validation loss rose.*loss_column='train_loss'"
    ) as error:
        read_curve(log(lambda epoch: 1.5 * (epoch > 18)))
    assert "diverged" not in str(error.value)
    assert_is_the_run(read_curve("a.csv", "hold", loss_column="train_loss"))
    assert len(read_curve(log(lambda epoch: 1.5 * (epoch in (9, 24)))).steps) == 24


@pytest.mark.parametrize("last", [[50.0], [9.0] * 6, ["nan"] * 6])
def test_a_run_that_diverged_is_refused_alone_and_left_out_among_others(last, caplog):
    rows = ROWS[: -len(last)] + [(*x[:3], y) for x, y in zip(ROWS[-len(last) :], last, strict=True)]
    with pytest.raises(SpectralError, match="diverged"):
        read_curve(write("runs/bad.csv", plain(rows=rows)))
    write("runs/good.csv", plain())
    assert list(read_curves("runs")) == ["good.csv"]
    assert "Left out bad.csv" in caplog.text


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"a.csv": SCALED["tokens.csv"]}, {"--run-steps": "2400"}),
        (
            {"a.csv": plain(rows=ROWS[:12] + [(t - 1200, *x) for t, *x in ROWS[12:]])},
            {"--on-restart append": ""},
        ),
        ({"a.csv": chart({"x": ROWS}, Value=3, lr=2)}, {"--loss-column": "Value"}),
        ({"a.csv": 3, "b.csv": 2}, {"--schedule-file": "b.csv"}),
        ({"board_loss.csv": 3, "board_lr.csv": 2}, {}),
    ],
)
def test_the_commands_advice_gives_the_plain_logs_result(spectral_cli, files, advice):
    def error(*words):
        return json.loads(spectral_cli(SCORE, *words).stdout)["logs"]["mean_error"]

    paths = [write(name, x) if isinstance(x, str) else board(name, x) for name, x in files.items()]
    words = shlex.split(" --predict ".join(paths))
    for flag, value in advice.items():
        assert flag in spectral_cli(SCORE, *words, status=2).stderr
        words += f"{flag} {value}".split()
    assert error(*words) == error(write("plain.csv", plain()))


def test_the_command_takes_a_named_schedule_for_each_run(spectral_cli):
    named = (
        schedules.cosine(0.01, 2400, end_lr=0.001),
        schedules.warmup_stable_decay(0.02, 2400, decay=600),
    )
    for name, schedule in zip("ab", named, strict=True):
        schedule.save(f"{name}.tsv")
        columns(f"{name}.csv", "time,step,loss", 3)
    errors = [
        json.loads(spectral_cli(f"{SCORE} a.csv --predict b.csv {more}").stdout)["logs"][
            "mean_error"
        ]
        for more in (
            "--schedule cosine,wsd --lr 0.01,0.02 --end-lr 0.001,0 --decay 25%",
            "--schedule-file a.tsv --schedule-file b.tsv",
        )
    ]
    assert errors[0] == pytest.approx(errors[1])
    assert (
        "each of the 1 run, not 2" in spectral_cli(f"{SCORE} a.csv --warmup 1,2", status=2).stderr
    )


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", SCALED["no_clock.csv"] + "```\n", "line 26, column 'loss'"),
        ("a.txt", SCALED["mae.txt"] + '{"epoch": 24,}\n', "line 25: this is not JSON"),
        ("a.json", IN_STEPS["trainer_state.json"][:-200], "cannot be read as a table in JSON"),
        ("a.csv", "step,lr,loss\n1,0.5,\n2,0.5,\n", "has nothing in loss"),
        ("a.csv", plain(rows=sorted(ROWS + OTHER)), "as most do.*column `run`"),
    ],
    ids=range(5),
)
def test_a_spoilt_log_is_refused_with_the_cause(name, text, cause):
    with pytest.raises(SpectralError, match=cause):
        read_curve(write(name, text), run_steps=2400)


def test_rows_at_the_corners_of_a_schedule_end_with_the_run():
    curve = read_curve(write("a.csv", plain("step,lr,loss\n0,0,\n300,0.1,", ROWS[3:])))
    assert (curve.schedule.steps, curve.schedule.rates()[150]) == (2400, pytest.approx(0.05))
