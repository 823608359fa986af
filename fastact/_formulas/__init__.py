"""The mathematics: branch-free formulas over a few exactly rounded primitives."""
