"""Object files on disk: find them, have the missing ones compiled once, and load them."""

import os
import sys
from _thread import RLock
from contextlib import ExitStack, suppress
from functools import cache

import llvmlite.binding as llvm

from aosolve.jit import KERNELS, Kernel
from aosolve.jit.clock import CLOCK
from aosolve.jit.fingerprint import fingerprint

loading = RLock()


def address(kernel: Kernel) -> int:
    with loading:
        return library(kernel.function.__module__)[kernel.symbol]


@cache
def linker() -> llvm.LLJIT:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler()


@cache
def library(module: str) -> llvm.ResourceTracker:
    builder = llvm.JITLibraryBuilder().add_object_img(object_code(module)).add_current_process()
    for kernel in KERNELS[module]:
        builder.export_symbol(kernel.symbol)
    return builder.link(linker(), module)


def folder() -> str:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("AOSOLVE_CACHE") or os.path.join(user_cache, "aosolve")


def stored(path: str) -> bytes | None:
    with suppress(OSError), open(path, "rb") as file:
        return file.read()
    return None


def object_code(module: str) -> bytes:
    path = os.path.join(folder(), fingerprint(module) + ".o")
    if code := stored(path):
        return code
    import fcntl

    with CLOCK.compiling(), ExitStack() as stack:
        with suppress(OSError):  # where nothing is writable, every run compiles for itself
            os.makedirs(folder(), exist_ok=True)
            fcntl.flock(stack.enter_context(open(path + ".lock", "w")), fcntl.LOCK_EX)
        return stored(path) or compile_module(module, path)


def compile_module(module: str, path: str) -> bytes:
    import subprocess

    command = [sys.executable, "-m", "aosolve.jit.compiler", module]
    environment = os.environ | {"NUMBA_OPT": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    code = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    with suppress(OSError):
        with open(path + ".new", "wb") as file:
            file.write(code)
        os.replace(path + ".new", path)
    return code
