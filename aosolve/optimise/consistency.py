"""Soft arc consistency that is kept up as a search goes, by max-product linear programming (Globerson and Jaakkola).

In log2 weights, every table stays at or below zero once its messages are taken off, so the variables' best beliefs add
up to a bound. Revising a table shares its best weight for each state among its free variables, and drops the tuples
that cannot reach the weight which is sought. Only the tables next to a change are revised.
"""

import math
from copy import copy
from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I32, I64, U8, Variable, VariableArray, lengths, padded, roomy, starts
from aosolve.core.occurrences import Occurrences, occurrences
from aosolve.core.problem import Problem, Scopes
from aosolve.core.relations import allowed_tuples
from aosolve.core.settings import Settings, require_memory
from aosolve.jit import inline, kernel, routine
from aosolve.jit.records import Record

RETIRED = 0  # the tuples left of a table that has given all its weight to one variable
CHANGING = (
    "rows",
    "log_weight",
    "numbers",
    "left",
    "saved_at",
    "queue",
    "is_queued",
    "failures",
    "without",
    "marginal",
)
LEAST_CHANGE = 0.01  # of a belief, as a share of the gap, for which its other tables are revised
LEAST_GAIN, MOST_WAVES = 0.02, 60  # waves of revisions go on while they close this share of the gap


class State(Record):
    bound: float
    sought: float  # what an assignment must exceed
    level: int
    saved_blocks: int
    saved_numbers: int
    head: int  # of the queue
    tail: int
    is_narrowed: bool  # a variable has lost a state in this wave
    visits: int


class CostNetwork(NamedTuple):
    """Block v is a variable: its best belief, then that of each state. Block n + t is the messages of table t."""

    n: int
    scope_start: I64
    scope: VariableArray
    occurs: Occurrences
    tuple_start: I64
    row_start: I64
    rows: I32  # each tuple's states, as places in its table's block. The tuples that are left come first
    log_weight: F64
    block_start: I64
    numbers: F64  # a state that is ruled out has the belief minus infinity
    left: I32  # by block: the states, or the tuples
    saved_at: I32  # by block: the last level at which it was put on the trail
    trail: I32  # for each saved block: its number, `left` and `saved_at`
    trail_numbers: F64
    queue: I32  # of tables: circular, and a power of two long
    is_queued: U8
    failures: F64  # by table: the square root of their number
    without: F64  # scratch, laid out as a table's block: the beliefs without its messages
    marginal: F64
    state: State

    @staticmethod
    def of(problem: Problem, settings: Settings) -> "CostNetwork":
        """From log2 tables, none of which is all zeros or has an empty scope."""
        sizes, tables, n = problem.sizes, problem.tables, len(problem.sizes)
        arity = lengths(tables.scope_start)
        require_memory(int((40 + 8 * arity) @ lengths(tables.entry_start)), settings, "a search with a dynamic order")
        is_possible, top = tables.entries > -np.inf, np.maximum.reduceat(tables.entries, tables.entry_start[:-1])
        allowed = allowed_tuples(tables._replace(entries=is_possible.astype(float)), sizes)
        counts, message_start = lengths(allowed.state_start) // arity, starts(sizes[tables.scope])
        widths = lengths(message_start[tables.scope_start])
        block_start = starts(np.concatenate([sizes + 1, widths]))
        network = CostNetwork(
            n,
            tables.scope_start,
            tables.scope,
            occurrences(Scopes(tables.scope_start, tables.scope), n),
            starts(counts),
            allowed.state_start,
            allowed.states,
            tables.entries[is_possible] - top.repeat(counts),
            block_start,
            np.zeros(block_start[-1]),
            np.concatenate([sizes, counts], dtype=np.int32),
            np.zeros(len(block_start), np.int32),
            roomy(12 * len(block_start), np.int32),
            roomy(4 * block_start[-1], np.float64),
            np.arange(2 << tables.number.bit_length(), dtype=np.int32),
            np.ones(tables.number, np.uint8),
            np.ones(tables.number),
            np.empty(widths.max(initial=0)),
            np.empty(widths.max(initial=0)),
            State(bound=top.sum(), sought=-math.inf, tail=tables.number),
        )
        _place_states(network)
        return network

    @property
    def own_bytes(self) -> int:
        """What a copy takes."""
        return sum(getattr(self, name).nbytes for name in CHANGING) + 8 * self.state.saved_numbers

    def copy(self) -> "CostNetwork":
        own = self._replace(state=copy(self.state), **{name: getattr(self, name).copy() for name in CHANGING})
        return own._with_trail(len(self.trail), len(self.trail_numbers))

    def with_room(self, settings: Settings) -> "CostNetwork":
        if has_room(self):
            return self
        require_memory(3 * (self.trail.nbytes + self.trail_numbers.nbytes), settings, "the trail of branch and bound")
        blocks, numbers = self.state.saved_blocks, self.state.saved_numbers
        return self._with_trail(2 * blocks + 12 * len(self.left), 2 * numbers + 4 * len(self.numbers))

    def _with_trail(self, blocks: int, numbers: int) -> "CostNetwork":
        return self._replace(
            trail=padded(self.trail[: self.state.saved_blocks], blocks),
            trail_numbers=padded(self.trail_numbers[: self.state.saved_numbers], numbers),
        )


@kernel
def _place_states(network: CostNetwork) -> None:
    for t in range(len(network.failures)):
        scope, place = network.scope[network.scope_start[t] : network.scope_start[t + 1]], 0
        for k in range(len(scope)):
            for cell in range(network.row_start[t] + k, network.row_start[t + 1], len(scope)):
                network.rows[cell] += place
            place += network.left[scope[k]]


@inline
def has_room(network: CostNetwork) -> bool:
    """For every block to be saved at two levels."""
    fits = network.state.saved_blocks + 6 * len(network.left) <= len(network.trail)
    return fits and network.state.saved_numbers + 2 * len(network.numbers) <= len(network.trail_numbers)


@inline
def block(network: CostNetwork, b: int) -> F64:
    return network.numbers[network.block_start[b] : network.block_start[b + 1]]


@inline
def _save(network: CostNetwork, b: int) -> None:
    state = network.state
    if network.saved_at[b] != state.level:
        entry, own, copy = (
            network.trail[state.saved_blocks :],
            block(network, b),
            network.trail_numbers[state.saved_numbers :],
        )
        entry[0], entry[1], entry[2], network.saved_at[b] = b, network.left[b], network.saved_at[b], state.level
        for k in range(len(own)):
            copy[k] = own[k]
        state.saved_blocks, state.saved_numbers = state.saved_blocks + 3, state.saved_numbers + len(own)


@routine
def restore(network: CostNetwork, saved_blocks: int) -> None:
    """Go back to when the trail was that long."""
    state = network.state
    while state.saved_blocks > saved_blocks:
        state.saved_blocks -= 3
        entry = network.trail[state.saved_blocks :]
        own = block(network, entry[0])
        state.saved_numbers -= len(own)
        network.left[entry[0]], network.saved_at[entry[0]] = entry[1], entry[2]
        for k in range(len(own)):
            own[k] = network.trail_numbers[state.saved_numbers + k]
        state.visits += 2 + (len(own) >> 1)


@inline
def wake(network: CostNetwork, v: Variable) -> None:
    state = network.state
    for t in network.occurs.scope[network.occurs.start[v] : network.occurs.start[v + 1]]:
        network.queue[state.tail & (len(network.queue) - 1)] = t
        is_new = (network.left[network.n + t] != RETIRED) & (network.is_queued[t] == 0)
        network.is_queued[t] |= is_new
        state.tail += is_new


@routine
def narrow(network: CostNetwork, v: Variable, chosen: int, keep: bool) -> None:
    """Keep only one of the states that v has left, or all but that one."""
    _save(network, v)
    beliefs, top = block(network, v), -math.inf
    for s in range(1, len(beliefs)):
        beliefs[s] = beliefs[s] if (s == chosen + 1) == keep else -math.inf
        top = max(top, beliefs[s])
    network.state.bound += top - beliefs[0]
    beliefs[0], network.left[v] = top, 1 if keep else network.left[v] - 1
    wake(network, v)


@inline
def best_state(network: CostNetwork, v: Variable) -> int:
    beliefs, state = block(network, v), 0
    while beliefs[state + 1] != beliefs[0]:
        state += 1
    return state


@routine
def tighten(network: CostNetwork) -> bool:
    """Whether the node may still hold an assignment that is sought. It leaves the queue empty."""
    state, waves = network.state, 0
    is_alive = state.bound > state.sought
    while is_alive and state.head < state.tail:
        before, end, state.is_narrowed = state.bound, state.tail, False
        while is_alive and state.head < end:
            t = network.queue[state.head & (len(network.queue) - 1)]
            state.head += 1
            is_alive = _revise(network, t)
            network.is_queued[t] = 0
            if not is_alive:
                network.failures[t] = math.sqrt(network.failures[t] ** 2 + 1)
        waves += 1
        is_gaining = before - state.bound > LEAST_GAIN * _gap(state) and waves < MOST_WAVES
        if not (state.is_narrowed or is_gaining):
            break
    while state.head < state.tail:
        network.is_queued[network.queue[state.head & (len(network.queue) - 1)]] = 0
        state.head += 1
    return is_alive and state.bound > state.sought


@inline
def _gap(state: State) -> float:
    return state.bound - state.sought if state.sought > -math.inf else 1.0


@inline
def _revise(network: CostNetwork, t: int) -> bool:
    """False if no tuple is left."""
    state, scope = network.state, network.scope[network.scope_start[t] : network.scope_start[t + 1]]
    messages, without, marginal = block(network, network.n + t), network.without, network.marginal
    rest, free, place = state.bound, 0, 0
    for v in scope:
        beliefs = block(network, v)
        rest -= beliefs[0]
        free += network.left[v] > 1
        for s in range(1, len(beliefs)):
            without[place], marginal[place] = beliefs[s] - messages[place], -math.inf
            place += 1
    state.visits += 12 + 3 * place + network.left[network.n + t] * len(scope)
    if len(scope) == 2:
        left = _scan(network, t, 2, state.sought - rest)
    elif len(scope) == 3:
        left = _scan(network, t, 3, state.sought - rest)
    else:
        left = _scan(network, t, len(scope), state.sought - rest)
    if left == 0:
        return False
    _save(network, network.n + t)
    network.left[network.n + t] = left if free > 1 else RETIRED
    least_change, share, place = LEAST_CHANGE * _gap(state), 1 / max(free, 1), 0
    for v in scope:
        own = share if network.left[v] > 1 or (place == 0 and not free) else 0.0
        rest += _believe(network, v, marginal[place:], without[place:], messages[place:], own, least_change)
        place += len(block(network, v)) - 1
    state.bound = rest
    return True


@inline
def _believe(
    network: CostNetwork, v: Variable, marginal: F64, without: F64, messages: F64, share: float, least_change: float
) -> float:
    """Make v's beliefs its share of a table's marginal, and return the best."""
    _save(network, v)
    beliefs, top, states, lowest, highest = block(network, v), -math.inf, 0, math.inf, -math.inf
    for s in range(len(beliefs) - 1):
        belief = marginal[s]
        if belief > -math.inf:
            belief *= share
            messages[s], change = belief - without[s], belief - beliefs[s + 1]
            top, states, lowest, highest = max(top, belief), states + 1, min(lowest, change), max(highest, change)
        beliefs[s + 1] = belief
    network.state.is_narrowed |= states < network.left[v]
    if states < network.left[v] or highest - lowest > least_change:
        wake(network, v)
    beliefs[0], network.left[v] = top, states
    return top


@inline
def _scan(network: CostNetwork, t: int, arity: int, needed: float) -> int:
    """Find the best weight for each state, and move the tuples that do not exceed `needed` to the end."""
    rows, weights = network.rows[network.row_start[t] :], network.log_weight[network.tuple_start[t] :]
    left, i = network.left[network.n + t], 0
    while i < left:
        value = weights[i]
        for k in range(arity):
            value += network.without[rows[i * arity + k]]
        if value > needed:
            for k in range(arity):
                network.marginal[rows[i * arity + k]] = max(network.marginal[rows[i * arity + k]], value)
            i += 1
        else:
            left -= 1
            weights[i], weights[left] = weights[left], weights[i]
            for k in range(arity):
                rows[i * arity + k], rows[left * arity + k] = rows[left * arity + k], rows[i * arity + k]
    return left


@routine
def drop_hopeless(network: CostNetwork) -> bool:
    """Rule out the states whose beliefs alone fall short. Returns whether there were any."""
    gap, found = network.state.bound - network.state.sought, False
    for v in range(network.n):
        if network.left[v] > 1:
            beliefs = block(network, v)
            for s in range(len(beliefs) - 1):
                if -math.inf < beliefs[s + 1] <= beliefs[0] - gap and beliefs[s + 1] < beliefs[0]:
                    narrow(network, v, s, False)
                    found = True
    network.state.visits += network.n
    return found
