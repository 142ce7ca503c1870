"""The counting loop: branch on a component, propagate, split what is left, and learn from each conflict.

Each frame counts one component. A conflict never makes a first branch count as zero. The search jumps back instead,
and the frame that it jumps to counts its component afresh as a *forced* frame: one with a single branch, which begins
with what the nogood implies. So every frame ends with a count above zero, and no zero is ever cached.

Nogoods speak of the whole formula. While another open component has no solution, they can cut solutions from this
one. That other component is bound to fail before the branch that made them both has ended, and a branch that fails or
is jumped over withdraws all that it put in the cache.

A frame may give its second branch to another counter (`crew.py`). It and the frames above it are then *shared*: their
totals are only parts, which are not cached and may be zero.
"""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I64
from aosolve.cnf.propagation import (
    DECIDED,
    NO_CONFLICT,
    Implications,
    Trail,
    assign,
    propagate,
    undo,
)
from aosolve.jit import inline, kernel
from aosolve.jit.records import Record
from aosolve.learn import analysis, branching, cache, components, look_ahead, nogoods, values
from aosolve.learn.analysis import Analysis
from aosolve.learn.branching import Scores
from aosolve.learn.cache import ComponentCache
from aosolve.learn.components import Graph, shape
from aosolve.learn.nogoods import Nogoods
from aosolve.learn.small import counting, formula
from aosolve.learn.small.counting import Small
from aosolve.learn.values import NOTHING, UNIT, Goal

FORCED, FIRST, SECOND = range(3)  # Frames.branch
UNSPLIT = -1  # Frames.child, until the branch has been propagated
PAUSED, FINISHED, STACK_FULL, CACHE_FULL, STORE_FULL, CIRCUIT_FULL = range(6)

HEAT_UNIT, HEAT_MEMORY = 1024, 5  # the heat is a moving sum of the conflicts in the last 2**HEAT_MEMORY branches
ALWAYS_SPLIT = 12  # variables


class Tally(Record):
    depth: int
    steps: int
    decisions: int
    conflicts: int
    hits: int
    backjumps: int
    heat: int
    hidden: int  # the depth of the frame whose component has no shown variable, or 0
    cursor: int  # how far that component is known to be assigned
    base: int  # the level of the literals that the job assumes, or 0
    shared: int  # the depth of the deepest shared frame
    is_sealed: bool  # a shared frame has ended, so the path no longer says which solutions are this job's


class Frames(NamedTuple):
    """One item a depth. A frame's part of the stack holds its total, its branch's product, then the branch's parts."""

    component: I64  # places in the stack
    total: I64
    product: I64
    child: I64  # the next part to count
    end: I64
    branch: I64
    trail_mark: I64  # how long the trail, the cache's log and the list of pending nogoods were as the branch began
    cache_mark: I64
    pending_mark: I64
    began: I64  # the step count when the frame opened

    @staticmethod
    def empty(n: int) -> "Frames":
        return Frames(*np.zeros((len(Frames._fields), n + 1), np.int64))


class ComponentSearch(NamedTuple):
    goal: Goal
    binary: Implications
    graph: Graph
    trail: Trail
    store: Nogoods
    analysis: Analysis
    scores: Scores
    cache: ComponentCache
    small: Small
    frames: Frames
    stack: I64
    scratch: I64  # room for one value
    tally: Tally


@inline
def stack_needed(component: I64) -> int:
    """The most that a frame can take: every node, and a header for every two variables, in words of their own."""
    return 2 * values.room(shape(component).variables) + 3 * shape(component).variables + 64 * shape(component).extent


@inline
def entry_needed(component: I64) -> int:
    return shape(component).extent + values.room(shape(component).variables)


@kernel
def advance(search: ComponentSearch, steps: int) -> int:
    """Count for about that many steps, or until something needs more room. Returns the reason for stopping."""
    frames, tally, stack = search.frames, search.tally, search.stack
    limit = tally.steps + steps
    while tally.steps < limit:
        depth, gates = tally.depth, search.goal.circuit
        if search.goal.recording and gates.fill.used + len(search.trail.truth) > len(gates.odds):
            return CIRCUIT_FULL
        if frames.child[depth] == UNSPLIT:
            if search.store.state.is_cramped:
                return STORE_FULL
            nogoods.assert_pending(search.store, search.trail, frames.pending_mark[depth])
            conflict = propagate(search.trail, search.binary, search.store.watched, frames.trail_mark[depth])
            tally.heat += HEAT_UNIT * (conflict != NO_CONFLICT) - (tally.heat >> HEAT_MEMORY)
            if conflict == NO_CONFLICT and tally.hidden:
                _satisfy(search)
            elif conflict == NO_CONFLICT:
                _split(search, depth)
            elif search.trail.state.level == tally.base:
                cache.withdraw(search.cache, frames.cache_mark[0])
                tally.depth = tally.hidden = 0
                return FINISHED
            else:
                level, met = analysis.learn(search.analysis, search.trail, search.store, conflict)
                for v in met:
                    branching.bump(search.scores, v)
                branching.decay(search.scores, search.scores.tuning.conflict_decay)
                _jump_back(frames, search.trail, search.cache, stack, tally, level)
            tally.steps += search.trail.state.visits
            search.trail.state.visits = 0
        elif frames.child[depth] < frames.end[depth]:
            child = stack[frames.child[depth] :]
            if not cache.has_room(search.cache, entry_needed(child)):
                return CACHE_FULL
            if frames.end[depth] + stack_needed(child) > len(stack):
                return STACK_FULL
            _count_child(search, depth)
        elif depth == 0:
            values.add(search.goal, stack[frames.total[0] :], stack[frames.product[0] :])
            return FINISHED
        elif cache.has_room(search.cache, entry_needed(stack[frames.component[depth] :])):
            _end_branch(search, depth)
        else:
            return CACHE_FULL
    return PAUSED


@inline
def _is_hot(tally: Tally, share: float) -> bool:
    """Whether more than that share of the recent branches ended in conflict."""
    return tally.heat > share * (HEAT_UNIT << HEAT_MEMORY)


@inline
def _split(search: ComponentSearch, depth: int) -> None:
    """List the branch's parts, and start its product with the variables that it assigned or left free."""
    goal, graph, trail, frames, stack = search.goal, search.graph, search.trail, search.frames, search.stack
    tally, parent = search.tally, stack[frames.component[depth] :]
    left, term, doublings = shape(parent).variables, UNIT, 0
    components.load(graph, parent)
    for literal in trail.literals[frames.trail_mark[depth] : trail.state.assigned]:
        if components.is_live(graph, literal >> 1):  # a nogood may imply a variable of another component
            components.remove(graph, literal)
            left -= 1
            if goal.weighted:
                term = values.times(goal, term, values.of_literal(goal, literal))
    end = frames.child[depth] = frames.product[depth] + values.room(shape(parent).variables)
    place = shape(parent).extent - 2
    tally.steps += 10 + (shape(parent).extent >> 1)
    if left > ALWAYS_SPLIT and _is_hot(tally, search.scores.tuning.heat):  # it would not split
        components.write_rest(graph, 0, left, parent, stack[end:])
        end, left = end + shape(stack[end:]).extent, 0
    elif graph.has_hidden:
        dropped, visits = components.drop_pure(graph, parent, search.binary)
        left -= dropped
        tally.steps += visits
    while left:
        v, place = components.last_variable(graph, parent, place)
        met, queued, followed = components.flood(graph, v, left)
        tally.steps += followed
        left -= met
        if met > 1:
            if left:
                components.write_queue(graph, queued, met, stack[end:])
            else:
                components.write_rest(graph, queued, met, parent, stack[end:])
            end += shape(stack[end:]).extent
        elif goal.shown[v]:
            doublings += 1
            if goal.weighted:
                either = values.plus(goal, values.of_literal(goal, 2 * v), values.of_literal(goal, 2 * v + 1))
                term = values.times(goal, term, either)
    frames.end[depth] = end
    values.put(stack[frames.product[depth] :], term, int(goal.counted), doublings)


@inline
def _count_child(search: ComponentSearch, depth: int) -> None:
    """Multiply in the next part if the cache or elimination has its value. Otherwise open a frame for it."""
    frames, stack, tally = search.frames, search.stack, search.tally
    place = frames.child[depth]
    child, product = stack[place:], stack[frames.product[depth] :]
    frames.child[depth] += shape(child).extent
    tally.steps += 20 + (shape(child).extent >> 1)
    found = cache.find(search.cache, child)
    if found:
        tally.hits += 1
        values.multiply(search.goal, product, search.cache.log[found:], search.scratch)
        return
    value = stack[frames.end[depth] :]
    if shape(child).variables <= search.small.reach.variables and _eliminate(search, child, value):
        cache.insert(search.cache, child, value, 20 * shape(child).variables)
        values.multiply(search.goal, product, value, search.scratch)
        return
    depth += 1
    frames.component[depth], frames.total[depth] = place, frames.end[depth - 1]
    frames.product[depth] = frames.total[depth] + values.room(shape(child).variables)
    frames.began[depth] = tally.steps
    values.put(value, NOTHING, 0, 0)
    v = _choose(search, child)
    if not search.goal.shown[v]:
        tally.hidden, tally.cursor = depth, 0
    _open(search, v)


@inline
def _choose(search: ComponentSearch, component: I64) -> int:
    scores, tally, variables = search.scores, search.tally, shape(component).variables
    rate = tally.conflicts / (scores.tuning.rare * (tally.decisions + 1))
    tally.steps += variables >> 1
    if rate < 1 and variables <= scores.tuning.looked_ahead:
        return look_ahead.choose(scores, search.graph, component, search.trail, search.binary, search.store.watched)
    return branching.choose(scores, search.graph, component, min(rate / 3, 1.0))


@inline
def _satisfy(search: ComponentSearch) -> None:
    """One solution settles a component without shown variables, so its frames neither split it nor use the cache."""
    frames, trail, tally, top = search.frames, search.trail, search.tally, search.tally.hidden
    variables = search.graph.listed[: shape(search.stack[frames.component[top] :]).variables]
    careful = _is_hot(tally, 0.02)  # soon after a conflict, the choice is worth a pass over all the variables
    v, tally.cursor = branching.next_open(search.scores, variables, trail.truth, tally.cursor, careful)
    tally.steps += 10 + careful * (len(variables) >> 2)
    if v:
        _open(search, v)
    else:
        values.put(search.stack[frames.product[top] :], UNIT, int(search.goal.counted), 0)
        trail.state.level = trail.level[trail.literals[frames.trail_mark[top]] >> 1]
        tally.depth, tally.hidden, frames.child[top] = top, 0, frames.end[top]


@inline
def _open(search: ComponentSearch, v: int) -> None:
    search.tally.depth += 1
    search.trail.state.level += 1
    search.frames.pending_mark[search.tally.depth] = search.store.state.pending
    literal = branching.first_literal(search.scores, search.trail, v)
    _decide(search.frames, search.trail, search.cache, search.tally, FIRST, literal)


@inline
def _eliminate(search: ComponentSearch, component: I64, value: I64) -> bool:
    """Whether that gave the value. A component with no solution is left to search, to learn why."""
    small, extent = search.small, search.small.formula.extent
    fits = formula.load(small.formula, component, search.graph, search.binary, search.store.clauses, search.goal.shown)
    has_value = fits and counting.evaluate(small, search.goal, value)
    counting.note(small, shape(component).variables, has_value)
    search.tally.steps, extent.steps = search.tally.steps + extent.steps, 0
    return has_value


@inline
def _decide(frames: Frames, trail: Trail, known: ComponentCache, tally: Tally, branch: int, literal: int) -> None:
    depth = tally.depth
    frames.branch[depth], frames.child[depth] = branch, UNSPLIT
    frames.trail_mark[depth], frames.cache_mark[depth] = trail.state.assigned, known.state.top
    assign(trail, literal, DECIDED)
    tally.decisions += 1


@inline
def _end_branch(search: ComponentSearch, depth: int) -> None:
    """Add the branch to the total. Then take the second branch, or hand the total to the cache and the frame above."""
    frames, stack, trail = search.frames, search.stack, search.trail
    total, decision = stack[frames.total[depth] :], trail.literals[frames.trail_mark[depth]]
    values.add(search.goal, total, stack[frames.product[depth] :])
    undo(trail, frames.trail_mark[depth])
    settled = not search.goal.shown[decision >> 1] or values.is_unbeatable(search.goal, total)
    if frames.branch[depth] == FIRST and not settled:
        _decide(frames, trail, search.cache, search.tally, SECOND, decision ^ 1)
        return
    if depth > search.tally.shared:
        cache.insert(search.cache, stack[frames.component[depth] :], total, search.tally.steps - frames.began[depth])
    else:
        search.tally.shared, search.tally.is_sealed = depth - 1, True
        if values.is_zero(total):  # so may the other part be, and then the branch above has failed
            cache.withdraw(search.cache, frames.cache_mark[depth - 1])
            frames.child[depth - 1] = frames.end[depth - 1]
    values.multiply(search.goal, stack[frames.product[depth - 1] :], total, search.scratch)
    trail.state.level -= frames.branch[depth] != FORCED
    search.tally.depth -= 1


@inline
def _jump_back(frames: Frames, trail: Trail, known: ComponentCache, stack: I64, tally: Tally, level: int) -> None:
    """After a conflict whose nogood is unit at `level`, undo as many decisions as can go without losing a count."""
    depth = tally.depth
    while frames.branch[depth] == FORCED:
        depth -= 1
    tally.conflicts += 1
    if frames.branch[depth] == SECOND:
        values.put(stack[frames.product[depth] :], NOTHING, 0, 0)
        frames.child[depth] = frames.end[depth]
    else:
        above = depth - 1
        trail.state.level -= 1
        while trail.state.level > level and frames.branch[above] != SECOND:
            if frames.branch[above] == FIRST:
                depth = above
                trail.state.level -= 1
                tally.backjumps += 1
            above -= 1
        undo(trail, frames.trail_mark[depth])
        frames.branch[depth], frames.child[depth] = FORCED, UNSPLIT
    cache.withdraw(known, frames.cache_mark[depth])
    tally.depth, tally.cursor, tally.shared = depth, 0, min(tally.shared, depth)
    if depth < tally.hidden:
        tally.hidden = 0
