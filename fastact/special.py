"""The functions of `scipy.special`, under SciPy's names, signatures and defaults.

For real input, changing the import is the whole migration.
"""

from typing import Any

from numpy.typing import ArrayLike

from ._functions import rows, sigmoids
from ._row_call import Axis

__all__ = ["expit", "log_expit", "log_softmax", "logit", "logsumexp", "softmax", "softplus"]


def softmax(x: ArrayLike, axis: Axis = None) -> Any:
    return rows.softmax(x, axis)
