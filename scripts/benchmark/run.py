#!/usr/bin/env python3
"""Time aosolve beside rival solvers: whole processes, one after another on one core, with the answers compared.

    python -m venv rivals && rivals/bin/pip install -r scripts/benchmark/requirements.txt
    python scripts/benchmark/run.py pr N=75,K=2,R=5,P=3,C=40,S=3,t=70/80 --seeds 3 --rivals rivals/bin/python
    python scripts/benchmark/run.py count FOLDER --rivals rivals/bin/python

Instances are given as to `aosolve sweep`. A rival is stopped once it has taken as long as the fastest one so far,
unless that one's answer differs from ours.
With --csv, a long series may be stopped and taken up again. results.py sums up such files.
"""

import argparse
import contextlib
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from decimal import Decimal
from pathlib import Path

import results
from conversion import Conversion, checksum
from results import US

from aosolve.core.cases import Evidence
from aosolve.experiments import instances
from aosolve.formats.reading import Reading
from aosolve.formats.text import split_suffix

EXAMPLE = Path(__file__).resolve().parents[2] / "instances/sprinkler.cnf"
UNSOLVED = math.inf, math.nan
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"], "1")


def timed(command, limit, folder=None):
    """The seconds taken and the output, or None if it failed or ran out of time."""
    start, pipes = time.perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, env=os.environ | ONE_THREAD, text=True, **pipes) as process:
        (timer := threading.Timer(limit, process.kill)).start()
        output, errors = process.communicate()
    seconds = time.perf_counter() - start
    timer.cancel()
    if process.returncode and seconds < limit:  # a rival that is wrongly called must not pass for a slow one
        print(f"  exit {process.returncode} after {seconds:.1f} s: {errors.strip()[-100:]!r}")
    return None if process.returncode else (seconds, output)


def ace(path, options):
    """The constraint solver ACE, with the JVM set for a quick start."""
    jar = next(Path(options.rivals).parents[1].glob("lib/*/site-packages/pycsp3/solvers/ace/ACE*.jar"))
    java = ["java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
    solve, archive = ["-jar", jar, path, "-v=0", "-npc"], Path(options.scratch, "ace.jsa")
    if not archive.exists():
        timed([*java, f"-XX:ArchiveClassesAtExit={archive}", *solve, "-t=2s"], 60)
    run = timed([*java, f"-XX:SharedArchiveFile={archive}", *solve, "-s=all"], options.limit)
    found = re.search(r"FOUND SOLUTIONS\s+([\d,]+)", run[1]) if run else None
    return run and "COMPLETE EXPLORATION" in run[1] and (run[0], found[1].replace(",", "") if found else "0")


def rival_runs(instance, ours, options, known):
    """Each one's name, seconds and answer. The quickest in the `known` runs goes first, to stop the others early."""
    if options.task == "count" and instance.paths[0].endswith(".xml"):
        run = ace(instance.paths[0], options)
        yield "ACE", *((run[0], float(Decimal(run[1]).log10())) if run else UNSOLVED)
        return
    reading, limit = Reading(options.colours, options.hard), options.limit
    network, observed = instances.load(instance, instances.Contents.of(instance.paths), reading)
    network = network._replace(problem=Evidence(tuple((v, [s]) for v, s in observed)).apply(network.problem))
    with tempfile.TemporaryDirectory() as folder:
        conversion = Conversion(network, options.task, Path(folder))
        seconds_before = {row.solver: row.seconds for row in known}
        for rival in sorted(conversion.rivals, key=lambda rival: seconds_before.get(rival, math.inf)):
            command = [options.rivals, Path(__file__).resolve().with_name("rivals.py"), rival, str(options.limit)]
            run = timed(command, limit, folder)
            seconds, answer = (
                (run[0], conversion.answer(rival, json.loads(run[1].splitlines()[-1]))) if run else UNSOLVED
            )
            if math.isnan(ours) or results.agree(answer, ours):
                limit = min(limit, seconds)
            yield rival, seconds, answer


def on_disk(instance, scratch):
    """A generated instance is written out, so that reading it is on our clock."""
    if not instance.recipe:
        return instance
    return instances.Instance(tuple(next(instances.save([instance], os.path.join(scratch, "generated")))))


def our_run(python, instance, options, sharing=("--threads", "1")):
    """The seconds and the answer."""
    files = [word for path in instance.paths for word in ["-e"] * (split_suffix(path)[1] == ".evid") + [path]]
    more = ["--conjoin"] * (options.task == "count") + ["--colours", str(options.colours)] * bool(options.colours)
    more += ["--hard"] * options.hard + [*sharing, "--format", "json"]
    if not (run := timed([python, "-P", "-m", "aosolve", options.task, *files, *more], options.limit)):
        return UNSOLVED
    result = json.loads(run[1])
    if options.task == "mar":
        return run[0], checksum([share for states in result["marginals"].values() for share in states.values()])
    return run[0], -math.inf if result["log10"] is None else result["log10"]


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["pr", "count", "mar", "mpe"])
    parser.add_argument("instances", nargs="+")
    parser.add_argument("--rivals", type=os.path.abspath, help="the Python that has the rivals")
    parser.add_argument("--version", nargs=2, metavar=("NAME", "PYTHON"), help="also time another version of aosolve")
    parser.add_argument("--without-us", action="store_true", help="do not time the version that runs this script")
    parser.add_argument("--seeds", default="1", help="for generated instances: a count, or FIRST..LAST")
    parser.add_argument("--every", type=int, default=1, help="take only every so-manieth instance")
    parser.add_argument("--colours", type=int)
    parser.add_argument("--hard", action="store_true")
    parser.add_argument("--limit", type=float, default=10, help="seconds a run (default 10)")
    parser.add_argument("--csv", help="add the runs to this file, and skip those that it has")
    parser.add_argument("--group", help="the name of these instances in the results (default: the task)")
    return parser.parse_args()


def main():
    options = parse_options()
    versions = {} if options.without_us else {US: sys.executable}
    versions |= {f"{US} {options.version[0]}": options.version[1]} if options.version else {}
    for python in versions.values():
        subprocess.run([python, "-P", "-m", "aosolve", "count", EXAMPLE], check=True, stdout=subprocess.DEVNULL)
        subprocess.run([python, "-P", "-m", "aosolve.jit.builder"], capture_output=True)  # 0.1.0 needs only the first
    with contextlib.suppress(AttributeError):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as options.scratch:
        path, series = options.csv or Path(options.scratch, "runs.csv"), (options.group or options.task, options.limit)
        earlier = results.grouped(results.read(path), lambda row: (row.group, row.instance))
        for instance in instances.expand(options.instances, instances.parse_seeds(options.seeds))[:: options.every]:
            name = instance.name if instance.recipe else Path(instance.paths[0]).stem
            files, known = on_disk(instance, options.scratch), earlier[series[0], name]
            have = {row.solver for row in known if row.limit == options.limit}
            runs = [(by, *our_run(python, files, options)) for by, python in versions.items() if by not in have]
            if options.rivals and all(solver.startswith(US) for solver in have):
                runs += rival_runs(files, runs[0][2] if runs else math.nan, options, known)
            results.append(path, [(*series, name, by, f"{seconds:.3f}", answer) for by, seconds, answer in runs])
            print(f"{name[-50:]:50}", *(f"{by} {seconds:.3f} s" for by, seconds, _ in runs), sep="  ", flush=True)
        results.report([row for row in results.read(path) if row[:2] == series])


if __name__ == "__main__":
    main()
