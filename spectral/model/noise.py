"""The models of gradient noise, and what each is exact for."""

NOISE_MODELS = {
    "additive": "noise of covariance σ²H (Assumption 3.1, with equality)",
    "gaussian": "Gaussian features with independent label noise σ²",
    "rademacher": "features ±√λ with independent label noise σ²",
    "empirical": "the data's own rows, drawn with replacement",
}
OWN_COVARIANCE = ", but with the noise eigenvalues in place of λ in σ²·λ"

EMPIRICAL_DEFAULT_SIZE = 10**7
"""Data defaults to the empirical model while rows × rank², the cost of a step, is under this."""
SHUFFLED_DEFAULT_SIZE = 10**9
"""The same in shuffled epochs, where the other models are worth less."""

OWN_SHARES = {"gaussian": 1.0, "rademacher": -1.0}
"""What a mode's own second moment adds to its noise, beside its part in the sum."""
