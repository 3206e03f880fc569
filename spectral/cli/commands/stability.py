from spectral.calculator.results import Kind, kind_column
from spectral.calculator.setup import kind_of
from spectral.calculator.stability import largest_stable_lr
from spectral.cli import counts, options
from spectral.cli.method_options import MethodOptions
from spectral.cli.output import Claim, TextOutput
from spectral.cli.problem_options import ProblemOptions
from spectral.cli.run_options import EpochOptions, one_length
from spectral.display import Columns
from spectral.errors import SpectralError
from spectral.formulas.profiles import Profile


def command(
    problem_options: ProblemOptions,
    *,
    steps: options.Steps = None,
    method_options: MethodOptions,
    batch_size: options.BatchSize = "1",
    order: EpochOptions,
    output: TextOutput,
) -> None:
    """Find the largest constant rate at which the risk stays bounded.

    Give --steps (2^20) only for a method whose parameters change during the run.
    """
    problem, method = problem_options.build(), method_options.build()
    length = one_length(steps)
    if length is not None and not any(
        callable(x) or isinstance(x, Profile) for x in method.parameters.values()
    ):
        raise SpectralError("--steps goes with a method that varies with t. Leave it out here.")
    size = counts.count("--batch-size", batch_size)
    limits = {
        "largest_stable_lr": [
            largest_stable_lr(problem, method, batch_size=size, steps=length, **order.epochs())
        ],
        "without_noise": [largest_stable_lr(problem.with_noise("additive"), method, steps=length)],
    }
    kind: Kind = "model" if order.shuffle else kind_of(problem)
    claim = Claim.of(problem, kind)
    heading = claim.heading(method, f"batches of {size:,}")
    output.show(
        Columns(limits | kind_column(kind)),
        heading=heading,
        facts=claim.facts,
        single=True,
    )
