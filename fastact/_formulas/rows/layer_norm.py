"""(x - mean) / sqrt(variance + eps) weight + bias."""

from .moments import programs

FORWARD, BACKWARD = programs(centred=True)
