"""Reading d4's d-DNNF. A node is a line `o 1 0`, `a 2 0`, `t 3 0` or `f 4 0`, and an edge is `FROM TO LITERAL… 0`."""

import graphlib
from itertools import combinations

import numpy as np

from aosolve.arrays import starts
from aosolve.core.clauses import Clauses
from aosolve.core.gates import Draft, Gates, tidy
from aosolve.core.graph import FALSE, FIRST_STATE, TRUE, Graph
from aosolve.core.problem import Problem
from aosolve.core.settings import Settings
from aosolve.core.steps import finish
from aosolve.formats.nnf_overlap import Edge, Overlaps, Part
from aosolve.formats.text import Source
from aosolve.formats.tokens import excerpt
from aosolve.jit.records import Fill
from aosolve.model.network import Kind, Network
from aosolve.model.variables import Variables
from aosolve.system.memory import default_memory_bytes

MOST_VARIABLES = 100_000  # each node's variables are held as bits
MOST_PAIRED = 100  # edges of one OR that are compared with each other
Edges = list[tuple[int, list[int]]]


def read(source: Source, variables: int | None) -> tuple[Network, Graph | None]:
    """The network has a variable for each gate. There is no graph unless the file is evidently a d-DNNF."""
    kinds, edges, root = _parse(source)
    largest = max((abs(literal) for own in edges.values() for _, listed in own for literal in listed), default=0)
    if not largest <= (n := largest if variables is None else variables) <= MOST_VARIABLES:
        cause = f"the limit is {MOST_VARIABLES:,}" if n > MOST_VARIABLES else f"--variables gives only {n:,}"
        raise source.error(f"it has {max(n, largest):,} variables, and {cause}")
    try:
        order = list(graphlib.TopologicalSorter({k: [to for to, _ in own] for k, own in edges.items()}).static_order())
    except graphlib.CycleError as error:
        raise source.error(f"node {error.args[1][0]} lies below itself") from None
    builder, parts, built = _Builder(n), dict[int, Part](), dict[int, list[Edge]]()
    for k in order:
        own = [builder.conjoin([parts[to], *map(builder.literal, listed)]) for to, listed in edges[k]]
        parts[k] = builder.conjoin(own) if kinds[k] in b"at" else builder.disjoin(own)
        built[k] = [(to, part) for (to, _), part in zip(edges[k], own)]
    is_evident = builder.is_decomposable and _is_deterministic(kinds, parts, built)
    sizes, everything, notes = np.full(n, 2, np.int32), (1 << n) - 1, []
    leaves = Graph.of_leaves(starts(sizes), np.ones(n, np.uint8), np.empty(0, np.int64))
    top, own_leaves = builder.padded(parts[root], everything), np.arange(FIRST_STATE, leaves.nodes)
    draft = Draft(builder.gates(), top, own_leaves, own_leaves)
    graph = finish(tidy(draft, leaves, Settings(memory_bytes=default_memory_bytes())))
    if variables is None and top != FALSE and not builder.was_smooth:
        notes.append(f"{source}: variable {n:,} is the largest in it, and is taken for the last; see --variables")
    if not is_evident:
        notes.append(f"{source}: it is not evidently a d-DNNF, so it is solved as a formula would be")
    network = Network(Variables(sizes), _as_clauses(graph), Kind.CONSTRAINTS, notes=tuple(notes))
    return network, graph if is_evident else None


def _is_deterministic(kinds: dict[int, bytes], parts: dict[int, Part], edges: dict[int, list[Edge]]) -> bool:
    overlaps = Overlaps(kinds, parts, edges)
    for own in ([edge for edge in edges[k] if edge[1].node != FALSE] for k in edges if kinds[k] == b"o"):
        if len(own) > MOST_PAIRED:
            return False
        for a, b in combinations(own, 2):
            if not (a[1].true & b[1].false or a[1].false & b[1].true) and overlaps.may_meet(a, b):
                return False
    return True


def _parse(source: Source) -> tuple[dict[int, bytes], dict[int, Edges], int]:
    """The kind of each node, its edges, and the root, which is the node that no edge leads to."""
    kinds, edges, reached = dict[int, bytes](), dict[int, Edges](), set[int]()
    for line, text in enumerate(source.data.split(b"\n"), 1):
        if not (words := text.lower().split()) or words[0] in (b"c", b"#"):
            continue
        if words[0] == b"nnf":
            raise source.error("this is c2d's format of d-DNNF; only d4's is read")
        try:
            is_node = words[0] in (b"o", b"a", b"t", b"f")
            first, *rest, last = map(int, words[is_node:])
            if last or 0 in rest or is_node == bool(rest):
                raise ValueError
        except ValueError:
            raise source.error_on_line(
                f"expected a node or an edge that ends in 0, found {excerpt(text)}", line
            ) from None
        if is_node and first not in kinds:
            kinds[first], edges[first] = words[0], []
        elif not is_node and kinds.get(first) in (b"o", b"a") and rest[0] in kinds:
            edges[first].append((rest[0], rest[1:]))
            reached.add(rest[0])
        elif is_node:
            raise source.error_on_line(f"node {first} is declared twice", line)
        else:
            raise source.error_on_line("an edge leads from an `o` or an `a` to a node, and both come before it", line)
    roots = [k for k in kinds if k not in reached and (kinds[k] in b"oa" or len(kinds) == 1)]
    if len(roots) != 1 or any(not edges[k] for k in kinds if kinds[k] in b"oa" and len(kinds) > 1):
        raise source.error("it has no single root, or a node without edges, so it seems cut short")
    return kinds, edges, roots[0]


class _Builder:
    """Gates that are smooth: both inputs of an OR have the same variables."""

    def __init__(self, variables: int) -> None:
        self.first_gate, self.is_decomposable, self.was_smooth = FIRST_STATE + 2 * variables, True, True
        self.made: list[tuple[int, int, bool]] = []
        self.free: dict[tuple[int, int], int] = {}  # the node that allows anything of a set: its first, and its bits

    def gates(self) -> Gates:
        rows = np.concatenate([np.zeros((self.first_gate, 3), np.int32), np.array(self.made, np.int32).reshape(-1, 3)])
        left, right, is_and = rows.T.copy()
        return Gates(left, right, is_and.astype(np.uint8), self.first_gate, Fill(used=len(rows)))

    def gate(self, a: int, b: int, is_and: bool) -> int:
        if is_and and min(a, b) <= TRUE:
            return max(a, b) if min(a, b) == TRUE else FALSE
        self.made.append((a, b, is_and))
        return self.first_gate + len(self.made) - 1

    @staticmethod
    def literal(literal: int) -> Part:
        v, state = abs(literal) - 1, literal > 0
        return Part(FIRST_STATE + 2 * v + state, 1 << v, state << v, (not state) << v)

    def conjoin(self, parts: list[Part]) -> Part:
        node, variables, true, false = Part(TRUE)
        for part in parts:
            self.is_decomposable &= not variables & part.variables
            node, variables = self.gate(node, part.node, True), variables | part.variables
            true, false = true | part.true, false | part.false
        return Part(node, variables, true, false) if node != FALSE else Part(FALSE)

    def disjoin(self, parts: list[Part]) -> Part:
        if not (parts := [part for part in parts if part.node != FALSE]):
            return Part(FALSE)
        _, variables, true, false = parts[0]
        for part in parts:
            variables, true, false = variables | part.variables, true & part.true, false & part.false
        node = self.padded(parts[0], variables)
        for part in parts[1:]:
            node = self.gate(node, self.padded(part, variables), False)
        return Part(node, variables, true, false)

    def padded(self, part: Part, variables: int) -> int:
        self.was_smooth &= variables == part.variables
        return self.gate(part.node, self._free(variables & ~part.variables), True)

    def _free(self, bits: int, first: int = 0) -> int:
        """A set is cut where the numbers of its first and last variables part, so that like sets share their parts."""
        if not bits:
            return TRUE
        skipped = (bits & -bits).bit_length() - 1
        key = first, bits = first + skipped, bits >> skipped
        if key not in self.free:
            if bits == 1:
                self.free[key] = self.gate(FIRST_STATE + 2 * first, FIRST_STATE + 2 * first + 1, False)
            else:
                shift = (first ^ (last := first + bits.bit_length() - 1)).bit_length() - 1
                cut = (last >> shift << shift) - first
                halves = self._free(bits & (1 << cut) - 1, first), self._free(bits >> cut, first + cut)
                self.free[key] = self.gate(*halves, True)
        return self.free[key]


def _as_clauses(graph: Graph) -> Problem:
    """Tseitin's: after the graph's own variables, one that is true, and one that equals each gate."""
    n, first = len(graph.shown), graph.first_gate
    gates = np.arange(graph.gates)
    literal = np.concatenate([[2 * n, 2 * n + 1], np.arange(2 * n), 2 * (n + 1 + gates) + 1])  # by node: 2v + s
    is_or = 1 - graph.is_and[first:]  # which is an AND with all three negated
    own, a, b = (literal[nodes] ^ is_or for nodes in (first + gates, graph.left[first:], graph.right[first:]))
    flat = np.append(np.column_stack([own ^ 1, a, own ^ 1, b, own, a ^ 1, b ^ 1]), literal[[TRUE, graph.root]])
    clauses = Clauses.boolean(starts([2, 2, 3] * len(gates) + [1, 1]), (flat >> 1).astype(np.int32), flat & 1)
    return Problem(np.full(n + 1 + len(gates), 2, np.int32), clauses=clauses)
