"""The commands that answer questions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from aosolve.api.model import Model
from aosolve.api.options import Options, fresh_seed, memory_of
from aosolve.api.result import Result
from aosolve.api.solver import sample_bytes
from aosolve.api.tasks import FLAGS, Question
from aosolve.api.unproved import Moment
from aosolve.cli import inputs, options
from aosolve.cli.destination import Destination, destination, is_plain_file, table
from aosolve.cli.inputs import Parameters
from aosolve.cli.output import csv_line, note
from aosolve.cli.records import Printer, is_sheet
from aosolve.cli.session import session
from aosolve.cli.watch import Watch
from aosolve.core.cases import Evidence
from aosolve.core.run import Run
from aosolve.errors import InputError, NoAnswer
from aosolve.formats import reading
from aosolve.model.variables import Variables

if TYPE_CHECKING:
    from aosolve.api.results import Results

LISTINGS = ("sample", "solutions")
MOST_BLOCK_BYTES = 1 << 28

conditioned = options.together(options.model, options.likelihood, options.given, options.solver)
posterior = options.together(conditioned, options.cases, options.seed)
reported = options.together(options.formats("text", "json", "csv", "uai"), options.header, options.output)
listed = options.together(options.formats("text", "json", "csv"), options.header, options.output)
counting = click.option("--solutions/--no-solutions", default=None, help="Count the solutions too. Default: if cheap.")
exact = click.option("--exact", is_flag=True, help="Give the answer as a fraction too.")
over = options.together(
    click.option("--over", multiple=True, metavar="X,Y", help="The variables to report."),
    click.option("--query", type=options.FILE, help="The same, from a UAI query file."),
)
ranked = options.together(
    click.option("-n", "best", type=click.IntRange(1), metavar="K", help="List the K best, best first."),
    click.option("--posterior", is_flag=True, help="Also divide by the weight of the evidence and constraints."),
)


@click.command()
@options.together(posterior, counting, exact, options.scheduler, reported)
def cpe(**parameters: Any) -> int:
    """The probability that the constraints and the evidence all hold.

    \b
    Examples:
      aosolve cpe net.uai query.cnf
      aosolve cpe net.bif --where 'Rain == yes or Sprinkler == on' --given 'Wet == yes'
    """
    return answer("cpe", parameters)


@click.command()
@options.together(posterior, counting, exact, options.scheduler, reported)
def pr(**parameters: Any) -> int:
    """The raw weight of the constraints and the evidence (the UAI competitions' PR).

    \b
    Example:
      aosolve pr grid.uai -e grid.uai.evid --format uai
    """
    return answer("pr", parameters)


@click.command()
@options.model
@click.option("--conjoin", is_flag=True, help="Count the solutions that several files share.")
@click.option("--unweighted", is_flag=True, help="Ignore the weights of literals.")
@click.option("--each", is_flag=True, help="Also count the solutions that have each state of each variable.")
@click.option("--over", multiple=True, metavar="X,Y", help="Count the distinct values of these variables.")
@options.together(
    exact,
    options.cases,
    options.solver,
    options.seed,
    options.scheduler,
    options.formats("text", "json", "csv", "uai", "mcc"),
    options.header,
    options.output,
)
def count(**parameters: Any) -> int:
    """The exact number of solutions, or the weighted or projected count that a CNF asks for.

    \b
    Examples:
      aosolve count formula.cnf --format mcc
      aosolve count graph.col --colours 4
    """
    if len(parameters["files"]) > 1 and not parameters["conjoin"]:
        raise InputError("count takes one file. Add --conjoin to count what several share, or use sweep to count each")
    return answer("count", parameters)


@click.command()
@click.option("--joint", is_flag=True, help="The joint posterior of the variables in --over.")
@options.together(over, posterior, options.scheduler, reported)
def mar(**parameters: Any) -> int:
    """Posterior marginals.

    \b
    Example:
      aosolve mar net.bif --observe Wet=yes --over Rain,Sprinkler
    """
    if parameters["format_"] == "uai" and (parameters["over"] or parameters["query"]):
        raise InputError("the UAI result format lists every variable in order; leave out --over, or use --format json")
    return answer("mar", parameters)


@click.command()
@options.together(ranked, posterior, reported)
def mpe(**parameters: Any) -> int:
    """The most probable complete assignment.

    \b
    Example:
      aosolve mpe net.bif --observe Wet=yes --time-limit 60
    """
    return answer("mpe", parameters)


@click.command()
@options.together(over, ranked, posterior, reported)
def mmap(**parameters: Any) -> int:
    """The most probable assignment of some variables, with the rest summed out.

    \b
    Example:
      aosolve mmap net.bif --over Rain,Sprinkler --observe Wet=yes
    """
    return answer("mmap", parameters)


@click.command()
@click.option("-n", "samples", type=click.IntRange(0), default=1, metavar="N", help="How many. Default: 1.")
@options.together(conditioned, options.sample_seed, listed)
def sample(**parameters: Any) -> int:
    """Exact independent samples from the posterior.

    \b
    Example:
      aosolve sample net.bif -n 1000 --observe Wet=yes --format csv
    """
    with watched("sample", parameters) as (model, watch, printer):
        evidence = inputs.only(inputs.evidence_of(parameters, model.variables), "sample")
        settings = inputs.options_of(parameters, model.variables) | {"on_progress": watch.on_progress}
        seed = fresh_seed() if parameters["seed"] is None else parameters["seed"]
        status = 0
        for k, block in enumerate(sample_blocks(model, parameters["samples"], evidence, settings, seed)):
            watch.quieten()
            if block.failure and block.status != "within_tolerance":
                watch.stand_down()
            keep_history(block, parameters)
            rows = block.best.found.samples if block.failure and block.best and parameters["tolerance"] else None
            rows = block.solved().answer.samples if rows is None else rows
            assert rows is not None
            if parameters["seed"] is None and not k and not block.failure:
                note(f"note: --seed {seed} draws these samples again")
            printer.samples(model.network, rows, not block.failure)
            if block.status == "within_tolerance":
                status = block.failure.exit_status if block.failure else 0
            else:
                block.solved()
    return status


def keep_history(result: Result, parameters: Parameters) -> None:
    if (path := parameters["history"]) and path.lower().endswith(".csv"):
        with destination(path, inputs.paths_of(parameters)) as out:
            for row in (Moment._fields, *result.history):
                out.line(csv_line(row))
    elif path:
        result.plot_history(path)


def sample_blocks(model: Model, n: int, evidence: Evidence, settings: Options, seed: int) -> Iterator[Result]:
    """Each is drawn with a seed of its own, so that any number of samples fits in the memory allowed."""
    room = min(memory_of(settings) // 4, MOST_BLOCK_BYTES)
    rows = max(room // sample_bytes(model.network), 1)
    for block, first in enumerate(range(0, max(n, 1), rows)):
        own = settings | {"seed": seed + (block << 48)}
        yield model.ask(Question("sample", samples=min(rows, n - first)), evidence, **own)


@click.command()
@click.option("-n", "most", type=click.IntRange(0), metavar="N", help="Stop after this many.")
@click.option("--over", multiple=True, metavar="X,Y", help="List the distinct values of these variables.")
@options.together(options.model, options.order, options.seed, options.time_limit, options.memory, listed)
def solutions(**parameters: Any) -> int:
    """List the solutions, as they are found.

    \b
    Example:
      aosolve solutions puzzle.csp -n 10
    """
    with watched("solutions", parameters) as (model, _, printer):
        evidence = inputs.only(inputs.evidence_of(parameters, model.variables), "solutions")
        settings = inputs.options_of(parameters, model.variables) | {"on_progress": lambda *_: printer.flush()}
        over = inputs.names_of(parameters, "over", model.variables) or None
        found = model.solutions(parameters["most"], evidence, over, **settings)
        printer.assignments([*dict.fromkeys(over or map(model.variables.name, model.network.reported))], found)
    return 0


@contextmanager
def watched(task: str, parameters: Parameters) -> Iterator[tuple[Model, Watch, Printer]]:
    """Open the output and read the model. A run that is stopped even that early still prints a result."""
    format_, path, printer = parameters["format_"], parameters["output"], Printer(task, parameters)
    output = None
    if (history := parameters.get("history")) and not history.lower().endswith(".csv"):
        from aosolve.pictures.plotting import figure_for

        figure_for(history)  # refuses before the run, not after it
    is_appended = format_ == "csv" and task not in LISTINGS and not is_sheet(parameters)
    if is_appended and path not in (None, "-") and is_plain_file(path):
        output, printer.header = table(path, inputs.paths_of(parameters), printer.columns, printer.header), False

    def report(out: Destination, watch: Watch, failure: NoAnswer) -> None:
        if (
            format_ == "json"
            if task in LISTINGS or parameters.get("cases")
            else printer.printed < max(len(printer.batch), 1)
        ):
            run = watch.run if task == "sample" else Run()
            result = Result(task, Variables([]), run, parameters.get("algorithm", "auto"), parameters.get("i_bound"))
            printer.out, result.failure, result.seconds = out, failure, watch.deadline.elapsed()
            printer.result(result)

    with session(parameters, output, report) as (printer.out, watch):
        model = inputs.model_of(parameters)
        printer.network, printer.reading_seconds = model.network, watch.deadline.elapsed()
        yield model, watch, printer


def answer(task: str, parameters: Parameters) -> int:
    status = 0
    refuse_mixed(parameters)
    with watched(task, parameters) as (model, watch, printer):
        question = question_of(task, parameters, model)
        settings = inputs.options_of(parameters, model.variables) | {"on_progress": watch.on_progress}
        if parameters["cases"]:
            from aosolve.cli import cases

            return cases.answer(model, question, settings, watch, printer)
        printer.batch = batch = inputs.evidence_of(parameters, model.variables)
        if parameters.get("best"):
            return list_best(
                model.best(question, parameters["best"], inputs.only(batch, "-n"), **settings), watch, printer
            )
        if parameters["history"]:
            inputs.only(batch, "--history")
        if is_sheet(parameters) and printer.format == "csv":
            inputs.only(batch, "this CSV")
        for result in model.ask_each(question, batch, **settings):
            watch.quieten()
            is_last = result.status in ("time_limit", "interrupted")
            if is_last or (result.failure and printer.printed + 1 == len(batch)):
                watch.stand_down()
            printer.result(result)
            keep_history(result, parameters)
            if result.failure:
                status = result.failure.exit_status
                if printer.format != "text" or parameters["output"]:
                    note(f"evidence {printer.printed - 1}: " * (len(batch) > 1) + with_unproved(result))
            if is_last:
                break
    return status


def with_unproved(result: Result) -> str:
    from aosolve.cli.text import brief

    return "; ".join(filter(None, [result.message, result.best and brief(result.best)]))


def refuse_mixed(parameters: Parameters) -> None:
    if parameters["history"] and (parameters["cases"] or parameters.get("best")):
        raise InputError("--history follows one question, and does not go with --cases or -n")
    if parameters["carry"] and not parameters["cases"]:
        raise InputError("--carry names columns of --cases")
    if parameters["case_limit"] and not parameters["cases"]:
        raise InputError("--case-limit is for each row of --cases; for one question, give --time-limit")
    if parameters.get("best") and parameters["cases"]:
        raise InputError("--cases gives one row a case, and does not go with -n")
    if parameters["format_"] in ("uai", "mcc") and (is_sheet(parameters) or parameters.get("posterior")):
        raise InputError(f"--format {parameters['format_']} has no place for this answer; use csv, json or text")


def list_best(results: "Results", watch: Watch, printer: Printer) -> int:
    watch.quieten()
    watch.stand_down()
    printer.ranking(results)
    if (failure := results[-1].failure) and (printer.format != "text" or printer.parameters["output"]):
        note(str(failure))
    return failure.exit_status if failure else 0


def question_of(task: str, parameters: Parameters, model: Model) -> Question:
    names = inputs.names_of(parameters, "over", model.variables) or None
    if parameters.get("query"):
        queried = reading.read_query(parameters["query"], model.variables)
        names = [*(names or ()), *map(model.variables.name, queried.tolist())]
    return model.question(task, names, **{name: parameters[name] for name in FLAGS if name in parameters})
