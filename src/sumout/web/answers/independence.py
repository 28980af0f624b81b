"""Whether two variables are independent, given the findings and after the interventions."""

from collections.abc import Iterable
from itertools import pairwise

from fastapi import APIRouter
from pydantic import BaseModel, Field

from sumout import Graph, Label, Network, OpenPath, Posterior
from sumout.web.answers.asking import served, unused
from sumout.web.answers.cases import Case
from sumout.web.lanes import LaneTask

router = APIRouter()


class Pair(Case):
    a: str
    b: str


class Dependence(BaseModel):
    independent: bool
    path: list[str] = Field(default=[], description="A shortest open path.")
    arrows: list[str] = []
    colliders: list[str] = []
    cut: list[tuple[str, str]] = Field(default=[], description="Arcs that `do` has cut, of a path that would be open.")


@served(router, "/independence")
def independence(net: Network, about: Pair) -> LaneTask[Dependence]:
    """Whether two variables are d-separated, given the findings on the others."""
    post, ends, fixed = about.posterior(net), (net[about.a].name, net[about.b].name), about.fixed(net)

    def run() -> Dependence:
        arcs = [(parent, node.name) for node in post.network.nodes for parent in node.parents]
        if path := open_path(post, arcs, ends, fixed):
            nodes, colliders = list(map(str, path.nodes)), list(map(str, path.colliders))
            return Dependence(independent=False, path=nodes, arrows=list(path.arrows), colliders=colliders)
        cut = [(parent, name) for name in fixed for parent in net[name].parents]
        path = open_path(post, arcs + cut, ends, fixed) if cut else None
        steps = set(map(frozenset, pairwise(path.nodes if path else ())))
        return Dependence(independent=True, cut=[(str(a), str(b)) for a, b in cut if frozenset((a, b)) in steps])

    return LaneTask(0, run)


def open_path(
    post: Posterior, arcs: list[tuple[Label, Label]], ends: tuple[Label, Label], known: Iterable[Label]
) -> OpenPath | None:
    """A shortest one along these arcs, given the evidence and some variables that are `known` beside it."""
    net, certain = post.network, {*post.observed, *known}
    # Soft evidence acts as an observed child of its variable.
    weighed = [*(name for name in post.evidence if name not in ends), *net.constraints]
    soft = {unused(net, f"likelihood of {name}"): name for name in weighed if name not in certain}
    graph = Graph([*arcs, *((name, child) for child, name in soft.items())], net.variables)
    return graph.open_path(*ends, [name for name in (*certain, *soft) if name not in ends])
