"""What is built on the calculator: rates, tuning, sweeps and sampled runs."""
