"""Parameters, loops and subscripts, worked out on the syntax tree. Nothing is run: the tree is only rewritten.

What comes out has only what `syntax.parse` gives without loops, and `Element`. Constant parts have been folded.
"""

import ast
import itertools
import math
import operator
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from aosolve.errors import InputError
from aosolve.language.builder import LARGEST
from aosolve.model.syntax import MAX_NESTING
from aosolve.model.variables import suggestion

Scope: TypeAlias = dict[str, ast.expr]

MAX_TURNS = 2_000_000  # of all loops, with the items of the lists that are gone through
MAX_NODES = 20_000_000  # that loops make
LISTS = (ast.List, ast.Tuple, ast.Set)
ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
ORDERS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
FOLDED: dict[str, Callable[[Any], int]] = {"sum": sum, "min": min, "max": max, "all": all, "any": any}
FUNCTIONS = ("range", "len", "enumerate", "zip", "combinations")


class Element(ast.expr):
    """The cell that some indices pick, of which at least one is not constant. The last index changes fastest."""

    _fields = ("cells", "indices", "spans")
    cells: list[ast.expr]
    indices: list[ast.expr]
    spans: list[range]


def literal(value: int) -> ast.expr:
    return ast.Constant(value, str(value))


def integer(node: ast.expr | None) -> int | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, int) else None


def _last_index(member: ast.expr) -> int:
    assert isinstance(member, ast.Name)
    return int(member.id[member.id.rindex("[") + 1 : -1])


def range_of(node: ast.expr) -> range | None:
    match node:
        case ast.Call(ast.Name("range"), [ast.Constant(int(low)), ast.Constant(int(end))]):
            return range(low, end)
    return None


class Expander:
    """An array is whatever variables have names such as `x[2][3]`: `x` and `x[2]` then stand for lists of them."""

    def __init__(self, variables: Container[str], names: Iterable[str]) -> None:
        self.variables, self.parameters = variables, Scope()
        self._unsorted: Iterable[str] = names
        self._arrays: dict[str, set[int]] = {}
        self._members: dict[str, list[ast.expr]] = {}  # of the arrays that were gone through, in order
        self._turns = self._nodes = self._testing = 0
        self.consulted: dict[str, int] = {}  # the arrays that were gone through, each with its length at the time

    def declare(self, name: str) -> None:
        while found := re.fullmatch(r"(.+)\[(0|-?[1-9][0-9]{0,17})\]", name):
            self._arrays.setdefault(name := found[1], set()).add(int(found[2]))

    def grown(self, consulted: dict[str, int]) -> str | None:
        """One of these arrays that has become longer since."""
        return next((name for name, length in consulted.items() if len(self._arrays.get(name, ())) > length), None)

    def each(self, tree: ast.expr) -> Iterator[ast.expr]:
        """A line, once for each turn of the loops that it ends in."""
        if not isinstance(tree, ast.GeneratorExp):
            return iter([self.expand(tree)])
        return (self.expand(tree.elt, scope) for scope in self._scopes(tree.elt, tree.generators, {}))

    def expand(self, node: ast.expr, scope: Scope = {}) -> ast.expr:  # noqa: B006  (never written to)
        match node:
            case ast.Name(name):
                base = name.partition("[")[0]
                if (value := scope.get(base) or self.parameters.get(base)) is None:
                    return node
                for index in re.findall(r"\[([0-9]+)\]", name) if base != name else ():
                    value = self._subscript(value, [literal(int(index[:20]))])
                return value
            case ast.Constant():
                return node
            case ast.BinOp(left, operation, right):
                left, right = self.expand(left, scope), self.expand(right, scope)
                return self._joined(left, operation, right) or _arithmetic(left, operation, right)
            case ast.Subscript(value, index):
                indices = [self.expand(part, scope) for part in (index.elts if type(index) is ast.Tuple else [index])]
                return self._subscript(self.expand(value, scope), indices)
            case ast.Compare(first, operators, rest):
                return self._compare(operators, [self.expand(part, scope) for part in (first, *rest)])
            case ast.Call(ast.Name(name), arguments, keywords):
                given = [self.expand(argument, scope) for argument in arguments]
                if name == "len" and len(given) == 1 and not keywords:
                    if members := given[0].elts if isinstance(given[0], ast.List) else self._at_hand(given[0]):
                        return literal(len(members))
                    name = "nvalues" if self._varies(given[0]) else name
                given = list(map(self._listed, given))
                options = [ast.keyword(each.arg, self._listed(self.expand(each.value, scope))) for each in keywords]
                return (not options and self._call(name, given)) or ast.Call(ast.Name(name), given, options)
            case ast.UnaryOp(sign, operand):
                if (number := integer(operand := self.expand(operand, scope))) is None:
                    return ast.UnaryOp(sign, operand)
                return literal(not number if isinstance(sign, ast.Not) else -number)
            case ast.BoolOp(connective, parts):
                return self._connect(connective, (self.expand(part, scope) for part in parts))
            case ast.IfExp(test, body, orelse):
                if (number := integer(test := self.expand(test, scope))) is not None:
                    return self.expand(body if number else orelse, scope)
                return ast.IfExp(test, self.expand(body, scope), self.expand(orelse, scope))
            case ast.ListComp(item, clauses) | ast.SetComp(item, clauses):
                kind = ast.Set if isinstance(node, ast.SetComp) else ast.List
                return kind([self.expand(item, own) for own in self._scopes(item, clauses, scope)])
            case ast.Slice(lower, upper, step):
                return ast.Slice(*(part and self.expand(part, scope) for part in (lower, upper, step)))
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return type(node)([self.expand(item, scope) for item in items])
        raise InputError("here a loop needs a function around it, such as all(…) or sum(…)")

    def items(self, node: ast.expr) -> Sequence[ast.expr]:
        """Of a list, a range or an array; or of a set, which has each constant once."""
        if isinstance(node, ast.Set):
            parts = ([part] if range_of(part) is None else self.items(part) for part in node.elts)
            by_key = {object() if (key := self._key(item)) is None else key: item for part in parts for item in part}
            return list(by_key.values())
        if isinstance(node, LISTS):
            return node.elts
        if (numbers := range_of(node)) is not None:
            self._spend(max(numbers.stop - numbers.start, 0))
            return list(map(literal, numbers))
        if members := self._at_hand(node):
            self._spend(len(members))
            return members
        if isinstance(node, ast.Name) and node.id not in self.variables:
            known = [*self.parameters, *self._arrays]
            raise InputError(f"there is no list or array {node.id!r}{suggestion(node.id, known)}")
        raise InputError("expected a list, a range or an array, and found a single value")

    def _at_hand(self, node: ast.expr) -> Sequence[ast.expr]:
        """The items of an array, or else none. They are listed once, so that its length or a slice costs little."""
        if not (isinstance(node, ast.Name) and (indices := self._indices(node.id))):
            return ()
        if len(self._members.get(node.id, ())) != len(indices):
            self._spend(len(indices))
            self._members[node.id] = [ast.Name(f"{node.id}[{k}]") for k in sorted(indices)]
        return self._members[node.id]

    def _varies(self, node: ast.expr) -> bool:
        """Whether it is a set whose size depends on variables."""
        names = (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
        return isinstance(node, ast.Set) and any(name in self.variables or name == "var" for name in names)

    def _indices(self, name: str) -> set[int]:
        for known in self._unsorted:
            if known.endswith("]"):
                self.declare(known)
        self._unsorted = ()
        if name in self.variables:
            return set()
        self.consulted.setdefault(name, len(indices := self._arrays.get(name, set())))
        return indices

    def _listed(self, node: ast.expr, depth: int = 0) -> ast.expr:
        """With every array and range in it as a list."""
        if isinstance(node, ast.Name) and (node.id in self.variables or not self._indices(node.id)):
            return node
        if not isinstance(node, (ast.Name, *LISTS)) and range_of(node) is None:
            return node
        if depth > MAX_NESTING:
            raise InputError(f"lists are nested more than {MAX_NESTING} deep")
        self._spend(0, len(items := self.items(node)))
        return ast.List([self._listed(item, depth + 1) for item in items])

    def _spend(self, turns: int, nodes: int = 0) -> None:
        self._turns, self._nodes = self._turns + turns, self._nodes + nodes
        if self._turns > MAX_TURNS:
            raise InputError(f"the loops and ranges take more than the limit of {MAX_TURNS:,} turns in all")
        if self._nodes > MAX_NODES:
            raise InputError(f"the loops expand to more than the limit of {MAX_NODES:,} names, numbers and operators")

    def _scopes(self, body: ast.expr, clauses: list[ast.comprehension], outer: Scope) -> list[Scope]:
        """All of them before any body is expanded, so that too many are refused early."""
        scopes = [outer]
        for clause in clauses:
            self._spend(0, len(scopes) * _size(clause.iter))
            sources, ahead = [], 0
            for scope in scopes:
                sources.append(source := self.expand(clause.iter, scope))
                ahead += max(numbers.stop - numbers.start, 0) if (numbers := range_of(source)) else 0
                self._spend(ahead if self._turns + ahead > MAX_TURNS else len(getattr(source, "elts", ())))
            pairs = ((scope, item) for scope, source in zip(scopes, sources) for item in self.items(source))
            scopes = [scope | self._bound(clause.target, item) for scope, item in pairs]
            for test in clause.ifs:
                self._spend(0, len(scopes) * _size(test))
                scopes = [scope for scope in scopes if self._holds(test, scope)]
        self._spend(0, len(scopes) * _size(body))
        return scopes

    def _bound(self, target: ast.expr, item: ast.expr) -> Scope:
        if isinstance(target, ast.Name) and "[" not in target.id:
            return {target.id: item}
        if not isinstance(target, LISTS):
            raise InputError("`for` is followed by a name, or by names with commas between")
        if len(parts := self.items(item)) != len(target.elts):
            raise InputError(f"the loop has {len(target.elts)} names, and an item has {len(parts)} parts")
        return {name: value for pair in zip(target.elts, parts) for name, value in self._bound(*pair).items()}

    def _holds(self, test: ast.expr, scope: Scope) -> bool:
        self._testing += 1
        try:
            value = integer(self.expand(test, scope))
        finally:
            self._testing -= 1
        if value is None:
            cause = "the `if` of a loop may use only parameters and the names of loops"
            raise InputError(f"{cause}; for a condition on variables, write implies(a, b)")
        return bool(value)

    def _joined(self, left: ast.expr, operation: ast.operator, right: ast.expr) -> ast.expr | None:
        """Lists are added, and repeated, as in Python."""
        match left, operation, right:
            case ast.List(first), ast.Add(), ast.List(second):
                self._spend(len(first) + len(second))
                return ast.List(first + second)
            case ast.List(items), ast.Mult(), ast.Constant(int(times)):
                self._spend((len(items) + 1) * max(times, 0))
                return ast.List(items * times)
        return None

    def _subscript(self, value: ast.expr, indices: list[ast.expr]) -> ast.expr:
        if not indices:
            return value
        index, *rest = indices
        if isinstance(value, Element):
            return _element([self._subscript(cell, indices) for cell in value.cells], value.indices, value.spans)
        if (k := integer(index)) is not None and isinstance(value, ast.Name):
            return self._subscript(ast.Name(f"{value.id}[{int(k)}]"), rest)
        items = self._at_hand(value) or self.items(value)
        if k is not None:
            if not 0 <= k < len(items):
                raise InputError(f"the index {k} is outside a list of {len(items)}, whose first index is 0")
            return self._subscript(items[k], rest)
        lowest, highest = (
            map(_last_index, (items[0], items[-1])) if isinstance(value, ast.Name) else (0, len(items) - 1)
        )
        if isinstance(index, ast.Slice):
            first, end, step = (self._constant(part, "a slice") for part in (index.lower, index.upper, index.step))
            if step == 0 or (lowest != 0 and (first, end) != (None, None)):
                raise InputError("a slice needs a step other than 0, and an array whose first index is 0")
            self._spend(0, len(items := items[first:end:step]))
            return ast.List([self._subscript(item, rest) for item in items])
        self._spend(0, len(items))
        if not items or highest - lowest != len(items) - 1:
            raise InputError("a variable can only index a list that is not empty, or an array without gaps")
        return _element([self._subscript(item, rest) for item in items], [index], [range(lowest, highest + 1)])

    def _constant(self, node: ast.expr | None, user: str) -> int | None:
        if node is not None and integer(node) is None:
            missing = (n.id for n in ast.walk(node) if isinstance(n, ast.Name) and n.id not in self.variables)
            if name := next(missing, None):
                raise InputError(f"there is no parameter {name!r}{suggestion(name, list(self.parameters))}")
            raise InputError(f"{user} takes constant integers below {LARGEST:.2g}")
        return integer(node)

    def _call(self, name: str, arguments: list[ast.expr]) -> ast.expr | None:
        """Its value, where that is known now."""
        match name, arguments:
            case "range", [_] | [_, _] | [_, _, _]:
                ends = [self._constant(end, "a range") or 0 for end in arguments]
                if ends[2:] in ([], [1]):
                    return ast.Call(ast.Name("range"), [*map(literal, [0, *ends[:2]][-2:])], [])
                if ends[2]:
                    self._spend(max((ends[1] - ends[0]) // ends[2], 0))
                    return ast.List([*map(literal, range(*ends))])
            case "len", [listed]:
                return literal(len(self.items(listed)))
            case "enumerate", [listed]:
                return ast.List([ast.Tuple([literal(k), item]) for k, item in enumerate(self.items(listed))])
            case "zip", [_, *_]:
                return ast.List([ast.Tuple(list(row)) for row in zip(*map(self.items, arguments))])
            case "combinations", [listed, ast.Constant(int(size))] if size >= 0:
                self._spend(ways := math.comb(len(items := self.items(listed)), size), ways * size)
                return ast.List(
                    [ast.Tuple(list(row)) for row in itertools.combinations(items, min(size, len(items) + 1))]
                )
            case "abs", [ast.Constant(int(number))]:
                return literal(abs(number))
            case _ if name in FOLDED:
                numbers = list(map(integer, flattened(arguments)))
                return literal(FOLDED[name](numbers)) if numbers and None not in numbers else None
        if name in FUNCTIONS:
            raise InputError(f"{name} cannot take these arguments; it takes what Python's {name} does")
        return None

    def _compare(self, operators: list[ast.cmpop], operands: list[ast.expr]) -> ast.expr:
        for k, relation in enumerate(operators, 1):
            if isinstance(relation, ast.In | ast.NotIn) and isinstance(operands[k], ast.Name):
                operands[k] = self._listed(operands[k])
        keys = list(itertools.takewhile(lambda key: key is not None, map(self._key, operands)))
        try:
            if len(keys) == len(operands):
                return literal(all(_related(*link) for link in zip(operators, keys, keys[1:])))
        except TypeError:
            pass
        return ast.Compare(operands[0], operators, operands[1:])

    def _key(self, node: ast.expr) -> Any:
        """The value of a constant. In the test of a loop, a word that is no variable is one."""
        if isinstance(node, ast.Constant):
            return node.value if isinstance(node.value, int | str) else None
        if isinstance(node, LISTS):
            self._spend(0, len(node.elts))
            keys = tuple(map(self._key, self.items(node)))
            return None if None in keys else frozenset(keys) if isinstance(node, ast.Set) else keys
        if isinstance(node, ast.Name):
            return node.id if self._testing and node.id not in self.variables else None
        return range_of(node)

    def _connect(self, connective: ast.boolop, parts: Iterator[ast.expr]) -> ast.expr:
        settles, kept = isinstance(connective, ast.Or), []
        for part in parts:
            if (number := integer(part)) is None:
                kept.append(part)
            elif bool(number) == settles:
                return literal(settles)
        return ast.BoolOp(connective, kept) if kept else literal(not settles)


def flattened(nodes: Iterable[ast.expr]) -> list[ast.expr]:
    return [leaf for node in nodes for leaf in (flattened(node.elts) if isinstance(node, LISTS) else [node])]


def _size(node: ast.AST) -> int:
    if not hasattr(node, "size"):
        node.size = sum(isinstance(part, ast.expr) for part in ast.walk(node))  # type: ignore[attr-defined]
    return node.size  # type: ignore[attr-defined]


def _arithmetic(left: ast.expr, operation: ast.operator, right: ast.expr) -> ast.expr:
    """What is undefined or too large is left for the constraint to deal with."""
    a, b, kind = integer(left), integer(right), type(operation)
    if a is not None and b is not None and kind in ARITHMETIC and max(abs(a), abs(b)) <= LARGEST:
        is_defined = 0 <= b <= 64 if kind is ast.Pow else b != 0 or kind not in (ast.FloorDiv, ast.Mod)
        if is_defined and abs(value := int(ARITHMETIC[kind](a, b))) <= LARGEST:
            return literal(value)
    return ast.BinOp(left, operation, right)


def _related(relation: ast.cmpop, left: Any, right: Any) -> bool:
    """A word is never compared with a number, since it is then most likely a name that was mistyped."""
    if isinstance(left, str) != isinstance(right, str) and int in (type(left), type(right)):
        raise TypeError
    if isinstance(relation, ast.In | ast.NotIn):
        if isinstance(right, str) or (isinstance(right, range) and not isinstance(left, int)):
            raise TypeError
        ranges = [item for item in right if isinstance(item, range)] if isinstance(right, tuple) else []
        is_in = left in right or (isinstance(left, int) and any(left in numbers for numbers in ranges))
        return is_in == isinstance(relation, ast.In)
    return (
        ORDERS[type(relation)](left, right)
        if type(relation) in ORDERS
        else (left == right) == isinstance(relation, ast.Eq)
    )


def _element(cells: list[ast.expr], indices: list[ast.expr], spans: list[range]) -> Element:
    """Rows that the same further indices pick from make one grid."""
    first = cells[0]
    if isinstance(first, Element) and all(
        isinstance(cell, Element) and (cell.indices, cell.spans) == (first.indices, first.spans) for cell in cells
    ):
        cells = [inner for cell in cells for inner in cell.cells]  # type: ignore[attr-defined]
        indices, spans = indices + first.indices, spans + first.spans
    return Element(cells=cells, indices=indices, spans=spans)  # type: ignore[call-arg]
