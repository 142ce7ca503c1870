"""The memory that this process may use and has used, and a cap on it."""

import ctypes
import os
import sys
from contextlib import suppress
from functools import cache

if sys.platform != "win32":  # every run asks for the machine's memory and its own peak, and psutil is slow to import
    import resource

DEFAULT_SHARE = 0.7
LEAST_ALLOWANCE = 8 << 20  # so that Python itself, a thread or an import is never what fails
MARGIN = 12 << 20  # for what is touched between two looks
MOST_BYTES_A_SECOND = 3e10
M_MMAP_THRESHOLD = -3


def cgroup_limits() -> list[int]:
    """The memory limits of this process's control group and of those above it, in either version's layout."""
    limits = []
    with suppress(OSError), open("/proc/self/cgroup") as file:
        for _, controllers, group in (line.rstrip("/\n").split(":", 2) for line in file):
            if controllers in ("", "memory"):
                name = "memory.limit_in_bytes" if controllers else "memory.max"
                parts = group.split("/")
                for depth in range(1, len(parts) + 1):
                    path = "/".join(["/sys/fs/cgroup", controllers, *parts[:depth], name])
                    with suppress(OSError, ValueError), open(path) as limit:
                        limits.append(int(limit.read()))
    return limits


@cache
def default_memory_bytes() -> int:
    """A safe share of the machine's memory, of its control group's, and of the address-space limit."""
    if sys.platform == "win32":
        import psutil

        return int(DEFAULT_SHARE * psutil.virtual_memory().total)
    limits = [os.sysconf("SC_PHYS_PAGES") * resource.getpagesize(), *cgroup_limits()]
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(address_space)
    return int(DEFAULT_SHARE * min(limits))


def peak_memory_bytes() -> int:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def forget_peak() -> None:
    """Only Linux can."""
    with suppress(OSError), open("/proc/self/clear_refs", "wb", buffering=0) as file:
        file.write(b"5")


def resident_bytes(pid: int | None = None) -> int:
    """Of this process or another; 0 if that has ended."""
    import psutil

    with suppress(psutil.Error):
        return psutil.Process(pid).memory_info().rss
    return 0


class Cap:
    """A limit on the resident memory of the whole process. It holds for as long as `enforce` is called often.

    The system can only limit memory that is reserved, which engines do well ahead of use. So on Linux each call lets
    the process reserve what is left under the cap, and a larger array raises `MemoryError` before it is touched.
    """

    def __init__(self, most_bytes: int) -> None:
        import numpy as np
        import psutil

        self.most_bytes, self.process = most_bytes, psutil.Process()
        self.safe_seconds = 0.0  # in which the process cannot touch all that is left
        if sys.platform == "linux":
            self.limits = resource.getrlimit(resource.RLIMIT_DATA)
            np.matmul(*np.ones((2, 128, 128)))  # OpenBLAS reserves its buffer on first use, and exits if it cannot
            with suppress(AttributeError):  # left alone, glibc keeps freed arrays of up to 32 MB
                ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 1 << 18)

    def enforce(self) -> bool:
        """Whether there is still room."""
        used = self.process.memory_info()
        left = self.most_bytes - used.rss
        self.safe_seconds = (left - MARGIN) / MOST_BYTES_A_SECOND
        if sys.platform == "linux":
            allowed, (before, most) = used.data + max(left - MARGIN, LEAST_ALLOWANCE), self.limits
            if before == resource.RLIM_INFINITY or allowed < before:
                resource.setrlimit(resource.RLIMIT_DATA, (allowed, most))
        return left > MARGIN

    def lift(self) -> None:
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_DATA, self.limits)


def lift_inherited_cap() -> None:
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (resource.getrlimit(resource.RLIMIT_DATA)[1],) * 2)
