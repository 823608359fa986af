"""The row functions. Each has a module of its name, and `program.py` says what is in one."""
