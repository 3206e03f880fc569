"""Exact expressions, and the functions of time that are made of them."""
