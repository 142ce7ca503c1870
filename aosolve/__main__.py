"""The `aosolve` program: set up the process for a quick start, then run the command line."""

import gc
import io
import os
import sys


def main() -> None:
    # The engines start their own threads. BLAS's would only slow the import, and spin beside them.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(200_000)  # importing makes many objects and no garbage
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the caller has closed it
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # results are UTF-8, as the inputs are, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    from aosolve.cli.main import run

    status = run(sys.argv[1:])
    gc.freeze()  # nor is there any point in collecting on the way out
    sys.exit(status)


if __name__ == "__main__":
    main()
