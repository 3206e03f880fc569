from spectral.calculator.stability import largest_stable_lr
from spectral.cli import counts, options
from spectral.cli.output import TextOutput, describe, model_facts
from spectral.cli.problem_options import ProblemOptions
from spectral.cli.run_options import MethodOptions
from spectral.display import Columns


def command(
    problem_options: ProblemOptions,
    *,
    method_options: MethodOptions,
    batch_size: options.BatchSize = "1",
    output: TextOutput,
) -> None:
    """The largest stable rate, with the noise counted and without."""
    problem, method = problem_options.build(), method_options.build()
    size = counts.count("--batch-size", batch_size)
    limits = {
        "largest_stable_lr": [largest_stable_lr(problem, method, batch_size=size)],
        "without_noise": [largest_stable_lr(problem.with_noise("additive"), method)],
    }
    heading = describe(problem, method, f"batches of {size:,}")
    output.show(Columns(limits), heading=heading, facts=model_facts(problem), single=True)
