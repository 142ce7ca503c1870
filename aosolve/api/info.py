"""What can be said of a problem without solving it."""

import math
from functools import partial
from typing import Any, cast

import numpy as np

from aosolve.api import tasks
from aosolve.api.asking import Asking
from aosolve.api.options import Options, refuse_unused
from aosolve.api.solver import Solver
from aosolve.api.tasks import Question
from aosolve.arrays import lengths, owners
from aosolve.auto import policy
from aosolve.auto.elimination import Elimination
from aosolve.auto.policy import Form, Traits
from aosolve.auto.portfolio import Portfolio
from aosolve.core import budgets
from aosolve.core.cases import Evidence
from aosolve.core.problem import Problem
from aosolve.core.query import Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.steps import Progress, Steps, attempt
from aosolve.errors import InputError, Stopped
from aosolve.model.network import Network
from aosolve.plan.contraction import Plan
from aosolve.plan.ordering import find_order
from aosolve.plan.pseudo_tree import PseudoTree, contexts, pseudo_tree
from aosolve.simplify.barren import draw_barren_last
from aosolve.simplify.evidence import absorb
from aosolve.simplify.reduction import reordered

MOST_LISTED_CONTEXT_ENTRIES = 100_000
UNPREDICTED: dict[str, Any] = {"predicted_seconds": None, "predicted_memory_bytes": None}


def tree_of(problem: Problem, settings: Settings) -> Steps[PseudoTree]:
    scopes = problem.scopes().distinct()
    order = yield from find_order(problem.sizes, scopes, reordered(settings, np.arange(len(problem.sizes))))
    return pseudo_tree(scopes, order, chain=settings.space == "or")


def facts_of(solver: Solver, question: Question, evidence: Evidence, bounds: bool, options: Options) -> dict[str, Any]:
    network = solver.network._replace(problem=evidence.apply(solver.network.problem))
    asking = Asking(question.task, network.variables, options)
    refuse_unused(options, ("order", "space", "i_bound") if bounds else ("order", "space"), "info without --bounds")
    facts = describe(network, question, asking)
    kept = solver.family.preparation(network.shown)
    facts["compiled_nodes"] = kept.evaluator.graph.nodes if kept.is_kept and kept.evaluator else None
    if bounds:
        from aosolve.api.bounds import bounds_of

        if network.is_signed or network.plain_multiplier != 1:
            raise InputError("there are no bounds for a formula with negative weights or a multiplier")
        divisor = solver.divisor.network if tasks.is_quotient(question, network.kind, bool(solver.conditions)) else None
        facts |= asking.finish(bounds_of(question, network, divisor, not evidence.likelihoods, asking.settings))
    return facts


def describe(network: Network, question: Question, asking: Asking) -> dict[str, Any]:
    """The width and height are those that a named algorithm meets: after the evidence is applied."""
    posed, query = tasks.posed(question, network)
    reduction = absorb(network.problem, Query(Task.SUM))
    settings, problem = reordered(asking.settings, reduction.origin), reduction.problem
    tree = asking.finish(tree_of(problem, settings))
    names = [network.name(v) for v in reduction.origin.tolist()]
    facts = {"status": "solved", **sizes(network), **shape(problem, tree, names), "task": question.task}
    facts |= asking.finish(forecast(posed.problem, query, asking.settings))
    return facts


def forecast(problem: Problem, query: Query, settings: Settings) -> Steps[dict[str, Any]]:
    """What `auto` would do. Only elimination's cost can be known beforehand, so a search may well beat it."""
    if query.projects:
        return UNPREDICTED | {"method": "learning"}
    reduction = absorb(problem, query).apply(partial(draw_barren_last, seed=settings.seed))
    portfolio = Portfolio(reduction, settings, Run())
    while not (planned := [each for each in portfolio.field if isinstance(each, Elimination)]):
        if not (stages := [each for each in portfolio.field if isinstance(portfolio.entries[each].runs, Form)]):
            return UNPREDICTED | {"method": " or ".join(each.name for each in portfolio.field)}
        yield cast(Progress, portfolio.advance(stages[0]))
    seconds = peak_bytes = None
    plan = yield from attempt(_quick_plan(planned[0]))
    if not isinstance(plan, Stopped) and plan.seconds < math.inf:
        seconds, peak_bytes = plan.seconds, int(plan.peak_bytes)
    traits, entered = Traits(reduction.problem, query), [portfolio.entries[each] for each in portfolio.field]
    if any(entry.runs is Form.FORMULA for entry in entered):
        entered += policy.entries(Form.FORMULA, traits)
    engines = [entry for entry in entered if not isinstance(entry.runs, Form)]
    rivals = [entry for entry in engines if entry.runs != policy.ELIMINATION]
    is_first = portfolio.entries[planned[0]].form is Form.SIMPLIFIED  # and so may be over before a rival has a turn
    names = dict.fromkeys(entry.name for entry in engines)
    if traits.is_tiny:
        method = "search"
    elif not rivals or (is_first and not traits.is_csp and seconds is not None and seconds < policy.UNRIVALLED_SECONDS):
        method = "elimination"
    else:
        method = f"a race between {', '.join(names)}"
    return {"method": method, "predicted_seconds": seconds, "predicted_memory_bytes": peak_bytes}


def _quick_plan(elimination: Elimination) -> Steps[Plan]:
    planner = yield from elimination.planner()
    yield from planner.improve(budgets.FORECAST)
    return planner.best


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
