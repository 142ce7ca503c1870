"""The tree decomposition that guides the search: it numbers the variables, and gives each a priority."""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I32, owners
from aosolve.engine import Settings, Steps
from aosolve.learn.formula import Formula
from aosolve.learn.tuning import Tuning
from aosolve.model.problem import Scopes
from aosolve.plan.ordering import find_order
from aosolve.plan.pseudo_tree import PseudoTree, pseudo_tree


class Guide(NamedTuple):
    order: I32  # the variables depth first, variable 0 first
    priority: F64  # by place in the order
    width: int


def find_guide(formula: Formula, settings: Settings, tuning: Tuning) -> Steps[Guide]:
    scopes, n = formula.scopes(), formula.variables
    if not isinstance(settings.order, str):
        settings = settings._replace(order=np.append(settings.order + 1, 0).astype(np.int32))
    order = yield from find_order(np.full(n, 2, np.int32), scopes, settings)
    tree = pseudo_tree(scopes, _towards_centre(scopes, pseudo_tree(scopes, order)))
    order = np.append(0, tree.preorder[tree.preorder != 0]).astype(np.int32)
    only_child = np.bincount(tree.parent + 1)[tree.parent + 1] == 1
    same_bag = (tree.parent >= 0) & only_child & (tree.context_size == tree.context_size[tree.parent] + 1)
    depth = _path_sums(tree, ~same_bag)
    weight = min(tuning.guidance * np.exp(min(n / max(tree.width, 1), 50)) / n, 1e7)
    return Guide(order, weight * (1 - depth[order] / depth.max()), tree.width)


def _path_sums(tree: PseudoTree, step: np.ndarray) -> np.ndarray:
    """For each variable, the sum of the steps from its root down to it."""
    n = len(step)
    place = np.empty(n, np.int64)
    place[tree.preorder] = np.arange(n)
    changes = np.bincount(place, step, n + 1) - np.bincount(place + tree.descendants + 1, step, n + 1)
    return changes.cumsum()[place]


def _towards_centre(scopes: Scopes, tree: PseudoTree) -> I32:
    """An order of no greater width whose tree is rooted at the bag that splits this one's most evenly."""
    size = tree.descendants + 1
    whole = _path_sums(tree, size * (tree.parent < 0))
    spine = 2 * size > whole
    anchor = _path_sums(tree, spine)  # how many variables of the spine are at or above each
    reach = anchor.copy()  # the lowest bag of the spine that holds each of its variables
    np.maximum.at(reach, scopes.var, anchor[tree.deepest][owners(scopes.start)])
    nearness = np.where(spine, reach, -1)
    return np.lexsort((-tree.depth, nearness)).astype(np.int32)
