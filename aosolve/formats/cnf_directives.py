"""The lines of a DIMACS file that are not clauses: the header, weights, projections, parities and names."""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32
from aosolve.formats.limits import MOST_VARIABLES
from aosolve.formats.text import Source
from aosolve.formats.tokens import excerpt

MAXSAT = "MaxSAT files are not supported"
QBF = "quantified formulas (QDIMACS) are not supported"
REFUSED_LINES = {b"h": MAXSAT, b"a": QBF, b"e": QBF, b"r": QBF}
KINDS = ("header", "type", "map", "name", "show", "ind", "vp", "weight", "w", "weights", "multiply", "xor")
TYPES = {b"mc": (False, False), b"wmc": (True, False), b"pmc": (False, True), b"pwmc": (True, True)}
TYPES[b"wpmc"] = TYPES[b"pwmc"]
NUMBER_START = b"0123456789.+-"


class Line(NamedTuple):
    offset: int
    fields: list[bytes]  # those after the directive's name


class Directives:
    """Sorts the lines as they are met, and makes sense of them once the header is known."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.lines: dict[str, list[Line]] = {kind: [] for kind in KINDS}

    def add(self, offset: int, text: bytes) -> None:
        fields = text.lower().replace(b"\xc2\xa0", b" ").split()  # or a no-break space would make a comment of it
        match fields:
            case [b"c", number, _, *_] if len(number) < 10 and number.removesuffix(b"$").isdigit():
                self.lines["name"].append(Line(offset, text.split(maxsplit=2)[1:]))
            case [b"c", b"p", b"weight" | b"show" as kind, *rest]:
                self.lines[kind.decode()].append(Line(offset, rest))
            case [b"w" | b"vp" as kind, *rest]:
                self.lines[kind.decode()].append(Line(offset, rest))
            case [b"c", b"map", number, *_] if number.removeprefix(b"-").isdigit():
                self.lines["map"].append(Line(offset, text.split(maxsplit=3)[2:]))
            case [b"c", b"ind" | b"weights" as kind, first, *_] if first[0] in NUMBER_START:
                self.lines[kind.decode()].append(Line(offset, fields[2:]))
            case [b"c", b"t", kind] if kind in TYPES or kind.startswith(b"amc"):
                self.lines["type"].append(Line(offset, [kind]))
            case [b"c", b"must", b"multiply", b"by", *rest]:
                self.lines["multiply"].append(Line(offset, rest))
            case [word, *_] if word.rstrip(NUMBER_START) == b"x":
                self.lines["xor"].append(Line(offset, text[1:].split()))
            case [b"p", *rest]:
                self.lines["header"].append(Line(offset, rest))
            case [word, *_] if word[0] not in b"c#":
                cause = REFUSED_LINES.get(word.rstrip(NUMBER_START))
                raise self.source.error(cause or f"expected a clause or a comment, found {excerpt(text)}", offset)

    def header(self) -> tuple[int, int]:
        """The numbers of variables and of clauses."""
        if not self.lines["header"]:
            raise self.source.error("there is no header, `p cnf VARIABLES CLAUSES`")
        line, *others = self.lines["header"]
        if line.fields[:1] == [b"wcnf"] and not self.is_weighted:
            raise self.source.error(f"{MAXSAT} (`p wcnf` without `w` lines)", line.offset)
        if len(line.fields) < 3 or line.fields[0] not in (b"cnf", b"wcnf", b"pcnf"):
            raise self.source.error("expected the header `p cnf VARIABLES CLAUSES`", line.offset)
        if different := [other for other in others if other.fields != line.fields]:
            raise self.source.error("a second header", different[0].offset)
        n = self.integer(line, line.fields[1], "the number of variables", 0, MOST_VARIABLES)
        return n, self.integer(line, line.fields[2], "the number of clauses", 0, 10**18)

    @property
    def is_weighted(self) -> bool:
        return bool(self.lines["weight"] or self.lines["w"] or self.lines["weights"])

    @property
    def count_type(self) -> str | None:
        return next((kind.decode() for _, (kind,) in self.lines["type"] if kind in TYPES), None)

    @property
    def is_2020(self) -> bool:
        """Whether its `w` lines are those of the 2020 competition, which weigh literals, and not Cachet's."""
        names_negative = any(fields and b"-" in fields[0] for _, fields in self.lines["w"])
        return bool(self.lines["w"]) and (names_negative or self.lines["header"][0].fields[0] == b"wcnf")

    def projections(self) -> list[Line]:
        """In the competitions' format, which `c t` and `c p show` are marks of, `c ind` is a comment."""
        is_competition = self.lines["type"] or self.lines["show"]
        return self.lines["show"] + self.lines["vp"] + ([] if is_competition else self.lines["ind"])

    def is_cut(self) -> bool:
        """Whether the file stops, with no line end, in a line that should close with 0."""
        offset = self.source.data.rfind(b"\n") + 1
        text = b" ".join(self.source.data[offset:].lower().split())
        if text.startswith(b"c p") and (b"c p weight".startswith(text) or b"c p show".startswith(text)):
            return True
        closed = (*self.projections(), *self.lines["multiply"])
        if any(line.offset >= offset and line.fields[-1:] != [b"0"] for line in closed):
            return True
        weights = self.lines["weight"] or self.lines["w"]
        if not weights or weights[-1].offset < offset or len(weights[-1].fields) > 2:
            return False
        # Cachet's lines never close, and some writers close none.
        return len(weights[-2].fields) > 2 if len(weights) > 1 else bool(self.lines["weight"]) or self.is_2020

    def integer(self, line: Line, field: bytes, what: str, least: int, most: int) -> int:
        if len(field) < 20 and field.removeprefix(b"-").isdigit() and least <= int(field) <= most:
            return int(field)
        raise self.source.error(f"expected {what} ({least:,} to {most:,}), found {excerpt(field)}", line.offset)

    def parities(self, n: int) -> list[list[int]]:
        """The literals of each `x` line, of which an odd number hold."""
        rows = [[self.integer(line, field, "a literal", -n, n) for field in line.fields] for line in self.lines["xor"]]
        for line, row in zip(self.lines["xor"], rows):
            if row[-1:] != [0] or 0 in row[:-1]:
                raise self.source.error("an XOR clause is one line of literals, closed by one 0", line.offset)
        return [row[:-1] for row in rows]

    def shown(self, n: int) -> I32 | None:
        """The variables of the projection, if there is one that leaves any out."""
        lines = self.projections()
        listed = {self.integer(line, field, "a variable", 0, n) - 1 for line in lines for field in line.fields} - {-1}
        is_projected = bool(lines) and len(listed) < n
        for offset, (kind,) in self.lines["type"]:
            if kind not in TYPES:
                raise self.source.error(f"the problem type {excerpt(kind)} is not supported", offset)
            may_weigh, projects = TYPES[kind]
            if self.is_weighted and not may_weigh:
                raise self.source.error(f"`c t {kind.decode()}` asks for no weights, but the file gives some", offset)
            if is_projected and not projects:
                raise self.source.error(f"`c t {kind.decode()}` asks for no projection, but the file gives one", offset)
            if projects and not lines:
                cause = "there is no `c p show`" + "; beside `c t`, `c ind` is a comment" * bool(self.lines["ind"])
                raise self.source.error(f"`c t {kind.decode()}` asks for a projection, but {cause}", offset)
        return np.array(sorted(listed), np.int32) if is_projected else None
