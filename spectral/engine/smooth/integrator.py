"""The adaptive integrator: blocks that check themselves, and single steps wherever none passes."""

import numpy as np

from spectral.engine.batch import Batch
from spectral.engine.choice import Leg, check_work
from spectral.engine.coupled import Coupled
from spectral.engine.smooth.contour import ContourStepper
from spectral.engine.smooth.controller import Controller
from spectral.engine.smooth.coupled_error import CoupledError
from spectral.engine.smooth.decay_rates import DecayRates
from spectral.engine.smooth.local_error import LocalError
from spectral.engine.smooth.oscillating import OscillatingStepper
from spectral.engine.smooth.stepper import Block, Stepper
from spectral.engine.smooth.uncoupled_error import UncoupledError
from spectral.work import Work

_ADVICE = "They oscillate too long for blocks: use less momentum, or fewer steps or modes."


@np.errstate(all="ignore")
def integrate(batch: Batch, leg: Leg) -> None:
    segment, now, stop, _ = leg
    stepper, rates = Stepper(batch, segment), DecayRates(batch, leg)
    coupled = isinstance(batch, Coupled) and CoupledError(batch, leg, rates)
    error = coupled or UncoupledError(batch, leg, rates)
    controller = Controller(rates.margin(), error.leaps(), rates.buffer_steps(), error.first_steps)
    oscillating = OscillatingStepper(batch, leg, rates) if batch.choice.has_phase_function else None
    held = batch.choice.has_contour(segment)
    contour = ContourStepper(coupled.batch, leg, rates) if coupled and held else None

    def taken(block: Block, local: LocalError) -> int:
        if block.reports:
            batch.record(block.reports, *error.reported(block, local))
        stepper.advance(block)
        error.add_block(block, local)
        return block.stop

    while now < stop and (followed := error.followed(now)).any():
        shortest = batch.choice.shortest_block
        if contour and (whole := contour.solve(now, shortest)):
            passed = whole.local.ratios(error.allowed(whole.local), followed).worst <= 1
            now = taken(*whole) if passed else now
            batch.note(Work(blocks=int(passed), rejected=int(not passed)), now)
            continue

        if oscillating and oscillating.resume <= now and not controller.leaps:
            least = max(2 * controller.latest, shortest)
            if (end := oscillating.advance(now, least, error.hand_over)) > now:
                error.add_steps(now, end)
                now = end
                continue

        steps, in_one_block = controller.propose(stop - now, shortest)
        end, tried = now + steps, batch.work.blocks + batch.work.rejected
        foreseen = (
            0 if in_one_block else max(steps, min(controller.wait * (not oscillating), stop - now))
        )
        check_work(
            batch.run, batch.shape[1], batch.work.steps + tried * shortest + foreseen, _ADVICE
        )

        if not in_one_block:
            error.hand_over()
            batch.take_steps(segment, now, end)
            error.add_steps(now, end)
            now = end
            continue

        damping = rates.oscillation_damping(now, end)
        block = stepper.solve(now, end, error.integrating_factor(now, end, damping))
        local = block and LocalError.of(block, batch.run, damping)
        ratios = local and local.ratios(error.allowed(local), followed)
        if controller.accepts(steps, stop - now, ratios):
            assert block and local  # noqa: PT018
            now = taken(block, local)
        batch.note(Work(blocks=int(now == end), rejected=int(now < end)), now)

    error.hand_over()
    if now < stop:
        batch.give_up(now)
