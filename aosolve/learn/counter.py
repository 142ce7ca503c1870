"""The counter as Python sees it: set up the search, run it a slice at a time, and find room when it asks for more."""

from typing import TypeAlias

import numpy as np

from aosolve.arrays import F64
from aosolve.cnf.propagation import Implications, Trail
from aosolve.core import costs
from aosolve.core.circuit import BYTES_PER_GATE
from aosolve.core.settings import Settings, require_memory, size_in_bytes
from aosolve.core.steps import Progress, Steps
from aosolve.core.unproved import Unproved
from aosolve.learn import cache, nogoods, search, values
from aosolve.learn.analysis import Analysis
from aosolve.learn.branching import Scores
from aosolve.learn.cache import ComponentCache
from aosolve.learn.components import Graph
from aosolve.learn.formula import WeightedFormula
from aosolve.learn.search import ComponentSearch, Frames, Tally
from aosolve.learn.small.counting import Small
from aosolve.learn.tuning import Tuning
from aosolve.learn.values import GATE, Goal
from aosolve.numbers.weight import ONE, ZERO, Weight

Cube: TypeAlias = list[int]  # the literals that a job assumes

ESTIMATED_LEVELS, SLICES_A_BOUND = 24, 80
MOST_BOUND_LEVELS = 100
FIRM_SLICES, TENTATIVE_SLICES = 0.5, 32  # for which a decision stands before its second branch is given away
REPORTED = {
    "nodes": "decisions",
    "dead_ends": "conflicts",
    "nogoods": "conflicts",
    "cache_hits": "hits",
    "backjumps": "backjumps",
}


class Counter:
    """It counts one job after another, and adds them up. The first counter's first job is the whole formula."""

    def __init__(self, formula: WeightedFormula, priority: F64, settings: Settings, tuning: Tuning) -> None:
        """The formula is numbered by its guide."""
        self.formula, self.priority, self.cube, goal = formula, priority, list[int](), Goal.of(formula)
        tuning = tuning._replace(widest=min(tuning.widest, (settings.memory_bytes >> 13).bit_length()))
        if goal.recording:  # elimination leaves no circuit
            tuning = tuning._replace(widest=0, looked_ahead=0, handover_steps=1 << 60)
        self.settings, self.tuning, self.reductions = settings, tuning, 0
        self.wait, self.next_offer = 0, 2 * tuning.handover_steps
        n, (pairs, start, literals) = formula.variables, formula.split()
        binary, graph, frames = Implications.of(pairs, n), Graph.of(formula), Frames.empty(n)
        self.whole = graph.whole(n)
        frames.total[0], frames.product[0] = len(self.whole), len(self.whole) + values.room(n)
        frames.child[0], frames.cache_mark[0], frames.branch[0] = search.UNSPLIT, cache.FIRST, search.SECOND
        stack = np.empty(len(self.whole) + search.stack_needed(self.whole), np.int64)
        stack[: len(self.whole)] = self.whole
        self.search = ComponentSearch(
            goal,
            binary,
            graph,
            Trail.of(n, formula.units),
            nogoods.store_of(start, literals, n, self.nogood_room()),
            Analysis.empty(n),
            Scores.of(priority, formula.shown, graph, binary, tuning),
            ComponentCache.empty(),
            Small.empty(n, tuning),
            frames,
            stack,
            np.empty(values.room(n), np.int64),
            Tally(shared=-1),
        )
        self.clear_total()
        require_memory(size_in_bytes(self.search), settings, "ao-learn")

    def total(self) -> tuple[Weight, int, int]:
        """The weight, the gate and the count of the jobs that have ended."""
        return values.read(self.search.stack[self.search.frames.total[0] :])

    def clear_total(self) -> None:
        values.write(self.search.stack[self.search.frames.total[0] :], ZERO, 0)

    def statistics(self) -> dict[str, int]:
        return {name: getattr(self.search.tally, field) for name, field in REPORTED.items()}

    def count(self) -> Steps[None]:
        tally, slices = self.search.tally, 0
        advance = search.advance.bind(self.search, self.tuning.slice_steps)
        if not self.cube:
            yield Progress(costs.Learning.START + costs.Learning.LITERAL * len(self.formula.literals))
        while True:
            before = int(tally.steps)
            status = advance()
            work = (int(tally.steps) - before) * costs.Learning.STEP
            if status == search.FINISHED:
                return
            if status == search.PAUSED:
                slices += 1
                lower = None if slices % SLICES_A_BOUND or self.search.goal.maximising else self.finished_part()
                yield Progress(work, self.done(), Unproved(lower) if lower else None)
            else:
                self.make_room(status)
                advance = search.advance.bind(self.search, self.tuning.slice_steps)
                yield Progress(work + costs.Learning.GROWTH)
            if tally.steps >= self.next_offer:
                yield from self.offer()

    def spare_depth(self) -> int:
        """Of the highest frame with a second branch that another counter may take; or 0."""
        frames, tally = self.search.frames, self.search.tally
        is_first = frames.branch[: tally.depth + 1] == search.FIRST
        if tally.is_sealed or not (depth := int(is_first.argmax())):
            return 0
        is_shown = self.formula.shown[self.search.trail.literals[frames.trail_mark[depth]] >> 1]
        # Until a branch below it has been counted, a backjump may undo a poor decision. Giving it away would fix it.
        is_firm = search.SECOND in frames.branch[depth : tally.depth + 1]
        least_age = self.tuning.slice_steps * (FIRM_SLICES if is_firm else TENTATIVE_SLICES)
        return depth * bool(is_shown and tally.steps - frames.began[depth] >= least_age)

    def another(self) -> "Counter":
        return Counter(self.formula, self.priority, self.settings, self.tuning)

    def give_branch(self) -> Cube:
        """The spare branch, which this job then leaves out."""
        depth, frames = self.spare_depth(), self.search.frames
        decided = frames.trail_mark[1 : depth + 1][frames.branch[1 : depth + 1] != search.FORCED]
        *path, last = self.search.trail.literals[decided].tolist()
        frames.branch[depth], self.search.tally.shared = search.SECOND, depth
        return [*self.cube, *path, last ^ 1]

    def begin(self, cube: Cube, giver: "Counter") -> None:
        """Make a job of the cube, with the giver's nogoods and scores."""
        self.cube, own, other = cube, self.search, giver.search
        own.scores.activity[:], own.scores.bump.size = other.scores.activity, other.scores.bump.size
        trail = Trail.of(self.formula.variables, np.append(self.formula.units, self.cube).astype(np.int32))
        trail.level[np.array(self.cube) >> 1] = trail.state.level = own.tally.base = 1
        trail.phase[:], self.reductions = other.trail.phase, giver.reductions
        self.search = own._replace(trail=trail, store=nogoods.copied(other.store, self.nogood_room()))
        own.tally.depth, own.tally.hidden, own.tally.shared, own.tally.is_sealed = 0, 0, -1, False
        own.frames.child[0], own.frames.cache_mark[0] = search.UNSPLIT, own.cache.state.top

    def offer(self) -> Steps[None]:
        """Offer a component to elimination. After each refusal the next offer waits twice as long."""
        from aosolve.learn.handover import hand_over

        settings = self.settings._replace(memory_bytes=self.settings.memory_bytes - size_in_bytes(self.search))
        taken = yield from hand_over(self.search, self.formula, settings, self.tuning.handover_steps)
        self.wait = 0 if taken else max(2 * self.wait, self.tuning.handover_steps)
        self.next_offer = int(self.search.tally.steps) + max(self.wait, 1)

    def done(self) -> float:
        """Takes a frame's two branches to cost the same, and a branch's parts to cost the square of their size."""
        frames, tally = self.search.frames, self.search.tally
        done, share = 0.0, 1.0
        for depth in range(min(tally.hidden or tally.depth, ESTIMATED_LEVELS)):
            first, own = 2 * frames.product[depth] - frames.total[depth], frames.component[depth + 1]
            sizes = own - first, frames.child[depth] - own, frames.end[depth] - frames.child[depth]
            before, current, after = (float(size) ** 2 for size in sizes)
            done += share * before / (before + current + after)
            share *= current / (before + current + after) / (1 if frames.branch[depth + 1] == search.FORCED else 2)
            done += share * int(frames.branch[depth + 1] == search.SECOND)
        return done

    def finished_part(self) -> Weight:
        """A lower bound: the branches that have ended. One with a part that has yet to begin may still come to zero."""
        frames, stack, tally = self.search.frames, self.search.stack, self.search.tally

        def value(place: int) -> Weight:
            weight, _, count = values.read(stack[place:])
            return weight if self.formula.weighted else Weight.of(count)

        lower, factor = value(frames.total[0]), ONE
        for depth in range(min(tally.hidden - 1 if tally.hidden else tally.depth, MOST_BOUND_LEVELS)):
            if frames.child[depth] != frames.end[depth]:
                break
            factor *= value(frames.product[depth])
            lower += factor * value(frames.total[depth + 1])
        return lower

    def nogood_room(self) -> int:
        wanted = int(self.tuning.nogoods * (self.reductions + 1) ** (1 / 3))
        return max(min(wanted, self.settings.memory_bytes >> 15), 1)

    def make_room(self, status: int) -> None:
        state, memory = self.search, self.settings.memory_bytes
        if status == search.STORE_FULL:
            self.reductions += 1
            state = state._replace(store=nogoods.reduced(state.store, state.trail, self.nogood_room(), memory >> 9))
        elif status == search.STACK_FULL:
            stack = np.empty(2 * len(state.stack), np.int64)
            used = state.frames.end[state.tally.depth]
            stack[:used] = state.stack[:used]
            state = state._replace(stack=stack)
        elif status == search.CIRCUIT_FULL:
            state = self.with_more_gates()
        fixed = size_in_bytes(state._replace(cache=ComponentCache.empty()))
        require_memory(fixed, self.settings, "ao-learn")
        if fixed + size_in_bytes(state.cache) > memory:
            state = without_cache(state)
        elif status == search.CACHE_FULL:
            # What is left over lets the stack, the nogoods and the circuit grow without the cache being given up.
            words = min(self.tuning.cache_bytes, (memory - fixed) * (1 if state.goal.recording else 3) // 4) // 8
            marks = state.frames.cache_mark[: state.tally.depth + 1]
            require_memory(fixed + 48 * search.entry_needed(self.whole), self.settings, "ao-learn")
            state = state._replace(cache=cache.with_room(state.cache, search.entry_needed(self.whole), words, marks))
        self.search = state

    def with_more_gates(self) -> ComponentSearch:
        """A circuit may take half the memory. Then the cache is given up, with the gates that only it needed."""
        state, reserve = self.search, 2 * self.formula.variables
        gates, most = state.goal.circuit, min(self.settings.memory_bytes // (2 * BYTES_PER_GATE), self.tuning.gates)
        if gates.capacity() < most:
            gates = gates.enlarged(min(max(8 * gates.capacity(), 1 << 16), most))
        else:
            frames, depth = state.frames, state.tally.depth
            split = frames.child[: depth + 1] != search.UNSPLIT
            places = GATE + np.append(frames.total[: depth + 1], frames.product[: depth + 1][split])
            roots = state.stack[places]
            gates.compact(roots)
            state.stack[places], state = roots, without_cache(state)
        fullness = (int(gates.fill.used) * 5 // 4 + reserve) / max(most, 1)
        require_memory(fullness * self.settings.memory_bytes, self.settings, "keeping what ao-learn has found")
        return state._replace(goal=state.goal._replace(circuit=gates))


def without_cache(state: ComponentSearch) -> ComponentSearch:
    state.frames.cache_mark[:] = cache.FIRST
    return state._replace(cache=ComponentCache.empty())
