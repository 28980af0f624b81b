"""From the text of a GeNIe equation to the tree of a formula. Nothing is executed.

The grammar is not Python's: the unary minus binds tightest, `^` and comparisons go from left to right, and a discrete
variable counts as the position of its state.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from sumout.errors import ModelError, prefixed
from sumout.formats.equations import NUMBER, DescentParser, truth
from sumout.formats.genie.macros import Macros, size, too_long
from sumout.formula.evaluation import evaluate
from sumout.formula.nonparametric import metalog_terms
from sumout.formula.parser import MOST_CHARACTERS, MOST_TERMS
from sumout.formula.tree import Call, Constant, Expression, Reference, call, draws, references
from sumout.labels import Label

INFINITY = 1e300
"""What stands for `Inf()`, since a formula holds only finite numbers."""

_TOKEN = re.compile(rf'(?P<number>{NUMBER})|(?P<name>\w+)|(?P<text>"[^"]*")|<=|>=|<>|\S')
_LEVELS = [
    {"=": "==", "<>": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="},
    {"+": "+", "-": "-"},
    {"*": "*", "/": "/"},
    {"^": "**"},
]
_LONGEST_CHAIN = 16  # of conditionals or differences; a longer one is regrouped, to stay within a formula's depth

_ALIKE = "abs exp sqrt log10 sign sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc"
_MACROS = {(name, 1): f"{name}(a)" for name in _ALIKE.split()} | {
    ("if", 3): "b if a else c",
    ("ln", 1): "log(a)",
    ("log", 2): "log(a) / log(b)",
    ("pow10", 1): "10 ** a",
    ("sqrtpi", 1): "sqrt(a * pi())",
    ("round", 1): "round_away(a)",
    ("truncate", 1): "trunc(a)",
    ("trim", 3): "min(max(a, b), c)",
    ("pi", 0): "pi()",
    ("inf", 0): repr(INFINITY),
    ("degrees", 1): "a * 180 / pi()",
    ("radians", 1): "a * pi() / 180",
    ("gammaln", 1): "lgamma(a)",
    ("fact", 1): "round_away(exp(lgamma(trunc(a) + 1)))",
    ("combin", 2): "round_away(exp(lgamma(trunc(a) + 1) - lgamma(trunc(b) + 1) - lgamma(trunc(a) - trunc(b) + 1)))",
    ("normdist", 4): "erfc((b - a) / c / sqrt(2)) / 2 if d else exp(-((a - b) / c) ** 2 / 2) / c / sqrt(2 * pi())",
    ("bernoulli", 1): "Bernoulli(a)",
    ("beta", 2): "Beta(a, b)",
    ("binomial", 2): "Binomial(a, b)",
    ("exponential", 1): "Exponential(a)",
    ("gamma", 2): "Gamma(shape=a, scale=b)",
    ("lognormal", 2): "LogNormal(a, b)",
    ("normal", 2): "Normal(a, b)",
    ("poisson", 1): "Poisson(a)",
    ("triangular", 3): "Triangular(a, b, c)",
    ("truncnormal", 3): f"TruncNormal(a, b, c, {INFINITY})",
    ("truncnormal", 4): "TruncNormal(a, b, c, d)",
    ("uniform", 2): "Uniform(a, b)",
    ("weibull", 2): "Weibull(shape=b, scale=a)",
}
"""By a function's name, whose case does not matter, and its number of arguments."""
_VARIADIC: dict[str, Callable[..., Expression]] = {
    "min": lambda *each: _folded("min", each),
    "max": lambda *each: _folded("max", each),
    "sum": lambda *each: _folded("+", each),
    "sumsq": lambda *each: _folded("+", [call("**", one, Constant(2.0)) for one in each]),
    "and": lambda *each: call("and", *each) if each[1:] else truth(each[0]),
    "or": lambda *each: call("or", *each) if each[1:] else truth(each[0]),
    "xor": lambda *each: reduce(partial(call, "!="), map(truth, each)),
    "steps": lambda *each: call("Steps", *each),
    "custompdf": lambda *each: call("CustomPDF", *each),
    "discrete": lambda *each: _discrete(each),
    "metalog": lambda *each: _fitted_metalog(_numbers("Metalog", each)),
    "metaloga": lambda *each: _metalog(_numbers("MetalogA", each)),
}


class Outcomes(NamedTuple):
    """The states of a discrete variable, and the number that each counts as, if it is one number."""

    states: Sequence[Label]
    numbers: Sequence[float] | None


def parse_equation(name: str, text: str, discrete: Mapping[Label, Outcomes]) -> Expression:
    """The right side of the equation that defines `name`. Any variable that is not `discrete` is a number."""
    try:
        if len(text) > MOST_CHARACTERS:
            raise ModelError(f"it is longer than {MOST_CHARACTERS:,} characters; split it into several nodes")
        expression = _EquationParser(text, discrete).equation(name)
        if size(expression) > MOST_TERMS:
            raise too_long()
        str(expression)  # the deepest recursion, which must fail here if anywhere
    except RecursionError:
        raise ModelError(f"The equation of {name!r} is nested too deeply; split it into several nodes") from None
    except ModelError as error:
        raise ModelError(prefixed(f"In the equation of {name!r}, ", error)) from None
    return expression


class _EquationParser(DescentParser):
    def __init__(self, text: str, discrete: Mapping[Label, Outcomes]) -> None:
        super().__init__(text, _TOKEN)
        self._discrete, self._macros = discrete, Macros()

    def equation(self, name: str) -> Expression:
        if not (self._skip(name) and self._skip("=")):
            raise ModelError(f"the left side must be {name} alone; solve the equation for it")
        expression = self._conditional()
        if self._tokens:
            self._unexpected("an operator")
        return self._number(expression)

    def _choice(self, condition: Expression, first: Expression, second: Expression) -> Expression:
        return call("if", *map(self._number, (condition, first, second)))

    def _operations(self, level: int) -> Expression:
        if level == len(_LEVELS):
            return self._operand()
        left, rest = self._operations(level + 1), []
        while self._peek() in _LEVELS[level]:
            rest.append((_LEVELS[level][self._tokens.pop()[0]], self._operations(level + 1)))
        for symbol, right in rest:
            if symbol == "-" and len(rest) > _LONGEST_CHAIN:
                symbol, right = "+", call("negative", self._number(right))
            if symbol in ("+", "*") and isinstance(left, Call) and left.function == symbol:
                left = call(symbol, *left.arguments, self._number(right))
            else:
                left = self._binary(symbol, left, right)
        return left

    def _operand(self) -> Expression:
        if self._skip("-"):
            return call("negative", self._number(self._operand()))
        if self._skip("+"):
            return self._operand()
        if (inner := self._bracketed()) is not None:
            return inner
        token = self._word()
        if token.lastgroup == "number":
            return Constant(min(float(token[0]), INFINITY))
        if token.lastgroup == "text":
            return Constant(token[0][1:-1])
        return self._function(token[0], self._list(")")) if self._skip("(") else Reference(token[0])

    def _function(self, name: str, arguments: list[Expression]) -> Expression:
        key, count = name.lower(), len(arguments)
        if key == "switch" and count > 2:
            default = None if count % 2 else arguments.pop()
            return self._switch(name, arguments[0], arguments[1::2], arguments[2::2], default)
        if key == "choose" and count > 1:
            index, *options = arguments
            if size(index) <= MOST_TERMS and draws(index):
                return call("choose", *map(self._number, arguments))
            return self._switch(name, index, [Constant(float(at)) for at in range(count - 1)], options, None)
        if (key, count) in _MACROS:
            return self._macros.expand(name, _MACROS[key, count], *map(self._number, arguments))
        if key in _VARIADIC and count:
            return _VARIADIC[key](*map(self._number, arguments))
        is_known = key in ("switch", "choose", *_VARIADIC, *(each for each, _ in _MACROS))
        raise ModelError(f"sumout has no function {name[:40]}" + f" of {count} argument(s)" * is_known)

    def _switch(
        self, name: str, value: Expression, keys: list[Expression], results: list[Expression], other: Expression | None
    ) -> Expression:
        """The result for the first key that is the value. With no `other` and no such key, it is undefined."""
        self._macros.repeat(name, value, len(keys))
        tests, results = [self._binary("==", value, key) for key in keys], list(map(self._number, results))
        if other is not None:
            return _first_of(tests, [*results, self._number(other)])
        outcomes = self._outcomes(value)
        if not (outcomes and {call("==", value, Constant(state)) for state in outcomes.states} <= set(tests)):
            results[-1] = call("+", results[-1], call("/", Constant(0.0), tests[-1]))
        return _first_of(tests[:-1], results)

    def _binary(self, symbol: str, left: Expression, right: Expression) -> Expression:
        """A discrete variable is compared with a state by its name, also where the equation gives its number."""
        for variable, other in ((left, right), (right, left)) if symbol in ("==", "!=") else ():
            if (outcomes := self._outcomes(variable)) and isinstance(other, Constant):
                if isinstance(other.value, str):
                    return call(symbol, variable, other)
                states = [s for s, x in zip(outcomes.states, outcomes.numbers or (), strict=False) if x == other.value]
                if len(states) == 1:
                    return call(symbol, variable, Constant(states[0]))
        return call(symbol, self._number(left), self._number(right))

    def _number(self, part: Expression) -> Expression:
        """A discrete variable as the number of its state. Any other part is a number already."""
        if isinstance(part, Constant) and isinstance(part.value, str):
            raise ModelError(f"the text {part.value[:40]!r} can only be compared with a discrete node")
        if not (outcomes := self._outcomes(part)):
            return part
        if outcomes.numbers is None:
            raise ModelError(f"the states of {part} are intervals, so it can only be compared with one of them")
        self._macros.repeat("", part, len(outcomes.states))
        tests = [call("==", part, Constant(state)) for state in outcomes.states]
        return _first_of(tests[:-1], [Constant(float(number)) for number in outcomes.numbers])

    def _outcomes(self, part: Expression) -> Outcomes | None:
        return self._discrete.get(part.name) if isinstance(part, Reference) else None


def _folded(function: str, arguments: Sequence[Expression]) -> Expression:
    return call(function, *arguments) if arguments[1:] else arguments[0]


def _first_of(tests: Sequence[Expression], results: Sequence[Expression]) -> Expression:
    """The result beside the first test that holds, or else the last result, which has no test."""
    if not tests:
        return results[0]
    cut = 1 if len(tests) <= _LONGEST_CHAIN else len(tests) // 2
    early = tests[0] if cut == 1 else call("or", *tests[:cut])
    return call("if", early, _first_of(tests[: cut - 1], results[:cut]), _first_of(tests[cut:], results[cut:]))


def _discrete(arguments: Sequence[Expression]) -> Expression:
    if len(arguments) % 2:
        raise ModelError("Discrete takes some values and then a probability for each")
    values, index = arguments[: len(arguments) // 2], call("Categorical", *arguments[len(arguments) // 2 :])
    return index if list(values) == [Constant(at) for at in range(len(values))] else call("choose", index, *values)


def _numbers(function: str, arguments: Sequence[Expression]) -> list[float]:
    if len(arguments) < 4 or any(size(each) > MOST_TERMS or references(each) or draws(each) for each in arguments):
        raise ModelError(f"{function} takes its two bounds and two or more further numbers, none of them a variable")
    return [float(evaluate(each, {})) for each in arguments]


def _metalog(numbers: Sequence[float]) -> Expression:
    """From the bounds and the coefficients. A bounded metalog is an unbounded one on the log or logit scale."""
    low, high, *coefficients = numbers
    if not (low < high and all(map(math.isfinite, coefficients))):
        raise ModelError("a metalog needs its lower bound below its upper, and its quantiles between them")
    scaled = {
        (False, False): "c",
        (True, False): "a + exp(c)",
        (False, True): "b - exp(-c)",
        (True, True): "a + (b - a) * logistic(c)",
    }[low > -INFINITY, high < INFINITY]
    return Macros().expand("", scaled, Constant(low), Constant(high), call("Metalog", *map(Constant, coefficients)))


def _fitted_metalog(numbers: Sequence[float]) -> Expression:
    """From the bounds, the number of terms, and some quantiles with their probabilities, by least squares."""
    low, high, terms, *points = numbers
    if len(points) % 2 or terms not in range(2, len(points) // 2 + 1):
        raise ModelError("Metalog takes two bounds, the number of terms, and that many quantiles and probabilities")
    halves = np.reshape(points, (2, -1))
    if (are_shares := ((halves > 0) & (halves < 1)).all(axis=1)).sum() != 1:
        raise ModelError("sumout cannot tell the quantiles of this Metalog from their probabilities; use MetalogA")
    (shares,), (quantiles,) = halves[are_shares], halves[~are_shares]
    with np.errstate(all="ignore"):
        gaps = np.log(quantiles - low) if low > -INFINITY else 0, np.log(high - quantiles) if high < INFINITY else 0
    scaled = quantiles if low <= -INFINITY and high >= INFINITY else np.subtract(*gaps)
    design = np.column_stack(metalog_terms(np.log(shares / (1 - shares)), int(terms)))
    return _metalog([low, high, *(np.linalg.pinv(design) @ scaled).tolist()])
