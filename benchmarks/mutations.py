"""How many edits that make a stated result false does `spectral verify` notice?

    python benchmarks/mutations.py [COUNT] [SEED]

An edit swaps an operator, changes a constant, drops a term or a check, or removes a hypothesis. It
counts if exact risks contradict a public bound, or a statement about a risk as it would be printed
with no step checked. Those risks are not the ones that `verify` uses. Then the claims that the edit
can reach are verified, until a verdict turns. Each edit runs in a fork of one warm process.
"""

import gc
import importlib
import math
import multiprocessing
import os
import random
import sys
import warnings
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from edits import edits_of, functions, imports_of

from spectral import HeavyBall, Problem, SpectralError, schedules

PAPER, CLAIMS = "spectral.paper", "spectral.paper.claims"
PROOFS = "setting sums sharp sharp_lower by_mode upper_bound lower_bound "
PROOFS += "linear_methods power_sums power_laws past_momentum boxes"
EDITED = [
    *(f"{PAPER}.{name}" for name in ("bounds", "sharp", "hypotheses")),
    "spectral.analysis.information",
    *(f"{CLAIMS}.{name}" for name in PROOFS.split()),
]
PUBLIC = {"theorem1": "bounds", "theorem2": "bounds", "best_linear": "bounds", "sharp": "sharp"}
QUICKEST = ("sharp-sgd", "sharp-momentum", "theorem-2", "best-linear", "theorem-1-sgd")
SLACK = 1 + 1e-6


def module(name):
    """As it is now, which an edit may have changed."""
    return importlib.import_module(f"{CLAIMS}.{name}")


@contextmanager
def calls():
    """Gathers the functions that run, as (module, qualified name)."""
    codes, seen = set(), set()
    sys.settrace(lambda frame, *_: codes.add(frame.f_code))
    yield seen
    sys.settrace(None)
    names = {sys.modules[name].__file__: name for name in EDITED if name in sys.modules}
    seen |= {(names[x.co_filename], x.co_qualname) for x in codes if x.co_filename in names}


@contextmanager
def _bounds_read():
    """Gathers the texts of the steps whose right sides go into later formulas."""
    texts, fact = set(), module("facts").Fact
    read = fact.bound.fget
    with patch.object(fact, "bound", property(lambda x: texts.add(x.text) or read(x))):
        yield texts


@dataclass(frozen=True)
class Removal:
    claim: str
    index: int
    text: str

    def __str__(self):
        return f"{self.claim}: no “{self.text[:80]}”"


class Bench:
    """The unedited package, verified once, with what each claim and public bound runs."""

    def __init__(self, seed):
        importlib.import_module("spectral.theory.smt")  # sympy is slow to trace
        with calls() as self.at_import:
            self.claims = module("catalogue").CLAIMS
        module("obligations").SECONDS = 3
        self.symbols = module("notation")
        self.memory, self.reach = {}, {}
        proofs = [claim for claim in self.claims.values() if claim.expected == "proved"]
        with _bounds_read() as self.printed:
            assert all(claim.result(self.memory).as_expected for claim in proofs)
        self.outcomes = [(run, known) for run in _runs(seed) if (known := _outcome(run))]
        self.judged = [x.id for x in proofs if any(map(self._has_value, self.memory[x].facts))]
        self.printed |= {fact.text for x in proofs for fact in self.memory[x].facts}
        self.statements = {x.id: _statement(x, self.memory[x].facts) for x in proofs}

        for claim in (self.claims[id] for id in self.judged):
            with calls() as self.reach[claim.id]:
                claim.result({x: known for x, known in self.memory.items() if x != claim})
            assert not self._is_false(claim, self.memory[claim].facts), claim.id
        for name in PUBLIC:
            with calls() as self.reach[name]:
                assert not self._bound_is_false(name), name
        functions()  # so that the forks find these caches filled
        for name in [x for x in sys.modules if x.startswith(f"{PAPER}.")]:
            imports_of(name)
        gc.freeze()

    def edits(self):
        removals = [
            Removal(id, index, hypothesis.text)
            for id in self.judged
            for index, hypothesis in enumerate(self.claims[id].hypotheses)
        ]
        run = self.at_import.union(*self.reach.values())
        changes = (edit for name in EDITED for edit in edits_of(name, self.printed))
        return removals + [x for x in changes if not x.function or (x.module, x.function) in run]

    def outcome(self, edit):
        """None unless it makes a result false. Else that result, and what noticed, if anything."""
        try:
            claims, bounds = self._apply(edit)
            # A public bound is its statement's formula, so it is enough to judge one of them.
            false = (
                next(filter(self._bound_is_false, bounds), None)
                if bounds
                else self._false_claim(claims())
            )
        except Exception:  # such a package prints no result
            return None
        if not false:
            return None
        try:
            for claim in sorted(claims(), key=lambda x: (x.id != false, x.id not in QUICKEST)):
                if not (result := claim.result(self.memory)).as_expected:
                    return false, _kind_of(result.summary)
        except Exception as error:
            return false, f"a crash ({type(error).__name__})"
        return false, None

    def _apply(self, edit):
        """Returns a function that loads the claims that it can reach, and the public bounds."""
        if isinstance(edit, Removal):
            claim = self.claims[edit.claim]
            left = claim.hypotheses[: edit.index] + claim.hypotheses[edit.index + 1 :]
            return lambda: [replace(claim, hypotheses=left)], []
        if edit.function and (edit.module, edit.function) not in self.at_import:
            edit.swap_in()
            reached = [x for x, run in self.reach.items() if (edit.module, edit.function) in run]
            claims = [self.claims[id] for id in reached if id in self.claims]
            for claim in claims:
                del self.memory[claim]
            return lambda: claims, [name for name in reached if name in PUBLIC]
        stale = edit.import_afresh()

        def reloaded():
            claims = (module("catalogue").CLAIMS[id] for id in self.judged)
            return [claim for claim in claims if claim.check.__module__ in stale]

        bounds = [name for name, home in PUBLIC.items() if f"{PAPER}.{home}" in stale]
        return reloaded, bounds

    def _false_claim(self, claims):
        memory = dict(self.memory)
        with _unchecked():
            for claim in claims:
                with suppress(Exception):
                    facts, old = claim.result(memory).facts, self.statements[claim.id]
                    if _statement(claim, facts) != old and self._is_false(claim, facts):
                        return claim.id
        return None

    def _has_value(self, fact):
        return any(module("values").has_value(fact.whole, known) for _, known in self.outcomes)

    def _is_false(self, claim, facts):
        values, texts = module("values"), {x.text for x in claim.hypotheses}
        return any(
            values.has_value(fact.whole, known)
            and not values.is_true(fact, known)
            and not np.isnan(values.value_of(fact.bound, known)).any()  # as 0·∞ after an overflow
            for run, known in self.outcomes
            if not texts & {x.text for x in run.breaks} and run.meets(claim.hypotheses)
            for fact in facts
        )

    def _bound_is_false(self, name):
        bound = getattr(importlib.import_module(f"{PAPER}.{PUBLIC[name]}"), name)
        for run, known in self.outcomes:
            bias, variance = known[self.symbols.BIAS], known[self.symbols.VARIANCE]
            with suppress(SpectralError):
                if name in ("theorem2", "best_linear"):
                    least = bound(run.problem, run.schedule.steps, batch_size=run.batch_size)
                    pairs = [(least, known[self.symbols.MINIMAX])]
                else:
                    found = bound(run.problem, run.schedule, run.method, batch_size=run.batch_size)
                    times = 2 if name == "theorem1" else 1
                    pairs = [
                        (times * bias, found.bias),
                        (times * variance, found.variance),
                        (bias + variance, found.total),
                        (getattr(found, "variance_lower", 0), variance),
                    ]
                if not all(low <= high * SLACK + 1e-200 for low, high in pairs):
                    return True
        return False


@contextmanager
def _unchecked():
    """Every step passes, and a claim ends as soon as it has made its statement."""

    class Stated(BaseException):
        pass

    def states(_proof, _template, *facts):
        raise Stated(facts)

    def run(claim, memory, _changes):
        try:
            claim.check(module("checking").Evidence(memory, claim.hypotheses))
        except Stated as end:
            proved = module("results").Verdict.PROVED
            return SimpleNamespace(
                verdict=proved, facts=end.args[0], trusted=(), inherited=(), definitions=()
            )

    def passes(proof, text, goal, *_):
        return proof._derived(text, module("facts").listed(goal), (), ())

    evidence = module("checking").Evidence
    with (
        patch.multiple(evidence, states=states, by_minors=passes, by_logarithms=passes),
        patch.multiple(evidence, _check=lambda *_: [], label=lambda *_: ""),
        patch.multiple(module("ties"), holds=lambda *_: None, returns=lambda *_, **__: None),
        patch.object(module("checking").Claim, "_run", run),
    ):
        yield


def _statement(claim, facts):
    """In a form that is the same after the package is imported afresh."""
    return [str((x.text, x.conditions, x.formulas)) for x in (*claim.hypotheses, *facts)]


def _kind_of(summary):
    kinds = {
        "does not list": "a missing hypothesis",
        "`bounds.": "the tie to a public bound",
        " fails for ": "an exact risk",
        "relies on": "a lemma",
        "does not follow": "a step",
    }
    return next((kind for words, kind in kinds.items() if words in summary), "another check")


def _runs(seed):
    draw, case = random.Random(seed), module("cases").Case

    def between(low, high):
        return math.exp(draw.uniform(math.log(low), math.log(high)))

    runs = module("cases").cases(seed + 1, each=5)
    for _ in range(100):
        steps, rate = round(between(1, draw.choice([1e3, 1e18]))), between(1e-4, 1e4)
        gap = draw.choice([1, between(1 / steps, 1)])
        x = draw.choice([between(0.1, 4), between(1e-3, 1e3) * gap / steps, between(steps**-2, 1)])
        problem = Problem([x / rate], [between(1e-4, 1e4)], noise_variance=between(1e-8, 1e8))
        schedule = schedules.step_decay(rate, steps)
        runs.append(case(problem, schedule, HeavyBall(gap=gap), draw.choice([1, 1, 64])))
    return runs


def _outcome(run):
    """The exact values, with B and V where there is one mode. None if the run overflows."""
    with suppress(SpectralError):
        known, symbols = dict(run.outcome), module("notation")
        if run.problem.dim == 1 and known[symbols.NOISE]:
            known[symbols.LEFT] = 2 * known[symbols.BIAS] / known[symbols.SIGNAL]
            known[symbols.SPREAD] = 2 * known[symbols.VARIANCE] / known[symbols.NOISE]
        return known if math.isfinite(known[symbols.RISK]) else None


def _in_a_fork(function, argument, seconds=60):
    """Raises `TimeoutError` if it does not end."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(function(argument)))
    child.start()
    try:
        if not receiver.poll(seconds):
            raise TimeoutError
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def main(count=200, seed=0):
    warnings.simplefilter("ignore")
    bench, noticed, tried = Bench(seed), Counter(), 0
    edits = bench.edits()
    random.Random(seed).shuffle(edits)
    for edit in edits:
        tried += 1
        try:
            outcome = _in_a_fork(bench.outcome, edit)
        except TimeoutError:
            print(f"{edit}\n    does not end, so it is not counted", flush=True)
            continue
        if outcome:
            false, kind = outcome
            noticed[kind] += 1
            print(f"{edit}\n    makes {false} false: {kind or 'SURVIVES'}", flush=True)
        if noticed.total() == count:
            break
    print(f"\nOf {tried} edits out of {len(edits)}, {noticed.total()} made a result false.")
    for kind, times in noticed.most_common():
        print(f"{times:4} {f'noticed by {kind}' if kind else 'survived'}")
    print(f"{sum(os.times()[:4]):.0f} s of CPU")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
