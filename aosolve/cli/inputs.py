"""From a command's parameters to the arguments of the Python interface."""

from collections.abc import Sequence
from typing import Any, cast

from aosolve.cli.output import note
from aosolve.engine import format_bytes
from aosolve.errors import InputError, Stopped
from aosolve.formats import reading
from aosolve.model.variables import Variables
from aosolve.queries import machine
from aosolve.queries.evidence import Evidence, observation, soft
from aosolve.queries.model import Model
from aosolve.queries.options import Options, parse_memory

Parameters = dict[str, Any]

RESERVED_BYTES = 48 << 20  # of --memory, for the compiled code and for what the engines do not count


def paths_of(parameters: Parameters) -> list[str | None]:
    single = [parameters.get(name) for name in ("evidence", "query", "order")]
    return [*parameters["files"], *parameters.get("given_file", ()), *single]


def model_of(parameters: Parameters) -> Model:
    if paths_of(parameters).count("-") > 1:
        raise InputError("only one file can be standard input")
    (first, *constraints), colours = parameters["files"], parameters["colours"]
    model = Model(reading.read_network(first, colours))
    if parameters.get("given") or parameters.get("given_file"):
        model = model.given(*parameters["given"], files=parameters["given_file"])
    model = model.constrain(*constraints, colours=colours).where(*parameters["where"])
    for text in model.network.notes:
        note(f"note: {text}")
    return model


def evidence_of(parameters: Parameters, variables: Variables) -> list[Evidence]:
    """One for each sample of the evidence file, each with what the command line adds."""
    typed = Evidence(
        tuple(observed(text, variables) for text in parameters["observe"]),
        tuple(likelihood(text, variables) for text in parameters.get("likelihood", ())),
    )
    if not parameters["evidence"]:
        return [typed]
    samples = reading.read_evidence(parameters["evidence"], variables)
    return [Evidence(tuple((v, (state,)) for v, state in sample)).join(typed) for sample in samples]


def only(batch: list[Evidence], command: str) -> Evidence:
    if len(batch) > 1:
        raise InputError(f"{command} takes one set of evidence, and the file holds {len(batch)}")
    return batch[0]


def split_setting(text: str, variables: Variables, example: str) -> tuple[str, str]:
    """At the first = that ends a variable's name, since names and states may hold = themselves."""
    cuts = [k for k, character in enumerate(text) if character == "="]
    if not cuts:
        raise InputError(f"{text!r} has no '='; write it like {example}")
    cut = next((k for k in cuts if text[:k].strip() in variables.index), cuts[0])
    return text[:cut].strip(), text[cut + 1 :].strip()


def observed(text: str, variables: Variables) -> tuple[int, list[int]]:
    name, states = split_setting(text, variables, "--observe Rain=yes")
    return observation(variables, name, listed([states], variables.states(variables.find(name))))


def likelihood(text: str, variables: Variables) -> Any:
    name, numbers = split_setting(text, variables, "--likelihood Rain=0.8,0.2")
    try:
        weights = [float(number) for number in numbers.split(",")]
    except ValueError:
        raise InputError(f"the likelihood of {name} must be numbers with commas between, not {numbers!r}") from None
    return soft(variables, name, weights)


def listed(texts: Sequence[str], known: Any) -> list[str]:
    """The names in lists with commas between. A known name that holds a comma stays whole."""
    return [name.strip() for text in texts for name in ([text] if text in known else text.split(","))]


def options_of(parameters: Parameters) -> Options:
    options = {name: parameters[name] for name in Options.__optional_keys__ if name in parameters}
    if options.get("memory"):
        cap, used = parse_memory(options["memory"]), machine.peak_memory_bytes() + RESERVED_BYTES
        if cap <= used:
            raise Stopped("memory_limit", f"--memory must be above the {format_bytes(used)} that it takes to start")
        options["memory"] = cap - used
    return cast(Options, options)
