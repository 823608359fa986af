"""Calls from inside Numba-compiled code."""
