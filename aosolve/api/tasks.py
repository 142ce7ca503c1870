"""What each question means, in terms of the engines' queries."""

from typing import NamedTuple

import numpy as np

from aosolve.api.options import Options, refuse_unused
from aosolve.arrays import I32
from aosolve.auto import algorithms
from aosolve.core.query import Answer, Query, Task
from aosolve.core.tables import Tables
from aosolve.errors import Impossible, InputError
from aosolve.model.network import Kind, Network
from aosolve.numbers.weight import ONE

TASKS = {
    "cpe": Task.SUM,
    "pr": Task.SUM,
    "count": Task.COUNT,
    "mar": Task.MARGINALS,
    "mpe": Task.MAXIMUM,
    "mmap": Task.MAXIMUM,
    "sample": Task.SAMPLES,
}
FLAGS = {"unweighted": ("count",), "each": ("count",), "joint": ("mar",), "posterior": ("mpe", "mmap")}
FLAGS |= {"exact": ("count", "pr", "cpe")}
WEIGHTLESS = "the model, with anything that is given, has weight zero, so the question has no answer"
IMPOSSIBLE = "the evidence and constraints have probability zero, so the question has no answer"


class Question(NamedTuple):
    task: str  # a key of TASKS
    over: tuple[int, ...] | None = None  # of `mar`, `mmap` and `count`
    samples: int = 0
    unweighted: bool = False  # of `count`: ignore the weights of literals
    each: bool = False  # of `count`: also count the solutions that have each state
    joint: bool = False  # of `mar`
    posterior: bool = False  # of `mpe` and `mmap`: also divide by the weight of the evidence and constraints
    exact: bool = False  # of `count`, `pr` and `cpe`: also give the answer as a fraction


def check(question: Question, network: Network, is_conditioned: bool, options: Options) -> None:
    """Refuse what is wrong whatever the evidence."""
    if question.task not in TASKS or question.joint:
        query_of(question, network)
    for name, fitting in FLAGS.items():
        if getattr(question, name) and question.task not in fitting:
            raise InputError(f"--{name} ({name}=) has no effect on {question.task}; leave it out")
    if question.joint and not question.over:
        raise InputError("a joint posterior needs its variables; give them with --over")
    is_quotient(question, network.kind, is_conditioned)
    if not options:
        return
    name = options.get("algorithm") or "auto"
    estimating = ("tolerance",) * (name in ("auto", "ao-bb") and not options.get("scheduler"))
    refuse_unused(options, {*algorithms.find(name).options, "algorithm", "scheduler", "solutions", *estimating}, name)
    if options.get("tolerance") and (
        flag := next((name for name in FLAGS if name != "unweighted" and getattr(question, name)), None)
    ):
        raise InputError(f"--tolerance (tolerance=) has no effect with --{flag}; leave it out")
    own = ["scheduler", "solutions"] * (TASKS[question.task] in (Task.SUM, Task.COUNT))
    own += ["scheduler"] * (question.task == "mar" and not question.joint)
    refuse_unused(
        options,
        {*algorithms.SEARCH, "algorithm", "tolerance", *own},
        "mar --joint" if question.joint else question.task,
    )


def query_of(question: Question, network: Network) -> Query:
    task, named = question.task, len(network.variables)
    over: I32 | None = None if question.over is None else np.array(sorted(question.over), np.int32)
    if task == "count":
        is_sum = network.kind is Kind.WEIGHTED and not question.unweighted
        return Query(Task.SUM if is_sum else Task.COUNT, network.counted if over is None else over)
    if task not in TASKS:
        raise InputError(f"there is no task {task!r}; the tasks are {', '.join(TASKS)}")
    if task == "mmap" and over is None:
        raise InputError("mmap needs the variables to maximise over; give them with --over or --query")
    if over is not None and task not in ("mar", "mmap"):
        raise InputError(f"--over (over=) has no effect on {task}; leave it out")
    if question.samples < 0:
        raise InputError("the number of samples must be at least 0")
    if task not in FLAGS["exact"]:
        network.require_unsigned(task)
    if (shown := network.shown) is not None:
        if task not in ("mar", "sample") or question.joint:
            what = "a joint posterior" if question.joint else task
            raise InputError(f"{what} cannot project; remove the file's 'c p show' or 'c ind' lines")
        if hidden := sorted(set(question.over or ()) - set(shown.tolist())):
            raise InputError(f"{network.name(hidden[0])} is not among the variables that the file projects onto")
        return Query(TASKS[task], shown, samples=question.samples, projects=True)
    has_auxiliary = network.problem.plain is not network.problem or named < len(network.problem.sizes)
    if over is None and (network.noisy if task == "mpe" else task == "mar" and has_auxiliary):
        over = np.arange(named, dtype=np.int32)
    return Query(TASKS[task], over, samples=question.samples)


def is_rational(question: Question, network: Network) -> bool:
    """Whether it is a weighted answer that floats cannot give."""
    is_plain = question.task == "count" and (question.unweighted or network.kind is not Kind.WEIGHTED)
    return (question.exact or network.is_signed) and question.task in FLAGS["exact"] and not is_plain


def ignores_tables(question: Question, kind: Kind) -> bool:
    return question.unweighted and kind is Kind.WEIGHTED


def posed(question: Question, network: Network) -> tuple[Network, Query]:
    """The query that answers a question, and the network to put it to."""
    query = query_of(question, network)
    if ignores_tables(question, network.kind):
        network = network._replace(problem=network.problem._replace(tables=Tables.of()), kind=Kind.CONSTRAINTS)
    return network, query


def is_quotient(question: Question, kind: Kind, is_conditioned: bool) -> bool:
    """Whether the weight is divided by a total that may not be 1."""
    if question.task not in ("cpe", "pr"):
        return False
    if is_conditioned or question.task == "pr" or kind is Kind.BELIEF:
        return is_conditioned
    if kind is Kind.FOLDED:
        raise InputError(
            "cpe is ambiguous when the network's rows do not sum to 1: "
            "use pr for the raw weight, or --given for a conditional probability"
        )
    return True


def divided(answer: Answer, total: Answer, bounded: bool) -> Answer:
    """`bounded`: the quotient is a probability, which rounding must not lift above 1."""
    assert answer.weight is not None
    if not total.weight:
        raise Impossible(WEIGHTLESS)
    quotient = answer.weight / total.weight
    return answer._replace(weight=min(quotient, ONE) if bounded else quotient)
