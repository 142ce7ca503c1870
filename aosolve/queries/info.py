"""What can be said of a problem without solving it."""

import math
from typing import Any

import numpy as np

from aosolve.arrays import lengths, owners
from aosolve.engine import Answer, Query, Settings, Steps, Task
from aosolve.model.network import Network
from aosolve.plan.ordering import find_order
from aosolve.plan.pseudo_tree import PseudoTree, contexts, pseudo_tree
from aosolve.model.problem import Problem
from aosolve.queries import auto, tasks
from aosolve.queries.asking import Asking
from aosolve.queries.tasks import Question
from aosolve.simplify.evidence import absorb
from aosolve.simplify.reduction import reordered

MOST_LISTED_CONTEXT_ENTRIES = 100_000


def tree_of(problem: Problem, settings: Settings) -> Steps[PseudoTree]:
    scopes = problem.scopes().distinct()
    order = yield from find_order(problem.sizes, scopes, reordered(settings, np.arange(len(problem.sizes))))
    return pseudo_tree(scopes, order, chain=settings.space == "or")


def describe(network: Network, question: Question, with_bounds: bool, asking: Asking) -> dict[str, Any]:
    """The width and height are those that a named algorithm meets: after the evidence is applied."""
    posed, query = tasks.posed(question, network)
    reduction = absorb(network.problem, Query(Task.SUM))
    settings, problem = reordered(asking.settings, reduction.origin), reduction.problem
    tree = asking.finish(tree_of(problem, settings))
    names = [network.name(v) for v in reduction.origin.tolist()]
    forecast = asking.finish(auto.forecast(posed.problem, query, asking.settings))
    facts = {"status": "solved", **sizes(network), **shape(problem, tree, names), "task": question.task}
    facts |= {
        "method": forecast.method,
        "predicted_seconds": forecast.seconds,
        "predicted_memory_bytes": forecast.bytes,
    }
    if with_bounds:
        from aosolve.search.bounds import bounds

        for side, bound in zip(("lower", "upper"), asking.finish(bounds(problem, settings))):
            weight = reduction.lift(Answer(bound)).weight
            facts |= {f"{side}_bound": weight, f"{side}_log10": weight.log10 if weight else None}
    return facts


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


def shape(problem: Problem, tree: PseudoTree, names: list[str]) -> dict[str, Any]:
    """The contexts are listed root first, unless they are too many; then their sizes are bounded from the width."""
    facts: dict[str, Any] = {"width": tree.width, "height": tree.height, "contexts": None}
    domains = problem.sizes
    if tree.context_size.sum() > MOST_LISTED_CONTEXT_ENTRIES:
        return facts | {"log10_largest_context": tree.width * math.log10(domains.max())}
    found = contexts(problem.scopes(), tree)
    listed, spaces = found.listed(), np.bincount(owners(found.start), np.log10(domains)[found.var])
    named = {names[v]: [names[u] for u in reversed(listed[v])] for v in tree.preorder.tolist()}
    return facts | {"contexts": named, "log10_largest_context": float(spaces.max(initial=0))}
