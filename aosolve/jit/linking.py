"""Object files made callable: as a shared library by the system's linker, or in memory by llvmlite."""

import os
import subprocess
from contextlib import suppress
from functools import cache

import llvmlite.binding as llvm

from aosolve.jit import KERNELS
from aosolve.jit.cache import Finder, Objects


def link_shared_library(object_paths: list[str], path: str) -> None:
    """Does nothing where there is no C compiler."""
    with suppress(OSError, subprocess.CalledProcessError):
        subprocess.run(["cc", "-shared", "-o", path + ".new", *object_paths, "-lm"], capture_output=True, check=True)
        os.replace(path + ".new", path)


def linked_in_memory(objects: Objects) -> Finder:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    linker = llvm.create_lljit_compiler()

    @cache
    def library(module: str) -> llvm.ResourceTracker:
        builder = llvm.JITLibraryBuilder().add_object_img(objects[module]).add_current_process()
        for kernel in KERNELS[module]:
            builder.export_symbol(kernel.symbol)
        return builder.link(linker, module)

    return lambda kernel: library(kernel.function.__module__)[kernel.symbol]
