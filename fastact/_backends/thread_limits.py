"""Lets threadpoolctl list and limit fastact's threads. Importing this module registers it."""

import threadpoolctl

from .._version import VERSION


class Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "fastact"
    filename_prefixes = ("_fastact_core",)
    check_symbols = ("fastact_get_num_threads", "fastact_set_num_threads")

    def get_num_threads(self) -> int:
        return int(self.dynlib.fastact_get_num_threads())

    def set_num_threads(self, num_threads: int) -> None:
        self.dynlib.fastact_set_num_threads(max(1, min(num_threads, 1 << 30)))

    def get_version(self) -> str:
        return VERSION


threadpoolctl.register(Controller)
