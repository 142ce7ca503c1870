"""The counter as Python sees it: set up the search, run it a slice at a time, and find room when it asks for more."""

import numpy as np

from aosolve.engine import Progress, Run, Settings, Steps, require_memory
from aosolve.learn import cache, nogoods, search, values
from aosolve.learn.analysis import Analysis
from aosolve.learn.branching import Scores
from aosolve.learn.cache import Cache
from aosolve.learn.components import Graph
from aosolve.learn.formula import Formula
from aosolve.learn.guide import Guide
from aosolve.learn.propagation import Trail
from aosolve.learn.search import DEPTH, STEPS, Frames, Goal, Search
from aosolve.learn.truth_table import TruthTable
from aosolve.learn.tuning import Tuning
from aosolve.numbers.weight import ZERO, Weight

SECONDS_PER_STEP = 5e-9
REPORTED = {
    "nodes": search.DECISIONS,
    "dead_ends": search.CONFLICTS,
    "nogoods": search.CONFLICTS,
    "cache_hits": search.HITS,
    "backjumps": search.BACKJUMPS,
}


class Counter:
    def __init__(self, formula: Formula, guide: Guide, settings: Settings, tuning: Tuning) -> None:
        self.settings, self.tuning, self.reductions = settings, tuning, 0
        formula = formula.renumbered(guide.order)
        n, (pairs, start, literals) = formula.variables, formula.split()
        binary, graph, frames = nogoods.implications(pairs, n), Graph.of(formula), Frames.empty(n)
        self.whole = graph.whole(n)
        frames.product[0], frames.child[0], frames.cache_mark[0] = len(self.whole), search.UNSPLIT, cache.FIRST
        stack = np.empty(len(self.whole) + search.stack_needed(self.whole), np.int64)
        stack[: len(self.whole)] = self.whole
        self.search = Search(
            Goal(formula.weights, formula.shown, formula.weighted, formula.counted),
            binary,
            graph,
            Trail.of(n, formula.units),
            nogoods.store_of(start, literals, n, self.nogood_room()),
            Analysis.empty(n),
            Scores.of(guide.priority, formula.shown, graph, binary, tuning),
            Cache.empty(),
            TruthTable.empty(n),
            frames,
            stack,
            np.empty(values.room(n), np.int64),
            np.zeros(search.TALLIES, np.int64),
        )
        require_memory(size_in_bytes(self.search), settings, "ao-learn")

    def count(self, run: Run) -> Steps[tuple[Weight, int]]:
        tally, earlier = self.search.tally, dict(run.statistics)
        while True:
            advance, status = search.advance.bind(self.search, self.tuning.slice_steps), search.PAUSED
            while status == search.PAUSED:
                before = int(tally[STEPS])
                status = advance()
                run.statistics.update({name: earlier.get(name, 0) + int(tally[k]) for name, k in REPORTED.items()})
                yield Progress((int(tally[STEPS]) - before) * SECONDS_PER_STEP, self.done())
            if status == search.UNSATISFIABLE:
                return ZERO, 0
            if status == search.FINISHED:
                return values.read(self.search.stack[self.search.frames.product[0] :])
            self.make_room(status)

    def done(self) -> float:
        """Takes a frame's two branches to cost the same, and a branch's parts to cost the square of their size."""
        frames, depth = self.search.frames, min(self.search.tally[search.HIDDEN] or self.search.tally[DEPTH], 40)
        begun, current, following, end = (
            frames.product[:depth],
            frames.component[1 : depth + 1],
            frames.child[:depth],
            frames.end[:depth],
        )
        begun = begun + frames.product[:depth] - frames.total[:depth]
        before, own, after = (
            np.maximum(current - begun, 0) ** 2.0,
            (following - current) ** 2.0,
            (end - following) ** 2.0,
        )
        branch = frames.branch[1 : depth + 1]
        share = own / (before + own + after) / np.where(branch == search.FORCED, 1, 2)
        finished = before / (before + own + after) + share * (branch == search.SECOND)
        return float(finished @ (share.cumprod() / share))

    def nogood_room(self) -> int:
        return max(
            min(int(self.tuning.nogoods * (self.reductions + 1) ** (1 / 3)), self.settings.memory_bytes >> 15), 1
        )

    def make_room(self, status: int) -> None:
        state, memory = self.search, self.settings.memory_bytes
        if status == search.STORE_FULL:
            self.reductions += 1
            state = state._replace(store=nogoods.reduced(state.store, state.trail, self.nogood_room(), memory >> 9))
        elif status == search.STACK_FULL:
            stack = np.empty(2 * len(state.stack), np.int64)
            used = state.frames.end[state.tally[DEPTH]]
            stack[:used] = state.stack[:used]
            state = state._replace(stack=stack)
        fixed = size_in_bytes(state._replace(cache=Cache.empty()))
        require_memory(fixed, self.settings, "ao-learn")
        marks = state.frames.cache_mark[: state.tally[DEPTH] + 1]
        if fixed + size_in_bytes(state.cache) > memory:
            state, marks[:] = state._replace(cache=Cache.empty()), cache.FIRST
        elif status == search.CACHE_FULL:
            # A quarter is left over, so that the stack and the nogoods can grow without the cache being given up.
            words = min(self.tuning.cache_bytes, (memory - fixed) * 3 // 4) // 8
            require_memory(fixed + 48 * search.entry_needed(self.whole), self.settings, "ao-learn")
            state = state._replace(cache=cache.with_room(state.cache, search.entry_needed(self.whole), words, marks))
        self.search = state


def size_in_bytes(state: object) -> int:
    return sum(map(size_in_bytes, state)) if isinstance(state, tuple) else getattr(state, "nbytes", 0)
