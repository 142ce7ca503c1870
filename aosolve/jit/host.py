"""The processor, as far as it can be known without loading LLVM."""

import os
import sys
from contextlib import suppress
from functools import cache


@cache
def processor() -> tuple[str, ...]:
    """Words that differ wherever the instruction set does. Under Linux they are its features, such as avx512f."""
    with suppress(OSError), open("/proc/cpuinfo") as file:
        for line in file:
            if line.startswith(("flags", "Features")):
                return tuple(line.split())
    return os.uname().nodename, os.uname().machine


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def target() -> str:
    return repr((os.uname().sysname, processor(), os.environ.get("NUMBA_BOUNDSCHECK")))
