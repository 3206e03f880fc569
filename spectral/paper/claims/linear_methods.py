"""The least risk of a linear method. The proof derives the formula that `bounds` must return."""

from sympy import Eq

from spectral.paper import bounds
from spectral.paper.claims import setting, ties
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.facts import definition, hypothesis, sequences, total
from spectral.paper.claims.notation import BOX, MINIMAX, NOISE, RISK, SIGNAL, T, either, t
from spectral.paper.claims.results import Verdict
from spectral.theory.exact import Expr

LINEAR = hypothesis(
    "The method knows the optimum only through its T gradients, and is linear in them. It treats "
    "each mode on its own, and stays at its start while they are 0, so it has no weight decay."
)


def shrunk_risk(signal: Expr, share: Expr) -> Expr:
    """Of this share of the mean of T observations of a mode."""
    return (signal * (1 - share) ** 2 + NOISE * share**2 / T) / 2


def least_risk(signal: Expr) -> Expr:
    return either(NOISE > 0, signal * NOISE / (2 * (T * signal + NOISE)), 0)


@claim(
    "best-linear",
    Verdict.PROVED,
    "No linear method that knows only the gradients has a risk below `bounds.best_linear`.",
    setting.ADDITIVE,
    LINEAR,
)
def best_linear(proof: Evidence) -> Finding:
    weight, share, squares = sequences("c C Q")
    sums = definition(
        "C(t) and Q(t) sum the first t weights c and their squares.",
        *(Eq(share(0), 0), Eq(share(t + 1), share(t) + weight(t))),
        *(Eq(squares(0), 0), Eq(squares(t + 1), squares(t) + weight(t) ** 2)),
    )
    own = (SIGNAL * (1 - share(T)) ** 2 + NOISE * squares(T)) / 2
    parts = proof.trust(
        "Such a method moves a mode by Σ_t c(t)·(w + noise/λ), and uncorrelated variances add.",
        Eq(RISK, total(own)),
        by=[LINEAR, setting.ADDITIVE],
    )
    even = proof.induction(
        "Equal weights have the least variance.",
        t,
        [share(t) ** 2 <= t * squares(t), squares(t) >= 0],
        base=[sums],
        step=[sums],
    )
    shrunk = proof.show(
        "So the method is no better than a shrunk mean.",
        own >= shrunk_risk(SIGNAL, share(T)),
        even.at({t: T}),
    )
    best = proof.show("And no factor is better than the best.", shrunk.bound >= least_risk(SIGNAL))
    each = proof.summed("Sum over the modes.", own >= best.bound, shrunk, best)
    least = proof.show("That is the risk.", RISK >= total(best.bound), parts, each)
    proof.states("For such a method, {}.", least)
    ties.holds(proof, least)
    ties.returns_least(proof, bounds.best_linear, least.bound)
    return proof.proved("No method beats each mode's mean, shrunk by the best factor.")


@claim("minimax-upper", Verdict.PROVED, "The minimax risk is at most `bounds.best_linear`.")
def minimax_upper(proof: Evidence) -> Finding:
    share = proof.let("c", either(NOISE > 0, T * BOX / (T * BOX + NOISE), 1))
    method = proof.trust(
        "One algorithm returns a share c of each mode's mean observation. Its risk is largest at "
        "the corner of the box, with the most noise.",
        MINIMAX <= total(shrunk_risk(BOX, share())),
    )
    each = proof.summed(
        "With this share it has the least risk.",
        Eq(shrunk_risk(BOX, share()), least_risk(BOX)),
        share,
    )
    most = proof.show(
        "The best algorithm does no worse.", MINIMAX <= total(least_risk(BOX)), method, each
    )
    proof.states("{}.", most)
    ties.holds(proof, most)
    return proof.proved("The best linear method attains its bound, at the corner of the box.")
