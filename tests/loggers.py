"""One run, as each of many loggers writes it: 2,400 steps in 24 epochs, measured after each."""

import json
import math

STEPS = list(range(100, 2401, 100))
RATES = [round(0.05 * (1 + math.cos(math.pi * row / 24)), 5) for row in range(24)]
LOSSES = [round(2.5 + 25 / step**0.5, 4) for step in STEPS]
ROWS = [(t, t // 100, lr, y) for t, lr, y in zip(STEPS, RATES, LOSSES, strict=True)]
"""(step, epoch from 1, rate, loss). Wherever there are two losses, the other is y + 1."""


def lines(form, head="", tail="", rows=ROWS):
    return head + "".join(f"{form(*row)}\n" for row in rows) + tail


def records(form, head=""):
    return lines(lambda *row: "\n".join(map(json.dumps, form(*row))), head)


def plain(header="step,lr,loss", rows=ROWS):
    return lines(lambda t, e, lr, y: f"{t},{lr},{y}", f"{header}\n", rows=rows)


def chart(runs, **metrics):
    """As Weights & Biases exports one. `runs` gives each one's rows."""
    ends = "", "__MIN", "__MAX"
    table = [["Step", *(f"{run} - {x}{end}" for run in runs for x in metrics for end in ends)]]
    for step in sorted({row[0] for rows in runs.values() for row in rows}):
        own = [next((row for row in rows if row[0] == step), [""] * 4) for rows in runs.values()]
        table.append([step, *(row[i] for row in own for i in metrics.values() for _ in ends)])
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in table)


_HISTORY = [
    record
    for t, e, lr, y in ROWS
    for record in (
        {"epoch": e / 8, "grad_norm": 1.5, "learning_rate": lr, "loss": y + 1, "step": t},
        {"epoch": e / 8, "eval_loss": y, "eval_runtime": 3.5, "eval_samples": 500, "step": t},
    )
]
_SUMMARY = {"epoch": 3.0, "step": 2400, "total_flos": 1e15, "train_loss": 9.0}

IN_STEPS = {
    "plural.csv": plain("steps,lr,loss"),
    "updates.csv": plain("num_updates,lr,loss"),
    "reversed.csv": plain(rows=ROWS[::-1]),
    "sorted_as_text.csv": plain(rows=sorted(ROWS, key=str)),
    "header_twice.csv": plain(rows=ROWS[:12]) + plain(rows=ROWS[12:]),
    "resumed.csv": plain(
        rows=[(*row[:3], 9) if row[0] > 1100 else row for row in ROWS[:14]] + ROWS[11:]
    ),
    "resumed_between_rows.csv": plain(
        rows=[*ROWS[:12], (1350, 0, 1, 9), (1450, 0, 1, 9), *ROWS[12:]]
    ),
    "best_checkpoint_last.csv": plain(rows=[*ROWS, ROWS[17]]),
    "evaluated_twice.csv": plain(rows=[*ROWS[:-1], (*ROWS[-1][:3], 9), ROWS[-1]]),
    "trainer_state.json": json.dumps(
        {"global_step": 2400, "log_history": [*_HISTORY, _SUMMARY], "max_steps": 2400}, indent=2
    ),
    "lightning.csv": lines(
        lambda t, e, lr, y: f",{lr},{t - 1},,,\n{e - 1},,{t - 1},{y + 1},,\n{e - 1},,{t - 1},,{y},",
        "epoch,lr-AdamW,step,train_loss_step,val_loss,test_loss\n",
        "24,,2400,,,7\n",
    ),
    "lightning_rate_by_epoch.csv": lines(
        lambda t, e, lr, y: f"{lr},{e - 1},,\n,{t - 1},{e - 1},{y}", "lr-SGD,step,epoch,val_loss\n"
    ),
    "wandb_chart.csv": chart({"lr0.1 - try 2": ROWS}, **{"train/loss": 3, "lr": 2}),
    "wandb_history.csv": lines(
        lambda t, e, lr, y: f"{e - 1},{e - 1},{t},{y + 1},{y},{lr},1.7e9",
        ",_step,iter,train/loss,val/loss,lr,_timestamp\n",
    ),
    "tidy.csv": lines(
        lambda t, e, lr, y: f"lr,{lr},{t}\nval_loss,{y},{t}\nacc,0.5,{t * 9}", "key,value,step\n"
    ),
    "split.csv": lines(
        lambda t, e, lr, y: f"{t},train,{lr},{y + 1}\n{t},val,,{y}", "step,split,lr,loss\n"
    ),
    "detectron2.json": records(
        lambda t, e, lr, y: [
            {"eta_seconds": 9, "iteration": t - 1, "loss_cls": 1, "lr": lr, "total_loss": y}
        ]
    )
    + '{"bbox/AP": 31.5, "iteration": 2400}\n',
    "mmengine.json": records(
        lambda t, e, lr, y: [
            {"base_lr": 2 * lr, "lr": lr, "loss": y, "epoch": e, "iter": t, "step": t},
            {"coco/bbox_mAP": 0.3, "step": e},
        ]
    ),
    "nested.jsonl": records(
        lambda t, e, lr, y: [{"step": t, "optim": {"lr": [lr, lr]}, "val": {"loss": y}}]
    )
    + '{"step": 2500, "opt',
    "llm_c.log": lines(
        lambda t, e, lr, y: f"s:{t} tel:{y}\ns:{t} eval:0.25\ns:{t} trl:{y + 1} lr:{lr} norm:1.5"
    ),
    "llm_c.out": lines(
        lambda t, e, lr, y: (
            f"step {t:4}/2400 | loss {y + 1} (+nanz)| norm 1.5 (-0.2z)| "
            f"lr {lr:.4e} | 25.1 ms | 39.4% bf16 MFU | 2054 tok/s\nval loss {y}"
        ),
        "| learning rate (LR) | 1.0e-01 |\nallocating 474 MiB\nval loss 11.03\n",
    ),
    "nanogpt.txt": lines(
        lambda t, e, lr, y: (
            f"step {t}: train loss {y + 1}, val loss {y}\nsaving checkpoint to out\n"
            f"iter {t}: loss {y + 1}, lr {lr}, time 16.42ms, mfu 0.08%"
        ),
        "learning_rate = 1e-3\nmax_iters = 2400\nnumber of parameters: 10.65M\n",
    ),
    "fairseq.log": lines(
        lambda t, e, lr, y: (
            f"2024-01-05 11:33:32 | INFO | train_inner | epoch {e:03}:    100 / 100 "
            f"loss={y + 1}, nll_loss=1.5, wps=9000.5, num_updates={t}, lr={lr}, loss_scale=4\n"
            f"2024-01-05 11:33:40 | INFO | valid | epoch {e:03} | valid on 'valid' subset | loss "
            f"{y} | "
            f"nll_loss 1.5 | num_updates {t} | best_loss 1\n"
            f"11:33:44 | INFO | train | epoch {e:03} | loss 9 | num_updates {t} | lr "
            f"{lr}"
        ),
        "Namespace(lr=[0.1], max_epoch=24, max_update=0)\n",
    ),
    "fairseq_json.log": lines(
        lambda t, e, lr, y: (
            f'2024-01-05 11:33:32 | INFO | train_inner | {{"epoch": {e}, "update": '
            f'{e - 0.01}, "loss": "{y + 1}", "num_updates": "{t}", "lr": "{lr}"}}\n11:33:40 | '
            f'INFO | valid | {{"epoch": {e}, "valid_loss": "{y}", "valid_num_updates": "{t}"}}'
        )
    ),
    "megatron.log": lines(
        lambda t, e, lr, y: (
            f" iteration {t:8}/    2400 | consumed samples: {256 * t} | elapsed time "
            f"per iteration (ms): 12.5 | learning rate: {lr:.4E} | lm loss: {y + 1:.6E} | loss "
            "scale: "
            f"1.0 | number of skipped iterations:   0 |\n{'-' * 30}\n validation loss at "
            f"iteration {t} "
            f"| lm loss value: {y:.6E} | lm loss PPL: 2.1E+01 |"
        )
    ),
    "coloured.log": lines(
        lambda t, e, lr, y: (
            f"\x1b[32m[01/05 11:33:32 d2.utils.events]: \x1b[0m eta: 0:12:00  iter: "
            f"{t - 1}  total_loss: {y}  loss_cls: 0.5  time: 0.25  lr: {lr}  max_mem: 2500M"
        )
    ),
}

SCALED = {
    "tokens.csv": lines(lambda t, e, lr, y: f"{4096 * t},0,{lr},{y}", "tokens,epoch,lr,loss\n"),
    "no_clock.csv": lines(lambda t, e, lr, y: f"{y + 1},{y},{lr}", "loss,val_loss,lr\n"),
    "keras.csv": lines(
        lambda t, e, lr, y: f"{e - 1},{lr},{y + 1},{y}", "epoch,learning_rate,loss,val_loss\n"
    ),
    "keras.json": json.dumps({"loss": [9] * 24, "val_loss": LOSSES, "lr": RATES}),
    "keras.txt": lines(
        lambda t, e, lr, y: (
            f"Epoch {e}/24\n100/100 ━━━━ 1s 5ms/step - loss: {y + 1} - "
            f"val_loss: {y} - learning_rate: {lr}"
        )
    ),
    "timm.csv": lines(
        lambda t, e, lr, y: f"{e - 1},{y + 1},{y},70.5,{lr}",
        "epoch,train_loss,eval_loss,eval_top1,lr\n",
    ),
    "timm.log": lines(
        lambda t, e, lr, y: (
            f"Train: {e - 1} [  99/100 ( 99%)]  Loss: {y} (6.9)  LR: {lr}\n"
            "Test: [   0/48]  Loss:  9.5 (9.5)\nTest: [  48/48]  Loss:  8.5 (9.0)"
        )
    ),
    "ultralytics.csv": lines(
        lambda *row: "{1:12},{4:12},{3:12},{2:12},{2:12}".format(*row, 9),
        "       epoch,  train/loss,    val/loss,      lr/pg0,      lr/pg1\n",
    ),
    "mae.txt": records(lambda t, e, lr, y: [{"train_lr": lr, "test_loss": y, "epoch": e - 1}]),
    "trainer.out": lines(
        lambda t, e, lr, y: (
            f" 4%|▍ | {t}/2400 [00:10<03:50, 9.9it/s]\r"
            + str({"loss": y, "grad_norm": 1.5, "learning_rate": lr, "epoch": e / 8})
        )
    ),
    "wandb_calls.csv": lines(lambda t, e, lr, y: f"{e - 1},{e},{lr},{y}", "_step,epoch,lr,loss\n"),
    "epochs_as_steps.csv": lines(lambda t, e, lr, y: f"{e - 1},{lr},{y}", "step,lr,val_loss\n"),
}
"""These do not say how many steps the run had."""
