"""The NumPy-facing interface: input forms, layouts, out=, errors and the bare ufuncs."""
