"""`auto`: the race that `policy.py` describes."""

from collections.abc import Callable
from contextlib import closing
from importlib import import_module

from aosolve.auto import policy
from aosolve.auto.policy import Entry, Form, Traits
from aosolve.auto.race import Contender, Enumeration, Race, SharedSearch
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query, Task
from aosolve.core.run import Run
from aosolve.core.settings import Settings
from aosolve.core.statement import Statement
from aosolve.core.steps import Progress, Steps, attempt, quietly, within
from aosolve.errors import InputError, Stopped
from aosolve.numbers.weight import Weight
from aosolve.simplify.evidence import absorb
from aosolve.simplify.reduction import Reduction, reordered, unchanged


def solve(problem: Problem, query: Query, settings: Settings, run: Run) -> Steps[Answer]:
    if Traits(problem, query).is_tiny:
        from aosolve.search import engine

        run.method = "search"
        with closing(engine.solve(problem, query._replace(with_count=query.is_weighted), settings, run)) as steps:
            if answer := (yield from within(steps, policy.TINY_SECONDS)):
                return answer
    if isinstance(problem, Statement) and query.task is Task.SUM:  # it has no weights
        count = (yield from solve(problem, Query(Task.COUNT, query.over), settings, run)).solutions
        return Answer(Weight.of(count), count)
    if query.with_count:  # what may be simplified differs, so the two are solved apart
        counted = yield from quietly(solve(problem, Query(Task.COUNT, query.over), settings.exact(), Run()))
        answer = yield from solve(problem, query._replace(with_count=False), settings, run)
        return answer._replace(solutions=counted.solutions)
    given = unchanged(problem, query)
    if query.task is Task.SAMPLES and not isinstance(problem, Statement):
        from aosolve.simplify.barren import draw_barren_last

        given = draw_barren_last(problem, query, settings.seed)
    outcome = yield from attempt(Portfolio(given, settings, run).first_answer())
    if isinstance(outcome, Answer):
        return outcome
    return (yield from Portfolio(_lowered(given, outcome), settings, run, Form.BARE).first_answer())


class Portfolio(Race):
    def __init__(
        self, given: Reduction, settings: Settings, run: Run, form: Form = Form.GIVEN, is_part: bool = False
    ) -> None:
        """A part of a question is not split into groups again, nor estimated."""
        super().__init__(run, settings)
        self.is_part = is_part
        self.entries: dict[Contender, Entry] = {}  # all that have entered, in order, with their own shares
        self.open(form, given)

    def open(self, form: Form, reduction: Reduction, share: float = 1.0, memory: float = 1.0) -> None:
        """Enter all that suit a form of the problem."""
        traits = Traits(reduction.problem, reduction.query)
        for entry in () if self.is_part else policy.entries(form, traits, policy.ESTIMATORS):
            self.entries[self.enter_estimator(self.contender(entry, reduction, share), entry.delay)] = entry
        for entry in policy.entries(form, traits):
            if not (self.is_part and entry.name == "groups"):
                entry = entry._replace(share=share * entry.share, memory=memory * entry.memory)
                delay = entry.delay / share
                if entry.runs is Form.SIMPLIFIED and entry.delay:
                    delay += Statement.of(reduction.problem).lowering_seconds  # which it spends in one turn
                self.entries[contender := self.enter(self.contender(entry, reduction, share), delay)] = entry
                if isinstance(entry.runs, str) and entry.runs != policy.ELIMINATION:
                    self.separate.add(contender)

    def contender(self, entry: Entry, reduction: Reduction, stage_share: float) -> Contender:
        """Its module is imported only if it gets a turn."""
        if entry.runs == policy.ELIMINATION:
            from aosolve.auto.elimination import Elimination

            return Elimination(reduction, self.settings, entry.share)
        stages: dict[str | Form, Callable[[Run], Steps[Answer | None]]] = {
            Form.SIMPLIFIED: lambda _: self.simplify(reduction, entry.memory),
            Form.FORMULA: lambda _: self.preprocess(reduction, entry.share, entry.memory),
            Form.DEEPENED: lambda _: self.deepen(reduction, stage_share, entry.memory),
        }
        kind = Enumeration if entry.runs in (policy.ENUMERATION, policy.BLOCKING) else Contender
        is_shared = self.settings.threads > 1 or self.settings.cluster
        if entry.runs in policy.THREADED and is_shared and reduction.query.is_total:
            kind = SharedSearch
        return kind(entry.name, stages.get(entry.runs, lambda run: self.engine(entry, reduction, run)), entry.share)

    def engine(self, entry: Entry, reduction: Reduction, run: Run) -> Steps[Answer | None]:
        own = self.settings._replace(memory_bytes=int(entry.memory * self.settings.memory_bytes))
        own = own if entry.runs in policy.THREADED else own._replace(threads=1, cluster=None)
        engine = import_module(f"aosolve.{entry.runs}").solve
        steps = engine(reduction.problem, reduction.query, reordered(own, reduction.origin), run)
        answer = yield from reduction.relaying(steps)
        return answer and reduction.lift(answer)

    def simplify(self, given: Reduction, memory: float) -> Steps[None]:
        from aosolve.simplify.pipeline import simplify

        self.open(Form.SIMPLIFIED, _lowered(given).apply(simplify), memory=memory)
        yield Progress(0.0)

    def preprocess(self, simplified: Reduction, share: float, memory: float) -> Steps[None]:
        from aosolve.cnf.encoding import encode
        from aosolve.cnf.preprocess.pipeline import preprocess

        formula = simplified.apply(encode)
        formula = formula.then((yield from preprocess(formula.problem, formula.query, self.settings)))
        self.open(Form.FORMULA, formula, share, memory)

    def deepen(self, formula: Reduction, share: float, memory: float) -> Steps[None]:
        """It has a large share, since it soon gives up where it proves nothing."""
        from aosolve.cnf.preprocess.pipeline import deepen

        steps = deepen(formula.problem, formula.query, self.settings, policy.DEEPENING_SECONDS)
        deepened = formula.then((yield from steps))
        if _extent(deepened) < policy.WORTH_A_RESTART * _extent(formula):
            on_formula = [each for each, entry in self.entries.items() if entry.form is Form.FORMULA]
            self.withdraw(*(each for each in on_formula if self.entries[each].runs is not Form.DEEPENED))
            self.open(Form.DEEPENED, deepened, share, memory)


def _lowered(given: Reduction, earlier: Stopped | None = None) -> Reduction:
    """A statement that cannot be lowered is left to the engines that take it as it is."""
    if not isinstance(given.problem, Statement):
        return given
    try:
        return absorb(given.problem.lowered, given.query)
    except InputError as error:
        raise earlier or Stopped("method_limit", str(error)) from None


def _extent(reduction: Reduction) -> int:
    """The variables, with those that a projection hides counted twice."""
    variables, shown = len(reduction.problem.sizes), reduction.query.over
    return variables if shown is None else 2 * variables - len(shown)
