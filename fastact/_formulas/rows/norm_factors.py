"""Each row's norm as (x + sign) result: with no mean, unless `sign` is asked for.

The result is NaN for a row whose norm those two numbers cannot give well.
"""

from .moments import factors

FORWARD = (factors(centred=False), factors(centred=True))
