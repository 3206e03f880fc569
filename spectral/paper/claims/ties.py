"""Steps that tie a certified statement to the function that users call.

A proof runs a bound's formula for one mode. The public function also reads the problem, splits the
modes and sums them. Here it must return what the statement gives, summed mode by mode.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import sympy

from spectral import schedules
from spectral.errors import SpectralError
from spectral.model.problem import Problem
from spectral.paper import bounds, hypotheses
from spectral.paper.claims.checking import Evidence
from spectral.paper.claims.notation import LAMBDA, LARGEST_X, RUN, SIGMA, TARGET, X
from spectral.theory.exact import Expr

BOX = sympy.Symbol("w̄", positive=True)

# (T, q)
SHORT_RUNS = ((2, 1.0), (17, 1.0), (5000, 1.0))
LONG_RUNS = ((50_000, 1.0), (10**6, 0.3), (2**40, 0.001))

_LR, _NOISE, _BATCH, _ROUNDING = 0.3, 0.7, 3, 1e-11

Values = dict[Expr, float]


def theorem1(proof: Evidence, terms: Sequence[Expr], runs: Sequence[tuple[int, float]]) -> None:
    """`terms` are the bias of the head and of the tail, and then their variances."""
    pairs = [pair for run in runs for pair in _upper_pairs(terms, *run)]
    _agree(proof, "theorem1", pairs)
    proof.measure(
        "It refuses runs just past the limits on T, η0·λ_1 and β.",
        all(_is_refused(*run) for run in _runs_outside()),
    )


def lower_bound(proof: Evidence, function: Callable[..., float], total: Expr) -> None:
    """`total` is a sum over all modes, and `function` takes a problem and T."""
    pairs = []
    for steps in 1, 1000, 2**40:
        level = _NOISE / (_BATCH * steps)
        signals = [level * share for share in (1e-3, 0.99, 1.01, 50)]
        for shares in *([signal] for signal in signals), signals:
            eigenvalues = [2 / (index + 1) ** 2 for index in range(len(shares))]
            targets = [math.sqrt(s / lam) for s, lam in zip(shares, eigenvalues, strict=True)]
            problem = Problem(eigenvalues, targets, noise_variance=_NOISE)
            stated = _sum(total, _modes(problem, {RUN.steps: steps}))
            pairs.append((function(problem, steps, batch_size=_BATCH), stated))
    _agree(proof, function.__name__, pairs)


def _upper_pairs(terms: Sequence[Expr], steps: int, q: float) -> Iterator[tuple[float, float]]:
    log2, ln = math.log2(steps), math.log(steps)
    values = (steps, log2, ln, hypotheses.log_factor_of(log2, ln), q, steps / log2)
    run = dict(zip(RUN, values, strict=True))
    edge = float(bounds.head_edge(RUN).xreplace(run))
    sizes = [0.9, 1.01 * edge, 0.99 * edge, edge / 50]
    for chosen in *([x] for x in sizes), sizes:
        targets = [1.5 + index for index in range(len(chosen))]
        problem = Problem([x / _LR for x in chosen], targets, noise_variance=_NOISE)
        modes = _modes(problem, run | {LARGEST_X: max(chosen)})
        head, tail = ([m for m in modes if (m[X] >= edge) == side] for side in (True, False))
        bias = _sum(terms[0], head) + _sum(terms[1], tail)
        variance = _sum(terms[2], head) + _sum(terms[3], tail)
        schedule, method = schedules.step_decay(_LR, steps), hypotheses.heavy_ball_at(q)
        bound = bounds.theorem1(problem, schedule, method, batch_size=_BATCH)
        yield from ((bound.bias, bias), (bound.variance, variance), (bound.total, bias + variance))
        yield bound.effective_dimension, len(head)


def _modes(problem: Problem, run: Values) -> list[Values]:
    shared = run | {SIGMA: math.sqrt(_NOISE / _BATCH)}
    modes = zip(problem.eigenvalues.tolist(), problem.target.tolist(), strict=True)
    return [shared | {LAMBDA: lam, X: _LR * lam, TARGET: w, BOX: w} for lam, w in modes]


def _sum(total: Expr, modes: Sequence[Values]) -> float:
    (term,) = total.args
    return math.fsum(float(term.xreplace(mode)) for mode in modes)


def _agree(proof: Evidence, name: str, pairs: Sequence[tuple[float, float]]) -> None:
    proof.measure(
        f"`bounds.{name}` returns this statement's value, to {_ROUNDING}, in {len(pairs)} "
        "comparisons on modes from both sides of each boundary, alone and together.",
        all(math.isclose(called, stated, rel_tol=_ROUNDING) for called, stated in pairs),
    )


def _runs_outside() -> list[tuple[float, int, float]]:
    """(η0·λ_1, T, q)."""
    steps, short = 2**20, (hypotheses.least_steps() or 0) - 1
    least_q = hypotheses.log_factor(steps) / steps
    return [
        (1, 1, 1),
        (1.001, steps, 1),
        (1, short, 0.9999),
        (1, 16, 0.1),
        (1, steps, 0.999 * least_q),
    ]


def _is_refused(x: float, steps: int, q: float) -> bool:
    problem = Problem([1.0], [1.0], noise_variance=_NOISE)
    run = problem, schedules.step_decay(x, steps), hypotheses.heavy_ball_at(q)
    try:
        bounds.theorem1(*run)
    except SpectralError:
        return True
    return False
