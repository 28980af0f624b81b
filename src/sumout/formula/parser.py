"""From text to an expression tree. Python's parser finds the structure, and nothing is compiled or executed."""

import ast
import itertools
import re
from typing import NamedTuple, NoReturn

import numpy as np

from sumout.arguments import is_finite
from sumout.errors import ModelError, listing
from sumout.formula.families import FAMILIES
from sumout.formula.operations import FUNCTIONS, OPERATIONS
from sumout.formula.tree import Constant, Expression, Reference, call
from sumout.labels import Labels

MOST_CHARACTERS = 50_000
MOST_TERMS = 10_000
MOST_DEPTH = 100

_SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
    ast.USub: "negative",
}
_MEANT: dict[type, str] = {ast.BitXor: "**", ast.BitAnd: "and", ast.BitOr: "or", ast.Invert: "not", ast.Is: "=="}
_CONDITIONAL = "a choice is written like 5 if Load > 2 else 1"
_FOREIGN_FUNCTIONS = {"if": _CONDITIONAL, "ifelse": _CONDITIONAL, "sum": "write a + b", "pow": "write a ** b"}
# Advice on a syntax error, by the text from its position on. Most are habits from spreadsheets and other languages.
_HABITS = {
    r"$": "something is missing at its end",
    r"=": "compare with ==, and write only the right side of an equation",
    r"<>": "write != for unequal",
    r"[&|!]": "write and, or and not as words",
    r"[?:]|then\b": _CONDITIONAL,
    r";": "commas go between arguments",
    r"[,)*/<>]": "a value is missing before this",
    r"[“”„‘’]": 'a state goes in straight quotes, as in Season == "winter"',
    r"[×·÷−–≤≥≠]": "write the operators as * / - <= >= !=",
    r"0\d": "write the number without leading zeros",
    r"\w": "an operator may be missing. A name with spaces, or a reserved word, goes in `backticks`",
}
_CALLABLE = Labels([*FAMILIES, *FUNCTIONS], "function", "formulas")
# A text, a name in backticks, or a character that Python would take otherwise than a formula means it.
_SPECIAL = re.compile(r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|(`(?:``|[^`])+`)|(\s)|[#`\0\ud800-\udfff]""")


class FormulaError(ModelError):
    """A formula has a fault at one place in its text.

    Attributes:
        position: The number of characters before the fault.
        reason: What is wrong there, without the place.

    Example:
        >>> try:
        ...     sumout.Formula("Area", "3 * Sqr(Side)")
        ... except sumout.FormulaError as error:
        ...     print(error.position)
        4
    """

    def __init__(self, message: str, position: int = 0, reason: str | None = None) -> None:
        super().__init__(message)
        self.position, self.reason = position, reason or message


class _Parsed(NamedTuple):
    expression: Expression
    terms: int = 1
    is_random: bool = False
    value: np.float64 | None = None  # if it is a number that depends on nothing


def parse(text: str, what: str = "The formula") -> Expression:
    """The tree of a formula, or a `FormulaError` that starts with `what` and gives the position of the fault."""
    return _FormulaParser(text, what).parse()


def located(text: str) -> tuple[Expression, dict[int, tuple[int, int]]]:
    """The tree, and by the `id` of each name and constant in it, where that starts and ends in the text."""
    parser = _FormulaParser(text, "The formula")
    return parser.parse(), parser.spans


def _syntax_fault(message: str, rest: str) -> str:
    """Python's message, or where that says little, advice on the text that follows the fault."""
    if not message.startswith(("invalid", "leading zeros")):
        return message.partition(" (detected at")[0]
    return next((f"invalid syntax; {tip}" for start, tip in _HABITS.items() if re.match(start, rest)), "invalid syntax")


class _FormulaParser:
    def __init__(self, text: str, what: str) -> None:
        self._text, self._what = text, what
        self.spans: dict[int, tuple[int, int]] = {}
        if len(text) > MOST_CHARACTERS:
            self._fail(
                MOST_CHARACTERS, f"it is longer than {MOST_CHARACTERS:,} characters; split it into several nodes"
            )
        masked = _SPECIAL.sub(self._masked, text)
        self._source = masked.lstrip()
        self._indent = len(masked) - len(self._source)
        # Python gives positions in bytes of UTF-8.
        starts = itertools.accumulate((len(each.encode(errors="replace")) for each in self._source), initial=0)
        self._characters = dict(zip(starts, itertools.count(self._indent)))

    def parse(self) -> Expression:
        try:
            tree = ast.parse(self._source, mode="eval")
        except SyntaxError as error:
            at = (error.offset or len(self._source) + 1) - 1
            self._fail(self._indent + at, _syntax_fault(error.msg, self._source[at:].strip()))
        except (RecursionError, MemoryError):
            self._fail(0, "it is nested too deeply; split it into several nodes")
        except ValueError as error:
            self._fail(0, str(error))
        return self._part(tree.body, 0).expression

    def _masked(self, match: re.Match[str]) -> str:
        """What Python is shown, of the same length, so that positions hold."""
        text, name, space = match.groups()
        if not (text or name or space):
            self._fail(match.start(), f"{match[0]!r} has no meaning here")
        return text or (" " if space else "_" * len(name))

    def _part(self, node: ast.expr, depth: int) -> _Parsed:
        if depth > MOST_DEPTH:
            self._fail(node, f"it is nested more than {MOST_DEPTH} deep; split it into several nodes")

        def applied(function: str, *operands: ast.expr) -> _Parsed:
            return self._applied(node, function, [self._part(operand, depth + 1) for operand in operands])

        match node:
            case ast.Constant(value=str() as text):
                return self._leaf(node, Constant(text))
            case ast.Constant(value=int() | float() as number):
                if not is_finite(number):
                    self._fail(node, "this number is too large")
                constant = Constant(number if isinstance(number, bool) else float(number))
                return self._leaf(node, constant)._replace(value=np.float64(number))
            case ast.Name():
                return self._leaf(node, Reference(self._name(node)))
            case ast.Subscript(ast.Name() as variable, ast.BinOp(ast.Name("t"), ast.Sub(), ast.Constant(int() as lag))):
                return self._leaf(node, Reference(f"{self._name(variable)}[t-{lag}]"))  # as `Previous` spells it
            case ast.Call(ast.Name("Previous"), [ast.Name() as variable], []):
                return self._leaf(node, Reference(f"{self._name(variable)}[t-1]"))
            case ast.Call(ast.Name("Previous")):
                self._fail(node, "a variable at an earlier step is written like Previous(Level) or Level[t-2]")
            case ast.UnaryOp(op=ast.UAdd()):
                return self._part(node.operand, depth + 1)
            case ast.UnaryOp():
                return applied(self._symbol(node, node.op), node.operand)
            case ast.BinOp():
                symbol, first, rest = self._symbol(node, node.op), node.left, [node.right]
                while OPERATIONS[symbol].folds and isinstance(first, ast.BinOp) and type(first.op) is type(node.op):
                    rest, first = [first.right, *rest], first.left
                return applied(symbol, first, *rest)
            case ast.BoolOp():
                return applied(self._symbol(node, node.op), *node.values)
            case ast.IfExp():
                return applied("if", node.test, node.body, node.orelse)
            case ast.Compare():
                return self._comparison(node, depth + 1)
            case ast.Call(func=ast.Name() as function):
                name = self._function(function)
                return applied(name, *self._arguments(node, name))
            case ast.Tuple():
                self._fail(node, "commas go only between arguments; a number is written like 1200.5")
            case ast.Attribute() | ast.Call(func=ast.Attribute()):
                self._fail(node, "a formula has no attributes; a name with a dot in it goes in `backticks`")
        self._fail(node, "a formula holds only numbers, texts, variables, operators, conditionals and functions")

    def _leaf(self, node: ast.expr, leaf: Expression) -> _Parsed:
        self.spans[id(leaf)] = self._span(node)
        return _Parsed(leaf)

    def _span(self, node: ast.expr) -> tuple[int, int]:
        return self._characters[node.col_offset], self._characters[node.end_col_offset or 0]

    def _comparison(self, node: ast.Compare, depth: int) -> _Parsed:
        """A chain of comparisons, or a test of membership, is written out. That repeats an operand."""
        tests, left = list[_Parsed](), self._part(node.left, depth)
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            is_membership = isinstance(operator, ast.In | ast.NotIn)
            if left.is_random and (tests or is_membership):
                self._fail(node, "a draw that is compared twice needs a node of its own")
            if not is_membership:
                right = self._part(operand, depth)
                tests.append(self._applied(node, self._symbol(node, operator), [left, right]))
                left = right
            elif len(node.ops) == 1 and isinstance(operand, ast.Tuple | ast.List | ast.Set) and operand.elts:
                each, joint = ("==", "or") if isinstance(operator, ast.In) else ("!=", "and")
                options = [self._applied(item, each, [left, self._part(item, depth)]) for item in operand.elts]
                tests.append(self._applied(node, joint, options))
            else:
                self._fail(operand, '`in` takes a list, as in Season in ("spring", "summer")')
        return self._applied(node, "and", tests)

    def _applied(self, node: ast.expr, function: str, parts: list[_Parsed]) -> _Parsed:
        family, values, value = FAMILIES.get(function), [part.value for part in parts], None
        if not family and OPERATIONS[function].folds and len(parts) == 1:
            return parts[0]
        if (terms := 1 + sum(part.terms for part in parts)) > MOST_TERMS:
            self._fail(node, f"it has more than {MOST_TERMS:,} terms; split it into several nodes")
        if all(each is not None for each in values):
            with np.errstate(all="ignore"):
                value = None if family else np.float64(OPERATIONS[function](*values))
            if family and not family.is_valid(*values):
                self._fail(node, f"{function} needs {family.requirement}")
            if value is not None and not np.isfinite(value):
                self._fail(node, "this is undefined, or too large for a number")
        is_random = bool(family) or any(part.is_random for part in parts)
        return _Parsed(call(function, *(part.expression for part in parts)), terms, is_random, value)

    def _function(self, node: ast.Name) -> str:
        if (name := self._name(node)) not in _CALLABLE.values:
            if tip := _FOREIGN_FUNCTIONS.get(name.lower()):
                self._fail(node, f"there is no function {name!r}; {tip}")
            nearest = _CALLABLE.nearest(name)
            offer = f"Did you mean {nearest}?" if nearest else f"There are {listing(_CALLABLE.values, most=99)}"
            self._fail(node, f"there is no function {name[:40]!r}. {offer}")
        return name

    def _arguments(self, node: ast.Call, name: str) -> list[ast.expr]:
        if not (family := FAMILIES.get(name)):
            arity, is_open = OPERATIONS[name].arity, OPERATIONS[name].folds or OPERATIONS[name].is_variadic
            if node.keywords or len(node.args) < arity or (len(node.args) > arity and not is_open):
                self._fail(node, f"{name} takes {arity}{' or more' * is_open} argument(s), without keywords")
            return node.args
        if family.counts:
            if node.keywords or len(node.args) not in family.counts:
                self._fail(node, f"write {name}({', '.join(family.parameters)}), with at most {family.counts[-1]:,}")
            return node.args
        given = dict(zip(family.parameters, node.args, strict=False)) | {str(k.arg): k.value for k in node.keywords}
        is_whole = len(node.args) + len(node.keywords) == len(given) and set(given) == set(family.parameters)
        if not is_whole or (family.by_keyword and node.args):
            self._fail(
                node, f"write {name}({', '.join(key + '=...' * family.by_keyword for key in family.parameters)})"
            )
        return [given[key] for key in family.parameters]

    def _symbol(self, node: ast.expr, operator: ast.AST) -> str:
        if type(operator) not in _SYMBOLS:
            meant = _MEANT.get(type(operator))
            self._fail(node, "a formula has no such operator" + f"; write {meant}" * bool(meant))
        return _SYMBOLS[type(operator)]

    def _name(self, node: ast.Name) -> str:
        """As it was typed, since Python normalises some letters."""
        typed = self._text[slice(*self._span(node))]
        if "`" in typed and not re.fullmatch("`(``|[^`])+`", typed):
            self._fail(node, "backticks go around a whole name")
        return typed[1:-1].replace("``", "`") if "`" in typed else typed

    def _fail(self, at: ast.expr | int, reason: str) -> NoReturn:
        position = at if isinstance(at, int) else self._characters[at.col_offset]
        near = self._text[position : position + 24]
        place = f"at position {position + 1}{f' ({near!r})' * bool(near)}"
        raise FormulaError(f"{self._what}, {place}: {reason}", position, reason) from None
