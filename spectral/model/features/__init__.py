"""Random features: the problem of a model that sees only Wᵀx, for a Gaussian matrix W."""
