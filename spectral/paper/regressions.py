"""Ridge regression on sampled Gaussian features, which checks its asymptotic equivalent."""

import numpy as np

from spectral.model.problem import Problem


def sampled_ridge(problem: Problem, samples: int, penalty: float, runs: int) -> tuple[float, float]:
    """The mean excess risk and its standard error. The labels' noise is averaged out exactly."""
    random, eigenvalues, target = np.random.default_rng(0), problem.eigenvalues, problem.target
    risks = []
    for _ in range(runs):
        features = random.standard_normal((samples, len(target))) * np.sqrt(eigenvalues)
        _, values, directions = np.linalg.svd(features, full_matrices=False)
        gains = values / (values**2 + samples * penalty)
        missed = target - directions.T @ (gains * values * (directions @ target))
        spread = gains**2 @ directions**2
        risks.append(eigenvalues @ (missed**2 + problem.noise_variance * spread) / 2)
    return float(np.mean(risks)), float(np.std(risks, ddof=1) / np.sqrt(runs))
