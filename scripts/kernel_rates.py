"""How near elimination's longest steps come to this machine's limits, and what a second thread gains.

    python scripts/kernel_rates.py [FILE.uai ...]

Without files it uses generated Markov networks. The limits are one thread's rates in NumPy: a product of two
matrices, and a copy that is too large for the caches. A step's share is the greater of its two. It can pass 100%,
where the step's tables stay in the cache or its kernel uses wider vectors than NumPy's BLAS. Use an idle machine.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import itertools
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from aosolve.core.problem import Problem
from aosolve.core.query import Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import finish
from aosolve.core.tables import Tables
from aosolve.eliminate.engine import solve
from aosolve.eliminate.layout import lay_out
from aosolve.eliminate.machine import Machine, Means
from aosolve.formats.reading import read_network
from aosolve.plan.contraction import Plan
from aosolve.plan.cost import ENTRY_BYTES
from aosolve.plan.planner import find_plan

QUERY, SETTINGS = Query(Task.SUM), Settings(memory_bytes=4 << 30)


def seconds_of(action: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def limits() -> tuple[float, float]:
    """Multiplications a second, and bytes read or written a second."""
    matrix, source, target = np.ones((1500, 1500)), np.ones(1 << 25), np.ones(1 << 25)
    product, copy = seconds_of(lambda: matrix @ matrix.T.copy(), 3), seconds_of(lambda: np.copyto(target, source), 3)
    return len(matrix) ** 3 / product, 2 * source.nbytes / copy


def network(variables: int, states: int, edges: Iterable[tuple[int, int]]) -> Problem:
    random = np.random.default_rng(0)
    return Problem(np.full(variables, states, np.int32), Tables.of((edge, random.random(states**2)) for edge in edges))


def grid(side: int, states: int) -> Problem:
    cells = side * side
    down, across = [(v, v + side) for v in range(cells - side)], [(v, v + 1) for v in range(cells) if (v + 1) % side]
    return network(cells, states, down + across)


def plan_for(problem: Problem) -> Plan:
    return finish(find_plan(problem.sizes, problem.scopes(), QUERY, SETTINGS, work_seconds=1))


def longest_steps(problem: Problem, number: int = 3) -> list[tuple[float, int, int]]:
    """The seconds, multiplications and bytes of the longest steps in one branch."""
    layout = lay_out(problem, QUERY, plan_for(problem), SETTINGS.memory_bytes)
    program, run, measured = layout.program, Run(), dict[int, tuple[float, int, int]]()
    machine = Machine(program, layout.ports(QUERY.task), Means(threads=1), run)
    for _, step in itertools.product(range(3), range(1, program.backward)):
        run.statistics["multiplications"] = 0
        seconds = seconds_of(partial(finish, machine.run_steps(step, step + 1)))
        if multiplications := run.statistics["multiplications"]:
            entries = int(program.entries[[step, program.steps.left[step], program.steps.right[step]]].sum())
            result = seconds, multiplications, ENTRY_BYTES * entries
            measured[step] = min(measured.get(step, result), result)
    return sorted(measured.values(), reverse=True)[:number]


def report_threads(name: str, problem: Problem) -> None:
    plan = plan_for(problem)
    one, two = (
        seconds_of(partial(finish, solve(problem, QUERY, SETTINGS._replace(threads=threads), Run(), plan)))
        for threads in (1, 2)
    )
    print(f"{name}: {one:.2f} s on one thread, {two:.2f} s on two, {one / two:.2f} times as fast")


def main(paths: list[str]) -> None:
    problems = {os.path.basename(path): read_network(path).problem for path in paths} or {
        "grid 24 × 24": grid(24, 2),
        "grid 14 × 14, 3 states": grid(14, 3),
        "clique of 7, 15 states": network(7, 15, itertools.combinations(range(7), 2)),
    }
    product_rate, bandwidth = limits()
    print(f"matrix product {product_rate / 1e9:.1f} G multiplications/s, memory {bandwidth / 1e9:.1f} GB/s\n")
    print(f"{'network':26}{'step, ms':>10}{'G mult./s':>11}{'GB/s':>7}{'share':>7}")
    for name, problem in problems.items():
        for seconds, multiplications, size in longest_steps(problem):
            rate, traffic = multiplications / seconds, size / seconds
            share = max(rate / product_rate, traffic / bandwidth)
            print(f"{name:26}{seconds * 1e3:10.2f}{rate / 1e9:11.1f}{traffic / 1e9:7.1f}{share:7.0%}")
    print()
    report_threads("grid 28 × 28", grid(28, 2))
    report_threads("bipartite 28 × 28", network(56, 2, itertools.product(range(28), range(28, 56))))


if __name__ == "__main__":
    main(sys.argv[1:])
