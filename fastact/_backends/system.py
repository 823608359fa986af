"""What has to be asked differently of Linux, macOS and Windows. csrc/system.h is C's half."""

import contextlib
import ctypes
import math
import os
import sys


def _read(path: str) -> str:
    with contextlib.suppress(OSError), open(path) as file:
        return file.read()
    return ""


def _cgroup_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> float:
    """The CPUs that Linux's control groups allow. A parent's quota binds its children."""
    quota = math.inf
    for line in _read(membership).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        parts = path.rstrip("/").split("/")
        for depth in range(1, len(parts) + 1):
            # Version 1 may mount "cpuacct,cpu" as "cpu,cpuacct". Either has a link named "cpu".
            folder = "/".join([root, "cpu" if controllers else "", *parts[:depth]])
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            words = " ".join(_read(f"{folder}/{file}") for file in files).split()
            if len(words) == 2 and words[0].isdecimal():  # Otherwise "max" or -1.
                quota = min(quota, math.ceil(int(words[0]) / int(words[1])))
    return quota


def usable_cpus() -> int:
    """The CPUs that this process's affinity and quota allow."""
    if sys.platform == "win32":
        this_process, own, every = ctypes.c_void_p(-1), ctypes.c_size_t(), ctypes.c_size_t()
        ctypes.WinDLL("kernel32").GetProcessAffinityMask(
            this_process, ctypes.byref(own), ctypes.byref(every)
        )
        if own.value != every.value:  # Otherwise there is no limit, and a mask holds only 64.
            return own.value.bit_count()
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(min(cpus, _cgroup_quota()))


def cpu_name() -> str:
    if sys.platform == "win32":
        import winreg

        path = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
        with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
            return str(winreg.QueryValueEx(key, "ProcessorNameString")[0]).strip()
    for line in _read("/proc/cpuinfo").splitlines():
        if line.startswith(("model name", "CPU part")):
            return line.partition(":")[2].strip()
    import platform

    return platform.processor() or platform.machine()


def user_caches() -> str:
    """The folder of the user's caches. It starts with "~" if there is no home."""
    folder = os.environ.get("XDG_CACHE_HOME", "")
    if os.path.isabs(folder):  # The XDG specification says to ignore a relative one.
        return folder
    if sys.platform == "win32":
        return os.environ.get("LOCALAPPDATA") or os.path.expanduser(r"~\AppData\Local")
    return os.path.expanduser("~/Library/Caches" if sys.platform == "darwin" else "~/.cache")
