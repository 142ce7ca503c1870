"""Pseudo trees and their contexts, in time close to the size of the input whatever the width."""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32, I64, starts
from aosolve.core.problem import Scopes
from aosolve.jit import kernel, routine
from aosolve.plan.graph import Hypergraph, find


class PseudoTree(NamedTuple):
    """A forest on the variables in which every scope lies along one path from a root.

    The context of v is the set of its ancestors that share a scope with v or with a descendant of v.
    """

    parent: I32  # -1 for a root
    depth: I32  # 0 for a root
    preorder: I32  # depth first: the subtree of preorder[k] is the `descendants` + 1 variables from k on
    descendants: I32
    context_size: I32
    deepest: I32  # each scope's deepest variable, or -1 if it is empty
    width: int  # the induced width: the size of the largest context
    height: int  # the most arcs on a path from a root


def pseudo_tree(scopes: Scopes, order: I32, chain: bool = False) -> PseudoTree:
    """The bucket tree of an elimination order; or with `chain`, the order itself as one path, for OR search."""
    return tree_of(Hypergraph.of(len(order), scopes), order, chain)


def tree_of(graph: Hypergraph, order: I32, chain: bool = False) -> PseudoTree:
    n, m = len(order), len(graph.start) - 1
    parent, depth, preorder, descendants, context_size, link, place = np.zeros((7, n), np.int32)
    deepest, latest = np.full((2, m), -1, np.int32)
    tree = PseudoTree(parent, depth, preorder, descendants, context_size, deepest, 0, 0)
    order = np.ascontiguousarray(order, np.int32)
    _build(graph, order, chain, tree, link, place, latest)
    return tree._replace(width=int(context_size.max(initial=0)), height=int(depth.max(initial=0)))


def contexts(scopes: Scopes, tree: PseudoTree, most: int | None = None) -> Scopes:
    """Each variable's context, deepest first; with `most`, only that many of the deepest."""
    n = len(tree.parent)
    start = starts(tree.context_size if most is None else np.minimum(tree.context_size, min(most, n)))
    found = Scopes(start, np.empty(start[-1], np.int32))
    if start[-1]:
        _list_contexts(Hypergraph.of(n, scopes), tree, found, np.arange(n, dtype=np.int32), np.zeros(n, np.int32))
    return found


@kernel
def _build(graph: Hypergraph, order: I32, chain: bool, tree: PseudoTree, link: I32, place: I32, latest: I32) -> None:
    _link_buckets(graph, order, tree, link, latest)
    if chain:
        for i in range(1, len(order)):
            tree.parent[order[i - 1]] = order[i]
    _lay_out(order, tree, place)
    _count_contexts(graph, tree, link, place)


@routine
def _link_buckets(graph: Hypergraph, order: I32, tree: PseudoTree, link: I32, latest: I32) -> None:
    """Liu's algorithm: each variable adopts the trees that hold the earlier variables of its scopes."""
    for i in range(len(order)):
        v = order[i]
        link[v], tree.parent[v] = v, -1
        for k in range(graph.member_start[v], graph.member_start[v + 1]):
            s = graph.member[k]
            if latest[s] < 0:
                tree.deepest[s] = v
            else:
                root = find(link, latest[s])
                if root != v:
                    link[root] = tree.parent[root] = v
            latest[s] = v


@routine
def _lay_out(order: I32, tree: PseudoTree, free: I32) -> None:
    """Set the depths and the preorder. free[v] is the next place among v's descendants."""
    for i in range(len(order)):
        v = order[i]
        if tree.parent[v] >= 0:
            tree.descendants[tree.parent[v]] += tree.descendants[v] + 1
    roots_end = 0
    for k in range(len(order) - 1, -1, -1):
        v = order[k]
        above = tree.parent[v]
        if above < 0:
            place = roots_end
            roots_end += tree.descendants[v] + 1
        else:
            place = free[above]
            free[above] += tree.descendants[v] + 1
            tree.depth[v] = tree.depth[above] + 1
        tree.preorder[place], free[v] = v, place + 1


@routine
def _count_contexts(graph: Hypergraph, tree: PseudoTree, link: I32, latest: I32) -> None:
    """Gilbert, Ng and Peyton's counts. u is in the contexts along the paths from its scopes' deepest variables up to u.

    Going up in postorder, each path adds one at its foot and takes one away where it meets the path before it.
    """
    size = tree.context_size
    for u in range(len(link)):
        link[u] = latest[u] = u
    for k in range(len(link) - 1, -1, -1):
        v = tree.preorder[k]
        for i in range(graph.member_start[v], graph.member_start[v + 1]):
            s = graph.member[i]
            if tree.deepest[s] == v:
                for j in range(graph.start[s], graph.start[s + 1]):
                    u = graph.var[j]
                    if u != v:
                        size[v] += 1
                        size[find(link, latest[u])] -= 1
                        latest[u] = v
        if tree.parent[v] >= 0:
            link[v] = tree.parent[v]
            size[tree.parent[v]] += size[v]


@kernel
def _list_contexts(graph: Hypergraph, tree: PseudoTree, found: Scopes, link: I32, listed: I32) -> None:
    """Add each variable, deepest first, along its paths. A full context links to its parent, and is passed over."""
    for k in range(len(link) - 1, -1, -1):
        u = tree.preorder[k]
        for i in range(graph.member_start[u], graph.member_start[u + 1]):
            v = find(link, tree.deepest[graph.member[i]])
            while tree.depth[v] > tree.depth[u]:
                place = found.start[v] + listed[v]
                if listed[v] and found.var[place - 1] == u:
                    break
                if place < found.start[v + 1]:
                    found.var[place] = u
                    listed[v] += 1
                if place + 1 >= found.start[v + 1]:
                    link[v] = tree.parent[v]
                v = find(link, tree.parent[v])


def connected(scopes: Scopes, variables: int) -> I64:
    """For each variable, the number of its connected component."""
    forest, component = pseudo_tree(scopes, np.arange(variables, dtype=np.int32)), np.empty(variables, np.int64)
    component[forest.preorder] = (forest.parent[forest.preorder] < 0).cumsum() - 1
    return component
