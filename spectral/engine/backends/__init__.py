"""What runs the algebra: NumPy, or kernels that numba compiles from the same functions."""
