"""The memory that this process may use, and has used."""

import os
import resource
import sys
from contextlib import suppress
from functools import cache

DEFAULT_SHARE = 0.7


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
    limits = [os.sysconf("SC_PHYS_PAGES") * resource.getpagesize(), *cgroup_limits()]
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(address_space)
    return int(DEFAULT_SHARE * min(limits))


def peak_memory_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def resident_bytes(pid: int | str = "self") -> int:
    """0 where the system does not say."""
    with suppress(OSError), open(f"/proc/{pid}/statm") as file:
        return int(file.read().split()[1]) * resource.getpagesize()
    return 0
