#!/usr/bin/env python3
"""Time and memory of each command and Python call as its input grows: `scaling.py [PATTERN]` prints a Markdown table.

Each figure is one whole process. Growth is the exponent of time in size, from the second size to the third.
"""

import math
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIMIT_SECONDS = 90


def belief_network(size, parents):
    """With random rows. `parents` lists each variable's."""
    lines = ["BAYES", str(len(parents)), f"{size} " * len(parents), str(len(parents))]
    lines += [" ".join(map(str, [len(above) + 1, *above, v])) for v, above in enumerate(parents)]
    for above in parents:
        lines.append(str(size ** (len(above) + 1)))
        for _ in range(size ** len(above)):
            total = sum(row := [random.random() + 0.01 for _ in range(size)])
            lines.append(" ".join(f"{entry / total:.7f}" for entry in row))
    Path("net.uai").write_text("\n".join(lines))
    Path("net.evid").write_text(f"2 {len(parents) // 2} 0 {len(parents) - 1} 1")


def formula(variables, clauses):
    Path("f.cnf").write_text(
        "\n".join([f"p cnf {variables} {len(clauses)}", *(f"{' '.join(map(str, c))} 0" for c in clauses)])
    )


def chain(n, size=2):
    belief_network(size, [[v - 1] * (v > 0) for v in range(n)])
    formula(n, [[v, -(v + 2)] for v in range(1, n - 1, 3)])


def banded(clauses):
    """Four clauses a variable, each on three near neighbours, and all true in one hidden assignment."""
    n = clauses // 4
    hidden = [random.choice((1, -1)) for _ in range(n + 9)]
    scopes = (random.sample(range(k // 4 + 1, k // 4 + 9), 3) for k in range(clauses))
    formula(n + 8, [[hidden[a] * a, random.choice((b, -b)), random.choice((c, -c))] for a, b, c in scopes])


def one_family(entries):
    parents = entries.bit_length() - 2
    belief_network(2, [*[[]] * parents, range(parents)])


def long_clause(n):
    chain(n)
    formula(n, [range(1, n + 1)])


def evidence_rows(rows):
    belief_network(3, [random.sample(range(max(v - 6, 0), v), min(v, 2)) for v in range(40)])
    lines = (" ".join(["5", *(f"{v} {random.randrange(3)}" for v in random.sample(range(40), 5))]) for _ in range(rows))
    Path("net.evid").write_text("\n".join([str(rows), *lines]))


def case_table(rows):
    evidence_rows(1)
    lines = (",".join(random.choice(["0", "1", "2", ""]) for _ in range(40)) for _ in range(rows))
    Path("cases.csv").write_text("\n".join([",".join(f"x{v}" for v in range(40)), *lines]))


def fault_tree(events):
    """A train fails if two of its three events do. Each train shares an event with the next."""
    scopes = [f"1 {v}" for v in range(events)]
    priors = [f"2 {1 - p} {p}" for p in (random.uniform(1e-4, 1e-3) for _ in scopes)]
    Path("net.uai").write_text("\n".join([f"BAYES {events} {'2 ' * events} {events}", *scopes, *priors]))
    trains = {f"T{v}": f"x{v} + x{v + 1} + x{v + 2} >= 2" for v in range(0, events - 2, 2)}
    Path("f.csp").write_text("\n".join([*map(" = ".join, trains.items()), f"Top = any({', '.join(trains)})"]))


def loops(n):
    Path("f.csp").write_text(f"v[i] in 1..4 for i in range({n})\nalldifferent(v[i:i + 3]) for i in range({n - 2})")


def expressions(n):
    lines = [f"v{v} in 1..4" for v in range(n)] + [f"v{v} + v{v + 1} != 5" for v in range(n - 1)]
    Path("f.csp").write_text("\n".join(lines))


def gaussians(n):
    nodes = (f'[nodes.X{v}]\ndist = "normal({f"0.9 * X{v - 1} + 1" if v else 0}, 1)"' for v in range(n))
    Path("h.toml").write_text("\n".join(['format = "aosolve-hybrid/1"', *nodes]))


def python(statements):
    return [sys.executable, "-c", f"import aosolve; model = aosolve.load('net.uai'); {statements}"]


MIXED = "net.uai f.cnf -e net.evid"
THOUSANDS = 1000, 10_000, 100_000
# What grows, its three sizes, how the input is made, and the commands. {n} is the size.
SHAPES = [
    ("variables", THOUSANDS, chain, [
        *(f"{task} {MIXED}" for task in ("cpe", "pr", "mar", "mpe", "mmap --over x0,x1", "sample", "solutions -n 1")),
        f"info {MIXED}",
        f"cpe -a ao-fc {MIXED}", f"cpe -a ao-learn {MIXED}", f"cpe -a elim-cpe {MIXED}", "count f.cnf",
        "independent net.uai --x x0 --y x900", "convert net.uai -o out.bif", "mar out.bif",
        "generate N={n},K=2,R=2,P=2,C=100,S=3,t=80 -o made",
        ("Python `mar()`", python("model.constrain('f.cnf').mar().marginals")),
    ]),
    ("variables, for analyses", (100, 1000, 10_000), chain, [
        f"mpe -n 10 {MIXED}", f"mar --joint --over x0,x70 {MIXED}", f"information --target x9 {MIXED}",
        f"sensitivity --of x9==1 {MIXED}", "count --each f.cnf", "compile net.uai f.cnf -o net.aog", "mar net.aog",
        ("Python `with_table`", python("[model.with_table('x0', [p, 1 - p]).mar() for p in (0.1, 0.2, 0.3)]")),
    ]),
    ("events of a fault tree", (100, 1000, 10_000), fault_tree, ["importance net.uai f.csp --of Top"]),
    ("rows of a case table", THOUSANDS, case_table,
        ["mar --cases cases.csv net.uai", "fit net.uai --cases cases.csv -o fit.bif"]),
    ("variables of a `.csp`", (300, 3000, 30_000), expressions, ["count f.csp"]),
    ("turns of a loop", (300, 3000, 30_000), loops, ["count f.csp"]),
    ("clauses", (10_000, 100_000, 1_000_000), banded, ["pr f.cnf", "count f.cnf", "info f.cnf"]),
    ("literals of a clause", THOUSANDS, long_clause, [f"cpe {MIXED}", f"mar {MIXED}", f"cpe -a ao-fc {MIXED}"]),
    ("entries, by domain size", (10_000, 160_000, 1_600_000), lambda n: chain(10, math.isqrt(n // 10)),
        [f"{task} net.uai -e net.evid" for task in ("pr", "mar", "mpe", "pr -a ao-fc")]),
    ("entries, by arity", (2**12, 2**17, 2**21), one_family,
        [f"{task} net.uai -e net.evid" for task in ("pr", "mar", "mpe", "pr -a ao-fc")]),
    ("evidence rows", THOUSANDS, evidence_rows, ["pr net.uai -e net.evid", "mar net.uai -e net.evid"]),
    ("questions", THOUSANDS, lambda n: evidence_rows(1), [
        ("Python `batch('mar')`", python("model.batch('mar', [{{f'x{{k % 40}}': k % 3}} for k in range({n})])")),
        ("Python `pr()` in a loop", python("[model.pr({{f'x{{k % 40}}': k % 3}}).value for k in range({n})]")),
    ]),
    ("rows of output", THOUSANDS, lambda n: evidence_rows(1), ["sample net.uai -n {n}", "solutions net.uai -n {n}"]),
    ("runs", (100, 1000, 10_000), lambda n: None,
        ["sweep --task count N=8,K=2,C=4,S=3,t=80 --seeds {n} -a ao-fc -o runs.jsonl", "report runs.jsonl"]),
    ("continuous nodes", (20, 200, 2000), gaussians,
        ["hybrid query h.toml X0 --observe X{last}=1", "reverse h.toml X0:X1"]),
]  # fmt: skip


def measure(command, n):
    """Seconds and peak megabytes; or None if it failed."""
    if isinstance(command, str):
        formatted = command.split()[0] not in ("convert", "generate", "sweep", "report", "reverse", "compile", "fit")
        command = [sys.executable, "-m", "aosolve", *command.split(), *["--format", "json"] * formatted]
    words, start = [word.format(n=n, last=n - 1) for word in command], time.perf_counter()
    process = subprocess.Popen(
        ["timeout", str(LIMIT_SECONDS), *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    return None if status else (time.perf_counter() - start, usage.ru_maxrss / 1024)


def main(pattern=""):
    print("| What grows | Sizes | Call | Seconds | Peak MB | Growth |\n|---|---|---|---|---|---|")
    subprocess.run([sys.executable, "-m", "aosolve.jit.builder"], check=True)
    for shape, sizes, make, commands in SHAPES:
        named = [entry if isinstance(entry, tuple) else (f"`{label(entry)}`", entry) for entry in commands]
        runs = {name: [] for name, _ in named if re.search(pattern, f"{shape} {name}")}
        for n in sizes if runs else ():
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                random.seed(n)
                if not (maker := os.fork()):  # a child's peak memory begins at its parent's, so the parent stays small
                    make(n)
                    os._exit(0)
                os.waitpid(maker, 0)
                for name, command in named:
                    if name in runs:
                        runs[name].append(measure(command, n))
        for k, (name, found) in enumerate(runs.items()):
            seconds, peaks = (
                " / ".join(f"{run[k]:.{2 - 2 * k}f}" if run else "failed" for run in found) for k in (0, 1)
            )
            growth = f"{math.log(found[2][0] / found[1][0], sizes[2] / sizes[1]):.2f}" if all(found) else ""
            lead = " | " if k else f"{shape} | {' / '.join(f'{n:,}' for n in sizes)}"
            print(f"| {lead} | {name} | {seconds} | {peaks} | {growth} |", flush=True)


def label(command):
    return re.match(r"(hybrid )?\w+( -a \S+| \S+\.(bif|aog)| -n 10| --(joint|each|cases))?", command)[0]


if __name__ == "__main__":
    main(*sys.argv[1:])
