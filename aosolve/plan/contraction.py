"""The plan of an elimination: a binary contraction tree over the tables, and the variables to condition on."""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32, I64
from aosolve.plan.tree import TensorNetwork


class Stretch(NamedTuple):
    """A part of a tree between necks. Its leaves are its tables, a neck for each stretch below it, and its border."""

    tables: I64  # of the problem
    below: list[int]  # earlier stretches
    variables: I32  # of the problem, ascending. The network numbers them from 0
    network: TensorNetwork  # with the variables that are conditioned here
    child: I32  # see ContractionTree
    seconds: float = 1.0

    @property
    def border(self) -> int:
        """The leaf that stands for all the rest of the tree."""
        return len(self.tables) + len(self.below)


class Plan(NamedTuple):
    """The m tables are the leaves, nodes 0 to m-1. Step s multiplies nodes left[s] and right[s] into node m+s.

    There are m-1 steps (none without tables), so disconnected parts and empty scopes are joined too, and the last
    node has an empty scope. Every other node is an operand exactly once. The steps are in depth-first order, chosen
    to keep the live tables small. A variable is eliminated at the first node that covers all its tables: that is a
    leaf if only one table has it. A variable in no table is not part of the plan.

    MAXIMUM with `over` sums before it maximises. A maximised variable therefore waits for the first node that covers
    all its tables and keeps no summed variable; a node that eliminates both kinds sums first. By this rule any tree
    gives the right answer, and the planner's trees make it cheap. Likewise the variables of a projection wait.

    The tree is run once for each assignment of the conditioned variables, which are fixed in every table. A subtree
    without them need not be run again. Under MAXIMUM with `over`, the maximised ones come first, and a summed one is
    conditioned only if every maximised one is.

    A plan that conditions locally has stretches, each with a tree of its own, in place of steps.
    """

    left: I32
    right: I32
    conditioned: I32
    seconds: float  # predicted for one core, over all the conditioned branches
    peak_bytes: float  # predicted for the intermediate tables of one branch, with those kept for a backward pass
    width: int  # the most variables in an intermediate table
    stretches: tuple[Stretch, ...] = ()
    reserved_bytes: float = 0.0  # of the peak, for the messages between them

    def pairs(self) -> I32:
        """The two operands of each step, end to end."""
        return np.stack([self.left, self.right], axis=1, dtype=np.int32).ravel()
