"""The multi-attribute utility nodes of an XDSL file: `<mau>` has weights, and `<maux>` an expression.

Either has one of those for each combination of the states of any parents that are no utilities.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from sumout.formats.draft import DeclaredFamily
from sumout.formats.genie.parser import parse_equation
from sumout.formats.genie.printer import equation_text
from sumout.formats.markup import Element, numbers, only, text, xml_text
from sumout.formats.writing import numbers_text
from sumout.formula.tree import Constant, Expression, Reference, call, references
from sumout.network.network import Network
from sumout.network.nodes.utility import Utility


def multi_attribute(element: Element, family: DeclaredFamily) -> Utility:
    name, source = str(family.name), family.source
    cases: list[Expression]
    if element.tag == "maux":
        cases = [parse_equation(name, f"{name}={text(each)}", {}) for each in element.iterchildren("expression")]
        family.check_count(len(cases), family.n_rows, "expressions", element)
        for stranger in (each for case in cases for each in references(case) if each not in family.on):
            raise source.invalid(
                f"The expression of {name!r} names {stranger!r}, which is no utility above it", element
            )
    elif not family.on:
        return family.utility(np.zeros(family.n_rows), element)
    else:
        weights = numbers(source, only(source, element, "weights", repr(name)))
        family.check_count(len(weights), family.n_rows * len(family.on), "weights", element)
        rows = [dict(zip(family.on, row, strict=True)) for row in np.reshape(weights, (family.n_rows, -1)).tolist()]
        if not family.parents:
            return Utility(name, weights=rows[0], **family.notes)
        products = ([call("*", Constant(w), Reference(term)) for term, w in row.items()] for row in rows)
        cases = [call("+", *terms) if len(terms) > 1 else terms[0] for terms in products]
    whole = _by_states(family, cases)
    # A parent that the expression leaves out must not count in the total, as a utility without children would.
    idle = [call("*", Constant(0.0), Reference(term)) for term in family.on if term not in references(whole)]
    return Utility(name, formula=str(call("+", whole, *idle) if idle else whole), **family.notes)


def _by_states(family: DeclaredFamily, cases: Sequence[Expression]) -> Expression:
    for parent, axis in reversed(list(zip(family.parents, family.axes, strict=True))):
        tests, merged = [call("==", Reference(parent), Constant(state)) for state in axis.values[:-1]], []
        for start in range(0, len(cases), len(axis)):
            *others, whole = cases[start : start + len(axis)]
            for test, case in zip(tests[::-1], others[::-1], strict=True):
                whole = call("if", test, case, whole)
            merged.append(whole)
        cases = merged
    return cases[0]


def multi_attribute_lines(node: Utility, network: Network) -> Iterator[str]:
    tag = "mau" if node.weights else "maux"
    yield f'<{tag} id="{xml_text(node.name)}">'
    yield f"  <parents>{' '.join(map(xml_text, node.parents))}</parents>"
    if node.weights:
        yield f"  <weights>{numbers_text(node.weights.values(), ' ')}</weights>"
    else:
        equation = equation_text(node, {parent: network[parent] for parent in node.parents}, node.parents)
        yield f"  <expression>{xml_text(equation.partition('=')[2])}</expression>"
    yield f"</{tag}>"
