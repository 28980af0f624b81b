"""The value of information before a decision: what a variable, or a test of it, is worth."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from sumout import EvidenceError, Label, Network, Node
from sumout.web.answers.asking import served
from sumout.web.answers.cases import Case
from sumout.web.answers.strategies import Dilemma
from sumout.web.lanes import LaneTask

router = APIRouter()


class Inquiry(Case):
    before: str = Field(description="The decision.")
    variable: str | None = Field(None, description="By default, each discrete one that could be seen by then.")
    accuracy: dict[str, Annotated[float, Field(ge=0, le=1)]] | None = Field(
        None,
        description="For an imperfect test of `variable`: how often it names each state when that is the true one. "
        "Its mistakes are spread evenly over the other states.",
    )


class Gain(BaseModel):
    variable: str
    value: float
    stderr: float | None


@served(router, "/worth")
def worth(net: Network, about: Inquiry) -> LaneTask[list[Gain]]:
    """The value of information: the most that it is worth paying to see a variable, or a test of it."""
    if about.accuracy is not None and about.variable is None:
        raise EvidenceError("An accuracy needs the variable that is tested")
    dilemma = about.dilemma(net)
    names = list(_visible(dilemma, about.before)) if about.variable is None else [net[about.variable].name]
    test = None if about.accuracy is None else _test(net[names[0]], about.accuracy)
    asked = {"before": about.before, "evidence": dilemma.evidence, **dilemma.settings}

    def run() -> list[Gain]:
        if about.variable is None:
            table = dilemma.net.value_of_observing(candidates=names, **asked).reset_index()
            return [
                Gain(variable=str(row["variable"]), value=row["value"], stderr=row.get("stderr") or None)
                for row in table.to_dict("records")
            ]
        gain = dilemma.net.value_of_observing(names[0], test=test, **asked)
        return [Gain(variable=str(names[0]), value=gain, stderr=gain.stderr or None)]

    return LaneTask(dilemma.operations * sum(1 + len(net[name].states) for name in names), run)


def _visible(dilemma: Dilemma, decision: Label) -> Iterator[Label]:
    """The uncertain variables with states that do not follow a decision."""
    net = dilemma.net
    passed_over = {*dilemma.known, *net.graph.descendants(net[decision].name)}
    return (
        node.name for node in net.nodes if node.role == "chance" and node.is_discrete and node.name not in passed_over
    )


def _test(node: Node, accuracy: dict[str, float]) -> dict[Label, dict[Label, float]]:
    right = {node.states[node.index(state)]: share for state, share in accuracy.items()}
    if len(node.states) < 2 or len(right) != len(node.states):
        raise EvidenceError(f"A test of {node.name!r} needs two or more states, and an accuracy for each")
    others = len(node.states) - 1
    return {true: {said: p if said == true else (1 - p) / others for said in node.states} for true, p in right.items()}
