"""Every claim by its id, and the call that checks them."""

import difflib
from collections.abc import Iterable

from spectral import progress
from spectral.errors import SpectralError
from spectral.paper.claims import (
    boxes,
    by_mode,
    decomposition,
    engine,
    figures,
    linear_methods,
    lower_bound,
    many_stages,
    offline,
    one_stage,
    past_momentum,
    power_laws,
    sharp,
    sharp_lower,
    slips,
    two_points,
    upper_bound,
)
from spectral.paper.claims.checking import Claim, Memo
from spectral.paper.claims.results import Results

_IN_ORDER = (
    slips.last_step_size,
    upper_bound.theorem_1,
    upper_bound.theorem_1_sgd,
    slips.theorem_1_small_t,
    lower_bound.theorem_2,
    linear_methods.best_linear,
    linear_methods.minimax_upper,
    power_laws.equation_4_3,
    power_laws.theorem_3,
    power_laws.theorem_3_small_t,
    past_momentum.lower_rate,
    past_momentum.upper_rate,
    offline.ridge_saturation,
    offline.minimum_norm,
    boxes.equation_4_6,
    boxes.equation_4_7,
    boxes.theorem_4,
    upper_bound.lemma_5_1,
    upper_bound.lemma_5_2,
    decomposition.lemma_5_3,
    by_mode.lemma_5_4,
    decomposition.lemma_5_5,
    by_mode.lemma_5_6,
    lower_bound.lemma_5_7,
    lower_bound.lemma_5_8,
    two_points.lemma_5_9,
    two_points.lemma_5_10,
    figures.figure_a,
    figures.figure_b,
    figures.figure_c,
    figures.figure_d,
    figures.figure_e,
    figures.figure_f,
    lower_bound.lemma_a1,
    two_points.equation_a9,
    two_points.equation_a10,
    one_stage.lemma_b1,
    one_stage.lemma_b2,
    one_stage.lemma_b3,
    many_stages.lemma_b4,
    one_stage.lemma_b5,
    many_stages.lemma_b6,
    one_stage.equation_b4,
    slips.equation_b6,
    slips.sign_of_b,
    many_stages.lemma_b7,
    sharp.sharp_sgd,
    sharp.sharp_momentum,
    sharp_lower.sharp_lower,
    engine.engine,
)

CLAIMS = {claim.id: claim for claim in _IN_ORDER}


def verify(ids: str | Iterable[str] | None = None) -> Results:
    """Check statements of the paper. `spectral.verify` loads this and calls it.

    Args:
        ids: As for `spectral.verify`.

    Returns:
        The `Results`.

    >>> result = verify("lemma-B.1")[0]
    >>> print(result.id, result.verdict)
    lemma-B.1 proved
    """
    if ids is not None and not isinstance(ids, Iterable):
        raise SpectralError(f"ids must be an id or a list of ids, not {ids!r:.40}.")
    wanted = [ids] if isinstance(ids, str) else list(CLAIMS if ids is None else ids)
    if not wanted:
        raise SpectralError("ids is empty. Leave it out to check every claim.")
    claims = list(dict.fromkeys(_find(id) for id in wanted))
    memory: Memo = {}
    results = []
    for claim in progress.track(claims, "Checking claims"):
        with progress.listening(None):
            results.append(claim.result(memory))
    return Results(results)


def _find(id: object) -> Claim:
    known = {name.lower(): claim for name, claim in CLAIMS.items()}
    typed = str(id).lower()[:100]
    if isinstance(id, str) and typed in known:
        return known[typed]
    containing = [name for name in known if typed and typed in name]
    similar = difflib.get_close_matches(typed, known, n=3, cutoff=0)
    nearest = list(dict.fromkeys(containing + similar))[: max(3, len(containing))]
    raise SpectralError(
        f"There is no claim {id!r:.60}. The nearest ids are "
        f"{', '.join(known[name].id for name in nearest)}. Give no id to check them all."
    )
