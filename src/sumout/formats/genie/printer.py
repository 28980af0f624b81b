"""From a node to the text of a GeNIe equation. There a discrete variable is a number, as in a lowered formula."""

import itertools
import math
from collections.abc import Container, Mapping, Sequence
from typing import Any, cast

from sumout.arrays import Floats
from sumout.distributions.categorical import state_numbers
from sumout.errors import FormatError, Message, ModelError, prefixed
from sumout.formats.genie.macros import Macros, too_long
from sumout.formats.writing import IDENTIFIER, KEEP_ALL, holds
from sumout.formula.evaluation import evaluate, measure
from sumout.formula.families import FAMILIES
from sumout.formula.lowering import looked_up
from sumout.formula.parser import MOST_CHARACTERS, MOST_TERMS
from sumout.formula.tree import Call, Constant, Expression, Reference, call, draws, references, walk
from sumout.labels import Label, number_text
from sumout.network.nodes.node import Node

_LEVELS = [["<", "<=", ">", ">=", "==", "!="], ["+", "-"], ["*", "/"], ["**"]]
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols}
_SYMBOLS = {"==": "=", "!=": "<>", "**": "^"}
_ALIKE = (
    "if and or min max abs exp sqrt log10 sign pi erf erfc sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
)
_NAMES = (
    {name: name for name in FAMILIES}
    | {name: name.capitalize() for name in _ALIKE.split()}
    | {"LogNormal": "Lognormal", "log": "Ln", "lgamma": "GammaLn", "round_away": "Round", "trunc": "Truncate"}
)
_MACROS = {
    "not": "a == 0",
    "log2": "log(a) / log(2)",
    "logistic": "1 / (1 + exp(-a))",
    "logit": "-log(1 / a - 1)",
    "hypot": "sqrt(a ** 2 + b ** 2)",
    "//": "floor(a / b)",
    "%": "a - b * floor(a / b)",
    "floor": "round_away(a) - (round_away(a) > a)",
    "ceil": "round_away(a) + (round_away(a) < a)",
    "round": "2 * round_away(a / 2) if abs(round_away(a) - a) == 0.5 else round_away(a)",
}
_WITHOUT_TIES = {"floor": "round_away(a - 0.5)", "ceil": "round_away(a + 0.5)", "round": "round_away(a)"}
"""For an argument that has a density. They name it once, so it may be a draw."""


def values_of(node: Node) -> Sequence[float] | None:
    """What the states of a discrete equation are worth, if they are not just numbered."""
    return state_numbers(node.labels) if node.is_discrete and node.kind == "formula" else None


def equation_text(node: Node, parents: Mapping[Label, Node], equations: Container[Label]) -> str:
    """The equation of a node. Those of its `parents` that are among `equations` are written as such too."""
    try:
        if awkward := [name for name in (node.name, *node.parents) if not holds(r"(?!\d)\w+", name)]:
            raise ModelError(f"a name there has only letters, digits and '_', unlike {awkward[0]!r}")
        text = f"{node.name}={_Printer(parents, equations).text(_expression(node))}"
        if len(text) > MOST_CHARACTERS:
            raise ModelError(f"it would be longer than {MOST_CHARACTERS:,} characters")
    except ModelError as error:
        raise FormatError(
            Message(prefixed(f"XDSL cannot hold {node.name!r} as an equation: ", error), KEEP_ALL)
        ) from None
    return text


def _expression(node: Any) -> Expression:
    if node.kind == "formula":
        expression, result, texts = node.lowered()
        positions = [node.labels.index(text) if text in node.labels else 0 for text in texts if result == "text"]
        values = values_of(node)
        return (
            looked_up([values[at] for at in positions] if values else positions, expression)
            if positions
            else expression
        )
    if node.role == "utility":
        # Plain arithmetic needs no lowering, which would put brackets into long sums and products.
        is_plain = all(part.function in _PRECEDENCE for part in walk(node.expression) if isinstance(part, Call))
        return cast(Expression, node.expression if is_plain else node.mechanism())
    if node.kind == "logistic":
        return _logistic(node)
    by, on, array = node.linear_gaussian()
    if array.size > MOST_TERMS:
        raise too_long()
    return _normals(by, on, array)


def _normals(by: Sequence[Label], on: Sequence[Label], array: Floats) -> Expression:
    if by:
        return call("choose", Reference(by[0]), *(_normals(by[1:], on, each) for each in array))
    intercept, sd, *weights = array.tolist()
    terms = [call("*", Constant(weight), Reference(name)) for name, weight in zip(on, weights, strict=True)]
    mean = call("+", Constant(intercept), *terms) if terms else Constant(intercept)
    return call("Normal", mean, Constant(sd)) if sd else mean


def _logistic(node: Any) -> Expression:
    """A draw of the position of the state."""
    (*_, intercept), *terms = node.terms()
    predictors = [call("[predictor]", Reference(parent), Constant(state)) for parent, state, _ in terms]
    scores = [
        call(
            "+",
            Constant(first),
            *(call("*", Constant(row[at].item()), x) for (*_, row), x in zip(terms, predictors, strict=True)),
        )
        for at, first in enumerate(intercept.tolist())
    ]
    if len(scores) == 1:
        return call("Bernoulli", call("logistic", scores[0]))
    return call("Categorical", Constant(1.0), *(call("exp", score) for score in scores))


class _Printer:
    def __init__(self, parents: Mapping[Label, Node], equations: Container[Label]) -> None:
        self._parents, self._equations, self._macros = parents, equations, Macros()

    def text(self, part: Expression, least: int = 0) -> str:
        """In brackets if it binds less tightly than the level `least`. A minus always is, as tools differ on it."""
        part = self._rewritten(part)
        if not isinstance(part, Call):
            text = self._leaf(part)
        elif part.function == "negative":
            text = f"-{self.text(part.arguments[0], len(_LEVELS))}"
        elif (level := _PRECEDENCE.get(part.function)) is not None:
            first, *rest = part.arguments
            is_chain = part.function in ("+", "-", "*", "/")
            texts = [self.text(first, level + (not is_chain)), *(self.text(each, level + 1) for each in rest)]
            text = _SYMBOLS.get(part.function, part.function).join(texts)
            return f"({text})" if level < least else text
        else:
            return f"{part.function}({','.join(map(self.text, part.arguments))})"
        return f"({text})" if least and text.startswith("-") else text

    def _leaf(self, part: Constant | Reference) -> str:
        if isinstance(part, Reference):
            return str(part.name)
        return f'"{part.value}"' if isinstance(part.value, str) else number_text(float(evaluate(part, {})))

    def _rewritten(self, part: Expression) -> Expression:
        """The same value by one of GeNIe's operators or functions, under its name. The arguments are yet to do."""
        match part:
            case Reference(name):
                return self._position(self._parents[name])
            case Call("[value]", (variable,)):
                return variable
            case Call("[predictor]", (Reference(name) as variable, Constant(state))):
                parent = self._parents[name]
                if state is not None:
                    return self._rewritten(call("==", variable, Constant(float(parent.labels.index(state)))))
                return self._rewritten(
                    looked_up(state_numbers(parent.labels) or (), variable) if parent.states else variable
                )
            case Call("[lookup]", (Constant(tuple() as table), position)):
                if isinstance(position, Reference) and list(table) == self._values(self._parents[position.name]):
                    return position
                return call("Choose", position, *map(Constant, table))
            case Call("==" | "!=" as function, (Reference(name) as variable, Constant(float() as at))):
                states = () if name in self._equations else self._parents[name].states
                is_named = at in range(len(states)) and holds(IDENTIFIER, states[int(at)])
                return call(function, variable, Constant(str(states[int(at)]))) if is_named else part
            case Call("choose", (Call("Categorical", weights), *options)) if len(options) == len(weights):
                return call("Discrete", *options, *self._shares(weights))
            case Call("choose", arguments):
                return call("Choose", *arguments)
            case Call("Categorical", weights):
                return call("Discrete", *map(Constant, range(len(weights))), *self._shares(weights))
            case Call("Weibull", (shape, scale)):
                return call("Weibull", scale, shape)
            case Call("Metalog", coefficients):
                return call("MetalogA", call("negative", call("Inf")), call("Inf"), *coefficients)
            case Call(function, arguments) if function in _MACROS:
                is_smooth = function in _WITHOUT_TIES and measure(arguments[0]) == "density"
                macro = (_WITHOUT_TIES if is_smooth else _MACROS)[function]
                return self._rewritten(self._macros.expand(function, macro, *arguments))
            case Call(function, arguments) if function not in (*_PRECEDENCE, "negative", "Inf"):
                if function not in _NAMES:
                    raise ModelError(f"sumout knows no counterpart of {function} there")
                return call(_NAMES[function], *arguments)
        return part

    def _values(self, parent: Node) -> Sequence[float] | None:
        return values_of(parent) if parent.name in self._equations else None

    def _position(self, parent: Node) -> Expression:
        """That of a parent's state. Where the parent is written by its values, it follows from those that it passes."""
        own, values = Reference(parent.name), self._values(parent)
        if not values or values == list(range(len(values))):
            return own
        passed = [call(">", call("[value]", own), Constant(middle)) for middle in middles(values)]
        order = sorted(range(len(values)), key=values.__getitem__)
        return self._rewritten(looked_up(order, call("+", *passed))) if passed else Constant(0.0)

    def _shares(self, weights: Sequence[Expression]) -> Sequence[Expression]:
        total = call("+", *weights)
        if not (references(total) or draws(total)) and math.isclose(evaluate(total, {}), 1):
            return weights
        self._macros.repeat("Categorical", total, len(weights) + 1)
        return [call("/", weight, total) for weight in weights]


def middles(values: Sequence[float]) -> list[float]:
    """The points half way between neighbouring values."""
    return [low / 2 + high / 2 for low, high in itertools.pairwise(sorted(values))]
