"""The store of clauses and nogoods: adding a nogood, and now and then forgetting the less useful half."""

from copy import copy
from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32, I64, ClauseArray, Literal, LiteralArray, padded, select
from aosolve.cnf.propagation import FALSE, OPEN, Trail, Watched, assign, attach
from aosolve.cnf.store import GLUE, HEADER, SIZE, USED, ClauseStore, add_drafted, header, literals
from aosolve.jit import inline
from aosolve.jit.records import Fill, Record

SPARE_WATCHES = 8
FOR_GOOD, LASTING_GLUE = 0, 2  # as a glue: a clause that does not follow from the others; a nogood worth keeping


class Room(Record):
    watch_top: int  # where the next watch list that must move will go
    pending: int
    is_cramped: bool  # the next nogood may not fit


class Nogoods(NamedTuple):
    clauses: ClauseStore  # the formula's longer ones, then the nogoods
    watched: Watched
    spare: I32  # for each literal: how many more clauses may hold it before its watch list must move
    capacity: I32  # of each literal's watch list
    pending: ClauseArray  # nogoods that were unit when last seen, and may be so again after backtracking
    state: Room
    given: int  # the number of clauses that are not nogoods


def store_of(start: I64, given: LiteralArray, variables: int, room: int) -> Nogoods:
    """The longer clauses of a formula, with room for that many nogoods."""
    return _build(ClauseStore.of(start, given), len(start), variables, np.empty(0, np.int32), room)


def reduced(store: Nogoods, trail: Trail, room: int, most_words: int) -> Nogoods:
    """Without the worse half of the nogoods, and with room for more. Reasons and pending nogoods stay, renamed."""
    arena, start = store.clauses.arena, store.clauses.start[: store.clauses.fill.used + 1]
    variables = trail.literals[: trail.state.assigned] >> 1
    variables = variables[trail.reason[variables] > 0]
    needed = start.searchsorted(np.append(trail.reason[variables], store.pending[: store.state.pending]))
    nogoods = start[store.given : -1]
    glue, size, used = arena[nogoods + GLUE], arena[nogoods + SIZE], arena[nogoods + USED]
    ranked = np.lexsort((size, glue, (used == 0) & (glue > LASTING_GLUE)))[np.count_nonzero(glue == FOR_GOOD) :]
    ranked = ranked[size[ranked] > 0]
    ranked = ranked[: (len(ranked) + np.count_nonzero(glue[ranked] <= LASTING_GLUE)) // 2]
    arena[nogoods + USED] = 0
    keep = np.append(np.ones(store.given, bool), glue == FOR_GOOD)
    keep[store.given + ranked[(size[ranked] + HEADER).cumsum() <= most_words]] = keep[needed] = True
    places, words = select(start, np.flatnonzero(keep))
    renamed = places[keep.cumsum()[needed] - 1].astype(np.int32)
    trail.reason[variables] = renamed[: len(variables)]
    kept = ClauseStore(arena[words], places, Fill(used=len(places) - 1))
    return _build(kept, store.given, len(trail.level), renamed[len(variables) :], room)


def copied(store: Nogoods, room: int) -> Nogoods:
    """For a trail that is yet to be propagated from its start."""
    return _build(
        store.clauses._replace(fill=copy(store.clauses.fill)),
        store.given,
        len(store.spare) // 2,
        store.pending[:0],
        room,
    )


def _build(clauses: ClauseStore, given: int, variables: int, pending: ClauseArray, room: int) -> Nogoods:
    extra = room * (HEADER + min(variables, 60)) + HEADER + variables + 1
    clauses = clauses.with_room(room, extra)
    spare = (np.bincount(clauses.listed(given)[1], minlength=2 * variables) + SPARE_WATCHES).astype(np.int32)
    watched = Watched.of(clauses, capacity := spare.copy(), 4 * extra)
    state = Room(watch_top=capacity.sum(), pending=len(pending))
    return Nogoods(clauses, watched, spare, capacity, padded(pending, len(pending) + room), state, given)


@inline
def add(store: Nogoods, size: int, glue: int) -> None:
    """Make a pending nogood of the literals that were drafted."""
    (arena, start, fill), state, clause = store.clauses, store.state, add_drafted(store.clauses, size)
    header(arena, clause).glue, header(arena, clause).used = glue, 1
    store.pending[state.pending] = clause
    state.pending += 1
    attach(store.watched, clause)
    for literal in literals(arena, clause):
        store.spare[literal] -= 1
        if store.spare[literal] == 0:
            _move_watches(store, literal)
    if fill.used + 1 == len(start) or start[fill.used] + HEADER + (len(store.spare) >> 1) >= len(arena):
        state.is_cramped = True


@inline
def release(store: Nogoods, trail: Trail, number: int) -> None:
    """Delete so many of the latest clauses that were kept for good. One that is a reason becomes a poor nogood."""
    arena, k = store.clauses.arena, store.clauses.fill.used
    while number:
        k -= 1
        clause = store.clauses.start[k]
        if header(arena, clause).glue == FOR_GOOD:
            is_reason = False
            for literal in literals(arena, clause)[:2]:
                is_reason |= (trail.truth[literal] != OPEN) & (trail.reason[literal >> 1] == clause)
            header(arena, clause).glue, number = len(trail.level), number - 1
            header(arena, clause).size *= is_reason


@inline
def _move_watches(store: Nogoods, literal: Literal) -> None:
    watched, top, capacity = store.watched, store.state.watch_top, store.capacity[literal]
    if top + 2 * capacity > len(watched.watches):
        store.state.is_cramped = True
        return
    old = watched.watches[watched.begin[literal] : watched.end[literal]]
    for k in range(len(old)):
        watched.watches[top + k] = old[k]
    watched.begin[literal], watched.end[literal] = top, top + len(old)
    store.spare[literal], store.capacity[literal] = capacity, 2 * capacity
    store.state.watch_top = top + 2 * capacity


@inline
def assert_pending(store: Nogoods, trail: Trail, mark: int) -> None:
    """Assign what the pending nogoods from `mark` on imply, and let go of those with two literals that are not false.

    Backtracking stops short of a nogood's own level where counts would be lost, so no watch would notice it is unit.
    """
    arena, kept = store.watched.arena, mark
    for clause in store.pending[mark : store.state.pending]:
        survivors = survivor = 0
        for literal in literals(arena, clause):
            if trail.truth[literal] != FALSE:
                survivors += 1
                survivor = literal
                if survivors == 2:
                    break
        if survivors == 1:
            store.pending[kept] = clause
            kept += 1
            if trail.truth[survivor] == OPEN:
                assign(trail, survivor, clause)
    store.state.pending = kept
