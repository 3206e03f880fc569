"""A model of Adam and its relatives: each square of a gradient is replaced by its expectation.

The rest of such an update is linear, so its means and covariances advance without sampling.
"""
