"""What each unit of work costs on one core, in nominal seconds. Every choice between methods is made from these.

Each class prices the slices of the modules that use it, and `scripts/refit_costs.py` rescales it to the clock.
"""


class Search:
    START = 2e-4
    TERM = 1e-7  # of a scope, to lay it out
    MOVE = 6e-9


class Reshaping:
    MOVE = 1e-7
    WORD = 2e-9  # of the sets that a move visits
    NODE = 2.5e-8  # that the search is predicted to expand


class Circuit:
    GATE = 5e-9


class Backtracking:
    START = 1e-3
    EDGE = 5e-9  # a literal, or a state of a tuple, to set it up
    UNIT = 1.2e-8


class Caching:
    UNIT = 1.3e-8
    START = 1e-3
    CALL = 5e-5
    RANKED = 1e-6  # a variable of a scope
    CONVOLVED = 4e-9  # a partial sum in a word; one in a long integer costs ten times that


class Symmetry:
    START = 3e-3
    BUILT_EDGE = 6e-8
    CALL = 5e-5
    EDGE = 3e-9  # in a round of refinement
    CHECKED_EDGE = 2e-8
    SPLIT = 4e-4
    POINT = 8e-8


class Lowering:
    """Of a statement, as predicted."""

    CELL = 1e-7  # an arc of a diagram, or a literal
    VIEW = 5e-5
    PREDICATE = 1.0


class Learning:
    START = 1e-3
    LITERAL = 3e-7  # to set up
    STEP = 6e-9
    GROWTH = 4e-4  # of a store
    GUIDE_LITERAL = 3e-8  # to build one pseudo tree
    HANDOVER = 4e-3  # to turn a component into tables
    HANDOVER_LITERAL = 1e-6


class Diagrams:
    LITERAL = 1e-7  # to find the gates; and again to write the program
    ORDER_STEP = 3e-5
    ORDER_WIRE = 1e-8
    CALL = 2e-5
    EXPANSION = 3e-8
    DOUBLING = 1.5e-8  # more for an expansion, each time that the nodes double beyond the processor's cache
    COLLECTED_NODE = 1.5e-8
    VISIT = 3e-9  # of sifting
    GROUP = 4e-4  # of hidden variables, to order it and write its program
    GROUP_CLAUSE = 2e-6
    COUNTED_LAYER = 5e-6
    COUNTED_NODE = 2e-7


class Preprocessing:
    STAGE = 3e-4  # to set one up, and to rewrite the formula after it
    STAGE_LITERAL = 6e-8
    ROUND_LITERAL = 1e-6
    TICK = 3e-9  # about one literal visited
    WATCH = 4.5e-9


class Sat:
    CALL = 1e-5
    CLAUSE = 6e-7  # to load it
    LITERAL = 5e-8
    PROPAGATION = 4e-8
    DECISION = 5e-8
    CONFLICT = 4e-6


class Solver:
    CALL = 2e-5
    VISIT = 5.5e-9


class Ordering:
    VISIT = 1.5e-9  # one entry of a list


class Planning:
    MOVE = 1.7e-8  # of annealing
    SURVEY = 6e-5  # of a contraction tree
    SURVEY_NODE = 3e-8
    SURVEY_TERM = 4e-9


class Prediction:
    """Of an elimination that has yet to run. It is refitted against whole runs."""

    STEP = 3e-7
    MULTIPLICATION = 3e-11
    ENTRY = 4.5e-10  # written and read back
    UNCACHED_ENTRY = 1e-9  # more, in a table too large for the processor's cache
    FRESH_BYTE = 8e-10  # the first touch of memory costs more than most steps do
    BRANCH = 1.5e-4  # to assign the conditioned variables and propagate
    STRETCH = 1.5e-3  # to lay one out
    MESSAGE_ENTRY = 2e-9  # in each branch


class Elimination:
    TABULATED_LITERAL = 6e-7
    START = 2e-4
    LAYOUT_STEP = 3e-7
    CALL = 2e-5
    UNIT = 1e-9  # as the interpreter meters it
    SAMPLED_STATE = 3e-9
    RESIDUE = 1e-6
    RESIDUE_BIT = 3e-10
    PROPAGATION = 3e-5
    PROPAGATION_STATE = 1e-9
    PROPAGATION_ENTRY = 2e-10


class Reuse:
    CASE = 2.5e-5  # of a plan that is cut down for each
    STEP = 1.2e-7


class Compiling:
    START = 1e-3
    TERM = 2e-9  # of an elimination that is unrolled, zero or not
    GATE = 3e-9
    TIDIED_GATE = 2e-8
    PREDICTED_TERM = 3e-8  # all of these, where the zeros are not yet known


class Compiled:
    RATIONAL_GATE = 4e-7
    CASE = 2e-6
    GATE = 2e-9  # in one pass, for one case alone
    LANE = 4e-10  # the same, for a case among many
    SAVED_STATE = 5e-8  # of a sample that is drawn from it, and not by an engine
    COUNTED_NODE = 1e-8  # whose exact count is worked out
    DIGIT = 1e-9


class Buckets:
    PLACING = 4e-6
    RESOLVENT = 2e-6
    JOIN = 1e-5
    JOIN_ENTRY = 2e-9
    UNION = 3e-7


class Sparse:
    CALL = 5e-5
    VISIT = 1.2e-8
    STEP = 4e-5  # of a backward pass
    TERM = 3e-8


class MiniBuckets:
    FUNCTION = 1e-7
    ENTRY = 5e-10
    POWER = 1e-9


class Particles:
    TERM = 2e-10
    ENTRY = 5e-10
    MOVE = 5e-10
    TRACE = 6e-9
    REPORT = 1e-4


class CostShifting:
    TABLE = 1e-8
    ENTRY = 1.5e-9


class BranchAndBound:
    MOVE = 1e-8


class SoftConsistency:
    BYTE = 2e-10
    CALL = 1e-5
    COPY = 5e-5
    START = 1e-3
    STATE = 3e-8
    VISIT = 1.0e-9


class LocalSearch:
    CALL = 1e-4
    VISIT = 1.5e-9


class Ancestral:
    GROUP = 1e-3
    ENTRY = 2e-8
    DRAWN_TERM = 4e-9


class Splitting:
    STATE = 1e-8
    TERM = 3e-9


class Question:
    OVERHEAD = 2e-3  # of simplifying and planning even the smallest problem
    TERM = 1e-6  # more, for each variable of each scope
