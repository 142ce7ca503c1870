"""An instance as a network of constraints: its structure of blocks, groups and slides."""

import re
from collections.abc import Iterator

from aosolve.errors import InputError
from aosolve.formats.limits import MOST_VARIABLES
from aosolve.formats.text import Path, Source
from aosolve.formats.xcsp3.constraints import Poster
from aosolve.formats.xcsp3.elements import LocatedError, check, flag, located, parts, text_of
from aosolve.formats.xcsp3.variables import REFERENCE, Declarations, integer
from aosolve.formats.xml_tree import Element, children, parse
from aosolve.language.compiler import Compiler
from aosolve.language.declarations import declare
from aosolve.language.expressions import Expression
from aosolve.model.network import Network

WITHOUT_VARIABLES = ("supports", "conflicts", "transitions", "start", "final", "operator")


def read(path: Path, network: Network | None) -> Network:
    source = Source.open(path)
    root = parse(source)
    try:
        return _instance(root, network)
    except InputError as error:
        raise source.error(str(error), error.offset if isinstance(error, LocatedError) else None) from None


def _instance(root: Element, network: Network | None) -> Network:
    """As XCSP3's own solvers do, this leaves out the variables that no constraint mentions."""
    if root.tag != "instance" or len(parts(root, "variables")) != 1:
        raise InputError("an XCSP3 file is an <instance> with one <variables>; XCSP 2 is not supported")
    if parts(root, "objectives") or root.get("type", "CSP") != "CSP":
        kind = root.get("type", "COP")
        raise InputError(f'instances of type {kind} and <objectives> are not supported, only type="CSP"')
    check(root, " ".join(root.attrib), "variables constraints annotations")
    declarations = Declarations(parts(root, "variables")[0])
    mentioned: set[str] = set()
    for constraints in parts(root, "constraints"):
        _find_mentions(constraints, declarations, set(), mentioned)
    network = declare(network, {name: states for name, states in declarations.domains.items() if name in mentioned})
    if left_out := [name for name in declarations.domains if name not in network.variables.index]:
        listed = ", ".join(left_out[:3]) + (f" and {len(left_out) - 3:,} more" if len(left_out) > 3 else "")
        note = f"variables in no constraint are left out, as XCSP3 solvers leave them out: {listed}"
        network = network._replace(notes=(*network.notes, note))
    poster = Poster(declarations, Compiler(network))
    for constraints in parts(root, "constraints"):
        _post(constraints, poster)
    return poster.compiler.finish()


def _find_mentions(element: Element, declarations: Declarations, seen: set[str], mentioned: set[str]) -> None:
    for name, indices in REFERENCE.findall(
        re.sub(r"\s+\(", "(", text_of(element)) if "(" in text_of(element) else text_of(element)
    ):
        if name in declarations.shapes and (reference := name + indices) not in seen:
            seen.add(reference)
            with located(element):
                mentioned.update(declarations.expand(reference))
    for child in children(element):
        if child.tag not in WITHOUT_VARIABLES:
            _find_mentions(child, declarations, seen, mentioned)


def _post(element: Element, poster: Poster) -> None:
    poster.read.arguments = ()
    with located(element):
        if element.tag in ("constraints", "block"):
            check(element, tags=None)
            for child in children(element):
                _post(child, poster)
        elif element.tag in ("group", "slide"):
            _post_template(element, poster)
        else:
            poster.method_for(element)(element)


def _post_template(element: Element, poster: Poster) -> None:
    check(element, "circular" if element.tag == "slide" else "", None)
    rows = parts(element, "args" if element.tag == "group" else "list")
    templates = [child for child in children(element) if not rows or child.tag != rows[0].tag]
    if len(templates) != 1 or not rows:
        raise InputError(f"<{element.tag}> needs one constraint, and its arguments")
    template = templates[0]
    with located(template):
        method = poster.method_for(template)
    texts = " ".join(text_of(part) for part in [template, *children(template)] if part.tag not in WITHOUT_VARIABLES)
    poster.read.rest = arity = 1 + max(map(int, re.findall("%([0-9]{1,9})", texts)), default=-1)
    if element.tag == "slide":
        for window in _windows(element, poster, arity):
            poster.read.arguments = window
            method(template)
        return
    for part in rows:
        with located(part):
            poster.read.arguments = ()
            poster.read.arguments = arguments = poster.read.many(text_of(part))
            if children(part) or (len(arguments) > arity and "%..." not in texts):
                raise InputError(f"the constraint takes {arity} arguments, and is given {len(arguments)}")
            method(template)


def _windows(slide: Element, poster: Poster, arity: int) -> Iterator[list[Expression]]:
    """Each list gives `collect` arguments and then moves on by `offset`, until the first list runs out."""
    rows, lists = parts(slide, "list"), []
    for part in rows:
        check(part, "offset collect")
        offset = integer(part.get("offset", "1"))
        collect = integer(part.get("collect", str(arity if len(rows) == 1 else 1)))
        lists.append((terms := poster.read.many(text_of(part)), offset, collect))
        if not terms or offset < 1 or collect < 1:
            raise InputError("a list of <slide> is empty, or its offset or collect is out of range")
    terms, offset, collect = lists[0]
    turns = len(range(0, len(terms) if flag(slide, "circular") else len(terms) - collect + 1, offset))
    if turns * sum(collect for _, _, collect in lists) > MOST_VARIABLES:
        raise InputError(f"<slide> has more than {MOST_VARIABLES:,} arguments in all")
    for turn in range(turns):
        yield [terms[(turn * offset + k) % len(terms)] for terms, offset, collect in lists for k in range(collect)]
