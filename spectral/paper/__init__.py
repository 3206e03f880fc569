"""The paper: its hypotheses, claims, settings and figures."""
