"""The exact risk of a run."""
