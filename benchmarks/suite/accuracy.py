"""The largest error on a fixed sample, so that speed bought with accuracy shows."""

import fastact
from fastact._bench.peers.problem import ELEMENTWISE, FLOATS, ROW_FUNCTIONS, ordinary_problem
from fastact._bench.reference import ulp_error


class Error:
    param_names = ("function", "dtype")
    params = (
        [*ELEMENTWISE, *(f"{name}_backward" for name in ELEMENTWISE), *ROW_FUNCTIONS],
        list(FLOATS),
    )
    unit = "ULP"

    def track_ulp(self, function: str, dtype: str) -> float:
        problem = ordinary_problem(function, 8192, dtype)
        result = problem.call()()
        if function == "prelu_backward":  # The reference gives the weight's gradient unsummed.
            result = fastact.ufuncs.prelu_backward(*problem.operands)
        return float(ulp_error(function, result, *problem.operands).max())
