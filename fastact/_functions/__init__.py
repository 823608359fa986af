"""The public functions, by family: signatures, docstrings, and one call into the backends."""
