"""The rate past which a run diverges."""

import math
from collections.abc import Callable
from dataclasses import replace
from decimal import ROUND_FLOOR, Context
from functools import partial
from typing import NamedTuple, SupportsFloat, Unpack

import numpy as np

from spectral import checks, schedules
from spectral.arrays import Counts, Flags, Floats
from spectral.calculator.noise import noise_of
from spectral.calculator.options import RunOptions, takes_run_options
from spectral.calculator.own_coordinates import instability_of_groups
from spectral.calculator.setup import Setup, check_kinds
from spectral.engine.linear_form import LR
from spectral.engine.run import Repeated
from spectral.engine.segments import Segment
from spectral.formulas.profiles import Profile, held, joined
from spectral.model.adaptive import CLOSURE_NOTE
from spectral.model.epochs import MODEL_NOTE
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.model.published import following
from spectral.model.spectra import Listed, Spectrum

_RATES_AT_ONCE = 512
"""NumPy tests so many in about the time of one."""
_SCALES = 2.0 ** np.arange(-100, 100)
_USUAL_STEPS = 2**20
_OPENING_PARTS = 16
"""In the first of so many parts of a run, a parameter that varies counts as passing."""
_RESONANT, _BLOWN_UP = 1e2, 1e6
"""Times the risk that held steps explain: at a result's own steps, and in passing at the start."""


@takes_run_options()
def largest_stable_lr(
    problem: Problem,
    method: Method = SGD,
    *,
    steps: int | None = None,
    **options: Unpack[RunOptions],
) -> float:
    """The constant rate below which the risk stays bounded, with the problem's noise counted.

    Where a parameter varies, the rate is stable at each of its values after the first sixteenth of
    the run. A parameter that repeats is judged by the product of a period's steps. The steps before
    may still amplify the error, which `risk` notes. A method with a second rate of its own may also
    be unstable far below this one.

    Args:
        steps: The run's length, which matters if a parameter varies. By default it is as long as a
            parameter's listed values, or else 2^20.
        shuffle: Give the limit for independent batches that are as noisy as those of a shuffled
            epoch.

    Returns:
        The rate. It is infinite if every eigenvalue is 0.

    >>> largest_stable_lr(Problem([1.0], [1.0], noise_variance=1))
    2.0
    >>> round(largest_stable_lr(Problem([1.0], [1.0], noise_variance=1, noise="gaussian")), 9)
    0.666666667
    """
    check_kinds(problem=problem, method=method)
    listed = [x.steps for x in method.exact_parameters.values() if isinstance(x, Profile)]
    length = min(listed, default=_USUAL_STEPS) if steps is None else checks.whole("steps", steps, 1)
    return stable_limit(Setup.of(problem, schedules.constant(1, length), method, **options))


def stable_limit(setup: Setup) -> float:
    """For the setup's method and batches, whatever its schedule, unless that is periodic."""
    problem, noise = setup.problem, noise_of(setup)
    if not (top := problem.largest_eigenvalue):
        return math.inf
    shape = setup.schedule
    shape = shape if shape.profile.period > 1 else schedules.constant(1, shape.steps)
    steady = setup.changed(
        method=following(setup.method, setup.schedule),
        schedule=shape.with_lr(1 / top),
        ema=None,
        average_last=None,
        steady=True,
    )
    run, places = steady.run, _lasting(steady)
    given, frozen = run.repeated(places), partial(run.repeated, places)

    def stable(rates: Floats) -> Flags:
        flags = frozen(rates).stable(steady.probes).all(axis=1)
        return np.asarray(flags.reshape(-1, len(rates)).all(axis=0))

    key = run.system, *(np.asarray(field).tobytes() for field in given)
    if key not in noise.stable_rates:
        edge = _edge(
            stable, _SCALES / top, max(_RATES_AT_ONCE // (len(given.shares) * run.period), 8)
        )
        if 0 < edge < math.inf:
            edge = _crossing(lambda rate: noise.gain(frozen(np.array([rate]))), edge)
        noise.stable_rates[key] = edge
    return noise.stable_rates[key]


class Stability(NamedTuple):
    stable: bool
    notes: tuple[str, ...]


def stability(setup: Setup, *shown: SupportsFloat) -> Stability:
    """A result's verdict and notes, from the risks that it shows, in the order of the steps."""
    if setup.closed:  # the closure refuses a run that is not stable
        return Stability(True, (CLOSURE_NOTE,))
    risks = list(map(float, shown))
    notes = (
        instability_of_groups(setup)
        if setup.adaptive
        else _instability_notes(setup, max(risks), risks[-1])
    )
    return Stability(not notes, notes + (MODEL_NOTE,) * setup.training.modelled)


def _instability_notes(setup: Setup, highest: float, last: float) -> tuple[str, ...]:
    """Why a run is not stable, if it is not. `highest` and `last` are of the risks it shows."""
    given = setup

    def risks_at(steps: list[int], **numerics: float) -> Floats:
        return noise_of(given).outcome(given.changed(**numerics), steps).total

    if setup.method.arguments() != setup.method.arguments(first_step=True):
        setup = setup.changed(steady=True)
    run, opening = setup.run, _opening(setup)
    if not (run.steps and setup.problem.largest_eigenvalue):
        return ()

    def initial() -> float:
        return float(risks_at([0])[0])

    frozen = run.steady
    if not (setup.means_are_stable and _damps_noise(setup, frozen)):
        frozen = run.repeated(_lasting(setup))
        if not (opening and frozen.stable(setup.probes).all() and _damps_noise(setup, frozen)):
            return (_rate_note(setup, highest > initial() * (1 + 1e-9)),)
        early = np.unique(np.geomspace(1, float(opening), 32).round())
        peak = float(risks_at([int(x) for x in early], tolerance=1e-4, negligible=1).max())
        ceiling = _explained(setup, frozen, initial())
        if peak > _BLOWN_UP * ceiling or min(peak, last) > _RESONANT * ceiling:
            return (
                "The run is unstable at its start: before the method's parameters settle, the "
                f"risk grows to {peak:.3g} or more. Lower the rate or warm it up.",
            )
        if highest <= _BLOWN_UP * ceiling:
            highest = last  # a curve also shows the passing growth that was just allowed
    grew = highest > _RESONANT * setup.spectrum.risk_scale  # spares most runs the estimate
    unsure = run.may_resonate or run.system.shuffled
    if grew and unsure and highest > _RESONANT * _explained(setup, frozen, initial()):
        if not run.may_resonate:
            return (
                "The run is unstable: its rate is so near the limit that the uneven noise within "
                "a shuffled epoch amplifies the error. Lower the rate.",
            )
        return (
            "The run is unstable: each step would be stable if held, but their changes amplify "
            "the error (parametric resonance). Vary the settings less, or use less momentum.",
        )
    return ()


def _varying(setup: Setup) -> dict[str, Profile]:
    """The parameters that may settle, which those that repeat never do."""
    given = setup.training.arguments.items()
    return {name: x for name, x in given if isinstance(x, Profile) and x.period == 1}


def _opening(setup: Setup) -> int:
    """The number of first steps in which the method's parameters count as passing."""
    return setup.schedule.steps // _OPENING_PARTS if _varying(setup) else 0


def _lasting(setup: Setup) -> list[tuple[Segment, Counts]]:
    """The run's landmarks, with the opening's rates taken at the parameters that follow it."""
    run = setup.run
    if not (opening := _opening(setup)):
        return run.landmarks
    settled = {
        name: joined(held(x.at(np.array([opening], np.uint64)).tolist(), [opening]))
        for name, x in _varying(setup).items()
    }
    if run.period > 1:
        return replace(run, first=opening).landmarks
    early = replace(run, profiles={**run.profiles, **settled}, reports=[opening])
    return early.landmarks + replace(run, first=opening).landmarks


def _damps_noise(setup: Setup, frozen: Repeated) -> bool:
    """Whether none of these steps, if it were held, would let noise feed itself without bound."""
    run = setup.run
    if not (noise := noise_of(setup)).couples:
        return True
    if all(len(x.outline[0]) == 1 for name, x in run.profiles.items() if name != LR):
        frozen = frozen.rows([frozen.speeds(run.steps).argmax()])  # noise grows with the rate
    return noise.gain(frozen, roughly=True) < 1


def _explained(setup: Setup, frozen: Repeated, initial: float) -> float:
    """A generous measure of the risk that these stable steps reach by oscillation and noise if
    held.
    """
    problem, steps = setup.problem, setup.run.steps
    probes, noise = setup.probes, noise_of(setup)
    with np.errstate(all="ignore"):
        gains = frozen._replace(shares=np.ones_like(frozen.shares)).gains(probes)
        speeds = frozen.speeds(steps)
        # An undamped mode has no steady state, but gathers only so much in the run.
        gains = np.where(np.isfinite(gains), gains, float(steps) * (speeds[:, None] * probes) ** 2)
        overshoot, gains = 1 + gains.max(), gains * frozen.shares
        trace = _moving_trace(problem.spectrum, float(steps) * speeds.max())
        floor = problem.noise_variance / 2 * (gains / probes).max() * trace
        feedback = noise.gain(frozen)
        bias = max(initial, setup.spectrum.risk_scale) * overshoot
        return float((bias + floor) / max(1 - feedback, 1e-16))


def _moving_trace(spectrum: Spectrum, reach: float) -> float:
    """Roughly the noise's trace, with each mode by the share of its way that it moves."""
    if isinstance(spectrum, Listed):
        eigenvalues, counts, noise = spectrum.eigenvalues, spectrum.weights, spectrum.noise
    else:
        first, last = spectrum.ends
        indices = np.geomspace(first, last, 1024)
        eigenvalues, counts = spectrum.eigenvalue(indices), np.diff(indices, append=last + 1)
        noise = None if spectrum.noise is None else indices**-spectrum.noise
    levels = eigenvalues if noise is None else noise
    return float(np.sum(counts * levels * np.minimum(eigenvalues * reach, 1)))


def _rate_note(setup: Setup, grew: bool) -> str:
    """`grew` says whether the risk was seen above the initial one."""
    problem, lr, limit = setup.problem, setup.schedule.lr, stable_limit(setup)
    cause = f" under {problem.noise} noise at this batch size" if noise_of(setup).couples else ""
    shown = float(
        Context(prec=6, rounding=ROUND_FLOOR).create_decimal(min(limit * (1 + 1e-15), 1e308))
    )
    where, cure = f"its peak rate of {lr:.6g}", f"Rates below {shown:.6g} are stable."
    if _opening(setup):
        cure = f"{cure[:-1]} once the method's parameters have settled."
    if not limit:
        cure = "No rate is stable with this method's parameters, batch size and spectrum."
    elif lr < limit * (1 - 1e-9):
        where, cure = "its lowest rates", "The method's other parameters need a larger rate."
    if grew and (period := setup.run.period) > 1:
        return (
            f"The run is unstable: its settings repeat every {period} steps, and at {where} their "
            f"changes amplify the error{cause}. {cure}"
        )
    if grew:
        return f"The run is unstable: at {where} the error grows{cause}. {cure}"
    risky = f"{where} would be unstable{cause} if held"
    return f"The risk shown is not above the initial one, though {risky}. {cure}"


def _edge(stable: Callable[[Floats], Flags], rates: Floats, count: int) -> float:
    """The first unstable float above the lowest stable one of these rates."""
    flags = stable(rates)
    falls = np.flatnonzero(flags[:-1] & ~flags[1:])
    if not falls.size:
        return math.inf if flags[-1] else 0.0
    low, high = rates[falls[0]], rates[falls[0] + 1]
    while np.nextafter(low, high) < high:
        rates = np.linspace(low, high, count)
        first = np.argmin(stable(rates))
        low, high = rates[first - 1], rates[first]
    return float(high)


def _crossing(gain: Callable[[float], float], edge: float) -> float:
    """The rate under `edge` at which a rising gain passes 1."""

    def excess(log_share: float) -> float:
        return math.log(min(max(gain(edge * math.exp(log_share)), 1e-9), 1e9))

    high, low = -1e-9, -1.0
    if excess(high) <= 0:
        return edge
    from scipy.optimize import brentq

    while excess(low) > 0:
        high, low = low, 2 * low
        if low < -300:
            return 0.0
    return edge * math.exp(brentq(excess, low, high, xtol=1e-12))
