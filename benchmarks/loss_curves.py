"""Errors of `fit` on held-out runs of language models, each beside a baseline.

    python benchmarks/loss_curves.py FOLDER [--cross-validate]

FOLDER has any of these. The logs have the columns step, lr and loss.

- 25M/ and 100M/: a log for each schedule, from thu-yao-01-luo/MultiPowerLaw (Luo et al. 2025).
- peaks/ and sizes/: logs named SIZE_SHAPE_PEAK_STEPS.csv, such as 57M_cosine_0.002_7500.csv, from
  fabian-sp/lr-scheduling (Schaipp et al. 2025). Rows without a loss mark the schedule's corners.
- batches.csv: dataset.csv of chuningxdy/Noisy-Quadratic-System (NQS).
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from spectral import fit, schedules
from spectral.fitting import Curve

PEAK, END, WARMUP = 3e-4, 3e-5, 2160
FITTED = ("cosine_24000", "constant_24000", "wsdcon_9")
MULTI_POWER_LAW = {"25M": 0.00376, "100M": 0.00435}
NQS = {"isoflop": 1.43e-3, "isotoken": 3.04e-3}
"""Both as their authors report them, for the same splits."""
FITTED_PEAK = 0.001


def published_schedules():
    stable = schedules.constant(PEAK, 20000, warmup=WARMUP)
    geometric = schedules.from_rates(np.geomspace(PEAK, END, 4000, endpoint=False))
    found = {
        "wsd_20000_24000": schedules.join(stable, geometric),
        "wsdld_20000_24000": schedules.join(stable, schedules.linear(PEAK, 4000, end_lr=END)),
    }
    for steps in (24000, 72000):
        found[f"constant_{steps}"] = schedules.constant(PEAK, steps, warmup=WARMUP)
        found[f"cosine_{steps}"] = schedules.cosine(PEAK, steps, end_lr=END, warmup=WARMUP)
    for low in (3, 9, 18):
        stages = [(PEAK, 8000 - WARMUP), (low * 1e-5, 8000)]
        found[f"wsdcon_{low}"] = schedules.piecewise(stages, warmup=WARMUP)
    return found


def luo_curves(folder):
    curves = {}
    for name, schedule in published_schedules().items():
        log = pd.read_csv(folder / f"{name}.csv")
        curves[name] = Curve(schedule, log.step.to_numpy(), log.loss.to_numpy())
    return curves


def schaipp_curves(folder):
    curves = []
    for path in sorted(folder.glob("*.csv")):
        size, *_, steps = path.stem.split("_")
        log = pd.read_csv(path)
        rates = np.interp(np.arange(300, int(steps)), log.step, log.lr)
        points = log.dropna().step.to_numpy(), log.dropna().loss.to_numpy()
        schedule = schedules.from_rates(rates, warmup=300)
        curves.append(Curve(schedule, *points, size=1e6 * float(size.removesuffix("M"))))
    return curves


def nqs_curves(rows):
    return [
        Curve(schedules.cosine(1e-3, x.K, warmup="1%"), [x.K], [x.loss], size=x.N, batch_size=x.B)
        for x in rows.itertuples()
    ]


def split(curves, is_fitted):
    return [x for x in curves if is_fitted(x)], [x for x in curves if not is_fitted(x)]


def part(curve, kept):
    return curve.with_points(curve.steps[kept], curve.losses[kept])


def absolute(predicted, measured):
    return np.mean(np.abs(predicted - measured))


def squared_log(predicted, measured):
    return np.mean(np.log(predicted / measured) ** 2)


def timed_fit(curves):
    start = time.process_time()
    return fit(curves), time.process_time() - start


def report(title, fitted, held_out, baseline="", error=absolute):
    """Each figure is a mean over the held-out runs."""
    (model, seconds), rows = fitted, []
    for curve in held_out:
        schedule, steps, losses = curve
        scales = {"size": curve.size, "batch_size": curve.batch_size}
        low, high = model.band(schedule, steps, **scales)
        missed = error(model.predict(schedule, steps, **scales), losses)
        rows.append((missed, np.mean((low <= losses) & (losses <= high)), np.mean(high - low) / 2))
    missed, covered, width = np.mean(rows, axis=0)
    print(f"{title:34}{missed:9.3g}{covered:9.0%}{width:9.3f}{seconds:7.1f}  {baseline}")


def other_schedules(folder, cross_validate):
    curves = luo_curves(folder)
    fitted, others = [curves.pop(name) for name in FITTED], curves.values()
    if not cross_validate:
        baseline = f"{MULTI_POWER_LAW[folder.name]} the multi-power law"
        return report(f"{folder.name}: other schedules", timed_fit(fitted), others, baseline)
    for name, left in zip(FITTED, fitted, strict=True):
        report(f"{folder.name}: {name}", timed_fit([x for x in fitted if x is not left]), [left])
    early, late = ([part(x, (x.steps < 10800) == side) for x in fitted] for side in (True, False))
    return report(f"{folder.name}: late steps", timed_fit(early), late)


def other_peaks(folder, cross_validate):
    curves = schaipp_curves(folder)
    fitted, _ = split(curves, lambda x: x.schedule.lr == FITTED_PEAK)
    if cross_validate:
        short, long = split(fitted, lambda x: x.schedule.steps == 25000)
        return report("peaks: twice as long", timed_fit(short), long)
    model = timed_fit(fitted)
    for factor in 0.5, 2, 0.1:
        others, _ = split(curves, lambda x, by=factor: x.schedule.lr == by * FITTED_PEAK)
        same = np.mean([absolute(a.losses, b.losses) for a, b in zip(fitted, others, strict=True)])
        report(f"{factor} times the peak", model, others, f"{same:.3g} the losses at the old peak")
    return None


def larger_model(folder, cross_validate):
    fitted, larger = split(schaipp_curves(folder), lambda x: x.size < 1e8)
    if cross_validate:
        for size in sorted({x.size for x in fitted}):
            own, _ = split(fitted, lambda x, size=size: x.size == size)
            low, high = split(own, lambda x: x.schedule.lr < 1.5 * FITTED_PEAK)
            report(f"{size / 1e6:.0f}M: twice the peak", timed_fit(low), high)
            report(f"{size / 1e6:.0f}M: half the peak", timed_fit(high), low)
        return
    known, wanted = cooled_ends(fitted), cooled_ends(larger)
    free, tied = (chinchilla_error(known, wanted, tied) for tied in (False, True))
    baseline = f"{free:.3g} Chinchilla's law ({tied:.3g} with one exponent)"
    report("a larger model: final losses", timed_fit(fitted), wanted, baseline)
    report("the same, from final losses alone", timed_fit(known), wanted, baseline)


def cooled_ends(curves):
    """Chinchilla's law knows no schedule, so it is for runs whose rate has fallen."""
    return [part(x, [-1]) for x in curves if x.schedule.rates()[-1] < x.schedule.lr / 2]


def chinchilla_error(known, wanted, tied):
    """Of E + A/N^α + B/D^β. Two sizes leave α open, so it starts at the published exponents."""

    def errors(point, curves):
        floor, by_size, by_data, alpha, beta = np.exp(point)
        sizes, steps, losses = np.array([(x.size, x.steps[0], x.losses[0]) for x in curves]).T
        size_loss = by_size * (sizes / 1e8) ** -(beta if tied else alpha)
        return floor + size_loss + by_data * (steps / 1e4) ** -beta - losses

    start = np.log([1.7, 0.8, 0.8, 0.34, 0.28])
    return np.abs(errors(least_squares(errors, start, args=(known,)).x, wanted)).mean()


def batch_sizes(path, cross_validate):
    rows = pd.read_csv(path)
    fitted = rows[(rows.split == "train") & rows.filtered.eq(False)]
    if cross_validate:
        for title, kept in ("compute", fitted.C < 1e7), ("tokens", fitted.B * fitted.K < 1.5e6):
            model, others = timed_fit(nqs_curves(fitted[kept])), nqs_curves(fitted[~kept])
            report(f"batches: more {title} (MSLE)", model, others, error=squared_log)
        return
    model = timed_fit(nqs_curves(fitted))
    for kind, others in rows[rows.split == "test"].groupby("type"):
        report(
            f"batches: {kind} (MSLE)", model, nqs_curves(others), f"{NQS[kind]} NQS", squared_log
        )


SETS = {
    "25M": other_schedules,
    "100M": other_schedules,
    "peaks": other_peaks,
    "batches.csv": batch_sizes,
    "sizes": larger_model,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cross-validate", action="store_true", help="use no held-out run")
    arguments = parser.parse_args()
    if not (found := [name for name in SETS if (arguments.folder / name).exists()]):
        parser.error(f"{arguments.folder} has none of {', '.join(SETS)}")
    print("Errors are mean absolute ones, or with MSLE mean squares of the error in the log loss.")
    print(f"{'':34}{'error':>9}{'in band':>9}{'band ±':>9}{'fit, s':>7}  baseline")
    for name in found:
        SETS[name](arguments.folder / name, arguments.cross_validate)


if __name__ == "__main__":
    main()
