"""The parts of tools/sweep.py: which inputs, how they are checked, and the report."""
