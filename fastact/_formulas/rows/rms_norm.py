"""x / sqrt(mean(x^2) + eps) weight."""

from .moments import programs

FORWARD, BACKWARD = programs(centred=False)
