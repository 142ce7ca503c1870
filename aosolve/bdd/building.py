"""Run a program. Garbage is collected only when the nodes run out, and the step in hand then starts again."""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32
from aosolve.bdd.nodes import CELLS, FALSE, TRUE, Diagram, Edge, Nodes, cofactor, collect, edge_to, hashed, node_at
from aosolve.bdd.program import Program
from aosolve.bdd.sifting import sift
from aosolve.core import costs
from aosolve.core.settings import Settings, require_memory
from aosolve.core.steps import Progress, Steps
from aosolve.jit import inline, kernel, routine
from aosolve.jit.bits import prefetch32
from aosolve.jit.records import Int32, Record, items, overlay

FIRST_CAPACITY, MOST_CAPACITY, BYTES_A_NODE = 1 << 12, 1 << 29, 56  # with the old arrays while they grow
LEAST_ROOM, MOST_SIFTED = 1 << 18, 200_000  # nodes: between collections if nothing is sifted; and that are still sifted
SLICE_EXPANSIONS, CACHED_BITS = 30_000, 16  # the latter, of the number of nodes that fit the processor's cache
FINISHED, PAUSED, FULL = -1, -2, -3
PLAIN = -1  # the kind of a conjunction that quantifies nothing. Any other has the number of its step
UNKNOWN, JOINING = -1, -2


class Conjunction(Record):
    kind: Int32
    a: Int32
    b: Int32
    result: Int32  # on the stack: that of state 0; UNKNOWN before that; JOINING once those of both states are known


class Cursor(Record):
    step: int
    height: int  # of the stack, whose top has yet to be looked at. It is 0 between steps
    deepest: int  # of the levels that the step quantifies
    used_before: int  # the nodes when the step began
    limit: int  # on the nodes
    expansions: int


SIZE = items(Conjunction, np.int32)


class Build(NamedTuple):
    program: Program
    nodes: Nodes
    negation: I32  # by signal: the edge of its state 0, from when it is made until its last use
    stack: I32
    memo: I32
    cursor: Cursor


def build(program: Program, order: I32, settings: Settings, sifted_from: int | None = None) -> Steps[Diagram]:
    """`order` lists the variables, root first. With `sifted_from`, it is sifted at so many nodes and as they double."""
    nodes, cursor = Nodes.empty(len(program.quantified_at), order, FIRST_CAPACITY), Cursor()
    negation, stack, memo = (
        np.zeros(size, np.int32) for size in (len(program.last_use), SIZE * (len(order) + 2), 2 * FIRST_CAPACITY)
    )
    state, due = Build(program, nodes, negation, stack, memo, cursor), sifted_from or MOST_CAPACITY
    cursor.limit = min(2 * due, FIRST_CAPACITY)
    while True:
        before, status = cursor.expansions, _advance(state, cursor.expansions + SLICE_EXPANSIONS)
        doublings = max(state.nodes.census.top.bit_length() - CACHED_BITS, 0)
        price = costs.Diagrams.EXPANSION + doublings * costs.Diagrams.DOUBLING
        yield Progress((cursor.expansions - before) * price + costs.Diagrams.CALL, cursor.step / len(program.left))
        if status == FINISHED:
            return Diagram.of(state.nodes, int(negation[-1]) ^ 1)
        if status == FULL:
            unfinished, cursor.height = state.nodes.census.used - cursor.used_before, 0
            collect(state.nodes, negation)
            live = state.nodes.census.used
            room = 4 * live + 3 * unfinished
            least = min(4 * cursor.limit, LEAST_ROOM) if live > MOST_SIFTED or not sifted_from else 2 * due
            state = _with_room(state, max(room, least), settings)
            if live + unfinished > due and live <= MOST_SIFTED:
                yield from sift(state.nodes)
                state.memo[:], due = 0, max(2 * state.nodes.census.used, 2 * unfinished, sifted_from or 0)
            cursor.limit = len(state.nodes.bucket)
            if sifted_from and live <= MOST_SIFTED:
                cursor.limit = min(cursor.limit, max(2 * due, state.nodes.census.used + 2 * unfinished + 4))
            _forget_freed(state)
            yield Progress(state.nodes.census.top * costs.Diagrams.COLLECTED_NODE + costs.Diagrams.CALL)


def _with_room(state: Build, room: int, settings: Settings) -> Build:
    if room <= len(state.nodes.bucket):
        return state
    capacity = 1 << (room - 1).bit_length()
    require_memory(BYTES_A_NODE * capacity if capacity <= MOST_CAPACITY else np.inf, settings, "a decision diagram")
    nodes = state.nodes.enlarged(capacity)
    collect(nodes, state.negation)
    return state._replace(nodes=nodes, memo=np.zeros(2 * capacity, np.int32))


@inline
def _at(cells: I32, number: int) -> Conjunction:
    return overlay(Conjunction, cells, SIZE * number)


@kernel
def _forget_freed(state: Build) -> None:
    references = state.nodes.references
    for number in range(len(state.memo) // SIZE):
        known = _at(state.memo, number)
        if not (references[known.a >> 1] and references[known.b >> 1] and references[known.result >> 1]):
            known.a = FALSE


@kernel
def _advance(state: Build, most_expansions: int) -> int:
    program, nodes, cursor, variables = state.program, state.nodes, state.cursor, len(state.program.quantified_at)
    while cursor.step < len(program.left):
        step = cursor.step
        if not cursor.height:
            cursor.used_before, cursor.deepest = nodes.census.used, -1
            if nodes.census.used + 2 > cursor.limit:
                return FULL
            for k in range(program.quantified_start[step], program.quantified_start[step + 1]):
                cursor.deepest = max(cursor.deepest, nodes.level[program.quantified[k]])
            _push(state, 0, step, _edge(state, program.left[step]), _edge(state, program.right[step]))
            cursor.height = 1
        result = _conjoin(state, most_expansions)
        if result < 0:
            return result
        state.negation[variables + step], cursor.step, cursor.height = result ^ 1, step + 1, 0
        for signal in (program.left[step] >> 1, program.right[step] >> 1):
            if program.last_use[signal] == step:
                state.negation[signal] = FALSE
    return FINISHED


@inline
def _edge(state: Build, literal: int) -> Edge:
    if 0 < literal >> 1 < len(state.program.quantified_at):
        return edge_to(state.nodes, literal >> 1, TRUE, FALSE) ^ (literal & 1)
    return state.negation[literal >> 1] ^ (literal & 1)


@inline
def _push(state: Build, place: int, kind: int, a: Edge, b: Edge) -> None:
    frame = _at(state.stack, place)
    frame.kind, frame.a, frame.b, frame.result = kind, TRUE if a == b else min(a, b), max(a, b), UNKNOWN


@inline
def _top_level(nodes: Nodes, frame: Conjunction) -> int:
    return min(nodes.level[node_at(nodes, frame.a >> 1).variable], nodes.level[node_at(nodes, frame.b >> 1).variable])


@inline
def _slot(state: Build, frame: Conjunction) -> int:
    return hashed(frame.kind, frame.a, frame.b) & (len(state.memo) // SIZE - 1)


@inline
def _remembered(state: Build, frame: Conjunction) -> Conjunction:
    return _at(state.memo, _slot(state, frame))


@inline
def _prefetch(state: Build, frame: Conjunction) -> None:
    prefetch32(state.memo, SIZE * _slot(state, frame))
    prefetch32(state.nodes.cells, CELLS * (frame.a >> 1))
    prefetch32(state.nodes.cells, CELLS * (frame.b >> 1))


@inline
def _push_branch(state: Build, place: int, frame: Conjunction, variable: int, side: int) -> None:
    a, b = cofactor(state.nodes, frame.a, variable, side), cofactor(state.nodes, frame.b, variable, side)
    _push(state, place, frame.kind, a, b)


@inline
def _known(state: Build, frame: Conjunction) -> Edge:
    if frame.a == FALSE or frame.a == frame.b ^ 1:
        return FALSE
    if frame.kind != PLAIN and (frame.b == TRUE or _top_level(state.nodes, frame) > state.cursor.deepest):
        frame.kind = PLAIN
    if frame.a == TRUE and frame.kind == PLAIN:
        return frame.b
    known = _remembered(state, frame)
    return known.result if known.a == frame.a and known.b == frame.b and known.kind == frame.kind else UNKNOWN


@routine
def _conjoin(state: Build, most_expansions: int) -> int:
    """Shannon expansion of the stack's conjunctions. Returns the edge of the lowest, or PAUSED, or FULL."""
    nodes, cursor, height = state.nodes, state.cursor, state.cursor.height
    while cursor.expansions < most_expansions:
        frame = _at(state.stack, height - 1)
        result = _known(state, frame)
        if result == UNKNOWN:
            cursor.expansions += 1
            variable = nodes.order[_top_level(nodes, frame)]
            _push_branch(state, height, frame, variable, 1)
            _prefetch(state, _at(state.stack, height))
            _push_branch(state, height, frame, variable, 0)
            _prefetch(state, _at(state.stack, height))
            height += 1
        while result != UNKNOWN:
            if height == 1:
                return result
            frame = _at(state.stack, height - 2)
            variable = nodes.order[_top_level(nodes, frame)]
            is_quantified = frame.kind != PLAIN and state.program.quantified_at[variable] == frame.kind
            if frame.result == UNKNOWN and not (is_quantified and result == TRUE):
                _push_branch(state, height - 1, frame, variable, 1)
                frame.result, result = result, UNKNOWN
            elif is_quantified and frame.result >= 0:
                _push(state, height - 1, PLAIN, frame.result ^ 1, result ^ 1)
                frame.result, result = JOINING, UNKNOWN
            elif nodes.census.used >= cursor.limit:
                return FULL
            else:
                result = (
                    result ^ (frame.result == JOINING)
                    if is_quantified
                    else edge_to(nodes, variable, frame.result, result)
                )
                known = _remembered(state, frame)
                known.kind, known.a, known.b, known.result = frame.kind, frame.a, frame.b, result
                height -= 1
    cursor.height = height
    return PAUSED
