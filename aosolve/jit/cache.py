"""The compiled kernels in the user's cache folder: find them, have them built once, and load them.

Where the system has a C compiler to link with, they are one shared library. Elsewhere llvmlite links them in memory,
which adds some 30 ms to every run.
"""

import ctypes
import marshal
import os
import stat
import sys
from _thread import RLock
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cache
from importlib.util import source_hash

from aosolve.errors import AosolveError
from aosolve.jit import Kernel, host
from aosolve.jit.clock import CLOCK

PACKAGE = os.path.dirname(os.path.dirname(__file__))

Objects = dict[str, bytes]  # an object file for each module with kernels
Finder = Callable[[Kernel], int]

loading = RLock()


def address(kernel: Kernel) -> int:
    with loading:
        return finder()(kernel)


def folder() -> str:
    """The one that is asked for; else the user's cache; else, for a user with no home, a private temporary one."""
    if asked := os.environ.get("AOSOLVE_CACHE"):
        return os.path.abspath(asked)
    usual = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "aosolve")
    spare = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"aosolve-{os.getuid()}")
    for path in (usual, spare):
        with suppress(OSError):
            os.makedirs(path, mode=0o700, exist_ok=True)
            status = os.lstat(path)  # machine code is loaded from it, so in a shared place it must be ours alone
            is_private = (status.st_uid, status.st_mode) == (os.getuid(), stat.S_IFDIR | 0o700)
            if os.access(path, os.W_OK) and (path == usual or is_private):
                return os.path.abspath(path)
    return os.path.abspath(usual)


def sources(directory: str = PACKAGE) -> Iterator[os.DirEntry[str]]:
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        if entry.name.endswith(".py"):
            yield entry
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from sources(entry.path)


def digest(text: str) -> str:
    return source_hash(os.fsencode(text)).hex()


@cache
def finder() -> Finder:
    """A build is named for the installation and the processor, and for the size and age of every source file."""
    installation = os.path.join(folder(), digest(PACKAGE + host.target()))
    stem = f"{installation}-{digest(repr([(entry.stat().st_size, entry.stat().st_mtime_ns) for entry in sources()]))}"
    if found := shared_library(stem):
        return found
    if not (objects := stored(stem)):
        with CLOCK.compiling(), ExitStack() as stack:
            with suppress(OSError):  # where nothing is writable, every run compiles for itself
                import fcntl

                os.makedirs(os.path.dirname(stem), mode=0o700, exist_ok=True)
                fcntl.flock(stack.enter_context(open(installation + ".lock", "w")), fcntl.LOCK_EX)
            objects = stored(stem) or build(stem)
    if found := shared_library(stem):
        return found
    from aosolve.jit.linking import linked_in_memory

    return linked_in_memory(objects)


def shared_library(stem: str) -> Finder | None:
    with suppress(OSError):
        library = ctypes.CDLL(stem + ".so")
        return lambda kernel: ctypes.cast(library[kernel.symbol], ctypes.c_void_p).value or 0
    return None


def stored(stem: str) -> Objects | None:
    with suppress(OSError, EOFError, ValueError), open(stem + ".objects", "rb") as file:
        return marshal.load(file)
    return None


def build(stem: str) -> Objects:
    import signal
    import subprocess

    environment = os.environ | {"NUMBA_OPT": "0", "PYTHONPATH": os.pathsep.join([os.path.dirname(PACKAGE), *sys.path])}
    command = [sys.executable, "-P", "-m", "aosolve.jit.builder", stem]
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, process_group=0
    ) as child:
        try:
            output = child.communicate()[0]
        except BaseException:
            os.killpg(child.pid, signal.SIGKILL)
            raise
    if child.returncode:
        raise AosolveError(f"the kernels could not be compiled (exit status {child.returncode})")
    return marshal.loads(output)
