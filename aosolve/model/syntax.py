"""The one parser of expressions, for constraints and for hybrid models. Nothing it reads is ever evaluated as code.

Python's `ast` supplies the grammar, but it never sees the user's words: each name, number and string is swapped for
a placeholder and put back afterwards. So `lambda` and `pass` are ordinary names, and a decimal keeps all its digits.
"""

import ast
import re
from fractions import Fraction

from aosolve.errors import InputError

MAX_LENGTH = 2_000_000  # characters
MAX_NESTING = 150
MAX_DIGITS = 1000  # of a number, and the size of its exponent

_TOKEN = re.compile(
    r"""(?P<space>\s+|\#[^\n]*)
      | (?P<keyword>(?:and|or|not|in|if|else)\b)
      | (?P<range>-?[0-9]+\s*\.\.\s*-?[0-9]+)
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
      | (?P<name>\w+(?:\[[0-9]+\])*)
      | (?P<string>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')
      | (?P<symbol>\*\*|//|[<>=!]=|<(?!<)|>(?!>)|[-+*/%^,()\[\]{}])
      | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_HINTS = {
    "=": "write == to compare",
    "&": "write and",
    "|": "write or",
    "!": "write not",
    "~": "write not",
    "^": "write ** for a power, and != for exclusive or",
    '"': "the quote is never closed",
    "'": "the quote is never closed",
}
_SYNTAX_HINTS = {
    r"<=?-?>": "write == for an equivalence, and != for a difference",
    "->": "write implies(a, b)",
    r"\b(AND|OR|NOT|IN|And|Or|Not)\b": "write and, or, not and in with small letters",
    r"\sis\s": "write == to compare",
}
# Python nests a sum to the left, and gives up at some thousand terms. It keeps a chain of comparisons flat, and
# they are next in precedence, so the signs of a sum travel as the two comparisons that the language does not have.
_SIGNS = {"+": "is +", "-": "is not +"}


def parse(text: str, caret_is_power: bool = False) -> ast.expr:
    """The tree of one expression, at most `MAX_NESTING` deep: long sums come back balanced.

    Its nodes are Name, Constant (bool, int, float or str), UnaryOp (USub, Not), BinOp (Add, Sub, Mult, Div, FloorDiv,
    Mod, Pow), BoolOp, Compare, IfExp, Tuple, List, Set, and Call of a Name with plain arguments. A Constant's `kind`
    is its text as written. `1..9` is read as `range(1, 10)`, and `x[2][3]` as one name.
    """
    if len(text) > MAX_LENGTH:
        raise InputError(f"an expression may have at most {MAX_LENGTH:,} characters")
    skeleton, atoms = _skeleton(text, caret_is_power)
    try:
        return _restore(ast.parse(skeleton, mode="eval").body, atoms, MAX_NESTING)
    except (RecursionError, MemoryError):
        cause = f"it is nested more than {MAX_NESTING} deep"
    except SyntaxError as error:
        cause = re.sub(r"\. (Perhaps|Maybe).*", "", error.msg) if skeleton else "it is empty"
        cause = next((hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, text)), cause)
    raise InputError(f"cannot read {excerpt(text)}: {cause}")


def exact(number: ast.Constant) -> Fraction:
    """The value of a number as it was written, not as a float rounds it."""
    return Fraction(number.value if isinstance(number.value, int) else str(number.kind))


def excerpt(text: str) -> str:
    """Enough of an expression to recognise it in a message."""
    text = " ".join(text[:200].split())
    return repr(text if len(text) <= 60 else text[:59] + "…")


def _skeleton(text: str, caret_is_power: bool) -> tuple[str, list[ast.expr]]:
    """The text with `_k` in place of its k-th atom, and the atoms."""
    pieces: list[str] = []
    atoms: list[ast.expr] = []
    after_operand = False
    for match in _TOKEN.finditer(text):
        kind, token = match.lastgroup, match.group()
        if kind == "space":
            continue
        if token == "^" and caret_is_power:
            token = "**"
        if kind == "other" or token == "^":
            raise InputError(f"cannot read {excerpt(text)}: {_HINTS.get(token, f'{token!r} is not allowed')}")
        if kind in ("keyword", "symbol"):
            pieces.append(_SIGNS.get(token, token) if after_operand else token)
            after_operand = token in ")]}"
        else:
            pieces.append(f"_{len(atoms)}")
            atoms.append(_atom(kind, token))
            after_operand = True
    return " ".join(pieces), atoms


def _atom(kind: str | None, token: str) -> ast.expr:
    if kind == "name":
        return ast.Constant(token == "True", token) if token in ("True", "False") else ast.Name(token, ast.Load())
    if kind == "string":
        return ast.Constant(re.sub(r"""\\(["'\\])""", r"\1", token[1:-1]), token)
    if len(token) > MAX_DIGITS or (kind == "number" and abs(int(token.lower().partition("e")[2] or 0)) > MAX_DIGITS):
        raise InputError(f"the number {excerpt(token)} has more than {MAX_DIGITS} digits")
    if kind == "number":
        return ast.Constant(int(token) if token.isdigit() else float(token), token)
    low, high = map(int, token.split(".."))
    return ast.Call(ast.Name("range", ast.Load()), [ast.Constant(end, str(end)) for end in (low, high + 1)], [])


def _restore(node: ast.expr, atoms: list[ast.expr], depth_left: int) -> ast.expr:
    """The tree with its atoms and sums put back, if it has only whitelisted nodes."""
    if depth_left < 0:
        raise RecursionError

    def below(*children: ast.expr, levels: int = 1) -> list[ast.expr]:
        return [_restore(child, atoms, depth_left - levels) for child in children]

    match node:
        case ast.Name(placeholder):
            return atoms[int(placeholder[1:])]
        case ast.UnaryOp(ast.UAdd(), operand):
            return _restore(operand, atoms, depth_left - isinstance(operand, ast.UnaryOp))
        case ast.UnaryOp(sign, operand):
            return ast.UnaryOp(sign, *below(operand))
        case ast.BinOp(left, operator, right):
            left, right = below(left, right)
            return ast.BinOp(left, operator, right)
        case ast.BoolOp(connective, values):
            return ast.BoolOp(connective, below(*values))
        case ast.Compare(first, operators, rest):
            return _split_chain(operators, below(first, *rest, levels=len(rest).bit_length()))
        case ast.IfExp(test, body, orelse):
            return ast.IfExp(*below(test, body, orelse))
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            node.elts = below(*items)
            return node
        case ast.Call(ast.Name() as function, arguments, []) if isinstance(name := below(function)[0], ast.Name):
            return ast.Call(name, below(*arguments), [])
    raise SyntaxError("invalid syntax")


def _split_chain(operators: list[ast.cmpop], operands: list[ast.expr]) -> ast.expr:
    """A chain of signs and comparisons, as comparisons of sums."""
    sums, comparisons = [[(False, operands[0])]], []
    for operator, operand in zip(operators, operands[1:]):
        if not isinstance(operator, ast.Is | ast.IsNot):
            comparisons.append(operator)
            sums.append([])
        sums[-1].append((isinstance(operator, ast.IsNot), operand))
    first, *rest = map(_balance, sums)
    return ast.Compare(first, comparisons, rest) if rest else first


def _balance(terms: list[tuple[bool, ast.expr]]) -> ast.expr:
    """The sum of terms, each marked if it is subtracted, with the signs turned so that the first is added."""
    if len(terms) == 1:
        return terms[0][1]
    half = (len(terms) + 1) // 2
    sign = ast.Add() if terms[half][0] == terms[0][0] else ast.Sub()
    return ast.BinOp(_balance(terms[:half]), sign, _balance(terms[half:]))
