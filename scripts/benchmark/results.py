#!/usr/bin/env python3
"""Sum up the runs that `run.py --csv` kept: a table in Markdown, and a cactus plot.

    python scripts/benchmark/results.py runs.csv --plot cactus.svg

A speed-up is the geometric mean of the fastest rival's time over ours. An unsolved run counts as twice the limit, and
an instance that neither side solves is left out. An instance is hard if either side needs half a second.
Answers that differ are listed. A run counts as solved unless two other solvers agree on another answer. They cannot
agree on zero in that way, since that is what underflow gives them all.
"""

import argparse
import csv
import math
import os
import statistics
from collections import defaultdict
from itertools import chain, combinations
from typing import NamedTuple

US, HARD_SECONDS, TOLERANCE = "aosolve", 0.5, 1e-5


class Row(NamedTuple):
    group: str
    limit: float
    instance: str
    solver: str  # the names of other versions of aosolve begin like ours
    seconds: float  # infinite if it gave no answer, or was stopped because another rival had been quicker
    answer: float  # a log10, or a checksum of marginals


def read(path):
    if not os.path.exists(path):
        return []
    with open(path, newline="", encoding="utf-8") as file:
        return [Row(g, float(t), name, by, float(s), float(x)) for g, t, name, by, s, x in list(csv.reader(file))[1:]]


def append(path, rows):
    with open(path, "a", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows if file.tell() else [Row._fields, *rows])


def agree(one, other):
    return math.isclose(one, other, abs_tol=TOLERANCE)


def judged(runs):
    """The runs on one instance, with those that are outvoted as unsolved. Our versions have one vote between them."""
    votes = {US if run.solver.startswith(US) else run.solver: run.answer for run in runs if run.seconds < math.inf}
    confirmed = [one for one, other in combinations(votes.values(), 2) if agree(one, other) and one > -math.inf]
    for run in runs:
        is_outvoted = confirmed and not any(agree(run.answer, answer) for answer in confirmed)
        yield run._replace(seconds=math.inf) if is_outvoted else run


def times(rows):
    """By side and by instance, the least seconds. All the rivals are one side."""
    least = defaultdict(dict)
    for row in chain.from_iterable(map(judged, grouped(rows, lambda row: row[:3]).values())):
        own = least[row.solver if row.solver.startswith(US) else "the fastest rival"]
        own[row.group, row.instance] = min(own.get((row.group, row.instance), math.inf), row.seconds)
    return least


def summary(label, rows):
    sides, unsolved = times(rows), 2 * rows[0].limit
    ours, theirs = sides[US], sides["the fastest rival"]
    pairs = {key: (ours[key], theirs[key]) for key in ours if key in theirs}
    solved = {key: [min(seconds, unsolved) for seconds in pair] for key, pair in pairs.items() if min(pair) < math.inf}
    ratios = {key: rival / us for key, (us, rival) in solved.items()}
    hard = {key: ratios[key] for key, pair in solved.items() if max(pair) >= HARD_SECONDS}
    worst = min(hard, key=hard.get, default=None)
    cells = [
        f"{label}, {rows[0].limit:g} s",
        len(pairs),
        sum(us < math.inf for us, _ in pairs.values()),
        sum(rival < math.inf for _, rival in pairs.values()),
        sum(rival < us == math.inf for us, rival in pairs.values()),
        f"{statistics.geometric_mean(hard.values()):.1f} on {len(hard)}" if hard else "",
        f"{statistics.geometric_mean(ratios.values()):.1f}" if ratios else "",
        f"{hard[worst]:.2f} ({worst[1]})" if hard else "",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def report(rows):
    print("| Instances | Number | aosolve | Any rival | Only a rival | Speed-up, hard | Speed-up, all | Worst hard |")
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    for same_limit in grouped(rows, lambda row: row.limit).values():
        groups = grouped(same_limit, lambda row: row.group)
        for label, group in (groups | {"All": same_limit} if len(groups) > 1 else groups).items():
            print(summary(label, group))
    for (group, limit), own in grouped(rows, lambda row: (row.group, row.limit)).items():
        for side, seconds in times(own).items():
            if side.startswith(US) and side != US:
                print(
                    f"{group}, {limit:g} s: {side} solves {sum(map(math.isfinite, seconds.values()))} of {len(seconds)}"
                )
    for (_, instance), runs in grouped(rows, lambda row: (row.group, row.instance)).items():
        answers = {row.solver: row.answer for row in runs if row.seconds < math.inf}
        if answers and not agree(min(answers.values()), max(answers.values())):
            print(f"The answers differ on {instance}: {answers}")


def plot(rows, path):
    """A panel for each group and limit."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    groups = grouped(rows, lambda row: (row.group, row.limit))
    across = min(len(groups), 2)
    down = math.ceil(len(groups) / across)
    figure = Figure(figsize=(4.5 * across, 2.8 * down), layout="constrained")
    colours = {side: f"C{k}" for k, side in enumerate(sorted(times(rows)))}
    for place, ((group, limit), own) in enumerate(groups.items()):
        axes = figure.add_subplot(down, across, place + 1)
        for side, seconds in sorted(times(own).items()):
            solved = sorted(filter(math.isfinite, seconds.values()))
            axes.step([*solved, limit], range(len(solved) + 1), where="pre", label=side, color=colours[side])
        axes.set(xscale="log", xlabel="seconds", ylabel="solved", xlim=(0.03, limit))
        axes.set_title(group, parse_math=False)
        axes.grid(color="0.9")
        axes.legend(frameon=False, fontsize="small")
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "cactus"}):
        figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--plot", help="the file of the cactus plot")
    options = parser.parse_args()
    runs = [row for path in options.files for row in read(path)] or parser.error("these files hold no runs")
    report(runs)
    if options.plot:
        plot(runs, options.plot)
