"""What can be said of a problem without solving it."""

import math
from typing import Any

import numpy as np

from aosolve.arrays import lengths, owners
from aosolve.engine import Settings, Steps
from aosolve.model.network import Network
from aosolve.plan.ordering import find_order
from aosolve.plan.pseudo_tree import PseudoTree, contexts, pseudo_tree
from aosolve.queries.algorithms import reordered

MOST_LISTED_CONTEXT_ENTRIES = 100_000


def tree_of(network: Network, settings: Settings) -> Steps[PseudoTree]:
    problem = network.problem
    scopes = problem.scopes().distinct()
    order = yield from find_order(problem.sizes, scopes, reordered(settings, np.arange(len(problem.sizes))))
    return pseudo_tree(scopes, order, chain=settings.space == "or")


def sizes(network: Network) -> dict[str, Any]:
    problem, entries = network.problem, network.problem.tables.entries
    weighted = np.unique(owners(problem.tables.entry_start)[(entries != 0) & (entries != 1)])
    return {
        "kind": network.kind.value,
        "variables": len(network.variables),
        "auxiliary_variables": len(problem.sizes) - len(network.variables),
        "largest_domain": int(network.variables.sizes.max(initial=0)),
        "log10_assignments": float(np.log10(network.variables.sizes).sum()),
        "tables": problem.tables.number,
        "entries": len(entries),
        "zero_share": float((entries == 0).mean()) if len(entries) else 0.0,
        "deterministic_tables": problem.tables.number - len(weighted),
        "clauses": problem.clauses.number,
        "relations": problem.relations.number,
        "largest_scope": int(lengths(problem.scopes().start).max(initial=0)),
    }


def shape(network: Network, tree: PseudoTree) -> dict[str, Any]:
    """The contexts are listed root first, unless they are too many; then their sizes are bounded from the width."""
    facts: dict[str, Any] = {"width": tree.width, "height": tree.height, "contexts": None}
    domains = network.problem.sizes
    if tree.context_size.sum() > MOST_LISTED_CONTEXT_ENTRIES:
        return facts | {"log10_largest_context": tree.width * math.log10(domains.max())}
    found = contexts(network.problem.scopes().distinct(), tree)
    listed, spaces = found.listed(), np.bincount(owners(found.start), np.log10(domains)[found.var])
    named = {network.name(v): [network.name(u) for u in reversed(listed[v])] for v in tree.preorder.tolist()}
    return facts | {"contexts": named, "log10_largest_context": float(spaces.max(initial=0))}
