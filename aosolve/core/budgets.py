"""How much work an engine gives to its optional parts, in the nominal seconds of `costs.py`.

No answer depends on these. How the engines share the work between them is in `auto/policy.py`.
"""

SLICE = 0.005  # between two reports of progress, where a loop counts in seconds

ORDERING = 0.05  # further tries at an elimination order
GUIDE_ORDERING = 0.01  # the same for the counter's guide, whose search they hardly speed up
PLAN_NEGLIGIBLE = 0.005  # a run this short does not repay loading the annealer
PLAN_HOPELESS = 1e8  # if a run is still this long after every kind of round, no later round will rescue it
FIRST_ANNEALING = 0.001
RESHAPING = 2.0  # the most that the pseudo tree of a search is annealed for

PREPROCESSING_HORIZON = 0.05  # the search that a round of preprocessing is weighed against
PREPROCESSING_STAGE, PREPROCESSING_PER_LITERAL = 0.03, 5e-8

FIRST_ROUND, FIRST_ROUND_PER_TERM = 0.002, 1e-6  # of branch and bound
BETWEEN_OFFERS = 0.05  # of its best assignment
WEIGHING = 1.0  # the most for summing out the other variables under one assignment of a marginal MAP
BETWEEN_REPORTS = 0.01  # of the best assignment, which each time is lifted through every simplification
BEFORE_ROUNDS, BEFORE_LOCAL_SEARCH = 0.01, 0.02  # that the search with a dynamic order has to itself
OPTIMISING_ROUND, LANE = 0.06, 0.002  # the most between two exchanges of the best assignment; the least of one lane
FIRST_ANNEALING_RUN, NEIGHBOURHOOD = 0.002, 0.002

FIRST_ESTIMATE = 0.01  # the tuning of the first round, which the next two are relative to
SAMPLING_PER_TUNING, ORDERS_PER_TUNING = 1.5, 0.3
BOUNDS = 0.2  # behind `info --bounds`: the search for a good assignment, and relative to that the search for an order
BEFORE_DIVISOR = 0.1  # that the dividend of a quotient has to itself under a limit

REFINEMENTS = 50  # the rounds that finding a problem's symmetries is expected to take
CHEAP_REFINEMENT = 5e-5  # where a round takes less, more symmetries are drawn

LOWERING_TO_PREPARE = 0.05  # a statement that would take longer has each of its cases answered alone
LOWERING_TO_LIST = 0.01  # a statement that would take longer has its solutions listed by backtracking
BEFORE_SAT_LISTING = 0.02  # of search that lists nothing
BEFORE_SPLITTING = 0.5  # a run that is shorter, or mostly done by then, is never split
CHEAP_SUM = 0.006  # after a sum within this, twice as much may go on a count that nobody asked for
CHEAPLY_COUNTED_NODES = 20_000  # the same, on a compiled graph
BLOCK = 0.02  # of cases that are answered together
CUT_CASE = 0.02  # a case that takes longer on a reused plan is tried alone, since simplifying it may repay
THREAD = 0.001  # the least work that repays starting one
LEAST_BATCH = 4  # cases; of fewer, the first is answered alone
PLANNING_A_CASE, BATCH_PLANNING = 2e-5, 2.0  # of a plan that is reused, and the most
RANKED_PLANNING, COMPILED_PLANNING = 10.0, 10.0  # the most; a planner stops sooner where it gains too little
KEPT_WORKERS = 8  # the kinds of question for which a reused plan keeps its memory
COMPILING_FOR_SAMPLES = 0.01  # less than this would be saved, and no graph is tried for
FURTHER_CONSTRAINTS = 0.05  # to compile those that are added to a compiled model, so as to ask them as cases
JOINT_CASE = 0.05  # for each entry of a joint posterior, past which it is found by conditioning
RANKING = 0.25  # before a longer elimination for the k best, the other engines try for the best
FORECAST = 1.0  # the planning behind `info`
