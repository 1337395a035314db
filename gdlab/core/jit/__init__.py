"""Compiling with Numba: the cache, vector instructions and random numbers."""
