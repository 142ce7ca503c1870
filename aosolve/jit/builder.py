"""The building process: `python -m aosolve.jit.builder STEM` compiles every kernel that has changed, on all cores.

It writes the object files to standard output, and stores what it can in the cache folder.
"""

import gc
import marshal
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from aosolve import jit
from aosolve.jit import cache, compiler, host
from aosolve.jit.fingerprint import fingerprint
from aosolve.jit.linking import link_shared_library

MOST_WORKERS = 8  # each takes about 400 MB


def store(path: Path, data: bytes) -> None:
    with suppress(OSError):
        new = path.with_suffix(f".{os.getpid()}")
        new.write_bytes(data)
        new.replace(path)


def compile_and_store(module: str, path: Path) -> bytes:
    store(path, code := compiler.object_code(module))
    return code


def build(stem: Path) -> cache.Objects:
    gc.set_threshold(1_000_000)
    compiler.stop_numba_early()
    jit.translate = compiler.translate
    for source in map(Path, cache.sources()):
        if b"\n@kernel" in source.read_bytes():
            import_module(".".join(["aosolve", *source.relative_to(cache.PACKAGE).with_suffix("").parts]))
    names = {module: fingerprint(module) for module in jit.KERNELS}
    paths = {module: stem.with_name(f"{module}-{cache.digest(name)}.o") for module, name in names.items()}
    objects = {module: path.read_bytes() for module, path in paths.items() if os.access(path, os.R_OK)}
    missing = sorted(paths.keys() - objects.keys(), key=lambda module: -len(names[module]))  # the longest first
    if (workers := min(host.cores(), len(missing), MOST_WORKERS)) > 1:
        with suppress(OSError), ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
            objects |= zip(missing, pool.map(compile_and_store, missing, [paths[module] for module in missing]))
    objects |= {module: compile_and_store(module, paths[module]) for module in missing if module not in objects}

    with suppress(OSError):
        for outdated in stem.parent.glob(stem.name.split("-")[0] + "-*"):
            outdated.unlink()
    link_shared_library([str(path) for path in paths.values()], f"{stem}.so")
    store(stem.with_suffix(".objects"), marshal.dumps(objects))
    return objects


if __name__ == "__main__":
    sys.stdout.buffer.write(marshal.dumps(build(Path(sys.argv[1]))))
    sys.stdout.flush()
    os._exit(0)  # freeing Numba's objects would take a second
