#!/usr/bin/env python3
"""The gain from further threads, or from a Dask cluster, over one thread. Times are those of whole processes.

    python scripts/benchmark/threads.py mpe N=130,K=2,R=5,P=3,C=60,S=3,t=90 --seeds 101..106
    python scripts/benchmark/threads.py count hard.cnf --scheduler tcp://127.0.0.1:8786

Only instances that one thread solves in a second or more, and within the limit, are counted.
"""

import argparse
import math
import statistics
import sys
import tempfile

import results
from run import on_disk, our_run

from aosolve.experiments import instances


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["pr", "count", "mar", "mpe"])
    parser.add_argument("instances", nargs="+")
    parser.add_argument("--threads", default="2")
    parser.add_argument("--scheduler", help="time this cluster instead of threads")
    parser.add_argument("--seeds", default="1", help="for generated instances: a count, or FIRST..LAST")
    parser.add_argument("--limit", type=float, default=10, help="seconds on one thread (default 10)")
    options, gains = parser.parse_args(namespace=argparse.Namespace(colours=None, hard=False)), []
    shared = (
        ["--threads", "1", "--scheduler", options.scheduler] if options.scheduler else ["--threads", options.threads]
    )
    with tempfile.TemporaryDirectory() as scratch:
        for instance in instances.expand(options.instances, instances.parse_seeds(options.seeds)):
            files = on_disk(instance, scratch)
            alone, answer = our_run(sys.executable, files, options)
            if 1 <= alone < math.inf:
                longer = argparse.Namespace(**vars(options) | {"limit": 3 * options.limit})
                seconds, other = our_run(sys.executable, files, longer, shared)
                gains.append(alone / min(seconds, longer.limit))
                warning = "" if results.agree(answer, other) else f"  The answers differ: {answer}, {other}"
                print(f"{instance.name[-50:]:50}  {alone:.2f} s  {seconds:.2f} s  {gains[-1]:.2f}{warning}", flush=True)
    if gains:
        print(f"Gain {statistics.geometric_mean(gains):.2f} on {len(gains)}, from {min(gains):.2f} to {max(gains):.2f}")


if __name__ == "__main__":
    main()
