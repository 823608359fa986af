"""What a new process pays before its first result."""

_READY = "import numpy as np, fastact; x = np.ones(1000)"


class Startup:
    rounds, repeat, warmup_time = 2, 5, 0

    def timeraw_import(self) -> tuple[str, str]:
        return "import fastact", "import numpy"

    def timeraw_first_sigmoid(self) -> tuple[str, str]:
        return "fastact.sigmoid(x)", _READY

    def timeraw_first_softmax(self) -> tuple[str, str]:
        return "fastact.softmax(x)", _READY

    def timeraw_first_numba_call(self) -> tuple[str, str]:
        return "with fastact.use_backend('numba'): fastact.sigmoid(x)", _READY
