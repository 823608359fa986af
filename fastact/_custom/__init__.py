"""Users' activations: the tape, its derivatives, and pickling."""
