"""Dynamic components: what is left of a component after a branch, cut into its connected parts.

Variables and the longer clauses are the nodes of one graph, and every set of nodes is a list of (word, bits) pairs.
The decomposition numbers the nodes, so that neighbours share words and one instruction handles many of them.
A binary clause is only an edge: it is still in force exactly when both its variables are open.
"""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32, I64, owners, starts
from aosolve.cnf.propagation import Implications
from aosolve.jit import inline, routine
from aosolve.jit.bits import leading_zeros, popcount, trailing_zeros
from aosolve.jit.records import Record, items, overlay
from aosolve.learn.formula import WeightedFormula
from aosolve.learn.subsumption import triggers


class Shape(Record):
    """A component is a stretch of words: this header, then its pairs in ascending order, the variables' first."""

    extent: int  # its length in words
    variables: int


PAIRS = items(Shape)  # where they begin


@inline
def shape(component: I64) -> Shape:
    return overlay(Shape, component, 0)


class Sets(NamedTuple):
    """Set i is the nodes bits[k] of word[k], for k in start[i]:start[i + 1]."""

    start: I32
    word: I32
    bits: I64

    @staticmethod
    def of(number: int, owner: np.ndarray, node: np.ndarray) -> "Sets":
        entries = np.sort(owner.astype(np.int64) << 32 | node)
        first = np.flatnonzero(np.diff(entries >> 6, prepend=-1))
        bits = np.bitwise_or.reduceat(1 << (entries & 63), first) if len(first) else first
        start = starts(np.bincount(entries[first] >> 32, minlength=number))
        return Sets(start.astype(np.int32), entries[first].astype(np.int32) >> 6, bits)


class Graph(NamedTuple):
    neighbours: Sets  # of each node
    satisfied: Sets  # for each literal: the clauses that it satisfies or makes redundant
    variable_words: int  # longer clause c is node 64 * variable_words + c
    hidden: I64  # one bit a variable
    has_hidden: bool
    live: I64  # one bit a node: the component at hand, and otherwise clear
    found: I64  # one bit a node, clear between uses
    found_words: I64  # one bit for each word of `found`
    queue_word: I32
    queue_bits: I64
    listed: I32  # the nodes that `list_nodes` last gave

    @staticmethod
    def of(formula: WeightedFormula) -> "Graph":
        pairs, start, literals = formula.split()
        variable_words = (formula.variables + 63) >> 6
        nodes = 64 * variable_words + len(start) - 1
        clause, words = owners(start) + 64 * variable_words, (nodes + 63) >> 6
        one, other = np.append(pairs[:, 0], literals) >> 1, np.append(pairs[:, 1] >> 1, clause)
        neighbours = Sets.of(nodes, np.append(one, other), np.append(other, one))
        trigger, redundant = triggers(start, literals, formula.variables)
        satisfied = Sets.of(
            2 * formula.variables, np.append(literals, trigger), np.append(clause, redundant + 64 * variable_words)
        )
        live, found, found_words = (np.zeros(size, np.int64) for size in (words, words, words // 64 + 1))
        queue, listed = (np.empty(nodes + 1, np.int32), np.empty(nodes + 1, np.int64)), np.empty(nodes, np.int32)
        hidden = np.packbits(np.append(formula.shown == 0, np.zeros(-formula.variables % 64, bool)), bitorder="little")
        return Graph(
            neighbours,
            satisfied,
            variable_words,
            hidden.view("<i8"),
            bool(hidden.any()),
            live,
            found,
            found_words,
            *queue,
            listed,
        )

    def whole(self, variables: int) -> I64:
        """Every node, in the form of a component."""
        nodes = np.append(np.arange(variables), np.arange(64 * self.variable_words, len(self.neighbours.start) - 1))
        everything = Sets.of(1, np.zeros_like(nodes), nodes)
        pairs = np.column_stack([everything.word, everything.bits]).ravel()
        return np.append([PAIRS + len(pairs), variables], pairs)


@inline
def load(graph: Graph, component: I64) -> None:
    for k in range(PAIRS, shape(component).extent, 2):
        graph.live[component[k]] = component[k + 1]


@inline
def unload(graph: Graph, component: I64) -> None:
    for k in range(PAIRS, shape(component).extent, 2):
        graph.live[component[k]] = 0


@routine
def list_nodes(listed: I32, component: I64, most: int) -> I32:
    """The component's nodes in order, up to the end of the word in which there come to be that many."""
    count, k = 0, PAIRS
    while count < most and k < shape(component).extent:
        bits = component[k + 1]
        while bits:
            listed[count] = 64 * component[k] + trailing_zeros(bits)
            bits &= bits - 1
            count += 1
        k += 2
    return listed[:count]


@inline
def is_live(graph: Graph, node: int) -> bool:
    return graph.live[node >> 6] >> (node & 63) & 1 != 0


@inline
def remove(graph: Graph, literal: int) -> None:
    """Take out a true literal's variable, and the clauses that it satisfies."""
    satisfied = graph.satisfied
    graph.live[literal >> 7] ^= 1 << (literal >> 1 & 63)
    for k in range(satisfied.start[literal], satisfied.start[literal + 1]):
        graph.live[satisfied.word[k]] &= ~satisfied.bits[k]


@inline
def degree(graph: Graph, node: int) -> int:
    neighbours, total = graph.neighbours, 0
    for k in range(neighbours.start[node], neighbours.start[node + 1]):
        total += popcount(graph.live[neighbours.word[k]] & neighbours.bits[k])
    return total


@inline
def _occurs(graph: Graph, binary: Implications, literal: int) -> bool:
    satisfied = graph.satisfied
    for k in range(satisfied.start[literal], satisfied.start[literal + 1]):
        if graph.live[satisfied.word[k]] & satisfied.bits[k]:
            return True
    for other in binary.literals[binary.start[literal ^ 1] : binary.start[(literal ^ 1) + 1]]:
        if is_live(graph, other >> 1):
            return True
    return False


@inline
def drop_pure(graph: Graph, component: I64, binary: Implications) -> tuple[int, int]:
    """Take out each hidden variable that occurs with one sign, as if it had that. Returns how many, and the work."""
    dropped, before, visits = 0, -1, 0
    while dropped > before:
        before, k = dropped, PAIRS
        while k < shape(component).extent and component[k] < graph.variable_words:
            bits = graph.live[component[k]] & graph.hidden[component[k]]
            while bits:
                literal, bits = 2 * (64 * component[k] + trailing_zeros(bits)), bits & (bits - 1)
                is_needed = _occurs(graph, binary, literal)
                if not (is_needed and _occurs(graph, binary, literal + 1)):
                    remove(graph, literal + (not is_needed))
                    dropped += 1
                visits += 1
            k += 2
    return dropped, visits


@inline
def last_variable(graph: Graph, component: I64, place: int) -> tuple[int, int]:
    """The last live variable, which is in the component's pair at `place` or before; and the place of its pair."""
    while component[place] >= graph.variable_words or graph.live[component[place]] == 0:
        place -= 2
    return 64 * component[place] + 63 - leading_zeros(graph.live[component[place]]), place


@inline
def flood(graph: Graph, v: int, variables: int) -> tuple[int, int, int]:
    """Move the nodes that are connected to v from `live` to the queue, stopping early if it meets all the variables.

    Returns the number of variables met, the length of the queue, and the number of nodes whose edges were followed.
    """
    live, neighbours, queue_word, queue_bits = graph.live, graph.neighbours, graph.queue_word, graph.queue_bits
    queue_word[0], queue_bits[0] = v >> 6, 1 << (v & 63)
    live[v >> 6] ^= 1 << (v & 63)
    head, tail, met, followed = 0, 1, 1, 0
    while head < tail:
        base, bits = 64 * queue_word[head], queue_bits[head]
        head += 1
        while bits:
            node = base + trailing_zeros(bits)
            bits &= bits - 1
            followed += 1
            k, end = neighbours.start[node], neighbours.start[node + 1]
            while k < end:
                word = neighbours.word[k]
                new = live[word] & neighbours.bits[k]
                live[word] ^= new
                queue_word[tail], queue_bits[tail] = word, new
                tail += new != 0
                met += popcount(new) * (word < graph.variable_words)
                k += 1
            if met == variables:
                return met, tail, followed
    return met, tail, followed


@inline
def write_queue(graph: Graph, queued: int, variables: int, child: I64) -> None:
    """Write the flooded nodes as a component."""
    for k in range(queued):
        word = graph.queue_word[k]
        graph.found[word] |= graph.queue_bits[k]
        graph.found_words[word >> 6] |= 1 << (word & 63)
    end = PAIRS
    for group in range(len(graph.found_words)):
        words, graph.found_words[group] = graph.found_words[group], 0
        while words:
            word = 64 * group + trailing_zeros(words)
            words &= words - 1
            child[end], child[end + 1], graph.found[word] = word, graph.found[word], 0
            end += 2
    shape(child).extent, shape(child).variables = end, variables


@inline
def write_rest(graph: Graph, queued: int, variables: int, parent: I64, child: I64) -> None:
    """Write the flooded nodes and all that are still live as a component, which leaves none live."""
    for k in range(queued):
        graph.live[graph.queue_word[k]] |= graph.queue_bits[k]
    end = PAIRS
    for k in range(PAIRS, shape(parent).extent, 2):
        word = parent[k]
        child[end], child[end + 1] = word, graph.live[word]
        end += 2 * (graph.live[word] != 0)
        graph.live[word] = 0
    shape(child).extent, shape(child).variables = end, variables
