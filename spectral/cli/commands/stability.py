from spectral.calculator.stability import largest_stable_lr
from spectral.cli import counts, options
from spectral.cli.method_options import MethodOptions
from spectral.cli.output import TextOutput, describe, model_facts
from spectral.cli.problem_options import ProblemOptions
from spectral.cli.run_options import one_length
from spectral.display import Columns
from spectral.errors import SpectralError


def command(
    problem_options: ProblemOptions,
    *,
    steps: options.Steps = None,
    method_options: MethodOptions,
    batch_size: options.BatchSize = "1",
    output: TextOutput,
) -> None:
    """The largest stable rate, with the noise counted and without.

    Where a parameter varies with t, the rate is stable at each of its values over --steps (2^20).
    """
    problem, method = problem_options.build(), method_options.build()
    length = one_length(steps)
    if length is not None and not any(map(callable, method.parameters.values())):
        raise SpectralError("--steps goes with a method that varies with t. Leave it out here.")
    size = counts.count("--batch-size", batch_size)
    limits = {
        "largest_stable_lr": [largest_stable_lr(problem, method, batch_size=size, steps=length)],
        "without_noise": [largest_stable_lr(problem.with_noise("additive"), method, steps=length)],
    }
    heading = describe(problem, method, f"batches of {size:,}")
    output.show(Columns(limits), heading=heading, facts=model_facts(problem), single=True)
