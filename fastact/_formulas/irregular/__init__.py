"""The arithmetic of the irregular loops, which are in _backends/loops/."""
